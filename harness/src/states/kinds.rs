//! Sorts crashes into kinds: those that come after the same call, and lose or leave at risk the same sorts of call.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;
use std::sync::Arc;

use faultfs::engine::{Crashes, Fate, Variation};
use faultfs::{Model, Trace};

use crate::evidence::{Cut, Witness, first_failure};
use crate::support::digest;
use crate::support::text::without_digits;

/// Telling what a crash lost takes a pass over its trace. Past this many events, the last call alone tells the kind.
const EVENTS: usize = 2_000_000;

/// A number for the kind of each crash. With its flag set only the process died, and what is unsynced counts as lost.
pub(crate) fn of_crashes<'w>(crashes: impl Iterator<Item = (&'w Witness, bool)>, variation: Variation) -> Vec<u64> {
    let (mut calls, mut analysed, mut events_left) = (HashMap::new(), HashMap::new(), EVENTS);
    let kind = |(witness, is_killed): (&'w Witness, bool)| {
        let (trace, cut) = witness.last();
        let (calls, point) = (calls.entry(Arc::as_ptr(trace)).or_insert_with(|| calls_of(trace)), cut.point(trace));
        events_left = events_left.saturating_sub(point);
        let model = if is_killed { Some(Model::Posix) } else { cut.model() };
        let mut fates = Vec::new();
        if let Some(model) = model.filter(|_| events_left > 0) {
            let key = (Arc::as_ptr(trace), model);
            let crashes = analysed.entry(key).or_insert_with(|| Crashes::new(trace, model, variation));
            fates = match cut {
                Cut::Crash(_, crash) | Cut::Evicted(crash) => crashes.fates(crash),
                _ => crashes.fates(&crashes.only_forced(point)),
            };
        }
        let lost: BTreeSet<_> = fates.iter().map(|(event, fate)| (calls[*event], *fate == Fate::Partial)).collect();
        // A whole record behind a torn one is quite another matter than a torn tail.
        let is_whole = |event: &usize| fates.binary_search_by_key(event, |(lost, _)| *lost).is_err();
        let has_hole = fates.first().is_some_and(|(first, _)| {
            (*first..point)
                .filter(is_whole)
                .any(|later| lost.range((calls[later], false)..=(calls[later], true)).next().is_some())
        });
        let failure = first_failure(&trace.events[..point]).map(|event| calls[event]);
        let damage = if let Cut::Damaged(damage) = cut { Some(discriminant(damage)) } else { None };
        let last = point.checked_sub(1).map(|last| calls[last]).filter(|_| lost.is_empty());
        digest((last, lost, has_hole, failure, discriminant(cut), damage, is_killed))
    };
    crashes.map(kind).collect()
}

/// A number for each event, from its verb and its path.
fn calls_of(trace: &Trace) -> Vec<u64> {
    let calls = trace.events.iter().zip(trace.describe());
    calls.map(|(event, call)| digest((discriminant(&event.op), without_digits(&call.path)))).collect()
}
