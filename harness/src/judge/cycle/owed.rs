//! `files` and `dump` take a later cycle's states at its `ACK`s for right. Where such a state is one of the workload's
//! own commits, they can do better, and ask whether that commit is as late as has been promised.

use std::collections::HashMap;

use crate::evidence::{History, Invariant, State};
use crate::judge::Standard;
use crate::judge::hearing::Hearing;
use crate::scenario::Rpo;

/// What the work after a crash does on the workload's final tree, where nothing is left to do.
#[derive(Clone, Copy)]
pub(crate) enum SecondRun {
    /// It acknowledges operations, and changes nothing.
    Skips,
    /// It goes back as far as this commit of the workload, so doing that after a crash is no loss. Whether it may
    /// start over from further back is not known.
    GoesBackTo(usize),
}

impl Default for SecondRun {
    fn default() -> Self {
        Self::GoesBackTo(0)
    }
}

/// How far along the workload's commits a cycle's states have to be.
#[derive(Default)]
pub(super) struct Owed {
    /// The last commit of the workload that has each state.
    latest: HashMap<u128, usize>,
    /// The commit that the earlier cycles promised, and the one that this cycle has at each of its own.
    before: usize,
    own: Vec<usize>,
    second_run: SecondRun,
}

fn fingerprint(state: &State) -> u128 {
    state.tree.as_ref().map_or(state.dump, faultfs::Tree::hash)
}

impl Standard {
    /// For a cycle that ran on the workload's final tree.
    pub(crate) fn as_second_run(&self) -> SecondRun {
        let changes = |number| self.commits.changes(number, self.mode);
        if !self.history.is_one_operation() && !(1..self.commits.states.len()).any(changes) {
            return SecondRun::Skips;
        }
        let number = |state| self.sequel.as_ref()?.owed.latest.get(&fingerprint(state)).copied();
        SecondRun::GoesBackTo(self.commits.states.iter().flatten().filter_map(number).min().unwrap_or(usize::MAX))
    }

    /// For the start of some work and for each of its commits, the earliest commit of this workload that holds all
    /// that the work has promised by then.
    pub(super) fn promised_by(&self, work: &History) -> Vec<usize> {
        let numbers: HashMap<_, _> = self.history.commits.iter().zip(1..).map(|(it, number)| (*it, number)).collect();
        let has_its_ids = std::ptr::eq(work, &*self.history) || !self.history.reuses_ids;
        let promise = |attempt: &usize| {
            let operation = work.operation_of(*attempt);
            let may_be_lost = matches!(self.terms.rpo(operation), Some(Rpo::Within(_) | Rpo::Ephemeral));
            let planned = self.history.find(&operation.id).filter(|it| it.acked.is_some() && has_its_ids)?;
            let number =
                *numbers.get(planned.attempts.last()?).filter(|_| !may_be_lost && !work.has_failed(*attempt))?;
            // Of operations that overlap, any may have been written first.
            let before = self.commits.span(number).0;
            self.commits.changes(before + 1, self.mode).then_some(before + 1)
        };
        let so_far = work.commits.iter().scan(0, |most, attempt| {
            *most = promise(attempt).unwrap_or(0).max(*most);
            Some(*most)
        });
        [0].into_iter().chain(so_far).collect()
    }
}

impl Owed {
    /// `before` is what the earlier cycles promised.
    pub(super) fn new(workload: &Standard, own: &History, before: usize, second_run: SecondRun) -> Self {
        let states = workload.commits.states.iter().enumerate();
        let latest = states.filter_map(|(number, state)| Some((fingerprint(state.as_ref()?), number))).collect();
        Self { latest, before, own: workload.promised_by(own), second_run }
    }

    /// What has been promised once the cycle has made so many commits.
    pub(super) fn by(&self, made: usize) -> usize {
        self.before.max(self.own.get(made).copied().unwrap_or(0))
    }

    /// Whether both states are commits of the workload, and the first is the later.
    pub(super) fn is_further(&self, state: &State, than: &State) -> bool {
        let [state, than] = [state, than].map(|state| self.latest.get(&fingerprint(state)));
        than.is_some() && state > than
    }

    /// Rules on a state that the cycle's own commits explain. `state` is without the crashes' leftovers.
    pub(super) fn rule(&self, hearing: &mut Hearing<'_, '_>, state: &State, workload: &Standard) {
        let Some(&found) = self.latest.get(&fingerprint(state)) else { return };
        let own = self.own[hearing.moment.history.commits_by(hearing.moment.point).0];
        let owed = match self.second_run {
            _ if found < own => own,
            SecondRun::Skips if found < self.before => self.before,
            SecondRun::GoesBackTo(seen) if found < self.before.min(seen) => {
                return hearing.undecided(
                    "the work after a crash went back to an earlier state, and `files` and `dump` cannot tell starting over from a loss; a ledger can",
                );
            }
            _ => return,
        };
        let name = workload.history.operation_of(workload.history.commits[owed - 1]).name();
        let expected = workload.commits.states[owed].as_ref();
        hearing.broke(Invariant::Durability, || {
            let contrast = expected.map(|expected| state.contrast(expected, workload.mode)).unwrap_or_default();
            (format!("{name} was acknowledged, then lost"), contrast)
        });
    }
}
