//! Tells a right recovered state from a wrong one. It runs nothing, and a violation is data.

mod commits;
mod files;
mod keys;
mod ledger;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::evidence::{
    Breach, Ending, Examination, History, Invariant, Loss, Moment, Promise, Recording, Ruling, State, Violation,
    Witness,
};
use crate::scenario::{Job, Judge, Phase, Rpo, each_in_one_place};

pub(crate) use commits::Commits;

/// What a scenario asks of the judge.
#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) classes: BTreeMap<String, Rpo>,
    /// Whether recovery promises to load something after damage.
    repairs: bool,
    /// Whether the scenario damages the disk before every restart.
    always_damages: bool,
    /// The scenario's own invariants that damage may break.
    crash_invariants: Vec<Invariant>,
}

impl Terms {
    pub(crate) fn of(job: &Job) -> Self {
        let crash_invariants = job.closures().into_iter().flat_map(|closures| &closures.crash_invariants);
        Self {
            classes: job.settings.classes.clone(),
            repairs: job.settings.repairs == Some(true),
            always_damages: job.has(Phase::BeforeRestart),
            crash_invariants: crash_invariants.map(|name| Invariant::named(name)).collect(),
        }
    }
}

/// What the fault-free run showed to be right.
pub(crate) struct Standard {
    pub(crate) mode: Judge,
    pub(crate) terms: Terms,
    pub(crate) start: State,
    pub(crate) end: State,
    /// Empty in a ledger that does not need them.
    pub(crate) commits: Commits,
    pub(crate) history: Arc<History>,
}

/// One state before the judge.
struct Hearing<'a, 's> {
    standard: &'a Standard,
    moment: Moment<'a>,
    state: &'s State,
    ruling: Ruling<'a>,
}

impl Standard {
    /// What an examination means for one way in which its tree comes about.
    pub(crate) fn rule<'a>(&'a self, examination: &Examination, witness: &'a Witness) -> Ruling<'a> {
        let moment = witness.moment(self.terms.always_damages);
        let mut ruling = examination.state.as_ref().map(|state| self.judge(state, moment)).unwrap_or_default();
        let may_refuse = witness.is_corrupt() && !self.terms.repairs;
        // What follows from a state that is already wrong is no second bug.
        let is_wrong = !ruling.violations.is_empty();
        let is_excused = |violation: &Violation| {
            (moment.damaged && self.terms.crash_invariants.contains(&violation.invariant))
                || (is_wrong && violation.breach == Breach::AfterResume)
        };
        let own = examination.violations.iter().chain(examination.refusal.iter().filter(|_| !may_refuse));
        ruling.violations.extend(own.filter(|violation| !is_excused(violation)).cloned());
        ruling
    }

    fn judge<'a>(&'a self, state: &State, moment: Moment<'a>) -> Ruling<'a> {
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
            hearing
                .ruling
                .broke(Invariant::Hash, || "the state is not the one on which the uninterrupted run ends".to_owned());
        }
        let after = |Violation { invariant, message, .. }| {
            Violation::new(invariant, format!("after the resume, {message}")).by(Breach::AfterResume)
        };
        hearing.ruling.violations.into_iter().map(after).collect()
    }

    /// Whether a state that went back to operation `id` still has all of the starting tree.
    pub(crate) fn reaches(&self, id: &str, state: &State) -> bool {
        self.history.find(id).is_some() || state.is_same(&self.start, self.mode)
    }

    fn rpo(&self, operation: &Promise) -> Option<Rpo> {
        self.terms.classes.get(operation.class.as_ref()?).copied()
    }
}

impl<'a> Hearing<'a, '_> {
    fn totals(&mut self) {
        for (name, amount) in &self.standard.start.seen.totals {
            let found = self.state.seen.totals.get(name);
            if found != Some(amount) {
                let found = found.map_or("missing", String::as_str);
                self.ruling.broke(Invariant::Conservation, || format!("the total {name} was {amount} and is {found}"));
            }
        }
    }

    fn places(&mut self) {
        let objects = self.standard.start.seen.places.iter().map(|(object, _)| object.as_str());
        let found = self.state.seen.places.iter().map(|(object, place)| (object.as_str(), place.as_str()));
        if let Err(message) = each_in_one_place(objects, found) {
            self.ruling.broke(Invariant::Placement, || message);
        }
    }

    /// The operation to which recovery has said that it went back, where it is allowed to.
    fn declared(&self) -> Option<&str> {
        let earlier = || self.moment.shown?.seen.get_rolled_back();
        self.state.seen.get_rolled_back().or_else(earlier).filter(|_| self.moment.damaged)
    }

    /// Rules on an acknowledged operation whose effect is gone.
    fn lost(&mut self, operation: &'a Promise) {
        let Moment { history, point, damaged, .. } = self.moment;
        let name = operation.name();
        let declared = self.declared().map(|id| history.find(id).map(Promise::start));
        match (self.standard.rpo(operation), declared) {
            (Some(Rpo::Ephemeral), _) => {}
            // An id that this run does not know is from the starting tree, before all of its operations.
            (_, Some(boundary)) if boundary < Some(operation.start()) => {}
            (Some(Rpo::Within(target)), _) if !damaged => {
                let age = history.age(operation, point);
                self.ruling.losses.push(Loss { operation, age });
                if age.is_none_or(|age| age > target) {
                    let when = age.map_or("after the workload had ended".to_owned(), |age| format!("{age:.1?} later"));
                    let message = || format!("{name} was acknowledged, then lost {when}; its RPO is {target:?}");
                    self.ruling.broke_by(Invariant::Durability, Breach::Overdue, message);
                }
            }
            (Some(Rpo::Critical(_)), _) if !damaged => {
                self.ruling.losses.push(Loss { operation, age: history.age(operation, point) });
                self.ruling
                    .broke(Invariant::Durability, || format!("{name} is critical, and was acknowledged, then lost"));
            }
            _ if damaged => {
                self.ruling.broke(Invariant::Rollback, || format!("{name} is gone, and recovery did not say so"))
            }
            _ => self.ruling.broke(Invariant::Durability, || format!("{name} was acknowledged, then lost")),
        }
    }

    fn never_committed(&mut self, message: impl FnOnce() -> String) {
        self.ruling.broke(Invariant::Hash, message);
    }
}

/// A program that is given an error may fail, and a workload may do so in any way, but it has to end.
pub(crate) fn conduct(phase: Phase, recording: &Recording) -> Option<Violation> {
    let who = if phase == Phase::Workload { "the workload" } else { "recovery" };
    let after = recording.injector.hit().map_or(String::new(), |call| format!(" after a call on {} failed", call.path));
    let message = match &recording.ran.ending {
        _ if recording.is_stuck() => format!("{who} is stuck, retrying or waiting{after}"),
        crash @ (Ending::Crashed(_) | Ending::Aborted) if phase != Phase::Workload => {
            format!("recovery {}{after}", crash.describe())
        }
        _ => return None,
    };
    Some(Violation::new(Invariant::Recovery, message).by(Breach::Conduct))
}
