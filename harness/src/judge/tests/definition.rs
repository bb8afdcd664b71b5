//! The judge beside a search of every set and order of operations, written straight from the rule.

use faultfs::engine::Random;

use super::*;

const KEYS: [&str; 3] = ["a", "b", "c"];
const START: [(&str, &str); 2] = [("a", "0"), ("b", "0")];

struct Planned {
    writes: Vec<(&'static str, Option<String>)>,
    class: &'static str,
    /// Each attempt's beginning and, if it has one, its end and the mark there.
    attempts: Vec<(usize, Option<(usize, &'static str)>)>,
    /// Where it really took effect.
    applied: Option<usize>,
}

struct Play {
    script: Vec<String>,
    operations: Vec<Planned>,
}

/// What the histories of one test have in them.
#[derive(Clone, Copy)]
struct Kind {
    clients: usize,
    has_begin: bool,
    most_keys: usize,
    /// Whether values recur, and operations may be ephemeral, left in flight or rejected after their write.
    is_wild: bool,
    has_classes: bool,
}

impl Play {
    fn random(random: &mut Random, kind: Kind) -> Self {
        let mut deleted = BTreeSet::new();
        let mut plan = |id: usize| {
            let mut keys = KEYS;
            random.shuffle(&mut keys);
            let count = 1 + random.below(kind.most_keys);
            let writes = keys.into_iter().take(count).map(|key| match random.below(4) {
                0 if kind.is_wild || (key != "c" && deleted.insert(key)) => (key, None),
                _ => (key, Some(if kind.is_wild { random.below(3) } else { id + 1 }.to_string())),
            });
            let writes = writes.collect();
            let classes = ["", "", "@slow", if kind.is_wild { "@brief" } else { "" }];
            let class = if kind.has_classes { classes[random.below(4)] } else { "" };
            Planned { writes, class, attempts: Vec::new(), applied: None }
        };
        let mut play = Self { script: Vec::new(), operations: (0..5).map(&mut plan).collect() };
        let (mut waiting, mut running): (Vec<usize>, Vec<usize>) = ((0..5).rev().collect(), Vec::new());
        let mut group_begin = 0;
        while !(waiting.is_empty() && running.is_empty()) && (play.script.len() < 24 || !kind.is_wild) {
            if running.is_empty() || (running.len() < kind.clients && !waiting.is_empty() && random.below(2) == 0) {
                let id = waiting.pop().unwrap();
                play.operations[id].attempts.push((play.script.len(), None));
                running.push(id);
                if kind.has_begin {
                    play.mark("BEGIN", id);
                }
                continue;
            }
            let id = running.swap_remove(random.below(running.len()));
            let end = ["ACK", "ACK", "ACK", "ACK", "FAIL", "REJECT"][random.below(6)];
            let is_first = play.script.is_empty();
            if is_first || !kind.is_wild || random.below(3) > 0 {
                group_begin = play.script.len();
                if end == "ACK" || (end == "FAIL" && random.below(2) == 0) {
                    play.operations[id].applied.get_or_insert(play.script.len());
                }
                play.script.push("write".to_owned());
            }
            let attempt = play.operations[id].attempts.last_mut().unwrap();
            *attempt = (if kind.has_begin { attempt.0 } else { group_begin }, Some((play.script.len(), end)));
            play.mark(end, id);
            if end != "ACK" && random.below(2) == 0 {
                waiting.insert(random.below(waiting.len() + 1), id);
            }
        }
        play.operations.iter_mut().for_each(|it| it.attempts.retain(|(_, end)| kind.has_begin || end.is_some()));
        play
    }

    fn mark(&mut self, word: &str, id: usize) {
        let Planned { writes, class, .. } = &self.operations[id];
        let writes = writes.iter().map(|(key, value)| format!("{key}={}", value.as_deref().unwrap_or("")));
        self.script.push(format!("{word} {id} {class} {}", Vec::from_iter(writes).join(" ")));
    }

    /// What recovery shows after these operations, in this order.
    fn shown(&self, order: &[usize], (ids, values): (bool, bool)) -> String {
        let mut state: BTreeMap<_, _> = START.map(|(key, value)| (key, value.to_owned())).into();
        for (key, value) in order.iter().flat_map(|id| &self.operations[*id].writes) {
            match value {
                Some(value) => state.insert(key, value.clone()),
                None => state.remove(key),
            };
        }
        let ids = BTreeSet::from_iter(order.iter().filter(|_| ids)).into_iter().map(|id| id.to_string());
        let values = state.iter().filter(|_| values).map(|(key, value)| format!("{key}={value}"));
        Vec::from_iter(ids.chain(values)).join(" ")
    }

    fn is_owed(&self, planned: &Planned, point: usize) -> bool {
        // Events are a second apart, and time stands still after the last.
        let is_due = |acked: usize| planned.class.is_empty() || point.min(self.script.len() - 1) - acked > 3;
        let acked = planned.attempts.iter().find_map(|(_, end)| end.filter(|end| end.1 == "ACK" && end.0 < point));
        planned.class != "@brief" && acked.is_some_and(|(acked, _)| is_due(acked))
    }

    /// Every state that is right at a point.
    fn right_states(&self, point: usize, view: (bool, bool)) -> BTreeSet<String> {
        let mut states = BTreeSet::new();
        // Each entry is an order so far, with the latest beginning among its attempts.
        let mut orders = vec![(Vec::new(), 0)];
        while let Some((order, latest_begin)) = orders.pop() {
            if (0..self.operations.len()).all(|id| order.contains(&id) || !self.is_owed(&self.operations[id], point)) {
                states.insert(self.shown(&order, view));
            }
            let others =
                self.operations.iter().enumerate().filter(|(id, it)| !order.contains(id) && it.class != "@brief");
            for (id, (begin, end)) in others.flat_map(|(id, it)| it.attempts.iter().map(move |attempt| (id, *attempt)))
            {
                let is_rejected = end.is_some_and(|(end, word)| word == "REJECT" && end < point);
                let had_to_come_earlier = end.is_some_and(|(end, _)| end < latest_begin);
                if begin < point && !is_rejected && !had_to_come_earlier {
                    orders.push(([&order[..], &[id]].concat(), latest_begin.max(begin)));
                }
            }
        }
        states
    }

    /// The operations that have really taken effect by a point, in order.
    fn applied_by(&self, point: usize) -> Vec<usize> {
        let mut ids: Vec<_> = (0..5).filter(|id| self.operations[*id].applied.is_some_and(|at| at < point)).collect();
        ids.sort_by_key(|id| self.operations[*id].applied);
        ids
    }
}

#[test]
fn a_ledger_agrees_with_the_definition() {
    let mut counts = [0; 2];
    for seed in 0..600 {
        let random = &mut Random::new(seed, "ledger");
        let has_begin = seed % 4 > 0;
        let clients = if has_begin { 1 + random.below(3) } else { 1 };
        let kind =
            Kind { clients, has_begin, most_keys: 1 + random.below(3), is_wild: true, has_classes: seed % 3 == 0 };
        let (play, view) = (Play::random(random, kind), [(true, true), (false, true), (true, false)][random.below(3)]);
        let script = play.script.join("; ");
        let end = [if view.0 { "0 1 2 3 4" } else { "" }, if view.1 { "a=0 b=0 c=0" } else { "" }].join(" ");
        let mut standard = standard(Judge::Ledger, &script, &[&play.shown(&[], view), &end]);
        standard.keeps_ack_order = false;
        for point in (0..=play.script.len()).filter(|point| (point + seed as usize).is_multiple_of(3)) {
            let right = play.right_states(point, view);
            let mut states = right.clone();
            for _ in 0..12 {
                let mut order = Vec::from_iter(0..5);
                random.shuffle(&mut order);
                // With no `BEGIN`, the effect of a later operation is taken to show that it had begun.
                order.retain(|id| has_begin || play.operations[*id].attempts.first().is_some_and(|it| it.0 < point));
                order.truncate(random.below(6));
                let whole = play.shown(&order, view);
                let other = play.shown(&order[..random.below(order.len() + 1)], view);
                let torn = whole
                    .split(' ')
                    .filter(|it| !it.starts_with('a'))
                    .chain(other.split(' ').filter(|it| it.starts_with('a')));
                let mut torn = Vec::from_iter(torn.filter(|word| !word.is_empty()));
                torn.sort_unstable();
                states.extend([torn.join(" "), whole.clone()]);
            }
            for found in states {
                let verdict = verdict(&standard, &found, Moment::at(&standard.history, point));
                // An ephemeral operation's key need not come back at all.
                let is_gone = |key: &str| !found.contains(key);
                let is_cleared = |it: &Planned| it.class == "@brief" && it.writes.iter().any(|(key, _)| is_gone(key));
                if verdict == "right" && play.operations.iter().any(is_cleared) {
                    continue;
                }
                assert_eq!(
                    verdict == "right",
                    right.contains(&found),
                    "seed {seed}, {found:?} at {point} of {script}: {verdict}"
                );
                assert_ne!(verdict, "undecided");
                counts[usize::from(verdict == "right")] += 1;
            }
        }
    }
    assert!(counts.iter().all(|count| *count > 5_000), "{counts:?}");
}

/// These modes may be undecided, but only where operations overlap or fail, and what they decide is true.
#[test]
fn files_and_dump_never_contradict_the_definition() {
    let (mut counts, mut contradictions) = (BTreeMap::new(), BTreeSet::new());
    for seed in 0..600 {
        let random = &mut Random::new(seed, "whole states");
        let (mode, has_begin) = ([Judge::Files, Judge::Dump][seed as usize % 2], seed % 8 > 1);
        let clients = if has_begin { 1 + random.below(2) } else { 1 };
        let most_keys = if mode == Judge::Files { 1 } else { 2 };
        let kind = Kind { clients, has_begin, most_keys, is_wild: false, has_classes: seed % 3 == 0 };
        let (play, view) = (Play::random(random, kind), (mode == Judge::Dump, true));
        let script = play.script.join("; ");
        // An `ACK` inside a span is taken to promise some of its changes, which that of a deduplicated retry does not.
        let was_done_before = |it: &Planned| it.applied < it.attempts.last().map(|last| last.0) && it.applied.is_some();
        if !script.contains("ACK") || (clients > 1 && play.operations.iter().any(was_done_before)) {
            continue;
        }
        let commits =
            (0..play.script.len()).filter(|it| ["ACK", "FAIL"].iter().any(|word| play.script[*it].starts_with(word)));
        let points = [0].into_iter().chain(commits).chain([play.script.len()]);
        let states: Vec<_> = points.map(|point| play.shown(&play.applied_by(point), view)).collect();
        let standard = standard(mode, &script, &Vec::from_iter(states.iter().map(String::as_str)));
        for point in 0..=play.script.len() {
            let (right, applied) = (play.right_states(point, view), play.applied_by(point));
            for _ in 0..4 {
                // A dump cannot know a state that lacks an earlier operation, however young, and has a later one.
                let mut kept = applied[..applied.len() - random.below(applied.len().min(3) + 1)].to_vec();
                kept.retain(|_| (kind.has_classes && mode == Judge::Dump) || random.below(6) > 0);
                let found = play.shown(&kept, view);
                let verdict = verdict(&standard, &found, Moment::at(&standard.history, point));
                let context = format!("seed {seed}, {found:?} at {point} of {script}: {verdict}");
                let is_lost = |id: &usize| !kept.contains(id) && play.is_owed(&play.operations[*id], point);
                let next_mark = play.script[point..].iter().find(|it| it.contains(' '));
                let is_being_rejected = next_mark.is_some_and(|it| it.starts_with("REJECT"));
                let is_true = match &*verdict {
                    "undecided" => clients > 1 || script.contains("FAIL") || is_being_rejected,
                    "right" => right.contains(&found),
                    // They know the order in which operations really took effect, where the marks would allow others.
                    _ => !right.contains(&found) || applied.iter().any(is_lost),
                };
                contradictions.extend((!is_true).then_some(context));
                *counts.entry(verdict).or_insert(0) += 1;
            }
        }
    }
    assert!(contradictions.is_empty(), "{contradictions:#?}");
    assert!(["right", "undecided", "durability", "hash"].iter().all(|it| counts[*it] > 100), "{counts:?}");
}
