//! Ctrl-C as a flag that every long loop polls, so that the run can clean up and report what it has.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use super::{Result, RunError};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// The flag itself, for a signal handler to set and the recorder to poll.
#[cfg(feature = "process")]
pub(crate) fn flag() -> Arc<AtomicBool> {
    Arc::clone(&REQUESTED)
}

pub(crate) fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub(crate) fn check() -> Result<()> {
    if is_requested() { Err(RunError::Interrupted) } else { Ok(()) }
}
