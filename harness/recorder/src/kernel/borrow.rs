//! Copies of a tracee's descriptors, which share its position and flags. Asking one is cheaper than reading `/proc`.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use super::Tracee;

/// Held to read for as long as a copy is open, and to write while a process is started.
static COPIES: RwLock<()> = RwLock::new(());

/// Starts a process at an instant when no copy is open. It would hold one until its `exec`, and with it a lock or
/// the write access that the program of another run has closed by then.
pub(crate) fn with_none_borrowed<T>(start: impl FnOnce() -> T) -> T {
    let _alone = COPIES.write().unwrap_or_else(PoisonError::into_inner);
    start()
}

/// A copy of a tracee's descriptor. No process can be started until it is dropped.
pub(crate) struct Borrowed {
    // Fields are dropped in order, so this is closed first.
    pub(crate) file: File,
    _open: RwLockReadGuard<'static, ()>,
}

/// Remembers the last thread that it borrowed from, since calls come in runs.
#[derive(Default)]
pub(crate) struct Borrower(Option<(Tracee, OwnedFd)>);

impl Borrower {
    /// A copy of a stopped thread's descriptor, where the kernel allows it: from 5.6, and from 6.9 for a later thread.
    /// There is none while a process is being started.
    pub(crate) fn borrow(&mut self, tracee: Tracee, fd: i32) -> Option<Borrowed> {
        let guard = COPIES.try_read().ok()?;
        let open = |flags| descriptor_from(libc::SYS_pidfd_open, tracee.0, flags);
        let handle = match self.0.take() {
            Some((known, handle)) if known == tracee => handle,
            _ => open(libc::PIDFD_THREAD as i32).or_else(|| open(0))?,
        };
        let copy = descriptor_from(libc::SYS_pidfd_getfd, handle.as_raw_fd(), fd)?;
        self.0 = Some((tracee, handle));
        Some(Borrowed { file: copy.into(), _open: guard })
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
