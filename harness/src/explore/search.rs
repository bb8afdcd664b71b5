//! The search as diagnosis sees it: more states judged and more runs made, apart from any fault's tally.

use std::collections::BTreeSet;
use std::sync::Arc;

use faultfs::engine::Injector;
use faultfs::{Model, Trace, Tree};

use super::crashes::{self, Target};
use super::tally::{Goal, Tally};
use super::{Explorer, Tried};
use crate::evidence::{Cut, Examination, Recording, Run, Violation, Witness};
use crate::record;
use crate::recover::Turn;
use crate::scenario::{Fault, Job};
use crate::subject::Capabilities;
use crate::support::Result;

/// A trace to crash that is not the one recorded.
pub(crate) struct Trial<'a> {
    pub(crate) model: Model,
    pub(crate) trace: &'a Trace,
    /// The witness whose last run the trace is a version of.
    pub(crate) like: &'a Witness,
    /// The first crash point.
    pub(crate) from: usize,
    /// The moment of the recorded run at which to judge a state.
    pub(crate) witness: &'a dyn Fn(Cut) -> Witness,
    pub(crate) stops_at_violation: bool,
}

/// One state, judged.
pub(crate) struct Probed {
    pub(crate) violations: Vec<Violation>,
    pub(crate) examination: Arc<Examination>,
}

pub(crate) trait Search {
    fn job(&self) -> &Job;

    fn capabilities(&self) -> Capabilities;

    /// The fault-free run.
    fn run(&self) -> &Arc<Run>;

    fn probe(&self, tree: &Tree, witness: &Witness) -> Result<Probed>;

    /// Judges the trial's states: all of them, or a sample of `budget`.
    fn explore(&self, trial: &Trial<'_>, budget: usize) -> Result<Tried>;

    /// How many recoveries have been run so far.
    fn recoveries(&self) -> u64;

    /// Makes a witness's last run once more. `lines` are the events whose source lines are wanted.
    fn record_again(&self, witness: &Witness, injector: Injector, lines: BTreeSet<usize>) -> Result<Recording>;

    /// The calls that recovery makes on a witness's tree, unless it hangs or aborts there.
    fn record_recovery(&self, witness: &Witness) -> Result<Option<Trace>>;
}

impl Search for Explorer<'_> {
    fn job(&self) -> &Job {
        self.job
    }

    fn capabilities(&self) -> Capabilities {
        self.subject.capabilities()
    }

    fn run(&self) -> &Arc<Run> {
        &self.baseline.run
    }

    fn probe(&self, tree: &Tree, witness: &Witness) -> Result<Probed> {
        let examination = self.recoverer.examination(tree, Turn::after(witness))?;
        Ok(Probed { violations: self.rule(&examination, witness).violations, examination })
    }

    fn explore(&self, trial: &Trial<'_>, budget: usize) -> Result<Tried> {
        let Trial { model, trace, like, from, witness, stops_at_violation } = *trial;
        let mut tally = Tally::new(Fault::of_model(model), self.job).one_level();
        tally.goal = stops_at_violation.then_some(Goal::Any);
        crashes::crash(self, &mut tally, &Target { model, trace, from, turn: Turn::after(like), witness }, budget)?;
        Ok(tally.finish())
    }

    fn recoveries(&self) -> u64 {
        self.recoverer.count()
    }

    fn record_again(&self, witness: &Witness, injector: Injector, lines: BTreeSet<usize>) -> Result<Recording> {
        let start = witness.last().0.tree_at(witness.first_point());
        match Turn::after(witness) {
            Turn::First => record::workload(self.subject, &start, injector, lines),
            Turn::Later => self.recoverer.record_again(&start, injector, lines),
        }
    }

    fn record_recovery(&self, witness: &Witness) -> Result<Option<Trace>> {
        let (Some(tree), turn) = (self.tree(witness)?, Turn::after(witness)) else { return Ok(None) };
        if self.recoverer.examination(&tree, turn)?.is_costly {
            return Ok(None);
        }
        Ok(Some(self.recoverer.record(&tree, turn, Injector::default())?.trace))
    }
}
