//! Copies of a tracee's descriptors, which share its position and flags. Asking one is cheaper than reading `/proc`.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use super::Tracee;

/// Remembers the last thread that it borrowed from, since calls come in runs.
#[derive(Default)]
pub(crate) struct Borrower(Option<(Tracee, OwnedFd)>);

impl Borrower {
    /// A copy of a stopped thread's descriptor, where the kernel allows it: from 5.6, and from 6.9 for a later thread.
    pub(crate) fn borrow(&mut self, tracee: Tracee, fd: i32) -> Option<File> {
        let open = |flags| descriptor_from(libc::SYS_pidfd_open, tracee.0, flags);
        let handle = match self.0.take() {
            Some((known, handle)) if known == tracee => handle,
            _ => open(libc::PIDFD_THREAD as i32).or_else(|| open(0))?,
        };
        let copy = descriptor_from(libc::SYS_pidfd_getfd, handle.as_raw_fd(), fd)?;
        self.0 = Some((tracee, handle));
        Some(copy.into())
    }
}

fn descriptor_from(call: i64, first: i32, second: i32) -> Option<OwnedFd> {
    // SAFETY: both calls take only numbers, and give a new descriptor that nothing else owns.
    unsafe {
        let fd = libc::syscall(call, first, second, 0);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))
    }
}

impl Tracee {
    /// Whether it may make files of any size.
    pub(crate) fn has_no_file_limit(self) -> bool {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` outlives the call, and a null new limit changes nothing.
        unsafe { libc::prlimit(self.0, libc::RLIMIT_FSIZE, std::ptr::null(), &mut limit) };
        limit.rlim_cur == libc::RLIM_INFINITY
    }
}
