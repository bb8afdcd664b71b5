//! What one fault has shown so far, and how much of its budget is left.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Instant;

use faultfs::Tree;
use lastwrite_reports::{Coverage, FaultReport, Reason, Verdict};

use super::Parent;
use crate::evidence::{Invariant, Losses, Suspects, Violation, Witness};
use crate::plan::Levels;
use crate::scenario::{Fault, Job};

/// Each hang costs a whole timeout and each abort in memory a thread, and the first is already a finding.
pub(super) const COSTLY_RUNS_THAT_END_A_FAULT: usize = 3;

/// What trying one fault showed.
pub(crate) struct Tried {
    pub(crate) fault: Fault,
    /// Its counts and reasons. The findings are yet to be made from `failures`.
    pub(crate) report: FaultReport,
    pub(crate) failures: BTreeMap<Invariant, Suspects>,
    pub(crate) losses: Losses,
}

impl Tried {
    /// A fault that was not tried, and so is inconclusive.
    pub(crate) fn nothing(fault: Fault) -> Self {
        let mut report = FaultReport::default();
        report.fault = fault.name().to_owned();
        Self { fault, report, failures: BTreeMap::new(), losses: Losses::default() }
    }

    pub(crate) fn was_tried(&self) -> bool {
        self.report.verdict != Verdict::Inconclusive
    }
}

/// The violation at which a search has shown what it was for.
pub(super) enum Goal {
    /// Any that is not allowed.
    Any,
    Invariant(Invariant),
}

pub(super) struct Tally {
    pub(super) fault: Fault,
    pub(super) report: FaultReport,
    pub(super) failures: BTreeMap<Invariant, Suspects>,
    pub(super) losses: Losses,
    /// Set if the search is to end at a violation.
    pub(super) goal: Option<Goal>,
    pub(super) costly_runs: usize,
    pub(super) states: HashSet<u128>,
    /// Trees from which recovery came back right, to be given the fault again.
    parents: Vec<Parent>,
    parent_of: HashMap<u128, usize>,
    levels: Levels,
    deadline: Option<Instant>,
    allowed: BTreeSet<String>,
}

impl Tally {
    pub(super) fn new(fault: Fault, job: &Job) -> Self {
        let mut report = Tried::nothing(fault).report;
        (report.verdict, report.coverage) = (Verdict::Pass, Coverage::Exhaustive);
        Self {
            fault,
            report,
            failures: BTreeMap::new(),
            losses: Losses::default(),
            goal: None,
            costly_runs: 0,
            states: HashSet::new(),
            parents: Vec::new(),
            parent_of: HashMap::new(),
            levels: Levels::new(job.settings.depth(), job.max_states(fault)),
            deadline: job.settings.budget.and_then(|budget| Instant::now().checked_add(budget)),
            allowed: job.settings.allow.clone(),
        }
    }

    /// The same, for a search that never goes on into recovery.
    pub(super) fn one_level(self) -> Self {
        Self { levels: Levels::new(0, 0), ..self }
    }

    /// The reruns or trees used so far, whichever the fault's budget counts.
    pub(super) fn spent(&self) -> usize {
        if self.fault.reruns() { self.report.reruns as usize } else { self.states.len() }
    }

    /// Starts a level of depth, and gives it an even share of what is left.
    pub(super) fn start_level(&mut self) -> usize {
        self.levels.start_next(self.spent())
    }

    pub(super) fn has_deeper_level(&self) -> bool {
        self.levels.has_more()
    }

    /// Keeps a tree for the next level, with its latest crash point, at which most has been promised.
    pub(super) fn may_go_deeper(&mut self, state: u128, tree: impl FnOnce() -> Tree, witness: &Witness) {
        if !self.has_deeper_level() {
            return;
        }
        match self.parent_of.get(&state).map(|index| self.parents.get_mut(*index)) {
            Some(Some(Parent { witness: known, .. })) if witness.point() > known.point() => *known = witness.clone(),
            Some(_) => {}
            None => {
                self.parent_of.insert(state, self.parents.len());
                self.parents.push(Parent { tree: tree(), witness: witness.clone(), killed_at: None });
            }
        }
    }

    pub(super) fn take_parents(&mut self) -> Vec<Parent> {
        self.parent_of.values_mut().for_each(|index| *index = usize::MAX);
        std::mem::take(&mut self.parents)
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(super) fn has_met_goal(&self) -> bool {
        match &self.goal {
            None => false,
            Some(Goal::Any) => self.failures.keys().any(|broken| !self.allowed.contains(broken.name())),
            Some(Goal::Invariant(name)) => self.failures.contains_key(name),
        }
    }

    /// Whether to stop early, which makes the fault sampled.
    pub(super) fn must_stop(&mut self) -> bool {
        let stop = self.costly_runs >= COSTLY_RUNS_THAT_END_A_FAULT || self.is_out_of_time() || self.has_met_goal();
        if stop {
            self.sampled();
        }
        stop
    }

    pub(super) fn sampled(&mut self) {
        self.report.coverage = Coverage::Sampled;
    }

    pub(super) fn give_up(&mut self, reason: Reason) {
        self.sampled();
        if self.report.reasons.iter().all(|known| known.code != reason.code) {
            self.report.reasons.push(reason);
        }
    }

    pub(super) fn judged(&mut self, state: u128, is_costly: bool) {
        self.costly_runs += usize::from(self.states.insert(state) && is_costly);
    }

    /// Forgets the states that showed nothing, so that a search that ran over can be done again as a sample.
    pub(super) fn forget_passing_states(&mut self, kept: &HashSet<u128>) {
        let examples = self.failures.values().filter_map(|found| found.states.iter().min());
        self.states = kept.iter().chain(examples).copied().collect();
        let states = &self.states;
        self.failures.values_mut().for_each(|found| found.states.retain(|state| states.contains(state)));
    }

    pub(super) fn found(&mut self, violation: &Violation, state: u128, witness: &Witness, output: &str) {
        self.failures.entry(violation.invariant.clone()).or_default().add(violation, state, witness, output);
    }

    pub(super) fn finish(mut self) -> Tried {
        self.states.extend(self.failures.values().flat_map(|found| &found.states));
        self.report.states = self.states.len() as u64;
        if self.states.is_empty() && self.report.coverage == Coverage::Sampled && self.report.reasons.is_empty() {
            self.give_up(Reason::new("no-budget", "the budget ran out before any state was judged", "raise --budget"));
        }
        Tried { fault: self.fault, report: self.report, failures: self.failures, losses: self.losses }
    }
}
