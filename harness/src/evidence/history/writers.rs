//! Which attempts write each key, so that judging a state costs its keys and not the whole history.

use std::collections::{BTreeSet, HashMap};

use super::Attempt;

/// Something that operations overwrite. The state's hash is one too: each operation that announces it sets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key<'a> {
    Hash,
    Value(&'a str),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Writers {
    /// The keys, sorted. A key's number is its place here, and the hash's is the next.
    names: Vec<String>,
    columns: Vec<Column>,
    /// For each attempt, the number of each key that it writes and of the value that it gives that key.
    writes: Vec<Vec<(usize, usize)>>,
}

#[derive(Clone, Debug, Default)]
struct Column {
    /// The attempts, sorted by their end, each with the earliest beginning among it and those after it.
    by_end: Vec<(usize, usize)>,
    /// Value 0 is a delete.
    numbers: HashMap<String, usize>,
    by_value: Vec<Vec<usize>>,
}

impl Writers {
    pub(super) fn new(attempts: &[Attempt]) -> Self {
        let names: BTreeSet<_> = attempts.iter().flat_map(|attempt| attempt.effects.writes.keys()).collect();
        let names: Vec<_> = names.into_iter().cloned().collect();
        let columns = vec![Column { by_value: vec![Vec::new()], ..Column::default() }; names.len() + 1];
        let mut writers = Self { names, columns, writes: vec![Vec::new(); attempts.len()] };
        let mut order: Vec<_> = (0..attempts.len()).collect();
        order.sort_by_key(|index| (attempts[*index].end, attempts[*index].begin));
        for index in order {
            let Attempt { effects, earliest, .. } = &attempts[index];
            let values = effects.writes.iter().map(|(key, value)| (Key::Value(key), value.as_ref()));
            for (key, value) in values.chain(effects.hash.iter().map(|hash| (Key::Hash, Some(hash)))) {
                let key = writers.number(key).expect("each key was listed");
                let Column { by_end, numbers, by_value } = &mut writers.columns[key];
                let value = value.map_or(0, |value| *numbers.entry(value.clone()).or_insert(by_value.len()));
                by_value.resize(by_value.len().max(value + 1), Vec::new());
                by_value[value].push(index);
                by_end.push((index, *earliest));
                writers.writes[index].push((key, value));
            }
        }
        for column in &mut writers.columns {
            column.by_end.iter_mut().rev().fold(usize::MAX, |least, (_, earliest)| {
                *earliest = least.min(*earliest);
                *earliest
            });
        }
        writers
    }

    /// The keys that some attempt writes, in the order of their numbers, and then the hash.
    pub(crate) fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        (0..self.columns.len()).map(|number| self.key(number))
    }

    pub(crate) fn key(&self, number: usize) -> Key<'_> {
        self.names.get(number).map_or(Key::Hash, |name| Key::Value(name))
    }

    pub(crate) fn number(&self, key: Key<'_>) -> Option<usize> {
        match key {
            Key::Hash => self.columns.len().checked_sub(1),
            Key::Value(key) => self.names.binary_search_by(|name| name.as_str().cmp(key)).ok(),
        }
    }

    /// The number of a value, if some attempt may give it to this key.
    pub(crate) fn value_number(&self, key: usize, value: Option<&str>) -> Option<usize> {
        value.map_or(Some(0), |value| self.columns[key].numbers.get(value).copied())
    }

    /// The attempts that give a key this value, sorted by their end.
    pub(crate) fn of_value(&self, key: Key<'_>, value: Option<&str>) -> &[usize] {
        let writers = || {
            let key = self.number(key)?;
            Some(&self.columns[key].by_value[self.value_number(key, value)?][..])
        };
        writers().unwrap_or_default()
    }

    /// The attempts on a key from the latest end to the earliest, less most of those that begin at `started` or later.
    pub(crate) fn latest_first(&self, key: usize, started: usize) -> impl Iterator<Item = usize> {
        let all = &self.columns[key].by_end;
        all[..all.partition_point(|(_, earliest)| *earliest < started)].iter().rev().map(|(attempt, _)| *attempt)
    }

    /// What an attempt writes, by number.
    pub(crate) fn writes(&self, attempt: usize) -> &[(usize, usize)] {
        &self.writes[attempt]
    }
}
