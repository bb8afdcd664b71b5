//! Everything that is run on one tree: the recovery, the scenario's invariants, a second recovery and the resume.
//! None of it depends on how the tree came about, so it is done once for each.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;

use faultfs::Tree;
use faultfs::engine::Look;

use super::{Session, baseline};
use crate::error::Result;
use crate::judge::{self, History, State, Violation};
use crate::observation::Observation;
use crate::rust::Restart;
use crate::settings::Judge;
use crate::subject::{Disk, Ending, Phase, Ran, panic_text};

#[derive(Default)]
pub(crate) struct Examination {
    /// What the first recovery found, if it succeeded.
    pub(crate) state: Option<State>,
    /// What the last recovery or resume to go wrong printed, or else the first.
    pub(crate) output: String,
    pub(super) violations: Vec<Violation>,
    /// A clean refusal, which damage excuses.
    pub(super) refusal: Option<Violation>,
    pub(super) hung: bool,
}

impl Examination {
    /// Notes a phase that did not succeed, and says whether it did.
    fn survived(&mut self, ran: &Ran, who: &str) -> bool {
        let violation = || Violation::new(judge::RECOVERY, format!("{who} {}", ran.ending.describe()));
        match ran.ending {
            Ending::Success => return true,
            Ending::Refused(_) => self.refusal = Some(violation()),
            _ => self.violations.push(violation()),
        }
        self.hung |= ran.ending.is_costly();
        self.output.clone_from(&ran.output);
        false
    }
}

impl Session<'_> {
    /// Also gives what was looked at, where the subject knows. `first` is whether this is the first restart.
    pub(super) fn examine(&self, tree: &Tree, first: bool) -> Result<(Examination, Option<Vec<Look>>)> {
        crate::interrupt::check()?;
        let mut examination = Examination::default();
        let damages = first && self.job.has(Phase::BeforeRestart);
        if !self.job.has(Phase::Recover) && !self.job.has(Phase::Resume) && !damages && !self.has_invariants() {
            examination.state = Some(State::new(Observation::new(), Some(tree.clone())));
            return Ok((examination, Some(vec![Look::Everything])));
        }
        let mut disk = self.subject.mount(tree)?;
        if damages {
            baseline::succeeded(&disk.run(Phase::BeforeRestart)?, "the damage before a restart", " in it", &[])?;
        }
        self.examine_on(&mut *disk, &mut examination)?;
        Ok((examination, disk.take_looks()))
    }

    fn examine_on(&self, disk: &mut dyn Disk, examination: &mut Examination) -> Result<()> {
        let before = self.has_invariants().then(|| disk.tree()).transpose()?;
        let ran = self.recover(disk)?;
        examination.output.clone_from(&ran.output);
        if !examination.survived(&ran, "recovery") {
            return Ok(());
        }
        let wrote = self.job.has(Phase::Recover) && disk.was_changed()?;
        if let Some(before) = before {
            self.check_invariants(disk, &ran.seen, &before, wrote, examination)?;
        }
        let state = self.state(disk, ran.seen)?;
        let mut opens = true;
        if wrote {
            let again = self.recover(disk)?;
            opens = again.ending == Ending::Success;
            examination.hung |= again.ending.is_costly();
            let outcome = if opens { "found another state" } else { again.ending.describe() };
            let message = format!("recovery changed the tree, and a second one {outcome}");
            if !opens || !self.state(disk, again.seen)?.is_same(&state, self.mode()) {
                examination.violations.push(Violation::new(judge::IDEMPOTENCE, message));
                examination.output = format!("{}\nand then\n{}", examination.output, again.output);
            }
        }
        // What damage took from the starting tree, no resume can bring back.
        let is_in_reach = state.seen.get_rolled_back().is_none_or(|id| self.baseline.standard.reaches(id, &state));
        if opens && is_in_reach && self.job.has(Phase::Resume) {
            self.resume(disk, &state, examination)?;
        }
        examination.state = Some(state);
        Ok(())
    }

    fn resume(&self, disk: &mut dyn Disk, first: &State, examination: &mut Examination) -> Result<()> {
        let resumed = disk.run(Phase::Resume)?;
        if !examination.survived(&resumed, "the resume") {
            return Ok(());
        }
        let ran = self.recover(disk)?;
        if !examination.survived(&ran, "recovery after the resume") {
            return Ok(());
        }
        let state = self.state(disk, ran.seen)?;
        let mut violations = self.baseline.standard.judge_resumed(&state, first, &History::of_marks(resumed.marks));
        violations.retain(|violation| self.baseline.ends_alike || violation.invariant != judge::HASH);
        if !violations.is_empty() {
            examination.output = format!("{}\nand after the resume\n{}", examination.output, ran.output);
        }
        examination.violations.extend(violations);
        Ok(())
    }

    fn recover(&self, disk: &mut dyn Disk) -> Result<Ran> {
        if !self.job.has(Phase::Recover) {
            return Ok(Ran::ended(Ending::Success));
        }
        self.recoveries.fetch_add(1, Ordering::Relaxed);
        disk.run(Phase::Recover)
    }

    fn state(&self, disk: &mut dyn Disk, seen: Observation) -> Result<State> {
        if self.mode() != Judge::Files {
            return Ok(State::new(seen, None));
        }
        disk.look_at_everything();
        Ok(State::new(seen, Some(disk.tree()?)))
    }

    fn has_invariants(&self) -> bool {
        self.job.closures().is_some_and(|closures| !closures.invariants.is_empty())
    }

    fn check_invariants(
        &self,
        disk: &mut dyn Disk,
        seen: &Observation,
        before: &Tree,
        wrote: bool,
        examination: &mut Examination,
    ) -> Result<()> {
        let restart = Restart { seen, before, after: &disk.tree()?, wrote, trees_were_read: Cell::new(false) };
        for (name, holds) in self.job.closures().iter().flat_map(|closures| &closures.invariants) {
            examination.violations.extend(checked(name, || holds(&restart)));
        }
        if restart.trees_were_read.get() {
            disk.look_at_everything();
        }
        Ok(())
    }

    /// What is wrong with the literal values that a restart finds after the whole workload.
    pub(crate) fn unmet_expectations(&self) -> Result<Vec<Violation>> {
        let expectations = self.job.closures().map_or(&[][..], |closures| &closures.expectations);
        if expectations.is_empty() {
            return Ok(Vec::new());
        }
        let mut disk = self.subject.mount(&self.baseline.end)?;
        if self.job.has(Phase::BeforeRestart) {
            disk.run(Phase::BeforeRestart)?;
        }
        let ran = self.recover(&mut *disk)?;
        if ran.ending != Ending::Success {
            return Ok(vec![Violation::new(judge::RECOVERY, format!("recovery {}", ran.ending.describe()))]);
        }
        Ok(expectations.iter().filter_map(|holds| checked(judge::EXPECTATION, || holds(&ran.seen))).collect())
    }
}

/// Runs a check of the user's, in which a failed assertion is as good as an error.
fn checked(name: &str, check: impl FnOnce() -> std::result::Result<(), String>) -> Option<Violation> {
    let result = panic::catch_unwind(AssertUnwindSafe(check));
    let broken = result.unwrap_or_else(|payload| Err(panic_text(&*payload).to_owned())).err()?;
    Some(Violation::new(name, broken))
}
