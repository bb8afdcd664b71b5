//! What a schedule needs of the recorder: which calls have a gate, and a clock that leaves out held time.

use std::time::Duration;

use super::Recorder;
use crate::kernel::Tracee;
use crate::request::Request;
use crate::resolve::identity;

impl Recorder<'_> {
    /// Whether a thread waits for its turn before a call, and if so, what tells it from others of the same number.
    /// Reads are stopped only under some faults, so gates at them would give a rerun other turns.
    pub(crate) fn gate_before(&mut self, tracee: Tracee, request: &Request) -> Option<i32> {
        match request {
            Request::Write(write) => {
                let real = self.stat(tracee, write.fd)?;
                (!self.listener.listens_to(identity(&real))).then_some(write.fd)
            }
            Request::Sync { fd, .. } | Request::WriteBack { fd } | Request::Allocate { fd, .. } => Some(*fd),
            Request::Open { flags, .. } => (flags & crate::calls::WRITING != 0).then_some(0),
            Request::Make { .. }
            | Request::Link { .. }
            | Request::Remove { .. }
            | Request::Rename { .. }
            | Request::Truncate { .. }
            | Request::Set { .. }
            | Request::SyncAll { .. }
            | Request::SyncMapping { .. } => Some(0),
            _ => None,
        }
    }

    pub(crate) fn recorded(&self) -> usize {
        self.log.events().len()
    }

    /// For how long threads have been held so far, and whether one is now.
    pub(crate) fn set_held(&mut self, time: Duration, is_held: bool) {
        self.log.held.real_ns = time.as_nanos() as u64;
        self.log.held.is_now = is_held;
    }
}

/// The time that a trace leaves out, because a thread that might have synced could not run.
#[derive(Default)]
pub(super) struct HeldTime {
    pub(super) real_ns: u64,
    /// The same on a program's own clock, and what that clock last said.
    own_ns: u64,
    clock_ns: u64,
    is_now: bool,
}

impl HeldTime {
    /// A time on the program's own clock, less what it let pass while a thread was held.
    pub(super) fn unheld_ns(&mut self, now_ns: u64) -> u64 {
        self.own_ns += if self.is_now { now_ns.saturating_sub(self.clock_ns) } else { 0 };
        self.clock_ns = self.clock_ns.max(now_ns);
        now_ns.saturating_sub(self.own_ns)
    }
}
