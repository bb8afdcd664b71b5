//! A sync that takes time joins the trace when the tracer lets it return. It still covers only what came before it.

use faultfs::engine::Event;

use super::Recorder;

impl Recorder<'_> {
    /// From here on syncs are kept back, if there are marks that could come before them.
    pub(crate) fn hold_syncs(&mut self) {
        self.log.held_syncs = self.listener.is_listening().then(Vec::new);
    }

    /// The syncs of the call that is about to return.
    pub(crate) fn take_held_syncs(&mut self) -> Vec<Event> {
        self.log.held_syncs.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(crate) fn syncs_returned(&mut self, syncs: Vec<Event>) {
        syncs.into_iter().for_each(|sync| self.log.push_held(sync));
    }

    /// The run ends because the harness stops its server, not by itself.
    pub(crate) fn server_was_stopped(&mut self, client_ran: bool) {
        self.client_ran = Some(client_ran);
    }
}
