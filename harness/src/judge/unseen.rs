//! Right states that the fault-free run cannot have shown, so that being unknown does not make a state wrong.

use super::Standard;
use super::commits::Position;
use super::hearing::Hearing;
use crate::evidence::{Attempt, Moment, State};
use crate::scenario::Rpo;

pub(super) const TAKEN_BACK: &str = "an operation that goes on to fail was under way, and `files` and `dump` never saw its effect; a ledger can judge it";

/// Whether an attempt is under way that goes on to be refused, and leaves a part of the state as it found it. `differ`
/// compares that part.
pub(super) fn may_be_taken_back(hearing: &Hearing<'_, '_>, differ: impl Fn(&State, &State) -> bool) -> bool {
    let (Standard { commits, rejects, .. }, Moment { history, point, started, .. }) =
        (hearing.standard, hearing.moment);
    let is_taken_back = |(index, attempt): (usize, &Attempt)| {
        let is_kept = || match history.has_failed(index) {
            true => match &commits.states[history.commits_by(attempt.end).0..] {
                [Some(before), Some(after), ..] => differ(before, after),
                _ => true,
            },
            false => rejects.change_by(index).is_some_and(|[before, after]| differ(before, after)),
        };
        attempt.is_refused() && attempt.end >= point && history.changes_between([attempt.begin, started]) && !is_kept()
    };
    !history.is_rerun && !history.is_one_operation() && history.attempts.iter().enumerate().any(is_taken_back)
}

/// Whether the crash took calls of an operation that may be lost, since it failed or is within its RPO, and later
/// changes may be there without it.
pub(super) fn skips_an_operation(hearing: &Hearing<'_, '_>) -> bool {
    let Moment { history, point, started, is_overdue, .. } = hearing.moment;
    let may_be_skipped = |attempt: &&Attempt| {
        let operation = &history.operations[attempt.operation];
        let may_be_lost = match hearing.standard.terms.rpo(operation) {
            _ if attempt.was_cut_short() && !operation.is_acked_by(point) => true,
            _ if !operation.is_acked_by(point) => history.has_failed(*operation.attempts.last().expect("it has one")),
            Some(Rpo::Within(target)) => !is_overdue && history.age(operation, point).is_some_and(|age| age <= target),
            _ => false,
        };
        may_be_lost && history.changes_between([attempt.end, started]) && !hearing.state.seen.has(&operation.id)
    };
    let lost = std::cell::LazyCell::new(hearing.lost_calls);
    history.attempts.iter().filter(may_be_skipped).any(|attempt| {
        (*lost).get(lost.partition_point(|place| *place < attempt.earliest)).is_some_and(|place| *place <= attempt.end)
    })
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
