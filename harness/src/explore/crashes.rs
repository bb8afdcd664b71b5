//! The `kill`, `ext4`, `posix` and `btrfs` faults: every state of a recording where the budget allows, and a sample where not.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use faultfs::engine::{Crash, Crashes, Random, Sample, VISITS_EACH, makes_atoms};
use faultfs::{Model, Trace};
use lastwrite_reports::Limit;

use super::confirm::acks;
use super::{Candidate, Driver, Explorer, Lap, Parent, Recovery, Tally};
use crate::evidence::{Cut, Run, Witness};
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
        crash(explorer, tally, &target, budget)?;
        explorer.judge_twins(tally, budget)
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
            tally.limited(Limit::Other);
        }
        let trace = &Arc::new(match carried {
            Some(point) => states::joined(&explorer.baseline.run.trace, point, &trace),
            None => trace,
        });
        let witness = &|cut| parent.then(trace, cut, &found);
        let target = Target { model: self.0, trace, from: carried.unwrap_or(0), turn: Turn::Later, witness };
        crash(explorer, tally, &target, budget)
    }

    fn strike_cycle(&self, explorer: &Explorer<'_>, tally: &mut Tally, lap: &Lap, budget: usize) -> Result<()> {
        let (run, witness) = (&lap.run, &|cut| Witness::new(&lap.run, cut));
        let (from, turn) = (run.first_point(), Turn::Cycle(run.number()));
        let (target, spent) = (Target { model: self.0, trace: &run.trace, from, turn, witness }, tally.spent());
        // What the last crash left matters most at the cycle's first promise, before later work covers it up.
        let first_ack = acks(&run.trace).find(|ack| *ack >= from);
        if let Some(ack) = first_ack.filter(|_| budget > 1) {
            let crashes = Crashes::new(&run.trace, self.0, explorer.job.settings.variation());
            let crash = crashes.only_forced(ack + 1);
            let sample = crashes.tree(&crash).map(|tree| Sample { tree, crashes: vec![crash] });
            judge_states(explorer, tally, &target, sample.into_iter().collect())?;
        }
        crash(explorer, tally, &target, budget - (tally.spent() - spent))
    }

    /// A kill keeps the page cache, so a power cut after the restart can still lose the run's unsynced writes.
    fn kills(&self, explorer: &Explorer<'_>, run: &Arc<Run>) -> Vec<Parent> {
        if self.0 == Model::Kill || explorer.job.has(Phase::BeforeRestart) {
            return Vec::new();
        }
        let variation = explorer.job.settings.variation();
        let points = states::kills_with_atoms_at_risk(&run.trace, run.first_point(), self.0, variation);
        points.into_iter().map(|point| Parent::killed(run, point)).collect()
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

pub(super) fn crash(explorer: &Explorer<'_>, tally: &mut Tally, target: &Target<'_>, budget: usize) -> Result<()> {
    let crashes = &Crashes::new(target.trace, target.model, explorer.job.settings.variation());
    if target.turn == Turn::First {
        tally.report.crash_points.total = crashes.points().len() as u64;
    }
    if crashes.misses_stores() {
        tally.limited(Limit::UnorderedStores);
    }
    match (explorer.subject.capabilities().reports_reads, tally.clock.has_budget()) {
        (true, false) => prune_or_sample(explorer, tally, crashes, target, budget),
        (true, true) => sample_then_prune(explorer, tally, crashes, target, budget),
        (false, _) => enumerate_or_sample(explorer, tally, crashes, target, budget),
    }
}

fn enumerate_or_sample(
    explorer: &Explorer<'_>,
    tally: &mut Tally,
    crashes: &Crashes<'_>,
    target: &Target<'_>,
    budget: usize,
) -> Result<()> {
    let end = tally.clock.share(1, 4);
    let Some(mut all) = crashes.enumerate(target.from, budget, &|| cancel::is_requested() || end.has_passed()) else {
        cancel::check()?;
        tally.limited(if end.has_passed() { Limit::Budget } else { Limit::MaxStates });
        return judge_sample(explorer, tally, crashes, target, budget);
    };
    if tally.clock.has_budget() {
        let seed = explorer.job.sample_seed();
        let sample = crashes.sample(target.from, seed, all.len());
        let ranks: HashMap<_, _> = sample.iter().map(|state| state.tree.hash()).zip(0..).collect();
        Random::new(seed, "unsampled states").shuffle(&mut all);
        all.sort_by_key(|state| ranks.get(&state.tree.hash()).copied().unwrap_or(usize::MAX));
    }
    judge_states(explorer, tally, target, all)
}

fn prune_or_sample(
    explorer: &Explorer<'_>,
    tally: &mut Tally,
    crashes: &Crashes<'_>,
    target: &Target<'_>,
    budget: usize,
) -> Result<()> {
    let earlier = tally.states.clone();
    if judge_distinguishable(explorer, tally, crashes, target, budget)? || tally.must_stop() {
        return Ok(());
    }
    tally.sampled();
    let spent = earlier.len();
    tally.keep_only(earlier);
    judge_sample(explorer, tally, crashes, target, budget.saturating_sub(tally.states.len() - spent).max(1))
}

/// The pruned search goes in the order of the trace, so under a time budget it gets only what a sample leaves. It
/// need not recover again what the sample did.
fn sample_then_prune(
    explorer: &Explorer<'_>,
    tally: &mut Tally,
    crashes: &Crashes<'_>,
    target: &Target<'_>,
    budget: usize,
) -> Result<()> {
    let (earlier, limits, coverage) = (tally.states.clone(), tally.report.limits.clone(), tally.report.coverage);
    judge_sample(explorer, tally, crashes, target, budget)?;
    if tally.must_stop() {
        return Ok(());
    }
    let sample = std::mem::replace(&mut tally.states, earlier);
    let is_all = judge_distinguishable(explorer, tally, crashes, target, budget);
    if matches!(is_all, Ok(true)) {
        (tally.report.limits, tally.report.coverage) = (limits, coverage);
        tally.keep_only(tally.states.clone());
    } else {
        tally.keep_only(sample);
        if !tally.must_stop() {
            tally.sampled();
        }
    }
    is_all.map(drop)
}

fn judge_sample(
    explorer: &Explorer<'_>,
    tally: &mut Tally,
    crashes: &Crashes<'_>,
    target: &Target<'_>,
    budget: usize,
) -> Result<()> {
    let for_worst = if target.turn == Turn::First { budget - budget.div_ceil(4) } else { 0 };
    let end = Some(tally.clock.share(3, 4));
    let worst = tally.stage(end, |tally| judge_worst_losses(explorer, tally, crashes, target, for_worst))?;
    let mut sample = crashes.sample(target.from, explorer.job.sample_seed(), budget);
    let mut room = worst.len()..budget;
    sample.retain(|state| worst.contains(&state.tree.hash()) || room.next().is_some());
    judge_states(explorer, tally, target, sample)
}

fn judge_states(explorer: &Explorer<'_>, tally: &mut Tally, target: &Target<'_>, states: Vec<Sample>) -> Result<()> {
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
        let state = target.turn.name((kind as u128) << 1 | u128::from(target.turn == Turn::First));
        let is_over = tally.states.len() >= most_states && !tally.states.contains(&state);
        if is_over || visits_left == 0 || tally.must_stop() {
            return Ok(ControlFlow::Break(()));
        }
        visits_left -= 1;
        explorer.judge(tally, state, tree, examination, &target.witness(crash.clone())).map(ControlFlow::Continue)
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
        let mut planned: Vec<_> =
            chosen.iter().zip(crashes.trees(&forced).into_iter().zip(forced).map(candidate)).collect();
        if tally.clock.has_budget() {
            // The last loses most if nothing is ever synced.
            planned.reverse();
            Random::new(explorer.job.sample_seed(), "worst losses").shuffle(&mut planned[1..]);
        }
        let (indexes, candidates): (Vec<usize>, Vec<_>) = planned.into_iter().unzip();
        trees.extend(candidates.iter().map(|candidate| candidate.tree.hash()));
        explorer.judge_all(tally, &candidates)?;
        if count <= budget || tally.must_stop() {
            break;
        }
        for (index, Candidate { tree, witnesses }) in indexes.iter().zip(&candidates) {
            let examination = explorer.recoverer.examination(tree, Turn::First)?;
            search.learn(*index, &explorer.rule(&examination, &witnesses[0]).losses);
        }
        chosen = search.most_promising(&tally.losses, budget);
    }
    Ok(trees)
}
