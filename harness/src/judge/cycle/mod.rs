//! What is right in the work that follows a crash.
//!
//! A ledger goes on with one history: the earlier operations, as recovery found them, and then the cycle's own. `files`
//! and `dump` start afresh from the state that recovery found, and ask the earlier cycle about one that is older.

mod owed;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use faultfs::engine::{Event, Name};

use super::commits::Position;
use super::files::tree_of;
use super::hearing::{Hearing, TAKEN_BACK};
use super::{LostCalls, Standard, ledger};
use crate::evidence::{
    History, Invariant, Key, Loss, Moment, Repeats, Restarted, Ruling, Run, State, Witness, differences, node_at,
    same_node,
};
use crate::scenario::{Judge, Rpo};
use owed::Owed;

pub(crate) use owed::SecondRun;

/// What a crash and the recovery of its tree have left for the next cycle.
pub(crate) struct Past {
    standard: Arc<Standard>,
    /// In a ledger, the operations so far. Otherwise it is empty.
    history: History,
    is_damaged: bool,
    /// In `files`, the paths that the crash left and that are no part of the state, each with a hash of what it holds.
    leftovers: Vec<(PathBuf, u128)>,
    /// In `files` and `dump`, the operations that were under way. `None` if more than those may still be lost.
    unsettled: Option<BTreeSet<String>>,
    /// In `files` and `dump`, the workload's commit that has been promised.
    owed: usize,
    /// The totals that the workload has brought in for good.
    due_totals: Vec<String>,
}

/// How the standard of a later cycle stands to the one before.
pub(super) struct Sequel {
    past: Past,
    /// The cycle's own history with no fault.
    own: Arc<History>,
    restarted: Restarted,
    /// Whether this cycle or an earlier one has done other work than the workload's.
    has_strayed: bool,
    owed: Owed,
}

impl Past {
    /// `shown` is what recovery found in the witness's tree, and was judged right. `first` is the workload's standard.
    pub(crate) fn new(first: &Arc<Standard>, witness: &Witness, shown: &State) -> Self {
        let own = witness.run.cycle.as_ref().and_then(|cycle| Arc::clone(&cycle.standard).downcast().ok());
        let standard = own.unwrap_or_else(|| Arc::clone(first));
        let moment = witness.moment(standard.terms.always_damages);
        let made = moment.history.commits_by(moment.point).0;
        let due =
            standard.totals_due.iter().filter(|(name, due)| **due <= made && shown.seen.totals.contains_key(*name));
        let due_totals = due.map(|(name, _)| name.clone()).collect();
        let (history, leftovers, unsettled) = match standard.mode {
            Judge::Ledger => (ledger::past(&standard, shown, moment), Vec::new(), None),
            _ => {
                let position = standard.commits.position(moment);
                let leftovers = leftovers(&standard, position, shown).unwrap_or_default();
                (History::default(), leftovers, standard.unsettled(position, moment))
            }
        };
        let owed = match &standard.sequel {
            _ if standard.mode == Judge::Ledger || standard.terms.allows(&Invariant::Durability) => 0,
            Some(sequel) => sequel.owed.by(made),
            None => standard.promised_by(&standard.history)[made],
        };
        Self { standard, history, is_damaged: moment.damaged, leftovers, unsettled, owed, due_totals }
    }

    pub(crate) fn mode(&self) -> Judge {
        self.standard.mode
    }

    /// A state of the next cycle, less the leftovers that are still in it.
    pub(crate) fn tidy(&self, mut state: State) -> State {
        let Some(tree) = &mut state.tree else { return state };
        let is_left = |(path, hash): &&(PathBuf, u128)| node_at(tree, path).is_some_and(|node| node.hash() == *hash);
        let entry = |(path, _): &(PathBuf, u128)| Some((tree.find(path.parent()?)?, Name::new(path.file_name()?)?));
        for (dir, name) in self.leftovers.iter().filter(is_left).filter_map(entry).collect::<Vec<_>>() {
            tree.set_entry(dir, &name, None);
        }
        state
    }

    /// The points of a cycle's own history after which to look at the tree, to learn whether the store applies again
    /// an operation that it has.
    pub(crate) fn doubtful_repeats(&self, own: &History) -> Vec<usize> {
        let mut own = own.clone();
        self.standard.and_earlier().last().into_iter().for_each(|workload| own.borrow_writes(&workload.history));
        own.doubtful_repeats(&self.history).into_iter().map(|place| place + 1).collect()
    }
}

/// The paths of a state that are present at neither end of what was under way.
fn leftovers(standard: &Standard, position: Position, shown: &State) -> Option<Vec<(PathBuf, u128)>> {
    let (found, commits) = (shown.tree.as_ref()?, &standard.commits);
    let (old, new) = (tree_of(commits, position.old)?, tree_of(commits, position.new)?);
    let paths =
        differences(found, old).into_iter().filter(|it| node_at(old, it).is_none() && node_at(new, it).is_none());
    Some(paths.filter_map(|path| Some((path.clone(), node_at(found, &path)?.hash()))).collect())
}

/// Whether the operation that is acknowledged just before a point is seen to have changed one of its keys.
fn has_written(history: &History, point: usize, [before, after]: [&State; 2]) -> bool {
    let operation = history.acknowledged().nth(history.acks_by(point - 1));
    let mut writes = operation.into_iter().flat_map(|operation| &history.final_attempt(operation).effects.writes);
    writes.any(|(key, value)| [before, after].map(|it| it.seen.get_value(key) == value.as_deref()) == [false, true])
}

impl Standard {
    /// Makes what was learnt from a cycle's own events the standard that follows `past`. The first `work_from` of those
    /// are a recovery. `looks` are the states at some of the [`Past::doubtful_repeats`].
    pub(crate) fn follow(&mut self, past: Past, work_from: usize, looks: &[(usize, State)], second_run: SecondRun) {
        let earlier = Arc::clone(&past.standard);
        let workload = earlier.and_earlier().last().unwrap_or(&earlier);
        self.totals.extend(earlier.totals.clone());
        self.totals_due = past.due_totals.iter().map(|name| (name.clone(), 0)).collect();
        // With no recovery of its own in the cycle, the store has surely opened only once it acknowledges something.
        let first_ack = self.history.acknowledged().next().and_then(|operation| operation.acked);
        let settles_at = if self.terms.repeats_workload { first_ack.map(|place| place + 1) } else { Some(work_from) };
        let mut restarted = Restarted { settles_at: settles_at.filter(|_| !past.is_damaged), ..Restarted::default() };
        let mut own = Arc::clone(&self.history);
        let has_strayed = earlier.has_strayed() || (self.mode == Judge::Ledger && workload.is_other_work(&own));
        if self.mode == Judge::Ledger {
            Arc::make_mut(&mut own).borrow_writes(&workload.history);
            if !workload.history.is_one_operation() {
                if own.is_one_operation() || !(self.terms.repeats_workload || has_strayed) {
                    Arc::make_mut(&mut own).allow_unmarked(&workload.history, &past.history);
                }
                Arc::make_mut(&mut own).promise_keys_alone();
            }
            if looks.iter().any(|(point, state)| has_written(&own, *point, [&self.start, state])) {
                restarted.repeats = Repeats::Applies;
            }
            self.take_view_of(&earlier, &own);
            let objections = |standard: &mut Self, restarted| {
                standard.history = Arc::new(own.after(&past.history, restarted));
                let opens = standard.history.opens;
                looks.iter().filter(|(point, state)| standard.objects(state, opens + point)).count()
            };
            let (skipping, if_applied) =
                (Restarted { repeats: Repeats::Skips, ..restarted }, objections(self, restarted));
            if if_applied > 0 {
                restarted = if objections(self, skipping) < if_applied { skipping } else { restarted };
                objections(self, restarted);
            }
        }
        let is_known = self.mode != Judge::Ledger && !past.is_damaged;
        let owed = if is_known { Owed::new(workload, &own, past.owed, second_run) } else { Owed::default() };
        self.sequel = Some(Sequel { past, own, restarted, has_strayed, owed });
    }

    /// In `files` and `dump`, asks more of a state that a later cycle's own commits explain.
    pub(super) fn check_what_is_owed(&self, hearing: &mut Hearing<'_, '_>) {
        let is_settled = hearing.moment.damaged || hearing.has_broken(&Invariant::Durability) || hearing.is_failing();
        if let Some((Sequel { past, owed, .. }, workload)) = self.sequel.as_ref().zip(self.and_earlier().last())
            && !is_settled
        {
            owed.rule(hearing, &past.tidy(hearing.state.clone()), workload);
        }
    }

    /// Whether no resume can be expected any longer to end as the uninterrupted run does.
    pub(super) fn has_strayed(&self) -> bool {
        self.sequel.as_ref().is_some_and(|sequel| sequel.has_strayed)
    }

    /// Takes over the starting state, and what is known of which operations and keys recovery shows.
    fn take_view_of(&mut self, earlier: &Self, own: &History) {
        let own_end = std::mem::replace(&mut self.end, earlier.end.clone()).seen;
        let have: BTreeSet<_> = std::mem::take(&mut self.end.seen.have).into_iter().chain(own_end.have).collect();
        self.end.seen.have = have.into_iter().collect();
        (self.start, self.keeps_ack_order) = (earlier.start.clone(), earlier.keeps_ack_order);
        self.shown_keys = earlier.shown_keys.iter().cloned().chain(own_end.values.into_keys()).collect();
        if earlier.shows_every_key() {
            let name = |key| if let Key::Value(name) = key { Some(name.to_owned()) } else { None };
            self.shown_keys.extend(own.writers.keys().filter_map(name));
        }
    }

    /// The standard that a run is judged by, given the workload's.
    pub(crate) fn of<'a>(&'a self, run: &'a Run) -> &'a Self {
        run.cycle.as_ref().and_then(|cycle| cycle.standard.downcast_ref()).unwrap_or(self)
    }

    /// This standard, and then those of the cycles before it.
    pub(super) fn and_earlier(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |standard| standard.sequel.as_ref().map(|sequel| &*sequel.past.standard))
    }

    /// The history of another run of the same work. `repeats` says whether two fault-free runs agreed.
    pub(crate) fn history_of_rerun(&self, events: &[Event], repeats: bool) -> History {
        match &self.sequel {
            Some(Sequel { past, own, restarted, .. }) if self.mode == Judge::Ledger => {
                let mut history = History::of_rerun(events, own, repeats);
                history.borrow_writes(own);
                history.after(&past.history, *restarted)
            }
            _ => History::of_rerun(events, &self.history, repeats),
        }
    }

    /// The operations whose changes a state may hold though nobody has been promised them.
    fn unsettled(&self, Position { old, new, .. }: Position, moment: Moment<'_>) -> Option<BTreeSet<String>> {
        let (clean, count) = (&self.history, self.history.commits.len());
        let is_timed = |operation| matches!(self.terms.rpo(operation), Some(Rpo::Within(_)));
        let may_lose_more = self.terms.allows(&Invariant::Durability)
            || clean.acknowledged().any(is_timed)
            || self.commits.failures.first().is_some_and(|number| *number <= old)
            || (new > count && self.commits.changed_after_last_ack(self.mode));
        let under_way =
            clean.commits[old.min(count)..new.min(count)].iter().map(|it| clean.operation_of(*it).id.clone());
        Some(self.still_unsettled(moment)?.into_iter().chain(under_way).collect()).filter(|_| !may_lose_more)
    }

    /// Those of the earlier cycles that this one has not acknowledged by now.
    fn still_unsettled(&self, Moment { history, point, .. }: Moment<'_>) -> Option<BTreeSet<String>> {
        let Some(sequel) = &self.sequel else { return Some(BTreeSet::new()) };
        let has_ended = history.acknowledged().any(|operation| operation.unnamed && operation.is_acked_by(point));
        let is_open = |id: &String| !has_ended && history.find(id).is_none_or(|it| !it.is_acked_by(point));
        Some(sequel.past.unsettled.clone()?.into_iter().filter(is_open).collect())
    }

    /// In `files` and `dump`, the ruling on a state that the cycle's own commits do not explain, if an earlier cycle may.
    pub(super) fn excuse_by_the_past<'a>(
        &'a self,
        state: &State,
        witness: &'a Witness,
        lost: LostCalls<'_>,
    ) -> Option<Ruling<'a>> {
        let (Sequel { past, owed, .. }, parent) = (self.sequel.as_ref()?, &witness.run.cycle.as_ref()?.parent);
        let earlier = &past.standard;
        let moment @ Moment { history, point, .. } = witness.moment(self.terms.always_damages);
        let mut hearing = Hearing::new(self, state, moment);
        let older = earlier.rule_on_state(state, parent, &Vec::new);
        if older.undecided.is_none() && !self.terms.objects_to(&older.violations) {
            hearing.ruling.violations = older.violations;
            let made = self.commits.states[history.commits_by(point).0].as_ref();
            let contrast = || made.map(|made| state.contrast(made, self.mode)).unwrap_or_default();
            for Loss { operation, age } in older.losses {
                let age = age.zip(history.elapsed(point)).map(|(then, since)| then + since);
                hearing.lost_at_age(Loss { operation, age }, contrast);
            }
            for (operation, follows_change) in self.acks_with_changes() {
                let was_promised = earlier.has_promised(&operation.id, parent);
                let promised = history.find(&operation.id).filter(|it| it.is_acked_by(point));
                if let Some(operation) = promised.filter(|_| follows_change || !was_promised) {
                    hearing.lost(operation, contrast);
                }
            }
            if hearing.ruling.violations.is_empty() && hearing.ruling.losses.is_empty() && !moment.damaged {
                hearing.note(TAKEN_BACK);
            }
            return Some(hearing.ruling);
        }
        let workload = self.and_earlier().last()?;
        let is_unmarked = history.is_one_operation() && !workload.history.is_one_operation();
        let made = history.commits_by(point).0;
        let is_further = |made: &State| owed.is_further(&past.tidy(state.clone()), made);
        let may_be_a_step = match is_unmarked {
            true => made == 0 && (self.mode == Judge::Files || workload.commits.by_dump.contains_key(&state.dump)),
            false => !self.terms.repeats_workload && self.commits.states[made].as_ref().is_some_and(is_further),
        };
        let lacks_earlier_calls = || lost().first().is_some_and(|index| *index < witness.run.first_point());
        hearing.undecided(if may_be_a_step {
            "the work after a crash took steps for which it printed no ACK, so they are not known; mark it as the workload is"
        } else if self.differs_only_in_transients(state, moment, workload) == Some(true) {
            "a later cycle changed a path that the workload has at neither end, such as a lock, and `files` cannot tell whether it matters"
        } else if hearing.declared().is_some() {
            "recovery went back past the start of a cycle, to a state that `files` and `dump` never saw; a ledger can judge it"
        } else if self.still_unsettled(moment).is_none_or(|ids| !ids.is_empty()) && lacks_earlier_calls() {
            "a power cut took unpromised writes of a killed run, and `files` and `dump` never saw the later work without them; a ledger can judge it"
        } else {
            // An earlier cycle knows the state, and so which operation it lacks.
            let is_known = older.violations.iter().all(|violation| violation.invariant == Invariant::Durability);
            return (is_known && older.undecided.is_none()).then_some(older);
        });
        Some(hearing.ruling)
    }

    /// In `files`, whether all that is neither old nor new was left by a crash, at paths that the workload only passes through.
    fn differs_only_in_transients(&self, state: &State, moment: Moment<'_>, workload: &Self) -> Option<bool> {
        let Position { old, new, .. } = self.commits.position(moment);
        let (found, old, new) = (state.tree.as_ref()?, tree_of(&self.commits, old)?, tree_of(&self.commits, new)?);
        let mut odd = differences(found, old);
        odd.retain(|path| !same_node(node_at(found, path), node_at(new, path)));
        odd.retain(|path| node_at(old, path).or(node_at(new, path)).is_some());
        let has = |state: &State, path: &PathBuf| state.tree.as_ref().is_some_and(|tree| node_at(tree, path).is_some());
        let is_transient =
            |path: &PathBuf| has(&self.start, path) && !has(&workload.start, path) && !has(&workload.end, path);
        Some(!odd.is_empty() && odd.iter().all(is_transient))
    }

    /// Whether an id had been acknowledged by the crash of a witness, in its cycle or an earlier one.
    fn has_promised(&self, id: &str, witness: &Witness) -> bool {
        let earlier = witness.run.cycles().map(|cycle| &cycle.parent);
        [witness].into_iter().chain(earlier).any(|witness| {
            let Moment { history, point, .. } = witness.moment(self.terms.always_damages);
            history.find(id).is_some_and(|operation| operation.is_acked_by(point))
        })
    }
}
