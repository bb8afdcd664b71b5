//! What this process was started with: the signals that it ignores, and its limit on open files.

use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The limit on open files from before it was raised, if it has been.
static OPEN_FILES: OnceLock<libc::rlimit64> = OnceLock::new();

/// Whether this process ignores a signal, as it does `SIGHUP` under `nohup`.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid action, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Lets this process open as many files as its hard limit allows. The programs that it runs keep the limit that it had.
pub fn raise_open_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < hard
        && OPEN_FILES.set(libc::rlimit64 { rlim_cur: soft, rlim_max: hard }).is_ok()
    {
        // If this is refused, a run that needs more says so.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// The limit to give back to a child. This takes no lock, so a new process may ask.
pub(super) fn open_file_limit() -> Option<&'static libc::rlimit64> {
    OPEN_FILES.get()
}

/// Gives that limit back to a child that has already started.
pub(crate) fn restore_open_file_limit(child: &std::process::Child) {
    if let Some(limit) = open_file_limit() {
        // SAFETY: the new limit is a live value, and the old one is not asked for.
        unsafe { libc::prlimit64(child.id() as i32, libc::RLIMIT_NOFILE, limit, std::ptr::null_mut()) };
    }
}
