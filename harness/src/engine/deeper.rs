//! Depth: recovery is recorded too, and meets the same fault.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use faultfs::engine::{Call, Crashes, Event, Injection, Injector, Op, Random, Reader, makes_atoms};
use faultfs::{Trace, Tree};

use super::crashes::Target;
use super::reruns::Repeated;
use super::tally::Tally;
use super::{Cut, Restart, Session, Witness, baseline};
use crate::error::Result;
use crate::judge::State;
use crate::settings::{Fault, Judge};
use crate::subject::{Ending, Phase, Recording};

/// With less than this of the budget, a recovery would be tried too thinly to show anything.
const LEAST_SHARE: usize = 16;
/// Recoveries whose traces are held at once.
const BATCH: usize = 8;

/// A tree whose recovery is to meet the fault.
struct Parent {
    tree: Tree,
    witness: Witness,
    /// Set if only the process died, after this many events of the fault-free run.
    killed_at: Option<usize>,
}

/// A fault-free recovery of a parent.
struct Recovery {
    trace: Trace,
    calls: Vec<Call>,
    found: Option<Arc<State>>,
    doubt: Option<String>,
}

impl Session<'_> {
    pub(super) fn go_deeper(&self, tally: &mut Tally) -> Result<()> {
        let mut killed = if tally.has_deeper_level() { self.killed_with_atoms_at_risk(tally) } else { Vec::new() };
        while tally.has_deeper_level() && self.job.has(Phase::Recover) {
            let limit = tally.spent() + tally.next_level();
            let parents =
                tally.take_parents().into_iter().map(|(tree, witness)| Parent { tree, witness, killed_at: None });
            let mut parents: Vec<_> = parents.chain(killed.drain(..)).collect();
            // The first is the uncrashed tree of a fault that reruns, which is too plain a case to leave to chance.
            let kept = usize::from(tally.fault.reruns()).min(parents.len());
            Random::new(self.job.settings.seed(), "parents").shuffle(&mut parents[kept..]);
            self.try_parents(tally, &parents, limit)?;
        }
        Ok(())
    }

    fn try_parents(&self, tally: &mut Tally, parents: &[Parent], limit: usize) -> Result<()> {
        let mut left = parents.len();
        for batch in parents.chunks(BATCH) {
            if tally.must_stop() || tally.spent() >= limit {
                tally.sampled();
                break;
            }
            let recoveries = self.jobs().map(batch, |parent| self.record_recovery(parent, tally.fault))?;
            for (parent, recovery) in batch.iter().zip(recoveries) {
                let budget = limit.saturating_sub(tally.spent());
                // The uncrashed tree may take half, since every start of the program recovers such a tree.
                let sharers = if tally.fault.reruns() && left == parents.len() { left.min(2) } else { left };
                match &recovery.doubt {
                    Some(doubt) => tally.give_up(baseline::unmodelled(doubt)),
                    None if budget == 0 => tally.sampled(),
                    None => {
                        self.try_recovery(tally, parent, recovery, (budget / sharers).max(LEAST_SHARE).min(budget))?
                    }
                }
                left -= 1;
            }
        }
        Ok(())
    }

    fn record_recovery(&self, parent: &Parent, fault: Fault) -> Result<Recovery> {
        crate::interrupt::check()?;
        let mut disk = self.subject.mount(&parent.tree)?;
        if parent.witness.restarts.is_empty() && self.job.has(Phase::BeforeRestart) {
            disk.run(Phase::BeforeRestart)?;
        }
        self.recoveries.fetch_add(1, Ordering::Relaxed);
        let recording = disk.record(Phase::Recover, Injector::listing(fault == Fault::Errno))?;
        let found = self.found(&recording.trace, &recording);
        let Recording { trace, injector, doubts, .. } = recording;
        Ok(Recovery { trace, calls: injector.calls().to_vec(), found, doubt: doubts.into_iter().next() })
    }

    fn found(&self, trace: &Trace, recording: &Recording) -> Option<Arc<State>> {
        let state = || State::new(recording.ran.seen.clone(), (self.mode() == Judge::Files).then(|| trace.end()));
        (recording.ran.ending == Ending::Success).then(|| Arc::new(state()))
    }

    fn try_recovery(&self, tally: &mut Tally, parent: &Parent, recovery: Recovery, budget: usize) -> Result<()> {
        let Recovery { trace, calls, found, .. } = recovery;
        if tally.fault.reruns() {
            let witnessing =
                &|trace: &Arc<Trace>, recording: &Recording, _: Injection| -> Box<dyn Fn(Cut) -> Witness> {
                    let (before, trace, found) =
                        (parent.witness.clone(), Arc::clone(trace), self.found(trace, recording));
                    Box::new(move |cut| {
                        before.then(Restart { trace: Arc::clone(&trace), carried: None, cut, found: found.clone() })
                    })
                };
            let repeated = Repeated { phase: Phase::Recover, start: &trace.start, calls: &calls, witnessing };
            return self.rerun(tally, &repeated, budget);
        }
        let wrote = makes_atoms(&trace);
        if !wrote && parent.killed_at.is_none() {
            return Ok(());
        }
        // A parent found by its looks stands for trees that differ where a later recovery might look.
        if wrote && self.subject.is_in_memory() && tally.fault != Fault::Corrupt {
            tally.sampled();
        }
        let carried = parent.killed_at;
        let trace =
            Arc::new(carried.map_or_else(|| trace.clone(), |point| joined(&self.baseline.run.trace, point, &trace)));
        let witness =
            &|cut| parent.witness.then(Restart { trace: Arc::clone(&trace), carried, cut, found: found.clone() });
        match tally.fault {
            Fault::Corrupt => self.corrupt(tally, &trace.end(), witness, budget),
            _ => {
                self.crash(tally, &Target { trace: &trace, from: carried.unwrap_or(0), first: false, witness }, budget)
            }
        }
    }

    /// Where a kill leaves a tree that a later power cut can still change.
    fn killed_with_atoms_at_risk(&self, tally: &Tally) -> Vec<Parent> {
        let loses_power = matches!(tally.fault, Fault::Ext4 | Fault::Posix) && !self.job.has(Phase::BeforeRestart);
        let Some(model) = tally.fault.model().filter(|_| loses_power) else { return Vec::new() };
        let run = &self.baseline.run;
        let crashes = Crashes::new(&run.trace, model, self.job.settings.switches());
        let forced: Vec<_> = crashes.points().iter().map(|point| crashes.only_forced(*point)).collect();
        let mut reader = Reader::new(&run.trace);
        let at_risk = crashes.points().iter().zip(crashes.trees(&forced)).filter_map(|(point, durable)| {
            let tree = reader.tree_at(*point);
            let witness = Witness::new(run, Cut::Reads(*point));
            (*tree != durable).then(|| Parent { tree: tree.clone(), witness, killed_at: Some(*point) })
        });
        at_risk.collect()
    }
}

/// The first `point` events of a run, then a recovery that started from the tree as it read there.
fn joined(run: &Trace, point: usize, recovery: &Trace) -> Trace {
    let mut events = run.events[..point].to_vec();
    let killed_ns = events.last().map_or(0, |event| event.at_ns);
    events.extend(recovery.events.iter().cloned().map(|Event { at_ns, mut op, site }| {
        if let Op::Sync { began, .. } | Op::SyncFailed { began, .. } = &mut op {
            *began += point;
        }
        Event { at_ns: killed_ns.saturating_add(at_ns), op, site }
    }));
    Trace::new(run.start.clone(), events, run.epoch_ns)
}
