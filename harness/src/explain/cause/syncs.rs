//! A state that is wrong only because a call was lost while something later was not.

use faultfs::engine::{Fate, Op};

use super::{Cause, Facts};
use crate::evidence::{Breach, Suspect};
use crate::explain::fix::{Syncs, holder, is_overtaken};
use crate::explain::places::{Places, WRITE};

impl Facts<'_> {
    pub(super) fn missing_sync(&self, lost: usize, fate: Fate) -> Cause {
        let (barrier, from) = (self.shrunk.last, self.suspect.witness.first_point());
        let syncs = barrier.and_then(|barrier| Syncs::plan(self.trace, self.places, (lost, fate), barrier, from));
        let Some((syncs, barrier)) = syncs.zip(barrier) else { return Cause::unknown() };
        unsynced(self.suspect, self.places, lost..barrier, syncs)
    }
}

impl Cause {
    /// This missing sync as the cause of another crash of the same run, if that one lost a call for want of it.
    pub(in crate::explain) fn again(&self, suspect: &Suspect, places: &Places, lost: &[usize]) -> Option<Self> {
        let (syncs, (trace, cut)) = (self.syncs.as_ref()?, suspect.witness.last());
        let mut waits = lost.iter().filter_map(|lost| Some(*lost..*syncs.barriers.get(lost)?));
        let wait = waits.find(|wait| wait.end < cut.point(trace))?;
        let syncs = syncs.told_at(wait.start)?;
        Some(Self { place: self.place.clone(), ..unsynced(suspect, places, wait, syncs) })
    }
}

/// `wait` runs from the call that was lost to the event that should have waited for it.
fn unsynced(suspect: &Suspect, places: &Places, wait: std::ops::Range<usize>, syncs: Syncs) -> Cause {
    let (events, lost, barrier) = (&suspect.witness.last().0.events, wait.start, wait.end);
    let mut name = if places.of[lost].verb == WRITE { "missing-file-sync" } else { "missing-dir-sync" };
    let (mut why, mut cited) = match suspect.violation.breach == Breach::Overdue {
        true => (format!("{} was not synced within the RPO", places.call(lost)), vec![lost]),
        false => (format!("{} was not synced before {}", places.call(lost), places.call(barrier)), vec![lost, barrier]),
    };
    let file = holder(&events[lost].op, false);
    let is_in_vain = |event: &usize| matches!(events[*event].op, Op::Uncredited { inode, .. } if Some(inode) == file);
    let mut remedy = "";
    if let Some(sync) = wait.clone().find(|sync| is_overtaken(&events[*sync].op, lost, &events[lost].op)) {
        why += &format!(": {} began before it, and covers only what was done by then", places.call(sync));
        (name, remedy) = ("overtaken-sync", "; wait for a sync that begins after the change, not for one under way");
        cited.push(sync);
    } else if let Some(call) = wait.into_iter().find(is_in_vain) {
        why += &format!(", and {} is no sync", places.call(call));
        cited.push(call);
    }
    let anchor = syncs.anchor;
    let mut cause = Cause { syncs: Some(syncs), ..Cause::new(name, why, remedy) }.at(anchor, places);
    cause.cited.extend(cited);
    cause
}
