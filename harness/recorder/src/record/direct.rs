//! Plain writes that the recorder makes on a program's behalf, so that it stops once and not twice.
//!
//! Wherever the kernel might treat the program otherwise than the recorder, or the write fails, the program makes its
//! own call.

use std::fs::File;
use std::io::{Seek, Write as _};
use std::os::unix::fs::FileExt;

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::stat::{FileStat, fstat};

use super::{Change, Decision, Recorder};
use crate::error::Result;
use crate::kernel::{Borrowed, Tracee};
use crate::request::{Source, Write};
use crate::resolve::format;

/// Beside a larger write, a second stop costs nothing.
const MOST_BYTES: u64 = 1 << 20;

/// One of a tracee's descriptors.
pub(super) struct Opened {
    pub(super) tracee: Tracee,
    fd: i32,
    copy: Option<Borrowed>,
    pub(super) real: FileStat,
}

impl Opened {
    fn copy(&self) -> Option<&File> {
        self.copy.as_ref().map(|copy| &copy.file)
    }

    pub(super) fn stat_now(&self) -> Option<FileStat> {
        fstat(self.copy()?).ok()
    }

    pub(super) fn position_and_flags(&self) -> Option<(u64, i32)> {
        let of_copy = |mut copy: &File| Some((copy.stream_position().ok()?, fcntl(copy, FcntlArg::F_GETFL).ok()?));
        self.copy().and_then(of_copy).or_else(|| self.tracee.position_and_flags(self.fd))
    }

    /// Makes a write to a file with these flags, and gives the bytes that were written.
    pub(super) fn write(&self, write: &Write, flags: i32) -> Option<Vec<u8>> {
        let is_plain = format(&self.real) == libc::S_IFREG
            && self.real.st_mode & (libc::S_ISUID | libc::S_ISGID) == 0
            && flags & libc::O_DIRECT == 0;
        let mut copy = self.copy().filter(|_| is_plain && self.tracee.has_no_file_limit())?;
        let mut data = buffer(self.tracee, write)?;
        let written = match write.offset {
            Some(offset) => copy.write_at(&data, offset.try_into().ok()?),
            None => copy.write(&data),
        };
        data.truncate(written.ok()?);
        Some(data)
    }
}

fn buffer(tracee: Tracee, write: &Write) -> Option<Vec<u8>> {
    let Source::Buffer { address, length: length @ 1..=MOST_BYTES } = write.source else { return None };
    tracee.bytes(address, length).ok()
}

/// The bytes of a `write` or a `writev`.
fn gathered(tracee: Tracee, write: &Write) -> Option<Vec<u8>> {
    let Source::Vectors { address, count } = write.source else { return buffer(tracee, write) };
    let words = (count <= libc::UIO_MAXIOV as u64).then(|| tracee.words(address, count * 2).ok())??;
    let pieces: Vec<_> = words.chunks(2).map(|pair| (pair[0], pair[1])).collect();
    let length = pieces.iter().fold(0u64, |sum, (_, length)| sum.saturating_add(*length));
    let mut bytes = (write.flags == 0 && (1..=MOST_BYTES).contains(&length)).then(|| vec![0; length as usize])?;
    tracee.gather(&pieces, &mut bytes).ok().map(|()| bytes)
}

impl Recorder<'_> {
    pub(super) fn opened(&mut self, tracee: Tracee, fd: i32) -> Option<Opened> {
        let copy = self.borrower.borrow(tracee, fd);
        let real = copy.as_ref().and_then(|copy| fstat(&copy.file).ok()).or_else(|| self.stat(tracee, fd))?;
        Some(Opened { tracee, fd, copy, real })
    }

    /// Takes what a program says straight from its memory, if the write is a plain one. Then it is sure who said it.
    pub(super) fn say(&mut self, opened: &Opened, write: &Write) -> Result<Decision> {
        let flags = opened.copy().and_then(|copy| fcntl(copy, FcntlArg::F_GETFL).ok());
        let is_plain = write.offset.is_none() && flags.is_some_and(super::can_write);
        let Some(said) = is_plain.then(|| gathered(opened.tracee, write)).flatten() else {
            self.listener.writer = opened.tracee;
            return Ok(Change::Say.into());
        };
        self.hear_also(opened.tracee, &said)?;
        Ok(if self.wants_kill { Decision::Die } else { Decision::Return(said.len() as i64) })
    }
}
