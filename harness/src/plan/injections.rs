//! Which calls of a run are made to go wrong, and how.

use std::collections::HashMap;

use faultfs::engine::{Call, CallKind, Effect, Injection, Random};

use crate::scenario::Fault;

/// All that a fault can do to these calls, in their order.
pub(crate) fn all(fault: Fault, calls: &[Call]) -> Vec<(Injection, &Call)> {
    let mut counts = HashMap::new();
    let mut all = Vec::new();
    for call in calls {
        let effects = match (fault, call.kind) {
            (Fault::Errno, _) => call.errors(),
            (Fault::Fsync, CallKind::Sync) => &[Effect::Eio],
            (Fault::Sigkill, kind) if kind != CallKind::Read => &[Effect::Kill],
            _ => &[],
        };
        let skip = counts.entry(call.kind).or_insert(0);
        all.extend(effects.iter().map(|effect| (Injection { kind: call.kind, skip: *skip, effect: *effect }, call)));
        *skip += 1;
    }
    all
}

/// Chooses `budget` injections: each named step once, then each kind of call and effect in turn, and within a kind
/// each path in turn.
pub(crate) fn spread<'c>(
    all: Vec<(Injection, &'c Call)>,
    budget: usize,
    random: &mut Random,
    may_be_cut_short: bool,
) -> Vec<(Injection, &'c Call)> {
    let kinds = groups(0..all.len(), |index| (all[*index].0.kind, all[*index].0.effect));
    let mut chosen = Vec::new();
    let mut queues = Vec::new();
    for kind in kinds {
        let is_step = all[kind[0]].0.kind == CallKind::Step;
        let mut paths = groups(kind, |index| &all[*index].1.path);
        paths.iter_mut().for_each(|path| random.shuffle(path));
        random.shuffle(&mut paths);
        let firsts = if is_step { paths.len() } else { 0 };
        let mut queue = in_turn(paths);
        chosen.extend(queue.drain(..firsts));
        queues.push(queue);
    }
    random.shuffle(&mut queues);
    chosen.extend(in_turn(queues));
    chosen.truncate(budget);
    // Where time may run out, the order of choice decides what is left untried.
    if !may_be_cut_short {
        chosen.sort_unstable();
    }
    chosen.into_iter().map(|index| all[index]).collect()
}

/// Groups in order of first appearance: names are often random, so their own order must not matter.
fn groups<K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = usize>,
    key: impl Fn(&usize) -> K,
) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut index_of = HashMap::new();
    for item in items {
        let index = *index_of.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The first of each list, then the second of each, and so on.
fn in_turn(lists: Vec<Vec<usize>>) -> Vec<usize> {
    let mut ranked: Vec<_> = lists.into_iter().flat_map(|list| list.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}
