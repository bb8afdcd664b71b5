//! What tracing needs of the system, so that a lack is named and not blamed on the program.

use crate::error::{Error, Result};
use crate::kernel::Tracee;

/// Checks that `/proc` knows processes by the ids that this process does.
pub(crate) fn check_proc() -> Result<()> {
    let Ok(status) = std::fs::read("/proc/self/status") else {
        // In the `/proc` of a namespace that cannot see this process, the link is there and leads nowhere.
        return Err(Error::NoProc { is_mounted: std::fs::symlink_metadata("/proc/self").is_ok() });
    };
    // This has an id for each namespace from that of `/proc` down to the process's own.
    let status = String::from_utf8_lossy(&status);
    let ids = ["NSpid:", "Pid:"].iter().find_map(|name| status.lines().find_map(|line| line.strip_prefix(name)));
    let is_ours = ids.is_none_or(|ids| ids.trim() == std::process::id().to_string());
    if is_ours { Ok(()) } else { Err(Error::NoProc { is_mounted: true }) }
}

/// Fails if a thread that is entering a call cannot be looked at.
pub(crate) fn check_visible(tracee: Tracee) -> Result<()> {
    if !tracee.is_hidden() {
        return Ok(());
    }
    let this = Tracee(std::process::id() as i32);
    let has_changed = ["Uid", "Gid"].iter().any(|ids| tracee.status(ids) != this.status(ids));
    Err(if has_changed { Error::ChangedUser } else { Error::Hidden })
}
