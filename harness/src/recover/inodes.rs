//! A real disk keeps inode numbers over a crash, and the copy of a tree cannot. A recovery that depends on them would
//! fail on every state, so it is found out first.

use faultfs::Tree;
use lastwrite_reports::Reason;

use super::Reference;
use crate::evidence::{Ending, Ran, State};
use crate::scenario::{Judge, Phase};
use crate::support::{Result, RunError};

impl Reference<'_> {
    /// Recovers the very files that the workload left, if they are at hand.
    pub(super) fn in_place(&self, end: &Tree) -> Result<Option<Ran>> {
        self.subject.mount_as_left(end)?.map(|mut mount| mount.run(Phase::Reference)).transpose()
    }

    /// Fails if recovery gives one thing in place, and another each time on a copy.
    pub(super) fn check_copy(&self, end: &Tree, in_place: Option<Ran>, on_copy: &Ran) -> Result<()> {
        let Some(in_place) = in_place.filter(|ran| ran.ending == Ending::Success) else { return Ok(()) };
        let implied = if in_place.seen.is_ledger { Judge::Ledger } else { Judge::Dump };
        let mode = self.job.settings.judge.unwrap_or(implied);
        let state = |ran: &Ran| State::new(ran.seen.clone(), None);
        let is_like_copy = |ran: &Ran| match (&ran.ending, &on_copy.ending) {
            (Ending::Success, Ending::Success) => mode == Judge::Files || state(ran).is_same(&state(on_copy), mode),
            (one, other) => (*one == Ending::Success) == (*other == Ending::Success),
        };
        if is_like_copy(&in_place) || !is_like_copy(&self.subject.mount(end)?.run(Phase::Reference)?) {
            return Ok(());
        }
        Err(RunError::Untestable(Reason::new(
            "depends-on-inodes",
            "recovery gives one thing on the workload's own files and another on an exact copy, so it depends on inode \
             numbers, change or birth times or counts of blocks, which a real disk keeps and lastwrite cannot",
            "print none of these, and turn off any check of them, as for a store that is restored from a backup",
        )))
    }
}
