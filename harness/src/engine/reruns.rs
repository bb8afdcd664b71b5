//! The `sigkill`, `errno` and `fsync` faults: the program runs again, with one call chosen to go wrong.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use faultfs::engine::{Call, CallKind, Crashes, Effect, Injection, Injector, Op, Random, Reader};
use faultfs::{Model, Trace, Tree};
use lastwrite_reports::Reason;

use super::session::Candidate;
use super::tally::{HANGS_THAT_END_A_FAULT, Tally};
use super::{Cut, Run, Session, Witness, baseline};
use crate::error::Result;
use crate::judge::{self, History, Violation};
use crate::settings::{Fault, Judge};
use crate::subject::{Ending, Phase, Recording};

/// Reruns whose traces are held at once.
const BATCH: usize = 16;

/// Turns a rerun's trace into a maker of witnesses.
pub(super) type Witnessing<'a> = dyn Fn(&Arc<Trace>, &Recording, Injection) -> Box<dyn Fn(Cut) -> Witness> + Sync + 'a;

/// A phase to run again and again.
pub(super) struct Repeated<'a> {
    pub(super) phase: Phase,
    pub(super) start: &'a Tree,
    /// Its calls when nothing goes wrong.
    pub(super) calls: &'a [Call],
    pub(super) witnessing: &'a Witnessing<'a>,
}

impl Session<'_> {
    pub(super) fn rerun_workload(&self, tally: &mut Tally, budget: usize) -> Result<()> {
        let baseline = &self.baseline;
        let needs_the_first_run = self.mode() != Judge::Ledger || baseline.standard.history.is_one_operation();
        if !baseline.repeats && needs_the_first_run && !injections(tally.fault, &baseline.calls).is_empty() {
            tally.give_up(baseline::not_repeatable("a rerun"));
        }
        let witnessing = &|trace: &Arc<Trace>, recording: &Recording, injection| -> Box<dyn Fn(Cut) -> Witness> {
            let history = History::of_rerun(&trace.events, &baseline.standard.history, baseline.repeats);
            let injected = recording.injector.hit().map(|call| (injection, call.clone()));
            let run = Arc::new(Run { trace: Arc::clone(trace), history: Arc::new(history), injected });
            Box::new(move |cut| Witness::new(&run, cut))
        };
        let start = &baseline.run.trace.start;
        self.rerun(tally, &Repeated { phase: Phase::Workload, start, calls: &baseline.calls, witnessing }, budget)
    }

    pub(super) fn rerun(&self, tally: &mut Tally, repeated: &Repeated<'_>, budget: usize) -> Result<()> {
        let mut planned = injections(tally.fault, repeated.calls);
        if planned.len() > budget {
            tally.sampled();
            let purpose = format!("{} {}", tally.fault.name(), tally.report.reruns);
            planned = spread(planned, budget, &mut Random::new(self.job.settings.seed(), &purpose));
        }
        let mut missed = 0;
        for batch in planned.chunks(BATCH) {
            if tally.must_stop() {
                return Ok(());
            }
            let hangs = AtomicUsize::new(tally.hangs);
            let reruns = self.jobs().map(batch, |(injection, _)| {
                crate::interrupt::check()?;
                if hangs.load(Ordering::Relaxed) >= HANGS_THAT_END_A_FAULT || tally.is_out_of_time() {
                    return Ok(None);
                }
                let recording =
                    self.subject.mount(repeated.start)?.record(repeated.phase, Injector::new(*injection))?;
                hangs.fetch_add(usize::from(is_costly(&recording)), Ordering::Relaxed);
                Ok(Some((recording, *injection)))
            })?;
            let mut candidates = Vec::new();
            for rerun in reruns {
                let Some((recording, injection)) = rerun else {
                    tally.sampled();
                    break;
                };
                missed += usize::from(recording.injector.hit().is_none());
                candidates.extend(self.take_in(tally, repeated, recording, injection));
            }
            let hangs = std::mem::take(&mut tally.hangs);
            self.judge_all(tally, &candidates)?;
            tally.hangs += hangs;
        }
        if missed > 0 {
            tally.sampled();
        }
        if missed > 0 && missed == planned.len() && repeated.phase == Phase::Workload {
            let message = "no rerun made the call that was to go wrong";
            tally.give_up(Reason::new("not-repeatable", message, "make the workload do the same on each run"));
        }
        Ok(())
    }

    /// Counts one rerun, rules on how it ended, and gives the trees that it leaves to be judged.
    fn take_in(
        &self,
        tally: &mut Tally,
        repeated: &Repeated<'_>,
        mut recording: Recording,
        injection: Injection,
    ) -> Vec<Candidate> {
        tally.report.reruns += 1;
        if let Some(doubt) = recording.doubts.first() {
            tally.give_up(baseline::unmodelled(doubt));
            return Vec::new();
        }
        let step = recording.injector.hit().filter(|call| call.kind == CallKind::Step);
        if let Some(step) = step.filter(|step| !tally.report.steps.contains(&step.path)) {
            tally.report.steps.push(step.path.clone());
        }
        let trace = Arc::new(std::mem::take(&mut recording.trace));
        let witness = (repeated.witnessing)(&trace, &recording, injection);
        tally.hangs += usize::from(is_costly(&recording));
        if let Some(violation) = misbehaviour(repeated.phase, &recording) {
            let ending = witness(Cut::Reads(trace.events.len()));
            tally.misbehaved(&violation, trace.end().hash(), &ending, &recording.ran.output);
        } else if recording.ran.ending == Ending::Aborted && tally.hangs >= HANGS_THAT_END_A_FAULT {
            // A workload's abort is no finding, so a search that it cuts short would otherwise pass.
            let message = "the workload kept aborting, and in memory what it wrote before an abort is not judged";
            tally.give_up(Reason::new("workload-aborts", message, "return the error, or use a scenario over a path"));
        }
        let trees = self.trees_to_judge(tally.fault, &trace);
        trees.into_iter().map(|(tree, cut)| Candidate { tree, witnesses: vec![witness(cut)] }).collect()
    }

    fn trees_to_judge(&self, fault: Fault, trace: &Trace) -> Vec<(Tree, Cut)> {
        let events = &trace.events;
        let failed = events.iter().position(|event| matches!(event.op, Op::Refused { .. } | Op::SyncFailed { .. }));
        let later_marks =
            (failed.unwrap_or(events.len())..events.len()).filter(|place| matches!(events[*place].op, Op::Mark(_)));
        let mut points: Vec<_> = later_marks.map(|place| place + 1).chain([events.len()]).collect();
        points.dedup();
        let mut reader = Reader::new(trace);
        let mut trees: Vec<_> =
            points.iter().map(|point| (reader.tree_at(*point).clone(), Cut::Reads(*point))).collect();
        if fault == Fault::Fsync {
            let crashes = Crashes::new(trace, Model::Ext4, self.job.settings.switches());
            let evicted: Vec<_> = points.iter().map(|point| crashes.everything(*point)).collect();
            trees.extend(crashes.trees(&evicted).into_iter().zip(evicted.into_iter().map(Cut::Evicted)));
            let forced: Vec<_> = points.iter().map(|point| crashes.only_forced(*point)).collect();
            let cuts = forced.iter().map(|crash| Cut::Crash(Model::Ext4, crash.clone()));
            trees.extend(crashes.trees(&forced).into_iter().zip(cuts));
        }
        trees
    }
}

fn is_stuck(recording: &Recording) -> bool {
    recording.ran.ending.is_hang() || recording.injector.is_stuck()
}

fn is_costly(recording: &Recording) -> bool {
    recording.ran.ending.is_costly() || recording.injector.is_stuck()
}

/// A program that is given an error may fail, and a workload may do so in any way, but it has to end.
pub(crate) fn misbehaviour(phase: Phase, recording: &Recording) -> Option<Violation> {
    let who = if phase == Phase::Workload { "the workload" } else { "recovery" };
    let after = recording.injector.hit().map_or(String::new(), |call| format!(" after a call on {} failed", call.path));
    let message = match &recording.ran.ending {
        _ if is_stuck(recording) => format!("{who} is stuck, retrying or waiting{after}"),
        crash @ (Ending::Crashed(_) | Ending::Aborted) if phase != Phase::Workload => {
            format!("recovery {}{after}", crash.describe())
        }
        _ => return None,
    };
    Some(Violation::new(judge::RECOVERY, message))
}

/// All that a fault can do to these calls, in their order.
fn injections(fault: Fault, calls: &[Call]) -> Vec<(Injection, &Call)> {
    let mut counts = HashMap::new();
    let mut all = Vec::new();
    for call in calls {
        let effects = match (fault, call.kind) {
            (Fault::Errno, _) => call.errors(),
            (Fault::Fsync, CallKind::Sync) => &[Effect::Eio],
            (Fault::Sigkill, kind) if kind != CallKind::Read => &[Effect::Kill],
            _ => &[],
        };
        let skip = counts.entry(call.kind).or_insert(0);
        all.extend(effects.iter().map(|effect| (Injection { kind: call.kind, skip: *skip, effect: *effect }, call)));
        *skip += 1;
    }
    all
}

/// Chooses `budget` injections: each named step once, then each kind of call and effect in turn, and within a kind
/// each path in turn.
fn spread<'c>(all: Vec<(Injection, &'c Call)>, budget: usize, random: &mut Random) -> Vec<(Injection, &'c Call)> {
    let kinds = groups(0..all.len(), |index| (all[*index].0.kind, all[*index].0.effect));
    let mut chosen = Vec::new();
    let mut queues = Vec::new();
    for kind in kinds {
        let is_step = all[kind[0]].0.kind == CallKind::Step;
        let mut paths = groups(kind, |index| &all[*index].1.path);
        paths.iter_mut().for_each(|path| random.shuffle(path));
        random.shuffle(&mut paths);
        let firsts = if is_step { paths.len() } else { 0 };
        let mut queue = in_turn(paths);
        chosen.extend(queue.drain(..firsts));
        queues.push(queue);
    }
    random.shuffle(&mut queues);
    chosen.extend(in_turn(queues));
    chosen.truncate(budget);
    chosen.sort_unstable();
    chosen.into_iter().map(|index| all[index]).collect()
}

/// Groups in order of first appearance: names are often random, so their own order must not matter.
fn groups<K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = usize>,
    key: impl Fn(&usize) -> K,
) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut index_of = HashMap::new();
    for item in items {
        let index = *index_of.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The first of each list, then the second of each, and so on.
fn in_turn(lists: Vec<Vec<usize>>) -> Vec<usize> {
    let mut ranked: Vec<_> = lists.into_iter().flat_map(|list| list.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}
