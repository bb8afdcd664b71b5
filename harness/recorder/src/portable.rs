//! Calls that filesystems answer differently. Each is turned into ones that all answer alike, so that no verdict
//! depends on where the scratch directory is.

use std::fs::File;

use nix::fcntl::{FallocateFlags, fallocate};

use crate::kernel::{Borrower, Entered, Tracee};
use crate::request::Request;
use crate::resolve::Resolved;
use crate::rewrite::Rewrite;

const DIRECT: u64 = libc::O_DIRECT as u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unportable {
    /// `O_DIRECT`, which a filesystem may refuse, ignore, or hold to its device's alignment. The flag is dropped.
    Direct,
    /// `FALLOC_FL_ZERO_RANGE`, which tmpfs lacks. A hole is punched, and the call then only allocates.
    ZeroRange,
}

impl Unportable {
    pub(crate) fn of(tracee: Tracee, request: &Request) -> Option<Self> {
        let is_file = |at: &Resolved| at.object.as_ref().is_none_or(|object| object.format() == libc::S_IFREG);
        match request {
            Request::Open { at, flags } if flags & libc::O_DIRECT != 0 => {
                (is_file(at) || flags & libc::O_TMPFILE == libc::O_TMPFILE).then_some(Self::Direct)
            }
            Request::SetDirect { at } => is_file(at).then_some(Self::Direct),
            Request::Allocate { at, fd, mode, offset: 0.., length: 1.. } => {
                let is_writable = |(_, flags)| matches!(flags & libc::O_ACCMODE, libc::O_WRONLY | libc::O_RDWR);
                let zeroes = mode & !libc::FALLOC_FL_KEEP_SIZE == libc::FALLOC_FL_ZERO_RANGE;
                (zeroes && is_file(at) && tracee.position_and_flags(*fd).is_some_and(is_writable))
                    .then_some(Self::ZeroRange)
            }
            _ => None,
        }
    }

    /// Changes a call that is now sure to run. If that cannot be done, the filesystem answers it.
    pub(crate) fn replace(self, tracee: Tracee, call: &mut Entered, rewrite: &mut Rewrite) -> Option<()> {
        let arguments = call.arguments;
        let (index, dropped) = match (self, call.number) {
            (Self::Direct, libc::SYS_openat2) => {
                let flags = tracee.words(arguments[2], 1).ok()?[0];
                return rewrite.set_word(tracee, arguments[2], flags & !DIRECT).ok();
            }
            (Self::Direct, libc::SYS_openat | libc::SYS_fcntl) => (2, DIRECT),
            (Self::Direct, _) => (1, DIRECT),
            (Self::ZeroRange, _) => {
                let (fd, hole) = (arguments[0] as i32, FallocateFlags::FALLOC_FL_PUNCH_HOLE);
                let (offset, length) = (arguments[2] as i64, arguments[3] as i64);
                let punch = |file: &File| fallocate(file, hole | FallocateFlags::FALLOC_FL_KEEP_SIZE, offset, length);
                match File::options().write(true).open(tracee.descriptor(fd)) {
                    Ok(file) => punch(&file).ok()?,
                    Err(_) => punch(&Borrower::default().borrow(tracee, fd)?.file).ok()?,
                }
                (1, libc::FALLOC_FL_ZERO_RANGE as u64)
            }
        };
        rewrite.set_argument(tracee, call, index, arguments[index] & !dropped);
        Some(())
    }
}
