//! Calls that fail after doing something: a synced write whose bytes stay, and a close that loses the unsynced writes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use faultfs::engine::{Action, CallKind, Op};
use nix::sys::stat::fstat;

use super::mapped::Scan;
use super::{Change, Decision, Recorder, can_write};
use crate::error::{Error, Result};
use crate::kernel::Tracee;

impl Recorder<'_> {
    /// Writes on a program's behalf and leaves its position alone, as the kernel does when the write's sync fails.
    pub(super) fn write_in_place(
        &mut self,
        tracee: Tracee,
        fd: i32,
        pieces: &[(u64, u64)],
        (offset, length): (u64, u64),
    ) -> Option<Vec<u8>> {
        let mut data = vec![0; length as usize];
        tracee.gather(pieces, &mut data).ok()?;
        let file = reopen(tracee, fd).or_else(|| Some(self.borrower.borrow(tracee, fd)?.file))?;
        file.write_all_at(&data, offset).ok().map(|()| data)
    }

    pub(super) fn close(&mut self, tracee: Tracee, fd: i32) -> Result<Decision> {
        let writes = || tracee.position_and_flags(fd).is_some_and(|(_, flags)| can_write(flags));
        let Some(inode) = self.inode(tracee, fd).filter(|_| writes()) else { return Ok(Decision::Run) };
        // A mapping keeps its file open, and would see its pages change.
        if self.mappings.has(inode) {
            self.spare(inode);
            return Ok(Decision::Run);
        }
        let (bytes, owed) = (self.log.unsynced.to_close(inode), self.log.unsynced.close_error(inode));
        let call = self.log.call(CallKind::Close, inode, bytes.unwrap_or(0));
        let errno = match bytes.map(|_| self.injector.decide(&call)) {
            Some(Action::Fail(errno)) => Some(errno),
            _ => owed,
        };
        let Some(errno) = errno else {
            self.log.unsynced.flushed(inode);
            return Ok(Decision::Run);
        };
        let file = reopen(tracee, fd).or_else(|| Some(self.borrower.borrow(tracee, fd)?.file));
        let Some(file) = file else {
            self.unmodelled("A close could not be made to fail, because its file's mode forbids writing.");
            return Ok(Decision::Run);
        };
        self.mappings.scan(&mut self.log, Scan::Small)?;
        self.log.push(Op::Refused { call: Box::new(call), errno: Some(errno) })?;
        let first = self.log.events().len();
        for op in self.log.unsynced.lose(inode, errno, &self.log.tree) {
            undo(&file, &op).map_err(Error::cannot("take back the writes that a failed close loses"))?;
            self.log.push(op)?;
        }
        self.log.date(first, fstat(&file).ok());
        self.log.unsynced.flushed(inode);
        Ok(Change::FailedClose(errno).into())
    }
}

/// A descriptor of the recorder's own, which has none of the program's flags.
fn reopen(tracee: Tracee, fd: i32) -> Option<File> {
    File::options().write(true).open(tracee.descriptor(fd)).ok()
}

fn undo(file: &File, op: &Op) -> io::Result<()> {
    match op {
        Op::Write { offset, data, .. } => file.write_all_at(data, *offset),
        Op::Resize { size, .. } => file.set_len(*size),
        _ => Ok(()),
    }
}
