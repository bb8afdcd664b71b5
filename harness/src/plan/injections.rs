//! Which calls of a run are made to go wrong, and how.

use std::collections::{HashMap, HashSet};

use faultfs::engine::{Call, CallKind, Effect, Injection, Injector, Random};
use globset::{Glob, GlobSet, GlobSetBuilder};

use super::shapes::{self, Shape};
use crate::scenario::{Fault, Settings};
use crate::support::{Result, RunError};

/// The paths at which `--only` aims a fault.
pub(crate) struct Aim<'a> {
    settings: &'a Settings,
    set: GlobSet,
}

impl<'a> Aim<'a> {
    pub(crate) fn new(settings: &'a Settings) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for glob in &settings.only {
            set.add(Glob::new(glob).map_err(RunError::cannot("read a glob of the paths to make fail"))?);
        }
        Ok(Self { settings, set: set.build().map_err(RunError::cannot("read the globs of the paths to make fail"))? })
    }

    pub(crate) fn includes(&self, fault: Fault, call: &Call) -> bool {
        !fault.gives_errors() || self.set.is_empty() || call.paths().any(|path| self.set.is_match(path))
    }

    /// All that a fault can do to the calls that it is aimed at. As in the injector, only the stores among those count.
    pub(crate) fn plan<'c>(&self, fault: Fault, calls: &'c [Call]) -> Vec<(Injection, &'c Call)> {
        let mut planned = all(fault, calls.iter().filter(|it| it.kind != CallKind::Store || self.includes(fault, it)));
        planned.retain(|(_, call)| self.includes(fault, call));
        planned
    }

    /// Whether it keeps a fault from a call that could fail.
    pub(crate) fn leaves_out(&self, fault: Fault, calls: &[Call]) -> bool {
        calls.iter().any(|call| !self.includes(fault, call) && !effects(fault, call).is_empty())
    }

    /// The globs that match a call which one of the scenario's faults can make fail.
    pub(crate) fn matched(&self, calls: &[Call]) -> HashSet<&'a str> {
        let faults = self.settings.faults().iter().filter(|fault| fault.gives_errors());
        let fallible = calls.iter().filter(|call| faults.clone().any(|fault| !effects(*fault, call).is_empty()));
        let matches = fallible.flat_map(Call::paths).flat_map(|path| self.set.matches(path));
        matches.map(|index| &*self.settings.only[index]).collect()
    }

    /// Keeps the errors that follow the first, as on a full disk, to the same paths.
    pub(crate) fn narrow(&self, injector: Injector) -> Injector {
        let kills = injector.injection().is_some_and(|injection| injection.effect == Effect::Kill);
        if kills { injector } else { injector.only(self.set.clone()) }
    }
}

fn effects(fault: Fault, call: &Call) -> &'static [Effect] {
    match fault {
        Fault::Errno => call.errors(),
        Fault::Fsync => call.sync_failures(),
        Fault::Netfs => call.network_failures(),
        Fault::Sigkill => call.kills(),
        _ => &[],
    }
}

/// All that a fault can do to these calls, in their order.
pub(crate) fn all<'c>(fault: Fault, calls: impl IntoIterator<Item = &'c Call>) -> Vec<(Injection, &'c Call)> {
    let mut counts = HashMap::new();
    let mut all = Vec::new();
    for call in calls {
        let effects = effects(fault, call);
        let skip = counts.entry(call.kind).or_insert(0);
        all.extend(effects.iter().map(|effect| (Injection { kind: call.kind, skip: *skip, effect: *effect }, call)));
        *skip += 1;
    }
    all
}

/// Chooses `budget` injections: each named step once, then each effect on each kind of call before any is repeated.
/// The kinds of call take turns even so. Within each, so do the shapes that the calls have among `calls`, the rare first.
pub(crate) fn spread<'c>(
    calls: &'c [Call],
    all: Vec<(Injection, &'c Call)>,
    budget: usize,
    random: &mut Random,
    may_be_cut_short: bool,
) -> Vec<(Injection, &'c Call)> {
    let kinds = groups(0..all.len(), |index| (all[*index].0.kind, all[*index].0.effect));
    let shapes = shapes::of(calls);
    let shape_of = |index: usize| calls.element_offset(all[index].1).map_or_else(Shape::default, |call| shapes[call]);
    let mut chosen = Vec::new();
    let mut queues = Vec::new();
    for kind in kinds {
        let is_step = all[kind[0]].0.kind == CallKind::Step;
        let firsts = if is_step { groups(kind.clone(), |index| &all[*index].1.path).len() } else { 0 };
        let mut queue = rare_first(kind, &shape_of, 0, random);
        chosen.extend(queue.drain(..firsts));
        queues.push(queue);
    }
    random.shuffle(&mut queues);
    let kind_of = |queue: &usize| queues[*queue].first().map(|index| all[*index].0.kind);
    let order = in_turn(groups(0..queues.len(), kind_of));
    chosen.extend(in_turn(order.into_iter().map(|queue| std::mem::take(&mut queues[queue])).collect()));
    chosen.truncate(budget);
    // Where time may run out, the order of choice decides what is left untried.
    if !may_be_cut_short {
        chosen.sort_unstable();
    }
    chosen.into_iter().map(|index| all[index]).collect()
}

/// Orders items so that the groups which agree on one part of their shapes take turns, the smallest first, and likewise
/// within each group by the later parts.
fn rare_first(
    mut items: Vec<usize>,
    shape_of: &impl Fn(usize) -> Shape,
    part: usize,
    random: &mut Random,
) -> Vec<usize> {
    if part == Shape::default().len() || items.len() == 1 {
        random.shuffle(&mut items);
        return items;
    }
    let mut alike = groups(items, |item| shape_of(*item)[part]);
    random.shuffle(&mut alike);
    alike.sort_by_key(Vec::len);
    // The commonest comes early too, or a small budget would leave out the ordinary calls whatever the seed.
    let place = random.below(alike.len().min(3));
    alike[place..].rotate_right(1);
    in_turn(alike.into_iter().map(|group| rare_first(group, shape_of, part + 1, random)).collect())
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
