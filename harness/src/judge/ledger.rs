//! The `ledger` mode: sees which operations a state holds by the ids that recovery lists and the values that it shows.

use std::collections::BTreeSet;

use faultfs::engine::MarkKind;
use lastwrite_reports::text::count;

use super::Standard;
use super::hearing::{Contrast, Hearing};
use super::order::{Answer, Question, Shows};
use crate::evidence::{Attempt, Certainty, Invariant, Key, Moment, NEVER, Promise};
use crate::scenario::{Observation, Rpo};
use crate::support::text::brief;

pub(super) fn judge(hearing: &mut Hearing<'_, '_>) {
    duplicates(hearing);
    starting_ids(hearing);
    let mut view = View::new(hearing.standard, hearing.moment, &hearing.state.seen);
    listed_ids(hearing, &mut view);
    unlisted_ids(hearing, &view);
    unwritten_keys(hearing);
    let shows = view.shows(|view, key| unexplained(hearing, view, key));
    let answer = in_order(hearing, &view, &shows);
    earlier_values(hearing, &answer);
}

/// A recovered state as evidence about the operations of one run.
pub(super) struct View<'a, 's> {
    standard: &'a Standard,
    moment: Moment<'a>,
    seen: &'s Observation,
    /// Attempts with no `BEGIN` that the state shows to have begun before their turn.
    early: BTreeSet<usize>,
}

impl<'a, 's> View<'a, 's> {
    pub(super) fn new(standard: &'a Standard, moment: Moment<'a>, seen: &'s Observation) -> Self {
        Self { standard, moment, seen, early: BTreeSet::new() }
    }

    /// Whether recovery says anything of a key. One that it leaves out says "deleted" only if it speaks in values,
    /// and unless it has left out this very key where it listed the operation that gave it a value.
    pub(super) fn can_see(&self, key: Key<'_>) -> bool {
        let Standard { start, end, history, .. } = self.standard;
        let all = [&start.seen, &end.seen, self.seen];
        if all.iter().any(|seen| value(seen, key).is_some()) {
            return true;
        }
        let last_write = || history.writers.latest_first(history.writers.number(key)?, NEVER).next();
        let is_vouched_for = |attempt: usize| {
            let gives_value = !history.writers.of_value(key, None).contains(&attempt);
            gives_value && end.seen.has(&history.operation_of(attempt).id)
        };
        let speaks_in_values = end.seen.have.is_empty() || all.iter().any(|seen| !seen.values.is_empty());
        key != Key::Hash && speaks_in_values && !self.has_only_a_hash() && !last_write().is_some_and(is_vouched_for)
    }

    fn has_only_a_hash(&self) -> bool {
        let Standard { start, end, .. } = self.standard;
        !start.seen.is_ledger && !end.seen.is_ledger && end.seen.hash.is_some()
    }

    /// Whether the state holds an operation exactly if it lists its id.
    pub(super) fn goes_by_id(&self, operation: &Promise) -> bool {
        let mut keys = self.moment.history.final_attempt(operation).effects.writes.keys();
        let is_named = !operation.unnamed && !self.has_only_a_hash() && !self.standard.start.seen.has(&operation.id);
        is_named && (self.standard.end.seen.has(&operation.id) || !keys.any(|key| self.can_see(Key::Value(key))))
    }

    fn has_begun(&self, attempt: usize) -> bool {
        self.moment.history.attempts[attempt].earliest < self.moment.started || self.early.contains(&attempt)
    }

    /// Part 2 of the rule.
    fn is_possible(&self, attempt: usize) -> bool {
        self.has_begun(attempt) && !self.moment.history.attempts[attempt].is_rejected_by(self.moment.point)
    }

    fn is_ephemeral(&self, operation: &Promise) -> bool {
        self.standard.terms.rpo(operation) == Some(Rpo::Ephemeral)
    }

    fn is_listed(&self, operation: &Promise) -> bool {
        self.seen.has(&operation.id) && !self.standard.start.seen.has(&operation.id)
    }

    fn admits(&self, attempt: usize) -> bool {
        let operation = self.moment.history.operation_of(attempt);
        self.is_possible(attempt)
            && !self.is_ephemeral(operation)
            && (self.seen.has(&operation.id) || !self.goes_by_id(operation))
    }

    /// With no `BEGIN` the marks only guess when an attempt began, and an effect that nothing else explains shows that
    /// it was earlier. That excuses nothing that a rejected attempt may have left.
    fn take_as_early(&mut self, attempts: &[usize]) -> bool {
        let Moment { history, point, .. } = self.moment;
        if attempts.iter().any(|attempt| history.attempts[*attempt].is_rejected_by(point)) {
            return false;
        }
        let first =
            attempts.iter().find(|attempt| !self.has_begun(**attempt) && !history.attempts[**attempt].has_begin);
        self.early.extend(first);
        first.is_some()
    }

    /// What the state shows of each written key. `unexplained` decides on a value that neither the start nor any
    /// admitted attempt has.
    fn shows(&mut self, mut unexplained: impl FnMut(&Self, Key<'a>) -> Shows) -> Vec<Shows> {
        let (writers, start) = (&self.moment.history.writers, &self.standard.start.seen);
        let mut shows = Vec::new();
        for (number, key) in writers.keys().enumerate() {
            let found = value(self.seen, key);
            let announcers = writers.of_value(key, found);
            let is_start = found == value(start, key);
            if !is_start && found.is_some() && !announcers.iter().any(|attempt| self.is_possible(*attempt)) {
                self.take_as_early(announcers);
            }
            shows.push(match writers.value_number(number, found) {
                _ if !self.can_see(key) => Shows::Anything,
                _ if !is_start && !announcers.iter().any(|attempt| self.admits(*attempt)) => unexplained(self, key),
                number => number.map_or(Shows::Other, Shows::Value),
            });
        }
        shows
    }

    fn ask<T>(&self, shows: &[Shows], ask: impl FnOnce(Question<'_>) -> T) -> T {
        let Moment { history, started, .. } = self.moment;
        let early = &self.early.iter().copied().filter(|attempt| self.admits(*attempt)).collect();
        let admits = &|attempt| self.admits(attempt);
        ask(Question { history, shows, admits, started, early, keeps_ack_order: self.standard.keeps_ack_order })
    }

    /// Whether an attempt whose effects are unknown may be the last to have written a key.
    fn is_open_to_a_guess(&self, key: Key<'_>) -> bool {
        let Moment { history, point, started, .. } = self.moment;
        let writers =
            history.writers.number(key).into_iter().flat_map(|key| history.writers.latest_first(key, started));
        let last_promised = writers
            .map(|attempt| &history.attempts[attempt])
            .find(|attempt| attempt.outcome == Some(MarkKind::Ack) && attempt.end < point);
        history.uncertain.iter().filter(|attempt| self.is_possible(**attempt)).any(|attempt| {
            let Attempt { effects, certainty, end, .. } = &history.attempts[*attempt];
            let may_write = match key {
                Key::Value(key) if *certainty == Certainty::Keys => effects.writes.contains_key(key),
                _ => true,
            };
            may_write && last_promised.is_none_or(|promised| promised.rank() <= *end)
        })
    }

    /// Why the state cannot hold any of these attempts at one operation.
    fn why_impossible(&self, attempts: &[usize]) -> &'static str {
        match attempts.iter().any(|attempt| self.has_begun(*attempt)) {
            true => "was only ever rejected",
            false => "was never begun",
        }
    }
}

pub(super) fn value<'s>(seen: &'s Observation, key: Key<'_>) -> Option<&'s str> {
    match key {
        Key::Hash => seen.hash.as_deref(),
        Key::Value(key) => seen.get_value(key),
    }
}

/// Such as `k = 7`.
fn setting(key: Key<'_>, value: Option<&str>) -> String {
    match (key, value) {
        (Key::Hash, None) => "no hash".to_owned(),
        (Key::Hash, Some(hash)) => format!("the hash {}", brief(hash)),
        (Key::Value(key), None) => format!("no key {}", brief(key)),
        (Key::Value(key), Some(value)) => format!("{} = {}", brief(key), brief(value)),
    }
}

/// The ids that recovery listed, beside what was expected of one.
pub(super) fn ids(seen: &Observation, expected: &str, id: &str) -> Contrast {
    const SHOWN: usize = 12;
    let found = match seen.have.len() {
        0 => "no operation".to_owned(),
        1..=SHOWN => format!("HAVE {}", Vec::from_iter(seen.have.iter().map(|id| brief(id))).join(" ")),
        many => count(many as u64, "operation"),
    };
    [found, format!("{} {expected}", brief(id))]
}

pub(super) fn duplicates(hearing: &mut Hearing<'_, '_>) {
    let seen = &hearing.state.seen;
    if let Some([id, _]) = seen.have.windows(2).find(|pair| pair[0] == pair[1]) {
        hearing.broke(Invariant::Duplication, || {
            (format!("operation {} was applied twice", brief(id)), ids(seen, "at most once", id))
        });
    }
}

/// Everything starts from the starting state, and keeps what an earlier recovery showed.
fn starting_ids(hearing: &mut Hearing<'_, '_>) {
    let (start, seen) = (&hearing.standard.start.seen, &hearing.state.seen);
    let gone = |id: &str, why: &str| (format!("operation {}, {why}, is gone", brief(id)), ids(seen, "among them", id));
    match hearing.declared() {
        // Going back into the starting tree may drop any of it, since its order is not known, but not the boundary.
        Some(boundary) if hearing.went_back_before_the_start() => {
            if start.has(boundary) && !seen.has(boundary) {
                let message = format!("recovery went back to operation {}, which it does not have", brief(boundary));
                hearing.broke(Invariant::Rollback, || (message, ids(seen, "among them", boundary)));
            }
        }
        _ => {
            if let Some(id) = start.have.iter().find(|id| !seen.has(id)) {
                hearing.broke(Invariant::Rollback, || gone(id, "which the starting tree had"));
            }
        }
    }
    if let Some(id) = hearing.shown().and_then(|shown| shown.seen.have.iter().find(|id| !seen.has(id))) {
        hearing.broke(Invariant::Rollback, || gone(id, "which an earlier recovery showed"));
    }
}

fn listed_ids<'a>(hearing: &mut Hearing<'a, '_>, view: &mut View<'a, '_>) {
    let (history, Standard { start, end, .. }, seen) = (hearing.moment.history, hearing.standard, view.seen);
    for id in seen.have.iter().filter(|id| !start.seen.has(id)) {
        let contrast = || ids(seen, "not among them", id);
        match history.find(id) {
            Some(operation) => {
                if !operation.attempts.iter().any(|attempt| view.is_possible(*attempt)) {
                    view.take_as_early(&operation.attempts);
                }
                present(hearing, view, operation, &operation.attempts, contrast);
            }
            // Damage can bring back anything that the starting tree's backups hold.
            None if hearing.declared().is_some() => {}
            None if history.uses_begin => hearing.broke(Invariant::Phantom, || {
                (format!("operation {} is present, but was never begun", brief(id)), contrast())
            }),
            None if end.seen.has(id) => {}
            None => hearing.undecided("recovery listed an id that no mark names; print BEGIN to have it judged"),
        }
    }
}

/// Rules on an operation whose effect is there, by one of these attempts. Returns whether it may be.
fn present<'a>(
    hearing: &mut Hearing<'a, '_>,
    view: &View<'a, '_>,
    operation: &'a Promise,
    attempts: &[usize],
    contrast: impl FnOnce() -> Contrast,
) -> bool {
    let says = |what: &str| (format!("{} {what}", operation.name()), contrast());
    if !attempts.iter().any(|attempt| view.is_possible(*attempt)) {
        hearing.broke(Invariant::Phantom, || says(&format!("is present, but {}", view.why_impossible(attempts))));
    } else if view.is_ephemeral(operation) {
        hearing.ruling.survivors.push(operation);
        hearing.broke(Invariant::Ephemeral, || says("is ephemeral, but survived"));
    } else {
        return true;
    }
    false
}

fn unlisted_ids<'a>(hearing: &mut Hearing<'a, '_>, view: &View<'a, '_>) {
    let Moment { history, point, .. } = hearing.moment;
    // Where every operation has a key and recovery lists none, this would be a pass over the history for nothing.
    if hearing.standard.end.seen.have.is_empty() && !history.has_keyless_acks {
        return;
    }
    for operation in history.acknowledged().take_while(|operation| operation.is_acked_by(point)) {
        if !view.seen.has(&operation.id) && view.goes_by_id(operation) {
            hearing.lost(operation, || ids(view.seen, "among them", &operation.id));
        }
    }
}

/// A key that no operation writes stays as it started.
fn unwritten_keys(hearing: &mut Hearing<'_, '_>) {
    let (standard, moment, seen) = (hearing.standard, hearing.moment, &hearing.state.seen);
    let view = View::new(standard, moment, seen);
    let start = &standard.start.seen;
    for key in start.values.keys().chain(seen.values.keys()).map(|key| Key::Value(key)) {
        if value(seen, key) != value(start, key) && moment.history.writers.number(key).is_none() {
            unexplained(hearing, &view, key);
        }
    }
}

/// Rules on a value that no legal set of operations can leave, and says what it still tells of the others.
fn unexplained<'a>(hearing: &mut Hearing<'a, '_>, view: &View<'a, '_>, key: Key<'_>) -> Shows {
    let (Moment { history, point, started, .. }, standard) = (hearing.moment, hearing.standard);
    let found = value(view.seen, key);
    let announcers = history.writers.of_value(key, found);
    let writers = || history.writers.number(key).into_iter().flat_map(|key| history.writers.latest_first(key, started));
    let contrast = || [setting(key, found), expected(view, key)];
    let possible = announcers.iter().rfind(|attempt| view.is_possible(**attempt));
    let announcer = possible.or(announcers.first()).filter(|_| found.is_some());
    let before = hearing.ruling.violations.len();
    match (key, found, announcer) {
        (Key::Hash, None, _) if standard.start.seen.hash.is_none() || standard.end.seen.hash.is_none() => {}
        (Key::Hash, Some(hash), _) if possible.is_none() && is_committed_hash(view, hash) => {}
        _ if hearing.went_back_before_the_start() && possible.is_none() && may_be_older(view, key) => {}
        (Key::Value(_), None, _) if writers().any(|attempt| view.is_ephemeral(history.operation_of(attempt))) => {}
        _ if possible.is_none() && (view.is_open_to_a_guess(key) || has_unknown_hash(view, key)) => {
            hearing.undecided("after an error, an operation whose effect no mark gave may have been applied; give key=, value= and hash= on BEGIN");
        }
        (_, _, Some(&attempt)) => {
            let operation = history.operation_of(attempt);
            if present(hearing, view, operation, &[attempt], contrast) {
                in_part(hearing, operation, [key; 2], ": its id is not listed", contrast);
            }
        }
        (Key::Hash, None, _) => hearing.broke(Invariant::Hash, || ("recovery gave no hash".to_owned(), contrast())),
        (Key::Hash, Some(hash), _) => hearing
            .broke(Invariant::Hash, || (format!("the state's hash, {}, was never committed", brief(hash)), contrast())),
        (Key::Value(key), None, _) => hearing.broke(Invariant::Rollback, || {
            (format!("the key {}, which the starting tree had, is gone", brief(key)), contrast())
        }),
        (Key::Value(key), Some(value), _) => hearing.broke(Invariant::Hash, || {
            (format!("the key {} holds {}, which no operation wrote", brief(key), brief(value)), contrast())
        }),
    }
    // The key's acknowledged writes are gone too. That is said only if it is all that would fail the state, and no
    // write in flight can be what spoiled the key.
    let is_waived = hearing.ruling.violations.len() > before && !hearing.is_failing();
    let is_at_rest = || writers().all(|it| !view.is_possible(it) || history.operation_of(it).is_acked_by(point));
    if is_waived && key != Key::Hash && is_at_rest() { Shows::Other } else { Shows::Anything }
}

/// Whether the fault-free run had this hash at an `ACK` that did not announce it or, for a rerun, at any.
fn is_committed_hash(view: &View<'_, '_>, hash: &str) -> bool {
    let Standard { commits, history, .. } = view.standard;
    let was_planned = view.moment.history.is_rerun && !history.writers.of_value(Key::Hash, Some(hash)).is_empty();
    commits.has_hash(hash) || (was_planned && view.moment.history.has_diverged(view.moment.point))
}

/// Whether a value can come from before the start: a hash only if the state lacks something of the starting tree.
fn may_be_older(view: &View<'_, '_>, key: Key<'_>) -> bool {
    key != Key::Hash || view.standard.start.seen.have.iter().any(|id| !view.seen.has(id))
}

/// Whether a rerun that has gone its own way holds an operation after which nobody knows the hash.
fn has_unknown_hash(view: &View<'_, '_>, key: Key<'_>) -> bool {
    let Moment { history, point, .. } = view.moment;
    let is_unknown = |attempt: &usize| {
        let operation = history.operation_of(*attempt);
        let is_unsettled = !operation.is_acked_by(point) || history.attempts[*attempt].effects.hash.is_none();
        is_unsettled && view.admits(*attempt)
    };
    key == Key::Hash && history.has_diverged(point) && (0..history.attempts.len()).any(|it| is_unknown(&it))
}

/// The value of a key's last acknowledged write, and of those in flight.
fn expected(view: &View<'_, '_>, key: Key<'_>) -> String {
    const SHOWN: usize = 3;
    let Moment { history, point, started, .. } = view.moment;
    let writers = history.writers.number(key).into_iter().flat_map(|key| history.writers.latest_first(key, started));
    let mut options = Vec::new();
    for attempt in writers.filter(|attempt| view.is_possible(*attempt)) {
        let (effects, operation) = (&history.attempts[attempt].effects, history.operation_of(attempt));
        let value = match key {
            Key::Hash => effects.hash.as_deref(),
            Key::Value(key) => effects.writes[key].as_deref(),
        };
        let is_promised = operation.is_acked_by(point) && !view.is_ephemeral(operation);
        if options.len() < SHOWN || is_promised {
            options.insert(0, format!("{} from {}", setting(key, value), operation.name()));
        }
        if is_promised {
            return options.join(", or ");
        }
    }
    options.insert(0, format!("{} as at the start", setting(key, value(&view.standard.start.seen, key))));
    options.join(", or ")
}

/// Parts 1 and 3 of the rule, and that each operation lands whole.
fn in_order<'a>(hearing: &mut Hearing<'a, '_>, view: &View<'a, '_>, shows: &[Shows]) -> Answer {
    let Moment { history, point, .. } = hearing.moment;
    let (writers, start) = (&history.writers, &hearing.standard.start.seen);
    let contrast =
        |key| [setting(writers.key(key), value(view.seen, writers.key(key))), expected(view, writers.key(key))];
    let mut answer = view.ask(shows, |question| question.whole());
    let has_no_source = |(number, key): &(usize, Key<'_>)| {
        matches!(shows[*number], Shows::Value(_))
            && !answer.last_writers.contains_key(number)
            && value(view.seen, *key) != value(start, *key)
    };
    if let Some((number, key)) = writers.keys().enumerate().find(has_no_source) {
        let announcers = writers.of_value(key, value(view.seen, key)).iter();
        let torn = announcers.rev().find_map(|attempt| answer.shut_out.get_key_value(attempt));
        let (attempt, other) = torn.expect("an admitted attempt announced the value, and was not placed");
        in_part(hearing, history.operation_of(*attempt), [key, writers.key(*other)], "", || {
            let ([landed, _], [missed, expected]) = (contrast(number), contrast(*other));
            [format!("{landed}, but {missed}"), format!("all of it or none: {expected}")]
        });
        answer = view.ask(shows, |question| question.key_by_key());
    }
    let mut ruled_on = BTreeSet::new();
    for (attempt, key) in &answer.shut_out {
        let operation = history.operation_of(*attempt);
        let promised = &history.final_attempt(operation).effects.writes;
        let is_held = |other: &usize| {
            view.admits(*other)
                && !answer.shut_out.contains_key(other)
                && (history.attempts[*other].effects.writes == *promised || !operation.is_acked_by(point))
        };
        if operation.attempts.iter().any(is_held) || !ruled_on.insert(history.attempts[*attempt].operation) {
            continue;
        }
        if operation.is_acked_by(point) {
            hearing.lost(operation, || contrast(*key));
        }
        if view.is_listed(operation)
            && !hearing.is_failing()
            && history.attempts[*attempt].certainty == Certainty::Known
        {
            in_part(hearing, operation, [writers.key(*key); 2], ": only its id is there", || contrast(*key));
        }
    }
    let is_in_a_group = |attempt: &usize| history.attempts[*attempt].begin != history.attempts[*attempt].rank();
    if hearing.is_failing() && hearing.standard.keeps_ack_order && answer.shut_out.keys().any(is_in_a_group) {
        let any_order = view.ask(shows, |question| Question { keeps_ack_order: false, ..question }.whole());
        if any_order.shut_out.len() < answer.shut_out.len() {
            hearing.note("with no BEGIN, operations are taken to happen in the order of their ACKs; if they overlap, print BEGIN");
        }
    }
    answer
}

/// Rules on an operation of which these keys, or one and its id, show only a part. A hash may leave out some of the
/// state, so where it is the hash that disagrees, it only dates the state.
fn in_part(
    hearing: &mut Hearing<'_, '_>,
    operation: &Promise,
    keys: [Key<'_>; 2],
    how: &str,
    contrast: impl FnOnce() -> Contrast,
) {
    if keys.contains(&Key::Hash) {
        hearing.undecided("the hash and the rest of the state disagree on whether an operation is there");
    } else {
        hearing.broke(Invariant::Hash, || (format!("{} is applied in part{how}", operation.name()), contrast()));
    }
}

/// A value that an earlier recovery showed may be overwritten, but not taken back.
fn earlier_values(hearing: &mut Hearing<'_, '_>, now: &Answer) {
    let Some(shown) = hearing.shown() else { return };
    let (history, seen) = (hearing.moment.history, &hearing.state.seen);
    let mut view = View::new(hearing.standard, hearing.moment, &shown.seen);
    let shows = view.shows(|_, _| Shows::Anything);
    for (number, attempt) in view.ask(&shows, |question| question.whole()).last_writers {
        let key = history.writers.key(number);
        let (found, earlier) = (value(seen, key), value(&shown.seen, key));
        if found != earlier && (now.shut_out.contains_key(&attempt) || view.early.contains(&attempt)) {
            let message =
                format!("{}, which an earlier recovery showed, is gone", history.operation_of(attempt).name());
            hearing.broke(Invariant::Rollback, || (message, [setting(key, found), setting(key, earlier)]));
        }
    }
}
