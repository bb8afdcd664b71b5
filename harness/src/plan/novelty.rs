//! Which restarts are worth most of the budget: those that make the program do something that it has not done before.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::discriminant;

use faultfs::Trace;
use faultfs::engine::{Op, SyncTarget};

use crate::support::text::without_digits;

/// New behaviour gets at least this many states, unless that would starve the runs that follow.
const LEAST_SHARE: usize = 16;
/// A run that does nothing new still has its end judged, as it reads and with all lost that can be.
const REPEAT_SHARE: usize = 4;
/// A run that does something new gets one part in this many of what is left.
const PARTS: usize = 6;

/// The pairs of calls that have been seen in a row, each call known by its kind and its file.
#[derive(Default)]
pub(crate) struct Novelty(HashSet<(u64, u64)>);

impl Novelty {
    /// Takes in a run. Returns whether any of it is new among the runs of the same `context`.
    pub(crate) fn meet(&mut self, trace: &Trace, context: u64) -> bool {
        // A file that the run makes may have a random name, so those all count as one.
        let names =
            trace.start.walk().into_iter().map(|(path, inode)| (inode, without_digits(&path.to_string_lossy())));
        let names: HashMap<_, _> = names.collect();
        let step = |op: &Op| {
            let (file, mark) = match op {
                Op::Mark(mark) => (None, Some(mark.kind as u8)),
                Op::Create { inode, .. }
                | Op::Link { inode, .. }
                | Op::Unlink { inode, .. }
                | Op::Rename { inode, .. }
                | Op::Write { inode, .. }
                | Op::Resize { inode, .. }
                | Op::Sync { target: SyncTarget::Full(inode) | SyncTarget::Data(inode), .. } => {
                    (names.get(inode), None)
                }
                _ => (None, None),
            };
            BuildHasherDefault::<DefaultHasher>::default().hash_one((context, discriminant(op), file, mark))
        };
        let (known, mut last) = (self.0.len(), 0);
        self.0
            .extend(trace.events.iter().map(|event| step(&event.op)).map(|it| (std::mem::replace(&mut last, it), it)));
        self.0.len() > known
    }

    /// The share of `budget` for one of the `runs` that are left.
    pub(crate) fn share(is_new: bool, budget: usize, runs: usize) -> usize {
        let least = if is_new { (budget / PARTS).max(LEAST_SHARE.min(budget / 4)) } else { 0 };
        (budget / runs.max(1)).max(least).max(REPEAT_SHARE).min(budget)
    }
}

/// Orders items so that each kind has had one before any has a second, and otherwise keeps their order.
pub(crate) fn take_turns<T, K: Ord>(items: Vec<T>, kind: impl Fn(&T) -> K) -> Vec<T> {
    let mut counts = BTreeMap::new();
    let with_turn = |item| (*counts.entry(kind(&item)).and_modify(|count| *count += 1).or_insert(0_usize), item);
    let mut turns: Vec<_> = items.into_iter().map(with_turn).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use faultfs::{Fs, FsExt, SimFs};

    use super::*;

    #[test]
    fn a_run_is_new_only_for_calls_that_have_not_come_in_a_row() {
        let run = |names: &[&str]| {
            let disk = SimFs::new();
            names.iter().for_each(|name| disk.write(name, b"x").unwrap());
            names.iter().skip(2).for_each(|name| disk.remove_file(name.as_ref()).unwrap());
            disk.trace()
        };
        let mut novelty = Novelty::default();
        let runs = [&["a", "b"][..], &["c", "d"], &["a"], &["a", "b", "c"]];
        assert_eq!(runs.map(|names| novelty.meet(&run(names), 0)), [true, false, false, true]);
        assert!(novelty.meet(&run(&["a"]), 1));
    }

    #[test]
    fn a_rare_kind_comes_before_the_repeats_of_a_common_one() {
        let items = take_turns(vec!["a1", "a2", "a3", "b1", "a4", "c1", "b2"], |item| &item[..1]);
        assert_eq!(items, ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]);
    }
}
