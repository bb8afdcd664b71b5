//! Judging `VALUE` lines: a value stands for the operation that wrote it and the earlier ones on its key.

use super::Hearing;
use crate::evidence::{Invariant, Moment, Promise};
use crate::scenario::Rpo;

/// Where a key's value came from.
#[derive(Clone, Copy)]
enum Source<'a> {
    Start,
    Write(&'a Promise),
    Unknown,
}

impl<'a> Hearing<'a, '_> {
    /// Whether recovery speaks in values. If it only lists ids, a key that it leaves out says nothing.
    pub(super) fn uses_values(&self) -> bool {
        let (start, end) = (&self.standard.start.seen, &self.standard.end.seen);
        [start, end, &self.state.seen].iter().any(|seen| !seen.values.is_empty()) || end.have.is_empty()
    }

    pub(super) fn keys(&mut self) {
        if !self.uses_values() {
            return;
        }
        let (written, start) = (&self.moment.history.keys, &self.standard.start.seen.values);
        let state = self.state;
        let unwritten = start.keys().chain(state.seen.values.keys().filter(|key| !start.contains_key(*key)));
        for key in written.keys().chain(unwritten.filter(|key| !written.contains_key(*key))) {
            self.key(key);
        }
    }

    fn key(&mut self, key: &str) {
        let Moment { history, point, shown, .. } = self.moment;
        let value = self.state.seen.get_value(key);
        let source = self.source(key, value);
        let ended = match source {
            Source::Start => None,
            Source::Write(operation) => {
                if value.is_some() {
                    self.present(operation);
                }
                Some(operation.end())
            }
            Source::Unknown => return self.unknown_value(key, value),
        };
        let writes = history.keys.get(key).map_or(&[][..], Vec::as_slice);
        let first = writes.partition_point(|index| Some(history.operations[*index].start()) <= ended);
        let later = writes[first..].iter().map(|index| &history.operations[*index]);
        for operation in later.take_while(|operation| operation.start() < point) {
            // An id in `HAVE` vouches for its operation only where no value can.
            let is_listed = value.is_none() && self.state.seen.has(&operation.id);
            if operation.is_acked_by(point) && !is_listed {
                self.lost(operation);
            }
        }
        let earlier = shown.map(|shown| shown.seen.get_value(key)).filter(|_| self.declared().is_none());
        if let Some(earlier) = earlier.filter(|earlier| *earlier != value)
            && let Source::Write(operation) = self.source(key, earlier)
            && Some(operation.start()) > ended
        {
            self.ruling.broke(Invariant::Rollback, || {
                format!("{}, which an earlier recovery showed, is gone", operation.name())
            });
        }
    }

    /// The latest write of this value that could have happened, and failing that the start, and failing that any.
    fn source(&self, key: &str, value: Option<&str>) -> Source<'a> {
        let Moment { history, point, .. } = self.moment;
        let writes = history.writes.get(&(key.to_owned(), value.map(str::to_owned))).map_or(&[][..], Vec::as_slice);
        let (past, future) =
            writes.split_at(writes.partition_point(|index| history.operations[*index].start() < point));
        let operation = |index: &usize| &history.operations[*index];
        let next = future.first().map(operation);
        let possible =
            next.into_iter().chain(past.iter().rev().map(operation)).find(|write| self.may_have_begun(write));
        match possible {
            Some(write) => Source::Write(write),
            None if self.standard.start.seen.get_value(key) == value => Source::Start,
            None if value.is_none() => Source::Unknown,
            None => past.last().map(operation).or(next).map_or(Source::Unknown, Source::Write),
        }
    }

    fn unknown_value(&mut self, key: &str, value: Option<&str>) {
        let Moment { history, point, .. } = self.moment;
        let before_the_start = self.declared().is_some_and(|id| history.find(id).is_none());
        let writes = || history.keys.get(key).into_iter().flatten().map(|index| &history.operations[*index]);
        match value {
            _ if before_the_start => {}
            None if writes().any(|write| self.standard.rpo(write) == Some(Rpo::Ephemeral)) => {}
            None => self
                .ruling
                .broke(Invariant::Rollback, || format!("the key {key}, which the starting tree had, is gone")),
            // A rerun that went its own way may have written a value that it never got to announce.
            Some(_)
                if history.has_diverged(point) && history.operations.iter().any(|other| self.is_unannounced(other)) => {
            }
            Some(value) => self.never_committed(|| format!("the key {key} holds {value}, which no operation wrote")),
        }
    }

    fn is_unannounced(&self, operation: &Promise) -> bool {
        operation.acked.is_none() && self.may_have_begun(operation)
    }
}
