//! What diagnosis asks of the engine: more states judged, apart from any fault's tally.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use faultfs::{Trace, Tree};
use lastwrite_reports::{Coverage, Reason};

use super::crashes::Target;
use super::tally::Tally;
use super::{Cut, Found, Session, Witness};
use crate::error::Result;
use crate::judge::Violation;
use crate::settings::Fault;

/// A trace to crash that is not the one recorded.
pub(crate) struct Trial<'a> {
    pub(crate) fault: Fault,
    pub(crate) trace: &'a Trace,
    /// The first crash point.
    pub(crate) from: usize,
    /// The moment of the recorded run at which to judge a state.
    pub(crate) witness: &'a dyn Fn(Cut) -> Witness,
    pub(crate) is_first_restart: bool,
    pub(crate) stops_at_violation: bool,
}

pub(crate) struct Explored {
    pub(crate) states: u64,
    pub(crate) coverage: Coverage,
    pub(crate) findings: BTreeMap<String, Found>,
}

/// One state, judged.
pub(crate) struct Probed {
    pub(crate) violations: Vec<Violation>,
    pub(crate) examination: Arc<super::examine::Examination>,
    pub(crate) hung: bool,
}

impl Session<'_> {
    pub(crate) fn probe(&self, tree: &Tree, witness: &Witness) -> Result<Probed> {
        let examination = self.examination(tree, witness.restarts.is_empty())?;
        let violations = self.rule(&examination, witness).violations;
        Ok(Probed { violations, hung: examination.hung, examination })
    }

    /// Judges the trial's states: all of them, or a sample of `budget`.
    pub(crate) fn explore(&self, trial: &Trial<'_>, budget: usize) -> Result<Explored> {
        let Trial { fault, trace, from, witness, is_first_restart: first, stops_at_violation } = *trial;
        let mut tally = Tally::new(fault, self.job).one_level();
        if stops_at_violation {
            tally.goal = Some(Goal::Any);
        }
        self.crash(&mut tally, &Target { trace, from, first, witness }, budget)?;
        tally.finish();
        Ok(Explored { states: tally.report.states, coverage: tally.report.coverage, findings: tally.findings })
    }

    /// Whether a fault breaks an invariant, found out with no more states than it takes.
    pub(crate) fn breaks(&self, fault: Fault, invariant: &str) -> Result<bool> {
        if self.baseline.in_doubt {
            return Ok(false);
        }
        let mut tally = Tally::new(fault, self.job);
        tally.goal = Some(Goal::Invariant(invariant.to_owned()));
        self.try_fault(&mut tally, &self.unmet_expectations()?)?;
        Ok(tally.findings.contains_key(invariant))
    }

    pub(crate) fn recoveries_run(&self) -> u64 {
        self.recoveries.load(Ordering::Relaxed)
    }

    /// Why a pass would mean nothing.
    pub(crate) fn doubts(&self) -> &[Reason] {
        &self.baseline.reasons
    }

    pub(crate) fn states_allowed(&self, fault: Fault) -> usize {
        self.job.max_states(fault)
    }

    pub(crate) fn damages_before_restart(&self) -> bool {
        self.job.has(crate::subject::Phase::BeforeRestart)
    }
}

/// The violation at which a search has shown what it was for.
pub(super) enum Goal {
    /// Any that is not allowed.
    Any,
    Invariant(String),
}
