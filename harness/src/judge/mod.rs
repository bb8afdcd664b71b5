//! Tells a right recovered state from a wrong one. It runs nothing, and a violation is data.

mod commits;
mod files;
mod history;
mod keys;
mod ledger;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use faultfs::Tree;
use serde::{Deserialize, Serialize};

pub(crate) use commits::Commits;
pub(crate) use files::differences;
pub(crate) use history::{History, Operation};

use crate::observation::Observation;
use crate::settings::{Judge, Rpo};

pub(crate) const RECOVERY: &str = "recovery";
pub(crate) const DURABILITY: &str = "durability";
pub(crate) const ROLLBACK: &str = "rollback";
pub(crate) const DUPLICATION: &str = "duplication";
pub(crate) const PHANTOM: &str = "phantom";
pub(crate) const HASH: &str = "hash";
pub(crate) const CONSERVATION: &str = "conservation";
pub(crate) const PLACEMENT: &str = "placement";
pub(crate) const EPHEMERAL: &str = "ephemeral";
pub(crate) const IDEMPOTENCE: &str = "idempotence";
/// A literal value that a Rust scenario expects.
pub(crate) const EXPECTATION: &str = "expectation";

const ITS_RPO: &str = "; its RPO is ";
const AFTER_RESUME: &str = "after the resume, ";

/// A broken invariant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Violation {
    pub(crate) invariant: String,
    pub(crate) message: String,
}

impl Violation {
    pub(crate) fn new(invariant: &str, message: impl Into<String>) -> Self {
        Self { invariant: invariant.to_owned(), message: message.into() }
    }

    /// Whether the loss is wrong only for its age.
    pub(crate) fn is_overdue(&self) -> bool {
        self.invariant == DURABILITY && self.message.contains(ITS_RPO)
    }

    pub(crate) fn is_after_resume(&self) -> bool {
        self.message.starts_with(AFTER_RESUME)
    }
}

/// A recovered state, as much of it as judging needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// Less its text, for which `dump` stands.
    pub(crate) seen: Observation,
    pub(crate) dump: u128,
    /// The tree after recovery, in `files` mode.
    pub(crate) tree: Option<Tree>,
}

impl State {
    pub(crate) fn new(seen: Observation, tree: Option<Tree>) -> Self {
        Self { dump: seen.dump_digest(), seen: Observation { text: Vec::new(), ..seen }, tree }
    }

    /// Whether two recoveries found the same state. What they declare may differ.
    pub(crate) fn is_same(&self, other: &Self, mode: Judge) -> bool {
        match (mode, &self.tree, &other.tree) {
            (Judge::Files, Some(tree), Some(other)) => differences(tree, other).is_empty(),
            (Judge::Ledger, ..) => self.seen.marks_digest() == other.seen.marks_digest(),
            _ => self.dump == other.dump,
        }
    }
}

/// What the fault-free run showed to be right.
pub(crate) struct Standard {
    pub(crate) mode: Judge,
    pub(crate) classes: BTreeMap<String, Rpo>,
    pub(crate) start: State,
    pub(crate) end: State,
    /// Empty in a ledger that does not need them.
    pub(crate) commits: Commits,
    pub(crate) history: Arc<History>,
}

/// The circumstances of one restart.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    /// The run that was crashed, and how many of its events had happened.
    pub(crate) history: &'a History,
    pub(crate) point: usize,
    /// Whether files were damaged at rest, which lets recovery go back if it says so.
    pub(crate) damaged: bool,
    /// What an earlier recovery, which ran to its end, found.
    pub(crate) shown: Option<&'a State>,
}

/// An acknowledged operation of a timed class that a state lacks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loss<'a> {
    pub(crate) operation: &'a Operation,
    /// `None` once the workload has ended by itself, after which nothing makes it durable.
    pub(crate) age: Option<Duration>,
}

/// What one state means at one moment.
#[derive(Debug, Default)]
pub(crate) struct Ruling<'a> {
    /// The first of each invariant.
    pub(crate) violations: Vec<Violation>,
    pub(crate) losses: Vec<Loss<'a>>,
    /// Ephemeral operations that are there.
    pub(crate) survivors: Vec<&'a Operation>,
}

impl Ruling<'_> {
    fn broke(&mut self, invariant: &str, message: impl FnOnce() -> String) {
        if self.violations.iter().all(|violation| violation.invariant != invariant) {
            self.violations.push(Violation::new(invariant, message()));
        }
    }
}

/// One state before the judge.
struct Hearing<'a, 's> {
    standard: &'a Standard,
    moment: Moment<'a>,
    state: &'s State,
    ruling: Ruling<'a>,
}

impl Standard {
    pub(crate) fn judge<'a>(&'a self, state: &State, moment: Moment<'a>) -> Ruling<'a> {
        let mut hearing = Hearing { standard: self, moment, state, ruling: Ruling::default() };
        hearing.totals();
        hearing.places();
        match self.mode {
            Judge::Ledger => hearing.ledger(),
            Judge::Dump | Judge::Files => hearing.against_commits(),
        }
        hearing.ruling
    }

    /// Judges the state after a resume that made the marks in `history`. `first` is what it started from.
    pub(crate) fn judge_resumed(&self, state: &State, first: &State, history: &History) -> Vec<Violation> {
        let moment = Moment { history, point: history.len(), damaged: false, shown: None };
        let mut hearing = Hearing { standard: self, moment, state, ruling: Ruling::default() };
        hearing.totals();
        hearing.places();
        if self.mode == Judge::Ledger {
            hearing.resumed_ledger(first);
        }
        if hearing.ruling.violations.is_empty() && !state.is_same(&self.end, self.mode) {
            hearing.ruling.broke(HASH, || "the state is not the one on which the uninterrupted run ends".to_owned());
        }
        let after =
            |Violation { invariant, message }| Violation { invariant, message: format!("{AFTER_RESUME}{message}") };
        hearing.ruling.violations.into_iter().map(after).collect()
    }

    /// Whether a state that went back to operation `id` still has all of the starting tree.
    pub(crate) fn reaches(&self, id: &str, state: &State) -> bool {
        self.history.find(id).is_some() || state.is_same(&self.start, self.mode)
    }

    fn rpo(&self, operation: &Operation) -> Option<Rpo> {
        self.classes.get(operation.class.as_ref()?).copied()
    }
}

impl<'a> Hearing<'a, '_> {
    fn totals(&mut self) {
        for (name, amount) in &self.standard.start.seen.totals {
            let found = self.state.seen.totals.get(name);
            if found != Some(amount) {
                let found = found.map_or("missing", String::as_str);
                self.ruling.broke(CONSERVATION, || format!("the total {name} was {amount} and is {found}"));
            }
        }
    }

    fn places(&mut self) {
        let objects = self.standard.start.seen.places.iter().map(|(object, _)| object.as_str());
        let found = self.state.seen.places.iter().map(|(object, place)| (object.as_str(), place.as_str()));
        if let Err(message) = crate::each_in_one_place(objects, found) {
            self.ruling.broke(PLACEMENT, || message);
        }
    }

    /// The operation to which recovery has said that it went back, where it is allowed to.
    fn declared(&self) -> Option<&str> {
        let earlier = || self.moment.shown?.seen.get_rolled_back();
        self.state.seen.get_rolled_back().or_else(earlier).filter(|_| self.moment.damaged)
    }

    /// Rules on an acknowledged operation whose effect is gone.
    fn lost(&mut self, operation: &'a Operation) {
        let Moment { history, point, damaged, .. } = self.moment;
        let name = operation.name();
        let declared = self.declared().map(|id| history.find(id).map(Operation::start));
        match (self.standard.rpo(operation), declared) {
            (Some(Rpo::Ephemeral), _) => {}
            // An id that this run does not know is from the starting tree, before all of its operations.
            (_, Some(boundary)) if boundary < Some(operation.start()) => {}
            (Some(Rpo::Within(target)), _) if !damaged => {
                let age = history.age(operation, point);
                self.ruling.losses.push(Loss { operation, age });
                if age.is_none_or(|age| age > target) {
                    let when = age.map_or("after the workload had ended".to_owned(), |age| format!("{age:.1?} later"));
                    let message = || format!("{name} was acknowledged, then lost {when}{ITS_RPO}{target:?}");
                    self.ruling.broke(DURABILITY, message);
                }
            }
            (Some(Rpo::Critical(_)), _) if !damaged => {
                self.ruling.losses.push(Loss { operation, age: history.age(operation, point) });
                self.ruling.broke(DURABILITY, || format!("{name} is critical, and was acknowledged, then lost"));
            }
            _ if damaged => self.ruling.broke(ROLLBACK, || format!("{name} is gone, and recovery did not say so")),
            _ => self.ruling.broke(DURABILITY, || format!("{name} was acknowledged, then lost")),
        }
    }

    fn never_committed(&mut self, message: impl FnOnce() -> String) {
        self.ruling.broke(HASH, message);
    }
}
