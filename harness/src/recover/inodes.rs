//! A real disk keeps inode numbers over a crash, and the copy of a tree cannot. A recovery that depends on them would
//! fail on every state, so it is found out first.

use faultfs::Tree;

use super::Reference;
use crate::evidence::{Ending, Ran, State, depends_on_inodes};
use crate::scenario::{Judge, Phase};
use crate::subject::Mount;
use crate::support::{Result, RunError};

/// What the very files that the workload left gave, if they were at hand.
#[derive(Default)]
pub(super) struct InPlace {
    recovery: Option<Ran>,
    /// Whether a resume then succeeded.
    resumed: bool,
}

impl Reference<'_> {
    pub(super) fn in_place(&self, end: &Tree) -> Result<InPlace> {
        let Some(mut mount) = self.subject.mount_as_left(end)? else { return Ok(InPlace::default()) };
        let recovery = mount.run(Phase::Reference)?;
        let resumed = recovery.ending == Ending::Success && self.job.has(Phase::Resume) && resumes(&mut *mount)?;
        Ok(InPlace { recovery: Some(recovery), resumed })
    }

    /// Fails if recovery gives one thing in place, and another each time on a copy.
    pub(super) fn check_copy(&self, end: &Tree, in_place: &InPlace, on_copy: &Ran) -> Result<()> {
        let Some(in_place) = in_place.recovery.as_ref().filter(|ran| ran.ending == Ending::Success) else {
            return Ok(());
        };
        let implied = if in_place.seen.is_ledger { Judge::Ledger } else { Judge::Dump };
        let mode = self.job.settings.judge.unwrap_or(implied);
        let state = |ran: &Ran| State::new(ran.seen.clone(), None);
        let is_like_copy = |ran: &Ran| match (&ran.ending, &on_copy.ending) {
            (Ending::Success, Ending::Success) => mode == Judge::Files || state(ran).is_same(&state(on_copy), mode),
            (one, other) => (*one == Ending::Success) == (*other == Ending::Success),
        };
        if is_like_copy(in_place) || !is_like_copy(&self.subject.mount(end)?.run(Phase::Reference)?) {
            return Ok(());
        }
        Err(RunError::Untestable(depends_on_inodes("recovery gives one thing on the workload's own files and another")))
    }

    /// Fails if the resume succeeded in place, and fails twice on a copy.
    pub(super) fn check_resume(&self, end: &Tree, in_place: &InPlace) -> Result<()> {
        let resumes_on_a_copy = || {
            let mut mount = self.subject.mount(end)?;
            mount.run(Phase::Reference)?;
            resumes(&mut *mount)
        };
        if !in_place.resumed || resumes_on_a_copy()? || resumes_on_a_copy()? {
            return Ok(());
        }
        Err(RunError::Untestable(depends_on_inodes("the resume succeeds on the workload's own files and fails")))
    }
}

fn resumes(mount: &mut dyn Mount) -> Result<bool> {
    Ok(mount.run(Phase::Resume)?.ending == Ending::Success)
}
