//! What one fault has shown so far, and how much of its budget is left.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Instant;

use faultfs::Tree;
use lastwrite_reports::{Coverage, FaultReport, Reason};

use super::classes::Losses;
use super::probe::Goal;
use super::{Found, Job, Witness};
use crate::judge::Violation;
use crate::settings::Fault;

/// Each hang costs a whole timeout. An abort in memory counts as one, since it starts the work again.
pub(super) const HANGS_THAT_END_A_FAULT: usize = 3;

pub(super) struct Tally {
    pub(super) fault: Fault,
    /// Its counts are brought up to date by [`Tally::finish`].
    pub(super) report: FaultReport,
    pub(super) findings: BTreeMap<String, Found>,
    pub(super) losses: Losses,
    /// Set if the search is to end at a violation.
    pub(super) goal: Option<Goal>,
    pub(super) hangs: usize,
    pub(super) states: HashSet<u128>,
    /// Trees from which recovery came back right, to be given the fault again.
    parents: Vec<(Tree, Witness)>,
    parent_of: HashMap<u128, usize>,
    levels_left: u32,
    budget: usize,
    deadline: Option<Instant>,
    allowed: BTreeSet<String>,
}

impl Tally {
    pub(super) fn new(fault: Fault, job: &Job) -> Self {
        let mut report = FaultReport::default();
        (report.fault, report.coverage) = (fault.name().to_owned(), Coverage::Exhaustive);
        Self {
            fault,
            report,
            findings: BTreeMap::new(),
            losses: Losses::default(),
            goal: None,
            hangs: 0,
            states: HashSet::new(),
            parents: Vec::new(),
            parent_of: HashMap::new(),
            levels_left: job.settings.depth(),
            budget: job.max_states(fault),
            deadline: job.settings.budget.and_then(|budget| Instant::now().checked_add(budget)),
            allowed: job.settings.allow.clone(),
        }
    }

    /// The same, for a search that never goes on into recovery.
    pub(super) fn one_level(self) -> Self {
        Self { levels_left: 0, ..self }
    }

    /// The reruns or trees used so far, whichever the fault's budget counts.
    pub(super) fn spent(&self) -> usize {
        if self.fault.reruns() { self.report.reruns as usize } else { self.states.len() }
    }

    /// Starts a level of depth, and gives it an even share of what is left.
    pub(super) fn next_level(&mut self) -> usize {
        let share = self.budget.saturating_sub(self.spent()).div_ceil(self.levels_left.max(1) as usize);
        self.levels_left = self.levels_left.saturating_sub(1);
        share
    }

    pub(super) fn has_deeper_level(&self) -> bool {
        self.levels_left > 0
    }

    /// Keeps a tree for the next level, with its latest crash point, at which most has been promised.
    pub(super) fn may_go_deeper(&mut self, state: u128, tree: impl FnOnce() -> Tree, witness: &Witness) {
        if !self.has_deeper_level() {
            return;
        }
        match self.parent_of.get(&state).map(|index| self.parents.get_mut(*index)) {
            Some(Some((_, known))) if witness.point() > known.point() => *known = witness.clone(),
            Some(_) => {}
            None => {
                self.parent_of.insert(state, self.parents.len());
                self.parents.push((tree(), witness.clone()));
            }
        }
    }

    pub(super) fn take_parents(&mut self) -> Vec<(Tree, Witness)> {
        self.parent_of.values_mut().for_each(|index| *index = usize::MAX);
        std::mem::take(&mut self.parents)
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(super) fn has_met_goal(&self) -> bool {
        match &self.goal {
            None => false,
            Some(Goal::Any) => self.findings.keys().any(|broken| !self.allowed.contains(broken)),
            Some(Goal::Invariant(name)) => self.findings.contains_key(name),
        }
    }

    /// Whether to stop early, which makes the fault sampled.
    pub(super) fn must_stop(&mut self) -> bool {
        let stop = self.hangs >= HANGS_THAT_END_A_FAULT || self.is_out_of_time() || self.has_met_goal();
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

    pub(super) fn is_allowed(&self, violation: &Violation) -> bool {
        self.allowed.contains(&violation.invariant)
    }

    pub(super) fn judged(&mut self, state: u128, hung: bool) {
        self.hangs += usize::from(self.states.insert(state) && hung);
    }

    /// Forgets the states that showed nothing, so that a search that ran over can be done again as a sample.
    pub(super) fn forget_passing_states(&mut self, kept: &HashSet<u128>) {
        let examples = self.findings.values().filter_map(|found| found.states.iter().min());
        self.states = kept.iter().chain(examples).copied().collect();
        let states = &self.states;
        self.findings.values_mut().for_each(|found| found.states.retain(|state| states.contains(state)));
    }

    pub(super) fn found(&mut self, violation: &Violation, state: u128, witness: &Witness, output: &str) {
        self.findings.entry(violation.invariant.clone()).or_default().add(violation, state, witness, output, false);
    }

    /// A run hung or crashed, whatever the tree that it left.
    pub(super) fn misbehaved(&mut self, violation: &Violation, state: u128, witness: &Witness, output: &str) {
        self.findings.entry(violation.invariant.clone()).or_default().add(violation, state, witness, output, true);
    }

    pub(super) fn finish(&mut self) {
        self.states.extend(self.findings.values().flat_map(|found| &found.states));
        self.report.states = self.states.len() as u64;
        if self.states.is_empty() && self.report.coverage == Coverage::Sampled && self.report.reasons.is_empty() {
            self.give_up(Reason::new("no-budget", "the budget ran out before any state was judged", "raise --budget"));
        }
    }
}
