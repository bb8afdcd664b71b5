//! The `kill`, `ext4` and `posix` faults: every state of a recording where the budget allows, and a sample where not.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use faultfs::engine::{Crash, Crashes, Sample, VISITS_EACH, makes_atoms};
use faultfs::{Model, Trace};

use super::{Candidate, Driver, Explorer, Parent, Recovery, Tally};
use crate::evidence::{Cut, Witness};
use crate::plan::WorstLosses;
use crate::recover::Turn;
use crate::scenario::Phase;
use crate::states;
use crate::support::{Result, cancel};

pub(super) struct Crashing(pub(super) Model);

impl Driver for Crashing {
    fn strike_workload(&self, explorer: &Explorer<'_>, tally: &mut Tally, budget: usize) -> Result<()> {
        let run = &explorer.baseline.run;
        let witness = &|cut| Witness::new(run, cut);
        let target = Target { model: self.0, trace: &run.trace, from: 0, turn: Turn::First, witness };
        crash(explorer, tally, &target, budget)
    }

    fn strike_recovery(
        &self,
        explorer: &Explorer<'_>,
        tally: &mut Tally,
        parent: &Parent,
        Recovery { trace, found, .. }: Recovery,
        budget: usize,
    ) -> Result<()> {
        let (wrote, carried) = (makes_atoms(&trace), parent.killed_at);
        if !wrote && carried.is_none() {
            return Ok(());
        }
        // Pruning merged states that a second recovery could tell apart, so coverage is no longer exhaustive.
        if wrote && explorer.subject.capabilities().reports_reads {
            tally.sampled();
        }
        let trace = &Arc::new(match carried {
            Some(point) => states::joined(&explorer.baseline.run.trace, point, &trace),
            None => trace,
        });
        let witness = &|cut| parent.then(trace, cut, &found);
        let target = Target { model: self.0, trace, from: carried.unwrap_or(0), turn: Turn::Later, witness };
        crash(explorer, tally, &target, budget)
    }

    /// A kill keeps the page cache, so a power cut during the restart can still lose the workload's unsynced writes.
    fn more_parents(&self, explorer: &Explorer<'_>) -> Vec<Parent> {
        if self.0 == Model::Kill || explorer.job.has(Phase::BeforeRestart) {
            return Vec::new();
        }
        let run = &explorer.baseline.run;
        let killed = states::killed_with_atoms_at_risk(&run.trace, self.0, explorer.job.settings.switches());
        let parent =
            |(point, tree)| Parent { tree, witness: Witness::new(run, Cut::Reads(point)), killed_at: Some(point) };
        killed.into_iter().map(parent).collect()
    }
}

/// A recording to crash.
pub(super) struct Target<'a> {
    pub(super) model: Model,
    pub(super) trace: &'a Trace,
    /// The first crash point.
    pub(super) from: usize,
    /// Which restart meets its states.
    pub(super) turn: Turn,
    pub(super) witness: &'a dyn Fn(Cut) -> Witness,
}

impl Target<'_> {
    fn witness(&self, crash: Crash) -> Witness {
        (self.witness)(Cut::Crash(self.model, crash))
    }
}

pub(super) fn crash(explorer: &Explorer<'_>, tally: &mut Tally, target: &Target<'_>, mut budget: usize) -> Result<()> {
    let settings = &explorer.job.settings;
    let crashes = Crashes::new(target.trace, target.model, settings.switches());
    let all = if explorer.subject.capabilities().reports_reads {
        let earlier = tally.states.clone();
        if judge_distinguishable(explorer, tally, &crashes, target, budget)? || tally.must_stop() {
            return Ok(());
        }
        tally.forget_passing_states(&earlier);
        budget = budget.saturating_sub(tally.states.len() - earlier.len()).max(1);
        None
    } else {
        crashes.enumerate(target.from, budget, &cancel::is_requested)
    };
    let states = match all {
        Some(all) => all,
        None => {
            tally.sampled();
            let for_worst = if target.turn == Turn::First { budget - budget.div_ceil(4) } else { 0 };
            let worst = judge_worst_losses(explorer, tally, &crashes, target, for_worst)?;
            let mut sample = crashes.sample(target.from, settings.seed(), budget);
            let mut room = worst.len()..budget;
            sample.retain(|state| worst.contains(&state.tree.hash()) || room.next().is_some());
            sample
        }
    };
    let candidate = |Sample { tree, crashes }| Candidate {
        tree,
        witnesses: crashes.into_iter().map(|crash| target.witness(crash)).collect(),
    };
    explorer.judge_all(tally, &states.into_iter().map(candidate).collect::<Vec<_>>())
}

/// Judges one state of each kind that recovery can tell apart. Returns whether that was all of them.
fn judge_distinguishable(
    explorer: &Explorer<'_>,
    tally: &mut Tally,
    crashes: &Crashes<'_>,
    target: &Target<'_>,
    budget: usize,
) -> Result<bool> {
    let most_states = tally.states.len() + budget;
    let mut visits_left = (budget + crashes.points().len()).saturating_mul(VISITS_EACH);
    explorer.recoverer.each_distinguishable(crashes, target.from, target.turn, |crash, kind, examination, tree| {
        let state = (kind as u128) << 1 | u128::from(target.turn == Turn::First);
        let is_over = tally.states.len() >= most_states && !tally.states.contains(&state);
        if is_over || visits_left == 0 || tally.must_stop() {
            return ControlFlow::Break(());
        }
        visits_left -= 1;
        explorer.judge(tally, state, tree, examination, &target.witness(crash.clone()));
        ControlFlow::Continue(())
    })
}

/// Judges the workload's states that lose most, up to `budget` trees. Returns the hashes of those trees.
fn judge_worst_losses(
    explorer: &Explorer<'_>,
    tally: &mut Tally,
    crashes: &Crashes<'_>,
    target: &Target<'_>,
    budget: usize,
) -> Result<HashSet<u128>> {
    let mut trees = HashSet::new();
    let search = WorstLosses::new(&explorer.baseline.run, &explorer.job.settings.classes, &crashes.latest_points());
    let Some(mut search) = search.filter(|_| budget > 0) else { return Ok(trees) };
    let count = search.points.len();
    let mut chosen: Vec<_> = if count <= budget { (0..count).collect() } else { search.longest_waits(budget / 3) };
    for _ in 0..2 * WorstLosses::ROUNDS {
        chosen.truncate(budget - trees.len());
        if chosen.is_empty() || tally.must_stop() {
            break;
        }
        chosen.sort_unstable();
        let forced: Vec<_> = chosen.iter().map(|index| crashes.only_forced(search.points[*index])).collect();
        let candidate = |(tree, crash)| Candidate { tree, witnesses: vec![target.witness(crash)] };
        let candidates: Vec<_> = crashes.trees(&forced).into_iter().zip(forced).map(candidate).collect();
        trees.extend(candidates.iter().map(|candidate| candidate.tree.hash()));
        explorer.judge_all(tally, &candidates)?;
        if count <= budget || tally.must_stop() {
            break;
        }
        for (index, Candidate { tree, witnesses }) in chosen.iter().zip(&candidates) {
            let examination = explorer.recoverer.examination(tree, Turn::First)?;
            search.learn(*index, &explorer.rule(&examination, &witnesses[0]).losses);
        }
        chosen = search.most_promising(&tally.losses, budget);
    }
    Ok(trees)
}
