//! A state that is wrong only because a call was lost while something later was not.

use faultfs::engine::Fate;

use super::{Cause, Facts};
use crate::evidence::Breach;
use crate::explain::fix::Syncs;
use crate::explain::places::WRITE;

impl Facts<'_> {
    pub(super) fn missing_sync(&self, lost: usize, fate: Fate) -> Cause {
        let Self { trace, places, .. } = self;
        let Some(barrier) = self.shrunk.last else { return Cause::unknown() };
        let from = self.suspect.witness.first_point();
        let Some(syncs) = Syncs::plan(trace, places, (lost, fate), barrier, from) else { return Cause::unknown() };
        let name = if places.of[lost].verb == WRITE { "missing-file-sync" } else { "missing-dir-sync" };
        let why = match self.suspect.violation.breach == Breach::Overdue {
            true => format!("{} was not synced within the RPO", self.call(lost)),
            false => format!("{} was not synced before {}", self.call(lost), self.call(barrier)),
        };
        let anchor = syncs.anchor;
        Cause { syncs: Some(syncs), ..Cause::new(name, why, "") }.at(anchor, places)
    }
}
