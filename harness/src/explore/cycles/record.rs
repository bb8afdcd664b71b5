//! Records the work that follows a crash, and makes a run of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use faultfs::engine::{Call, Injection, Injector, Op};
use faultfs::{Trace, Tree};

use crate::evidence::{Cycle, Ending, Examination, Invariant, Ran, Recording, Ruling, Run, State, Witness};
use crate::explore::learn::Learner;
use crate::explore::{Explorer, Parent};
use crate::judge::Past;
use crate::recover::Turn;
use crate::scenario::Phase;
use crate::states;
use crate::support::{Result, turns};

/// One cycle's own events.
pub(super) struct Recorded {
    pub(super) trace: Trace,
    /// How many of them are the recovery before a resume.
    pub(super) work_from: usize,
    /// How its last phase ended, and what to call that phase.
    pub(super) ran: Ran,
    pub(super) who: &'static str,
    pub(super) calls: Vec<Call>,
    pub(super) doubts: Vec<String>,
    /// What recovery found in the tree on which it started.
    pub(super) shown: State,
    pub(super) was_crowded: bool,
}

impl Explorer<'_> {
    /// What recovery found, if a cycle can start from there.
    pub(crate) fn footing<'e>(&self, seen: &'e Examination, ruling: &Ruling<'_>) -> Option<&'e State> {
        let is_right = ruling.violations.iter().all(|it| it.invariant.is_allowed(&self.job.settings));
        let has_failed = seen.refusal.is_some() || seen.violations.iter().any(|it| it.invariant == Invariant::Recovery);
        let is_sound = is_right && ruling.undecided.is_none() && !has_failed;
        seen.state.as_ref().filter(|state| is_sound && self.baseline.standard.can_go_on_from(state))
    }

    /// Records the cycle that follows a parent, unless none can. `injector` meets its work.
    pub(super) fn record_after(&self, parent: &Parent, injector: Injector) -> Result<Option<Recorded>> {
        let (tree, witness) = (self.tree_of(parent)?, &parent.witness);
        let turn = Turn::after(witness);
        let examination = self.recoverer.examination(&tree, turn)?;
        let Some(shown) = self.footing(&examination, &self.rule(&examination, witness)).cloned() else {
            return Ok(None);
        };
        let start = self.recoverer.start_after(&tree, turn)?;
        let (recorded, was_crowded) =
            turns::watch(|| self.record_cycle(&start, turn.cycle() + 1, injector, BTreeSet::new()));
        let (Recording { trace, ran, injector, doubts, .. }, work_from) = recorded?;
        let who = if work_from.is_some() { self.job.later_work() } else { Phase::Recover }.who();
        let (calls, work_from) = (injector.calls().to_vec(), work_from.unwrap_or(trace.events.len()));
        Ok(Some(Recorded { trace, work_from, ran, who, calls, doubts, shown, was_crowded }))
    }

    /// Records a cycle's recovery, if it has one, and its work as one. Also gives where the work starts, if it got so far.
    pub(in crate::explore) fn record_cycle(
        &self,
        start: &Tree,
        number: u32,
        injector: Injector,
        lines: BTreeSet<usize>,
    ) -> Result<(Recording, Option<usize>)> {
        let Some(opening) = self.recoverer.record_opening(start, number, lines.clone())? else {
            return Ok((self.recoverer.record_work(start, number, injector, lines)?, Some(0)));
        };
        if opening.ran.ending != Ending::Success {
            return Ok((opening, None));
        }
        let Recording { mut trace, doubts, .. } = opening;
        // A recovery promises nothing, by its marks or by its exit.
        let is_exit = |op: &Op| matches!(op, Op::Exit { .. } | Op::ClientExit { .. });
        trace.events.pop_if(|last| is_exit(&last.op));
        let work_from = trace.events.len();
        let lines = lines.iter().filter_map(|event| event.checked_sub(work_from)).collect();
        let mut work = self.recoverer.record_work(&trace.end(), number, injector, lines)?;
        work.trace = states::joined(&trace, work_from, &work.trace);
        work.doubts.extend(doubts);
        Ok((work, Some(work_from)))
    }

    /// The run of the cycle that made the events `own` after a crash, in whose tree recovery found `shown`. Also gives
    /// whether recovery can open the tree that the cycle ends on.
    pub(crate) fn cycle_after(
        &self,
        parent: &Witness,
        is_carried: bool,
        shown: &State,
        own: Trace,
        work_from: usize,
    ) -> Result<(Arc<Run>, bool)> {
        let past = Past::new(&self.baseline.standard, parent, shown);
        let learner = Learner::new(&self.reference, self.services.pool);
        let (standard, opens) =
            learner.of_cycle(past, shown, &own, work_from, self.second_run.get().copied().unwrap_or_default())?;
        let (history, own, number) = (Arc::clone(&standard.history), Arc::new(own), parent.run.number() + 1);
        let (parent, standard, fault_free) = (parent.clone(), Arc::new(standard), Arc::clone(&own));
        let cycle = Cycle { number, parent, is_carried, fault_free, own, work_from, standard };
        Ok((Arc::new(Run { trace: whole_trace(&cycle), history, injected: None, cycle: Some(cycle) }), opens))
    }

    /// Another run of the same work as `run`, given its own events.
    pub(crate) fn rerun_of(&self, run: &Run, own: Arc<Trace>, injected: Option<(Injection, Call)>) -> Arc<Run> {
        let history = self.baseline.standard.of(run).history_of_rerun(&own.events, self.baseline.repeats);
        let cycle = run.cycle.clone().map(|cycle| Cycle { own: Arc::clone(&own), ..cycle });
        Arc::new(Run { trace: cycle.as_ref().map_or(own, whole_trace), history: Arc::new(history), injected, cycle })
    }
}

/// A cycle's events, behind those that are still at risk.
fn whole_trace(Cycle { parent, is_carried, own, .. }: &Cycle) -> Arc<Trace> {
    if *is_carried { Arc::new(states::joined(&parent.run.trace, parent.point(), own)) } else { Arc::clone(own) }
}
