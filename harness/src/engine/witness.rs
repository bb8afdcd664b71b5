//! How a tree came about: enough to judge it, tell its story and build it again.

use std::sync::Arc;

use faultfs::engine::{Call, Crash, Injection};
use faultfs::{Model, Trace};
use serde::{Deserialize, Serialize};

use super::Damage;
use crate::judge::{History, Moment, State};

/// One recording of the workload.
pub(crate) struct Run {
    pub(crate) trace: Arc<Trace>,
    pub(crate) history: Arc<History>,
    /// The fault that it was given, and the call that met it.
    pub(crate) injected: Option<(Injection, Call)>,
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
    pub(crate) fn point(&self, trace: &Trace) -> usize {
        match self {
            Self::Crash(_, crash) | Self::Evicted(crash) => crash.point,
            Self::Reads(point) => *point,
            Self::Damaged(_) => trace.events.len(),
        }
    }
}

/// A recovery that met a fault too.
#[derive(Clone)]
pub(crate) struct Restart {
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
    pub(crate) restarts: Vec<Restart>,
}

impl Witness {
    pub(crate) fn new(run: &Arc<Run>, cut: Cut) -> Self {
        Self { run: Arc::clone(run), cut, restarts: Vec::new() }
    }

    pub(crate) fn then(&self, restart: Restart) -> Self {
        let mut longer = self.clone();
        longer.restarts.push(restart);
        longer
    }

    pub(crate) fn point(&self) -> usize {
        self.cut.point(&self.run.trace)
    }

    /// The last run that met the fault, and how the tree is taken from it.
    pub(crate) fn last(&self) -> (&Arc<Trace>, &Cut) {
        self.restarts.last().map_or((&self.run.trace, &self.cut), |last| (&last.trace, &last.cut))
    }

    /// Where the last run starts in its trace.
    pub(crate) fn first_point(&self) -> usize {
        self.restarts.last().and_then(|last| last.carried).unwrap_or(0)
    }

    /// The same runs, with the last one cut another way.
    pub(crate) fn cut_at(&self, cut: Cut) -> Self {
        let mut other = self.clone();
        *other.restarts.last_mut().map_or(&mut other.cut, |last| &mut last.cut) = cut;
        other
    }

    /// Whether it is the whole workload with nothing done to it.
    pub(crate) fn is_fault_free(&self) -> bool {
        let is_whole = matches!(self.cut, Cut::Reads(point) if point == self.run.trace.events.len());
        is_whole && self.run.injected.is_none() && self.restarts.is_empty()
    }

    pub(crate) fn is_corrupt(&self) -> bool {
        matches!(self.cut, Cut::Damaged(_))
    }

    pub(super) fn moment(&self, damaged_before_restart: bool) -> Moment<'_> {
        let ended = |restart: &&Restart| restart.cut.point(&restart.trace) == restart.trace.events.len();
        Moment {
            history: &self.run.history,
            point: self.point(),
            damaged: damaged_before_restart || self.is_corrupt(),
            shown: self.restarts.iter().rev().filter(ended).find_map(|restart| restart.found.as_deref()),
        }
    }
}
