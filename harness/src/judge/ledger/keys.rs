//! Which of the keys that the marks name are ones that recovery shows.

use super::value;
use crate::evidence::{Key, NEVER};
use crate::judge::Standard;

/// Where a key has just been given a value, and the next commit, by which a store that writes behind may show it.
type Points = Vec<[usize; 2]>;

impl Standard {
    /// Whether recovery has given it a value for some tree of the fault-free run.
    pub(super) fn has_shown(&self, key: Key<'_>) -> bool {
        [&self.start, &self.end].iter().any(|end| value(&end.seen, key).is_some())
            || matches!(key, Key::Value(key) if self.shown_keys.contains(key))
    }

    pub(super) fn has_shown_values(&self) -> bool {
        !(self.start.seen.values.is_empty() && self.end.seen.values.is_empty() && self.shown_keys.is_empty())
    }

    /// Whether the last operation on a key gives it a value, and recovery lists that operation for the final tree.
    pub(super) fn is_vouched_for(&self, key: Key<'_>) -> bool {
        let writers = &self.history.writers;
        let last = writers.number(key).and_then(|number| writers.latest_first(number, NEVER).next());
        last.is_some_and(|attempt| self.sets(attempt, key) && self.end.seen.has(&self.history.operation_of(attempt).id))
    }

    fn sets(&self, attempt: usize, key: Key<'_>) -> bool {
        matches!(key, Key::Value(key) if self.history.attempts[attempt].effects.writes[key].is_some())
    }

    /// Where to look for the keys that neither end of the run shows: those that end deleted, if it matters whether
    /// recovery speaks in values at all, and those that should have been kept.
    pub(crate) fn points_where_unshown_keys_are_set(&self) -> (Points, Points) {
        let (history, mut deleted, mut kept) = (&*self.history, Vec::new(), Vec::new());
        if self.end.seen.have.is_empty() {
            return (deleted, kept);
        }
        for (number, key) in history.writers.keys().enumerate().filter(|(_, key)| !self.has_shown(*key)) {
            let acked = |attempt: usize| history.operation_of(attempt).acked.filter(|_| self.sets(attempt, key));
            let Some(ack) = history.writers.latest_first(number, NEVER).find_map(acked) else { continue };
            let next = history.commits.get(history.commits_by(ack + 1).0).map_or(ack, |it| history.attempts[*it].end);
            if self.is_vouched_for(key) {
                kept.push([ack, next]);
            } else if !self.has_shown_values() {
                deleted.push([ack, next]);
            }
        }
        (deleted, kept)
    }

    /// Whether a key that is not known yet can be expected to show.
    pub(in crate::judge) fn shows_every_key(&self) -> bool {
        self.has_shown_values() && self.keys_left_out().is_empty()
    }

    /// The keys that recovery is taken never to show, though it shows others.
    pub(crate) fn keys_left_out(&self) -> Vec<&str> {
        let is_left_out = |key: &Key<'_>| self.has_shown_values() && !self.has_shown(*key) && self.is_vouched_for(*key);
        let name = |key| if let Key::Value(name) = key { Some(name) } else { None };
        self.history.writers.keys().filter(is_left_out).filter_map(name).collect()
    }
}
