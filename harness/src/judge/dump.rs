//! The `dump` mode: sees recovery's output, as a whole.

use super::commits::{OVERLAP, Position, follows_a_failed_change, last_ack_inside, lost_since};
use super::hearing::Hearing;
use crate::evidence::{Invariant, State};

pub(super) fn judge(hearing: &mut Hearing<'_, '_>, position: Position) {
    let (commits, state, Position { old, new, .. }) = (&hearing.standard.commits, hearing.state, position);
    let is_at = |number: usize| commits.states[number].as_ref().is_some_and(|it| it.dump == state.dump);
    let differ = |earlier: &State, later: &State| earlier.dump != later.dump;
    let shown = |number: usize| commits.states[number].as_ref().map(State::in_words).unwrap_or_default();
    let contrast = |from: usize| {
        let expected =
            if shown(from) == shown(new) { shown(new) } else { format!("{}, or {}", shown(from), shown(new)) };
        [state.in_words(), expected]
    };
    if is_at(new) {
        return;
    }
    if is_at(old) {
        return match last_ack_inside(hearing, position) {
            None => {}
            // The operation may have changed nothing, or it may have been acknowledged before it was written.
            Some(acked) if is_at(acked) => hearing.undecided(OVERLAP),
            Some(acked) => lost_since(hearing, (old, acked), differ, || contrast(acked)),
        };
    }
    if position.is_overlapping() {
        return hearing.undecided(OVERLAP);
    }
    let equal = commits.by_dump.get(&state.dump).map_or(&[][..], Vec::as_slice);
    match equal[..equal.partition_point(|number| *number < old)].last() {
        Some(found) => lost_since(hearing, (*found, old), differ, || contrast(old)),
        None if follows_a_failed_change(hearing, position) => {
            hearing
                .undecided("an operation that failed may be missing, and `dump` never saw the later ones without it");
        }
        None => hearing
            .broke(Invariant::Hash, || ("recovery found a state that was never committed".to_owned(), contrast(old))),
    }
}
