//! The `kill`, `ext4` and `posix` faults: every state of a recording where the budget allows, and a sample where not.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use faultfs::engine::{Crash, Crashes, Look, Sample};
use faultfs::{Trace, Tree};

use super::session::Candidate;
use super::tally::Tally;
use super::{Cut, Session, Witness};
use crate::error::{Error, Result};

/// How many (tree, crash point) pairs a full search may visit, for each tree of its budget and each point.
const VISITS_EACH: usize = 64;

/// A recording to crash.
pub(super) struct Target<'a> {
    pub(super) trace: &'a Trace,
    /// The first crash point.
    pub(super) from: usize,
    /// Whether recovery from its states is the first restart.
    pub(super) first: bool,
    pub(super) witness: &'a dyn Fn(Cut) -> Witness,
}

impl Session<'_> {
    pub(super) fn crash_workload(&self, tally: &mut Tally, budget: usize) -> Result<()> {
        let run = &self.baseline.run;
        let witness = &|cut| Witness::new(run, cut);
        self.crash(tally, &Target { trace: &run.trace, from: 0, first: true, witness }, budget)
    }

    pub(super) fn crash(&self, tally: &mut Tally, target: &Target<'_>, mut budget: usize) -> Result<()> {
        let model = tally.fault.model().ok_or_else(|| Error::Bug("a crash was asked of another fault".to_owned()))?;
        let crashes = Crashes::new(target.trace, model, self.job.settings.switches());
        let witness = |crash: Crash| (target.witness)(Cut::Crash(model, crash));
        let all = if self.subject.is_in_memory() {
            let earlier = tally.states.clone();
            if self.search_by_looks(tally, &crashes, target, &witness, budget)? || tally.must_stop() {
                return Ok(());
            }
            tally.forget_passing_states(&earlier);
            budget = budget.saturating_sub(tally.states.len() - earlier.len()).max(1);
            None
        } else {
            enumerate(&crashes, target.from, budget).continue_value()
        };
        let states = match all {
            Some(all) => all,
            None => {
                tally.sampled();
                let for_worst = if target.first { budget - budget.div_ceil(4) } else { 0 };
                let worst = self.judge_worst_losses(tally, &crashes, &witness, for_worst)?;
                let mut sample = crashes.sample(target.from, self.job.settings.seed(), budget);
                let mut room = worst.len()..budget;
                sample.retain(|state| worst.contains(&state.tree.hash()) || room.next().is_some());
                sample
            }
        };
        let candidate =
            |Sample { tree, crashes }| Candidate { tree, witnesses: crashes.into_iter().map(witness).collect() };
        self.judge_all(tally, &states.into_iter().map(candidate).collect::<Vec<_>>())
    }

    /// Judges one state of each kind that recovery can tell apart. Returns whether that was all of them.
    fn search_by_looks(
        &self,
        tally: &mut Tally,
        crashes: &Crashes<'_>,
        target: &Target<'_>,
        witness: &dyn Fn(Crash) -> Witness,
        budget: usize,
    ) -> Result<bool> {
        let mut memo = std::mem::take(&mut self.cache(target.first).by_looks);
        let most_states = tally.states.len() + budget;
        let mut visits_left = (budget + crashes.points().len()).saturating_mul(VISITS_EACH);
        let last_tree = RefCell::new(None);
        let recover = |tree: &Tree| match self.examine(tree, target.first) {
            Ok((examination, looks)) => {
                let examinations = &mut self.cache(target.first).examinations;
                examinations.push(Arc::new(examination));
                *last_tree.borrow_mut() = Some((examinations.len() - 1, tree.clone()));
                ControlFlow::Continue((examinations.len() - 1, looks.unwrap_or_else(|| vec![Look::Everything])))
            }
            Err(error) => ControlFlow::Break(Err(error)),
        };
        let visit = |crash: &Crash, id: usize| {
            let state = (id as u128) << 1 | u128::from(target.first);
            let is_over = tally.states.len() >= most_states && !tally.states.contains(&state);
            if is_over || visits_left == 0 || tally.must_stop() {
                return ControlFlow::Break(Ok(false));
            }
            visits_left -= 1;
            let examination = Arc::clone(&self.cache(target.first).examinations[id]);
            let tree = || match last_tree.take() {
                Some((last, tree)) if last == id => tree,
                _ => crashes.tree(crash).unwrap_or_default(),
            };
            self.judge(tally, state, tree, &examination, &witness(crash.clone()));
            ControlFlow::Continue(())
        };
        let searched = crashes.each_seen(target.from, &mut memo, recover, visit);
        self.cache(target.first).by_looks = memo;
        searched.break_value().unwrap_or(Ok(true))
    }
}

/// Every distinct tree with each crash that leaves it, unless there are more than `budget`.
pub(super) fn enumerate(crashes: &Crashes<'_>, from: usize, budget: usize) -> ControlFlow<(), Vec<Sample>> {
    let mut states: Vec<Sample> = Vec::new();
    let mut index_of = HashMap::new();
    let mut visits_left = budget.saturating_add(crashes.points().len()).saturating_mul(VISITS_EACH);
    crashes.each(from, |crash, tree| {
        let index = *index_of.entry(tree.hash()).or_insert(states.len());
        if index == budget || visits_left == 0 || crate::interrupt::check().is_err() {
            return ControlFlow::Break(());
        }
        visits_left -= 1;
        match states.get_mut(index) {
            Some(known) if known.crashes.last().is_some_and(|last| last.point == crash.point) => {}
            Some(known) => known.crashes.push(crash.clone()),
            None => states.push(Sample { tree: tree.clone(), crashes: vec![crash.clone()] }),
        }
        ControlFlow::Continue(())
    })?;
    ControlFlow::Continue(states)
}
