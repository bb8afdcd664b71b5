//! Judging a whole state against those that the fault-free run committed: the `dump` and `files` modes.

use std::collections::{HashMap, HashSet};

use super::Hearing;
use crate::evidence::{Invariant, Moment, State};
use crate::scenario::Judge;

/// The state at the start, at each acknowledgement, and at the end. One that recovery could not open is `None`.
#[derive(Default)]
pub(crate) struct Commits {
    pub(super) states: Vec<Option<State>>,
    by_dump: HashMap<u128, Vec<usize>>,
    hashes: HashSet<String>,
}

impl Commits {
    pub(crate) fn new(states: Vec<Option<State>>) -> Self {
        let mut commits = Self::default();
        for (index, state) in states.iter().enumerate() {
            let Some(state) = state else { continue };
            commits.by_dump.entry(state.dump).or_default().push(index);
            commits.hashes.extend(state.seen.hash.clone());
        }
        Self { states, ..commits }
    }

    pub(super) fn has_hash(&self, hash: &str) -> bool {
        self.hashes.contains(hash)
    }

    /// Whether the state at the end is not the one at the last acknowledgement.
    pub(crate) fn changed_after_last_ack(&self, mode: Judge) -> bool {
        match self.states.last_chunk() {
            Some([Some(acked), Some(end)]) => !acked.is_same(end, mode),
            _ => false,
        }
    }

    /// Whether two fault-free runs committed the same states.
    pub(crate) fn agree(&self, other: &Self, mode: Judge) -> bool {
        let same = |pair: (&Option<State>, &Option<State>)| match pair {
            (Some(ours), Some(theirs)) => ours.is_same(theirs, mode),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        self.states.len() == other.states.len() && self.states.iter().zip(&other.states).all(same)
    }
}

impl Hearing<'_, '_> {
    pub(super) fn against_commits(&mut self) {
        let Moment { history, point, .. } = self.moment;
        if history.has_diverged(point) {
            return;
        }
        let commits = &self.standard.commits.states;
        let has_ended = !history.is_rerun && history.exit.is_some_and(|(exit, _)| exit < point);
        let acked = match history.is_one_operation() {
            true => history.acked_by(point).len().min(1) * (commits.len() - 1),
            false => history.acked_by(point).len().min(commits.len() - 1),
        };
        let next = (acked + 1).min(commits.len() - 1);
        let last = if has_ended { next } else { acked };
        match self.standard.mode {
            Judge::Files => self.files(last, next),
            _ => self.dump(last, next),
        }
        if let (Some(shown), Some(last), Some(next)) = (self.moment.shown, &commits[last], &commits[next]) {
            let same = |ours: &State, theirs| ours.is_same(theirs, self.standard.mode);
            if same(shown, next) && same(self.state, last) && !same(last, next) && self.declared().is_none() {
                self.ruling
                    .broke(Invariant::Rollback, || "a change that an earlier recovery showed is gone".to_owned());
            }
        }
    }

    fn dump(&mut self, last: usize, next: usize) {
        let commits = &self.standard.commits;
        let equal = commits.by_dump.get(&self.state.dump).map_or(&[][..], Vec::as_slice);
        match equal[..equal.partition_point(|index| *index <= next)].last() {
            Some(found) if *found >= last => {}
            Some(found) => self.lost_since(*found, last, |earlier, later| earlier.dump != later.dump),
            None => self.never_committed(|| "recovery found a state that was never committed".to_owned()),
        }
    }

    /// Rules on the commits after `found`, up to `last`, that made a difference.
    pub(super) fn lost_since(&mut self, found: usize, last: usize, differ: impl Fn(&State, &State) -> bool) {
        let history = self.moment.history;
        let acknowledged = history.acked_by(self.moment.point);
        for index in found + 1..=last {
            if let [Some(earlier), Some(later)] = &self.standard.commits.states[index - 1..=index]
                && !differ(earlier, later)
            {
                continue;
            }
            // A change after the last `ACK` has no operation to stand for it, and makes the run inconclusive.
            if let Some(operation) = acknowledged.get(index - 1) {
                self.lost(&history.operations[*operation]);
            }
        }
    }
}
