//! What a tracer does on a full disk: it sends threads to guard the holes of their mappings, and takes their faults.

use super::Tracer;
use crate::error::Result;
use crate::kernel::{Stop, Tracee};
use crate::record::Fault;

impl Tracer<'_, '_, '_> {
    /// Lets a thread's call return, once its holes are guarded.
    pub(super) fn resume_guarded(&mut self, tracee: Tracee) {
        match self.recorder.as_mut().and_then(|recorder| recorder.guard_holes(tracee)) {
            Some(errand) => _ = self.errands.insert(tracee, errand),
            None => tracee.resume(0),
        }
    }

    pub(super) fn stopped_on_errand(&mut self, tracee: Tracee, stop: Stop) {
        if self.errands.get_mut(&tracee).is_some_and(|errand| errand.is_done_after(tracee, stop)) {
            self.errands.remove(&tracee);
            tracee.resume(0);
        }
    }

    pub(super) fn has_guards(&self) -> bool {
        self.recorder.as_ref().is_some_and(|recorder| recorder.has_guards())
    }

    /// A thread is about to get `SIGSEGV`, and no call is changing the disk.
    pub(super) fn faulted(&mut self, tracee: Tracee) -> Result<()> {
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        let fault = recorder.fault(tracee)?;
        recorder.locate(tracee);
        match fault {
            Fault::Deliver(signal) => tracee.resume(signal),
            Fault::Unguard(errand) => _ = self.errands.insert(tracee, errand),
            Fault::Die => {}
        }
        Ok(())
    }
}
