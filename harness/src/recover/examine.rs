//! Everything that is run on one tree: the recovery, the scenario's invariants, a second recovery and the resume.
//! None of it depends on how the tree came about, so it is done once for each.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use faultfs::Tree;
use faultfs::engine::Look;

use super::contrast::contrast;
use super::keys::{dated, sees_times};
use super::{Recoverer, Turn, state};
use crate::evidence::{Ending, Examination, Invariant, State, Violation};
use crate::scenario::{Judge, Observation, Phase, Restart};
use crate::subject::Mount;
use crate::support::text::panic_text;
use crate::support::{Result, cancel, turns};

impl Recoverer<'_> {
    /// Also gives what was looked at, where the subject knows.
    pub(super) fn examine(&self, tree: &Tree, turn: Turn) -> Result<(Examination, Option<Vec<Look>>)> {
        cancel::check()?;
        let mut examination = Examination::default();
        let damages = self.damages_before(turn);
        if !self.job.has(Phase::Recover) && !self.job.has(Phase::Resume) && !damages && !self.has_invariants() {
            examination.state = Some(State::new(Observation::new(), Some(tree.clone())));
            return Ok((examination, Some(vec![Look::Everything])));
        }
        let mut mount = self.restart(tree, turn)?;
        let (examined, was_crowded) = turns::watch(|| self.examine_on(&mut *mount, &mut examination));
        examined?;
        examination.was_crowded = was_crowded;
        examination.dates = sees_times(self.job, self.subject).then(|| dated(tree));
        Ok((examination, mount.take_looks()))
    }

    fn examine_on(&self, mount: &mut dyn Mount, examination: &mut Examination) -> Result<()> {
        let before = self.has_invariants().then(|| mount.tree()).transpose()?;
        let ran = self.recover(mount)?;
        examination.output.clone_from(&ran.output);
        if !examination.survived(&ran, "recovery") {
            return Ok(());
        }
        let wrote = self.job.has(Phase::Recover) && mount.was_changed()?;
        if let Some(before) = before {
            self.check_invariants(mount, &ran.seen, &before, wrote, examination)?;
        }
        let text = if wrote && self.mode == Judge::Dump { ran.seen.dump().to_vec() } else { Vec::new() };
        let found = state(mount, ran.seen, self.mode)?;
        let mut opens = true;
        if wrote {
            let mut again = self.recover(mount)?;
            examination.heed(&again);
            opens = again.ending == Ending::Success;
            examination.is_costly |= again.ending.is_costly();
            let outcome = if opens { "found another state" } else { again.ending.describe() };
            let message = format!("recovery changed the tree, and a second one {outcome}");
            let later_text = if self.mode == Judge::Dump { again.seen.dump().to_vec() } else { Vec::new() };
            let second = opens.then(|| state(mount, std::mem::take(&mut again.seen), self.mode)).transpose()?;
            if again.ending != Ending::Saving && second.as_ref().is_none_or(|second| !second.is_same(&found, self.mode))
            {
                let mut violation = again.violation(Invariant::Idempotence, message);
                if let Some(second) = second {
                    [violation.expected, violation.found] = contrast([&found, &second], [&text, &later_text]);
                }
                examination.violations.push(violation);
                examination.output = format!("{}\nand then\n{}", examination.output, again.output);
            }
        }
        if opens && self.job.has(Phase::Resume) && self.judge.can_resume(&found) {
            self.resume(mount, &found, examination)?;
        }
        examination.state = Some(found);
        Ok(())
    }

    fn resume(&self, mount: &mut dyn Mount, first: &State, examination: &mut Examination) -> Result<()> {
        let resumed = mount.run(Phase::Resume)?;
        if !examination.survived(&resumed, "the resume") {
            return Ok(());
        }
        let ran = self.recover(mount)?;
        if !examination.survived(&ran, "recovery after the resume") {
            return Ok(());
        }
        let violations = self.judge.after_resume(&state(mount, ran.seen, self.mode)?, first, resumed.marks);
        if !violations.is_empty() {
            examination.output = format!("{}\nand after the resume\n{}", examination.output, ran.output);
        }
        examination.violations.extend(violations);
        Ok(())
    }

    fn has_invariants(&self) -> bool {
        self.job.closures().is_some_and(|closures| !closures.invariants.is_empty())
    }

    fn check_invariants(
        &self,
        mount: &mut dyn Mount,
        seen: &Observation,
        before: &Tree,
        wrote: bool,
        examination: &mut Examination,
    ) -> Result<()> {
        let restart = Restart { seen, before, after: &mount.tree()?, wrote, trees_were_read: Cell::new(false) };
        for (name, holds) in self.job.closures().iter().flat_map(|closures| &closures.invariants) {
            examination.violations.extend(checked(Invariant::named(name), || holds(&restart)));
        }
        if restart.trees_were_read.get() {
            mount.look_at_everything();
        }
        Ok(())
    }

    /// What is wrong with the literal values that a restart finds after the whole workload.
    pub(crate) fn unmet_expectations(&self, end: &Tree) -> Result<Vec<Violation>> {
        let expectations = self.job.closures().map_or(&[][..], |closures| &closures.expectations);
        if expectations.is_empty() {
            return Ok(Vec::new());
        }
        let ran = self.recover(&mut *self.restart(end, Turn::First)?)?;
        if ran.ending != Ending::Success {
            return Ok(vec![ran.violation(Invariant::Recovery, format!("recovery {}", ran.ending.describe()))]);
        }
        Ok(expectations.iter().filter_map(|holds| checked(Invariant::Expectation, || holds(&ran.seen))).collect())
    }
}

/// Runs a check of the user's, in which a failed assertion is as good as an error.
fn checked(invariant: Invariant, check: impl FnOnce() -> std::result::Result<(), String>) -> Option<Violation> {
    let result = panic::catch_unwind(AssertUnwindSafe(check));
    let broken = result.unwrap_or_else(|payload| Err(panic_text(&*payload).to_owned())).err()?;
    Some(Violation::new(invariant, broken))
}
