//! How a tree came about: enough to judge it, tell its story and build it again.

use std::sync::Arc;

use faultfs::engine::{Call, Crash, Event, Injection, Landed, Op};
use faultfs::{Model, Trace};
use serde::{Deserialize, Serialize};

use super::{Cycle, Damage, History, State};

/// Whether an event is a call that was made to fail or to fall short.
pub(crate) fn is_failure(event: &Event) -> bool {
    matches!(event.op, Op::Refused { .. } | Op::SyncFailed { .. })
}

pub(crate) fn first_failure(events: &[Event]) -> Option<usize> {
    events.iter().position(is_failure)
}

/// The circumstances of one recovery.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    /// The run that was crashed, and how many of its events had happened.
    pub(crate) history: &'a History,
    pub(crate) point: usize,
    /// How many had started, which is one more if a kill tore the write at the point.
    pub(crate) started: usize,
    /// Whether to take every RPO as having passed.
    pub(crate) is_overdue: bool,
    /// Whether files were damaged at rest, which lets recovery go back if it says so.
    pub(crate) damaged: bool,
    /// Whether a recovery was cut short or given an error.
    pub(crate) spoils_recovery: bool,
    /// What an earlier recovery, which ran to its end, found.
    pub(crate) shown: Option<&'a State>,
}

impl<'a> Moment<'a> {
    /// A first crash, between two events.
    pub(crate) fn at(history: &'a History, point: usize) -> Self {
        Self { history, point, started: point, is_overdue: false, damaged: false, spoils_recovery: false, shown: None }
    }
}

/// One recording of the workload, or of the work after a crash.
pub(crate) struct Run {
    pub(crate) trace: Arc<Trace>,
    pub(crate) history: Arc<History>,
    /// The fault that it was given, and the call that met it.
    pub(crate) injected: Option<(Injection, Call)>,
    pub(crate) cycle: Option<Cycle>,
}

/// How a tree is taken from a trace.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Cut {
    /// What a crash leaves.
    Crash(Model, Crash),
    /// The tree as it reads after this many events.
    Reads(usize),
    /// The same, less what a failed sync left never written: what reads once the cache is dropped.
    Evicted(Crash),
    /// The final tree, damaged at rest.
    Damaged(Damage),
}

impl Cut {
    /// The model under which it is a crash. Damage at rest is none.
    pub(crate) fn model(&self) -> Option<Model> {
        match self {
            Self::Crash(model, _) => Some(*model),
            Self::Reads(_) => Some(Model::Kill),
            Self::Evicted(_) => Some(Model::Ext4),
            Self::Damaged(_) => None,
        }
    }

    pub(crate) fn point(&self, trace: &Trace) -> usize {
        match self {
            Self::Crash(_, crash) | Self::Evicted(crash) => crash.point,
            Self::Reads(point) => *point,
            Self::Damaged(_) => trace.events.len(),
        }
    }
}

/// A recovery that met a fault too.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CrashedRecovery {
    pub(crate) trace: Arc<Trace>,
    /// After a kill the first run's unsynced atoms are still at risk, so the trace opens with this many of its events.
    pub(crate) carried: Option<usize>,
    pub(crate) cut: Cut,
    /// What it found, if it succeeded.
    pub(crate) found: Option<Arc<State>>,
}

#[derive(Clone)]
pub(crate) struct Witness {
    pub(crate) run: Arc<Run>,
    pub(crate) cut: Cut,
    pub(crate) recoveries: Vec<CrashedRecovery>,
}

impl Witness {
    pub(crate) fn new(run: &Arc<Run>, cut: Cut) -> Self {
        Self { run: Arc::clone(run), cut, recoveries: Vec::new() }
    }

    /// A run to its end, with no crash.
    pub(crate) fn whole(run: &Arc<Run>) -> Self {
        Self::new(run, Cut::Reads(run.trace.events.len()))
    }

    pub(crate) fn then(&self, recovery: CrashedRecovery) -> Self {
        let mut longer = self.clone();
        longer.recoveries.push(recovery);
        longer
    }

    pub(crate) fn point(&self) -> usize {
        self.cut.point(&self.run.trace)
    }

    /// The last run that met the fault, and how the tree is taken from it.
    pub(crate) fn last(&self) -> (&Arc<Trace>, &Cut) {
        self.recoveries.last().map_or((&self.run.trace, &self.cut), |last| (&last.trace, &last.cut))
    }

    /// Where the last run starts in its trace.
    pub(crate) fn first_point(&self) -> usize {
        self.recoveries.last().map_or(self.run.first_point(), |last| last.carried.unwrap_or(0))
    }

    /// The same runs, with the last one cut another way.
    pub(crate) fn cut_at(&self, cut: Cut) -> Self {
        let mut other = self.clone();
        *other.recoveries.last_mut().map_or(&mut other.cut, |last| &mut last.cut) = cut;
        other
    }

    /// Whether it is the whole workload with nothing done to it.
    pub(crate) fn is_fault_free(&self) -> bool {
        let is_whole = matches!(self.cut, Cut::Reads(point) if point == self.run.trace.events.len());
        is_whole && self.run.injected.is_none() && self.is_first_crash()
    }

    /// Whether nothing has been restarted on the way to its tree.
    pub(crate) fn is_first_crash(&self) -> bool {
        self.recoveries.is_empty() && self.run.cycle.is_none()
    }

    pub(crate) fn is_corrupt(&self) -> bool {
        matches!(self.cut, Cut::Damaged(_))
    }

    pub(crate) fn moment(&self, damaged_before_restart: bool) -> Moment<'_> {
        let ended = |recovery: &&CrashedRecovery| recovery.cut.point(&recovery.trace) == recovery.trace.events.len();
        let is_whole =
            |it: &CrashedRecovery| ended(&it) && it.found.is_some() && first_failure(&it.trace.events).is_none();
        let is_torn = matches!(&self.cut, Cut::Crash(_, Crash { landed: Landed::Calls { torn_bytes: 1.. }, .. }));
        let point = self.run.place(self.point()).unwrap_or(0);
        Moment {
            started: point + usize::from(is_torn),
            damaged: damaged_before_restart || self.is_corrupt(),
            spoils_recovery: !self.recoveries.iter().all(is_whole),
            shown: self.recoveries.iter().rev().filter(ended).find_map(|recovery| recovery.found.as_deref()),
            ..Moment::at(&self.run.history, point)
        }
    }
}
