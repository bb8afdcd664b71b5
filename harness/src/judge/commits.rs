//! What `files` and `dump` share: they know a state only by comparing it with those that the fault-free run committed.
//!
//! Commit 0 is the starting state, each `ACK` and `FAIL` is one more, and the last is the final state. Operations that
//! overlap form one span, of which only the two ends are known.

use std::collections::{HashMap, HashSet};

use faultfs::Trace;
use faultfs::engine::MarkKind;

use super::hearing::{Contrast, Hearing};
use super::{Standard, dump, files};
use crate::evidence::{Attempt, History, Invariant, Moment, NEVER, Promise, State, differences, node_at, same_node};
use crate::scenario::Judge;

pub(super) const OVERLAP: &str = "where operations overlap, `files` and `dump` know only the states before and after them all; a ledger can judge the rest";

#[derive(Default)]
pub(crate) struct Commits {
    /// One that recovery could not open is `None`.
    pub(super) states: Vec<Option<State>>,
    /// For each commit, the commit before its span and the last of that span.
    spans: Vec<(usize, usize)>,
    /// The spans, by the commit before each, whose operations did not all promise the same.
    mixed: HashSet<usize>,
    pub(super) by_dump: HashMap<u128, Vec<usize>>,
    pub(super) paths: files::PathIndex,
    hashes: HashSet<String>,
    /// The commits that are failures, in spans that changed the state.
    failures: Vec<usize>,
    /// Rejected attempts that changed the state, each with what it found and what it left.
    applied_rejects: Vec<(usize, [State; 2])>,
}

/// Where among the commits a crash falls.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The state before what is under way, and the state after it. With nothing under way they are one.
    pub(super) old: usize,
    pub(super) new: usize,
    /// The last commit made, which is past `old` only inside a span.
    pub(super) made: usize,
}

impl Position {
    pub(super) fn is_overlapping(self) -> bool {
        self.new > self.old + 1
    }
}

impl Commits {
    /// The points of a history at which the state counts as committed, less its two ends.
    pub(crate) fn points(history: &History) -> Vec<usize> {
        let place = |commit: &usize| history.attempts[*commit].end;
        history.commits.iter().map(|it| if history.is_one_operation() { history.len() } else { place(it) }).collect()
    }

    /// `states` are those at the start, at each of the [`Commits::points`], and at the end.
    pub(crate) fn new(states: Vec<Option<State>>, history: &History, trace: &Trace, mode: Judge) -> Self {
        let mut commits = Self { spans: spans(history), ..Self::default() };
        for (index, state) in states.iter().enumerate() {
            let Some(state) = state else { continue };
            commits.by_dump.entry(state.dump).or_default().push(index);
            commits.hashes.extend(state.seen.hash.clone());
        }
        commits.states = states;
        let has_failed = |number: usize| history.attempts[history.commits[number - 1]].outcome == Some(MarkKind::Fail);
        let promise = |number: usize| (has_failed(number), &history.operation_of(history.commits[number - 1]).class);
        let differs =
            |number: &usize| commits.spans[*number].0 + 1 < *number && promise(*number) != promise(number - 1);
        commits.mixed = (1..=history.commits.len()).filter(differs).map(|number| commits.spans[number].0).collect();
        let has_changed = |(before, last): (usize, usize)| commits.differ(before, last, mode);
        commits.failures =
            (1..=history.commits.len()).filter(|it| has_failed(*it) && has_changed(commits.spans[*it])).collect();
        if mode == Judge::Files {
            commits.paths = files::PathIndex::new(&commits, history, trace);
        }
        commits
    }

    /// The rejected attempts that nothing else overlaps, so that a change between their two ends is their own.
    pub(crate) fn lone_rejects(history: &History) -> Vec<usize> {
        let mut ended: Vec<_> = (0..history.attempts.len()).filter(|it| history.attempts[*it].end != NEVER).collect();
        ended.retain(|attempt| !history.operation_of(*attempt).unnamed);
        ended.sort_by_key(|attempt| history.attempts[*attempt].begin);
        let (mut lone, mut busy_until) = (Vec::new(), None);
        for (place, index) in ended.iter().enumerate() {
            let Attempt { begin, end, outcome, has_begin, .. } = history.attempts[*index];
            let is_alone =
                busy_until < Some(begin) && ended.get(place + 1).is_none_or(|it| history.attempts[*it].begin > end);
            // With neither `BEGIN` nor `ACK`, the calls before a `REJECT` are as likely to be the workload's own.
            if outcome == Some(MarkKind::Reject) && is_alone && (has_begin || !history.is_one_operation()) {
                lone.push(*index);
            }
            busy_until = busy_until.max(Some(end));
        }
        lone
    }

    /// Takes in the states before and after one of the [`Commits::lone_rejects`].
    pub(crate) fn add_reject(&mut self, attempt: usize, [before, after]: [State; 2], history: &History, mode: Judge) {
        let next = self.states[history.commits_by(history.attempts[attempt].end).0 + 1].as_ref();
        let is_applied = match (&before.tree, &after.tree, next.and_then(|next| next.tree.as_ref())) {
            // A file that the next operation clears away was never part of the state.
            (Some(before), Some(after), Some(next)) => differences(before, after)
                .iter()
                .any(|path| node_at(before, path).is_some() || same_node(node_at(after, path), node_at(next, path))),
            _ => !before.is_same(&after, mode),
        };
        if is_applied {
            self.applied_rejects.push((attempt, [before, after]));
        }
    }

    pub(super) fn has_hash(&self, hash: &str) -> bool {
        self.hashes.contains(hash)
    }

    /// The commit before this one's span, and the last of that span.
    pub(super) fn span(&self, number: usize) -> (usize, usize) {
        self.spans[number]
    }

    /// Whether the state at a commit is not that at the one before.
    pub(crate) fn changes(&self, number: usize, mode: Judge) -> bool {
        self.differ(number - 1, number, mode)
    }

    fn differ(&self, first: usize, second: usize, mode: Judge) -> bool {
        self.states[first]
            .as_ref()
            .zip(self.states[second].as_ref())
            .is_none_or(|(first, second)| !first.is_same(second, mode))
    }

    /// Whether the state at the end is not the one at the last acknowledgement.
    pub(crate) fn changed_after_last_ack(&self, mode: Judge) -> bool {
        self.states.last_chunk().is_some_and(|[acked, _]| acked.is_some()) && self.changes(self.states.len() - 1, mode)
    }

    /// Whether two fault-free runs committed the same states.
    pub(crate) fn agree(&self, other: &Self, mode: Judge) -> bool {
        let same = |pair: (&Option<State>, &Option<State>)| match pair {
            (Some(ours), Some(theirs)) => ours.is_same(theirs, mode),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        self.states.len() == other.states.len() && self.states.iter().zip(&other.states).all(same)
    }

    /// Whatever the marks say, an operation has had no effect until there has been a call since the last commit.
    fn position(&self, Moment { history, point, started, .. }: Moment<'_>) -> Position {
        let (made, place) = history.commits_by(point);
        match self.spans[made + 1] {
            (old, new) if old < made || history.call_after(place) < started => Position { old, new, made },
            _ => Position { old: made, new: made, made },
        }
    }
}

/// An attempt that never ends, such as a stray `BEGIN`, overlaps nothing: it would leave the whole run undecided.
fn spans(history: &History) -> Vec<(usize, usize)> {
    let count = history.commits.len();
    let attempt = |number: usize| &history.attempts[history.commits[number - 1]];
    let mut spans: Vec<_> = (0..=count + 1).map(|number| (number.saturating_sub(1), number)).collect();
    let (mut last, mut earliest) = (count, NEVER);
    for number in (1..=count).rev() {
        earliest = earliest.min(attempt(number).begin);
        if number == 1 || attempt(number - 1).end < earliest {
            spans[number..=last].fill((number - 1, last));
            last = number - 1;
        }
    }
    spans
}

pub(super) fn judge(hearing: &mut Hearing<'_, '_>) {
    let (standard, moment, state) = (hearing.standard, hearing.moment, hearing.state);
    if moment.history.has_diverged(moment.point) {
        return hearing.undecided(
            "once a rerun has moved on from a failed operation, `files` and `dump` have nothing to compare it with; a ledger can judge it",
        );
    }
    if rejected(hearing) {
        return;
    }
    let position = standard.commits.position(moment);
    match standard.mode {
        Judge::Files => files::judge(hearing, position),
        _ => dump::judge(hearing, position),
    }
    let [old, new] = [position.old, position.new].map(|number| standard.commits.states[number].as_ref());
    if let (Some(shown), Some(old), Some(new)) = (hearing.shown(), old, new) {
        let same = |ours: &State, theirs| ours.is_same(theirs, standard.mode);
        if same(shown, new) && same(state, old) && !same(old, new) {
            let message = "a change that an earlier recovery showed is gone".to_owned();
            hearing.broke(Invariant::Rollback, || (message, state.contrast(shown, standard.mode)));
        }
    }
}

/// Rules on a state that holds what a rejected attempt did. Returns whether that is all that there is to say of it.
fn rejected(hearing: &mut Hearing<'_, '_>) -> bool {
    let (standard, state) = (hearing.standard, hearing.state);
    let Moment { history, point, .. } = hearing.moment;
    let mut is_explained = false;
    for (attempt, [before, after]) in &standard.commits.applied_rejects {
        let is_what_it_left = state.is_same(after, standard.mode);
        is_explained |= is_what_it_left;
        let is_final = point == history.len() && state.is_same(&standard.end, standard.mode);
        if !history.is_rerun && history.attempts[*attempt].is_rejected_by(point) && (is_what_it_left || is_final) {
            let message = format!("{} is present, but was only ever rejected", history.operation_of(*attempt).name());
            hearing.broke(Invariant::Phantom, || (message, after.contrast(before, standard.mode)));
        }
    }
    is_explained && !hearing.standard.terms.allows(&Invariant::Phantom)
}

/// The operation that was acknowledged for the change at a commit: the first from there to the end of its span.
fn promiser<'a>(hearing: &Hearing<'a, '_>, number: usize) -> Option<&'a Promise> {
    let (Moment { history, point, .. }, clean) = (hearing.moment, &hearing.standard.history);
    let last = hearing.standard.commits.span(number).1.min(history.commits_by(point).0);
    let ids = (number..=last).map(|number| &clean.operation_of(clean.commits[number - 1]).id);
    ids.filter_map(|id| history.find(id)).find(|operation| operation.is_acked_by(point))
}

/// Rules on the commits after `found`, up to `last`, that made a difference which the state lacks.
pub(super) fn lost_since(
    hearing: &mut Hearing<'_, '_>,
    (found, last): (usize, usize),
    differ: impl Fn(&State, &State) -> bool,
    contrast: impl Fn() -> Contrast,
) {
    let commits = &hearing.standard.commits;
    for number in found + 1..=last {
        if let [Some(earlier), Some(later)] = &commits.states[number - 1..=number]
            && !differ(earlier, later)
        {
            continue;
        }
        lost_at(hearing, number, number < last, &contrast);
    }
}

/// Rules on the change at one commit, which the state lacks. `has_later` says whether commits have followed it.
fn lost_at(hearing: &mut Hearing<'_, '_>, number: usize, has_later: bool, contrast: impl FnOnce() -> Contrast) {
    let (Standard { commits, mode, .. }, state) = (hearing.standard, hearing.state);
    let before = commits.span(number).0;
    // There is no telling whose change it was. Only if the whole span is missing is it sure that a promised one is.
    if commits.mixed.contains(&before) {
        hearing.undecided(OVERLAP);
        if *mode == Judge::Files && !files::lacks_whole_span(state, commits, number) {
            return;
        }
    }
    match promiser(hearing, number) {
        Some(operation) => hearing.lost(operation, contrast),
        None if has_later => {
            hearing.undecided("what a failed operation wrote is gone, and a later one may have relied on it")
        }
        None => {}
    }
}

/// The last commit inside the span that was an `ACK`, if there has been one.
pub(super) fn last_ack_inside(hearing: &Hearing<'_, '_>, Position { old, made, .. }: Position) -> Option<usize> {
    let clean = &hearing.standard.history;
    (old + 1..=made).rfind(|number| clean.attempts[clean.commits[number - 1]].outcome == Some(MarkKind::Ack))
}

/// Whether a change that nobody has promised, since its operation failed, comes before another commit in reach.
pub(super) fn follows_a_failed_change(hearing: &Hearing<'_, '_>, Position { old, new, .. }: Position) -> bool {
    let (Standard { commits, history: clean, .. }, Moment { history, point, .. }) = (hearing.standard, hearing.moment);
    let is_open = |number: &usize| {
        let operation = history.find(&clean.operation_of(clean.commits[number - 1]).id);
        operation.is_none_or(|operation| !operation.is_acked_by(point))
    };
    let is_before_another = |number: &&usize| **number <= old && commits.span(**number).0 + 1 < new;
    commits.failures.iter().filter(is_before_another).any(is_open)
}
