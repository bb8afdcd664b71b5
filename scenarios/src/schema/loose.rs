//! Reading JSON that may hold anything. Nothing here panics, and what is missing reads as `null`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde_json::Value;

use super::content::{COUNT, HISTORY, Ids};

/// An id from one of the content tables.
pub(super) type Id = &'static str;

pub(super) trait Loose {
    fn value(&self) -> &Value;

    /// A whole number, if it lies in the range.
    fn within(&self, range: RangeInclusive<i64>) -> Option<i64> {
        self.value().as_i64().filter(|number| range.contains(number))
    }

    /// A whole number, moved into the range.
    fn clamped(&self, range: RangeInclusive<i64>, default: i64) -> i64 {
        self.value().as_i64().map_or(default, |number| number.clamp(*range.start(), *range.end()))
    }

    fn count(&self) -> i64 {
        self.clamped(COUNT, 0)
    }

    fn is_true(&self) -> bool {
        *self.value() == true
    }

    /// Text that is not blank, trimmed.
    fn word(&self) -> Option<String> {
        self.value().as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn id(&self, known: Ids) -> Option<Id> {
        known.iter().copied().find(|id| self.value() == id)
    }

    /// An id, or else the table's first.
    fn id_or_first(&self, known: Ids) -> Id {
        self.id(known).unwrap_or(known[0])
    }

    fn list(&self) -> std::slice::Iter<'_, Value> {
        self.value().as_array().map_or(&[][..], Vec::as_slice).iter()
    }

    /// The known ids of a list, each once, in order.
    fn ids(&self, known: Ids) -> Vec<Id> {
        distinct(self.list().filter_map(|item| item.id(known)), |id| *id)
    }

    /// The same for ids that the game makes as it runs.
    fn words(&self) -> Vec<String> {
        distinct(self.list().filter_map(Loose::word), String::clone)
    }

    /// The entries of an object that have a known key and a value that `read` accepts.
    fn table<T>(&self, known: Ids, read: impl Fn(&Value) -> Option<T>) -> BTreeMap<Id, T> {
        known.iter().filter_map(|id| Some((*id, read(self.value().get(id)?)?))).collect()
    }

    /// The same with any keys.
    fn entries<T>(&self, read: impl Fn(&Value) -> Option<T>) -> BTreeMap<String, T> {
        let entries = self.value().as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), read(value)?))).collect()
    }

    fn counts(&self, known: Ids) -> BTreeMap<Id, i64> {
        self.table(known, |value| value.is_i64().then(|| value.count()))
    }

    /// The newest entries of a list that `read` accepts.
    fn history<T>(&self, read: impl Fn(&Value) -> Option<T>) -> Vec<T> {
        let mut entries: Vec<_> = self.list().filter_map(read).collect();
        entries.split_off(entries.len().saturating_sub(HISTORY))
    }
}

impl Loose for Value {
    fn value(&self) -> &Value {
        self
    }
}

/// Keeps the first item with each key.
pub(super) fn distinct<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(key(item))).collect()
}

pub(super) fn add_once(ids: &mut Vec<Id>, id: Id) {
    if !ids.contains(&id) {
        ids.push(id);
    }
}
