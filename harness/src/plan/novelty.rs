//! Which restarts are worth most of the budget: those that make the program do something that it has not done before.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::discriminant;

use faultfs::Trace;
use faultfs::engine::{Op, SyncTarget};

use crate::support::digest;
use crate::support::text::without_digits;

/// A run that does nothing new still has its end judged, as it reads and with all lost that can be.
const REPEAT_SHARE: usize = 4;
/// One that makes new calls gets one part in this many of what is left.
const PARTS: usize = 8;

/// What the runs so far have done, and which are still to come.
#[derive(Default)]
pub(crate) struct Novelty {
    /// The pairs of calls that have been seen in a row, alone and after each kind of crash.
    pairs: HashSet<(Option<u64>, u64, u64)>,
    runs_left: usize,
    kinds_left: HashSet<u64>,
}

impl Novelty {
    /// Says by the kinds of their crashes which runs share the next budget.
    pub(crate) fn expect(&mut self, kinds: impl ExactSizeIterator<Item = u64>) {
        (self.runs_left, self.kinds_left) = (kinds.len(), kinds.collect());
    }

    /// Passes over one of those.
    pub(crate) fn skip(&mut self, kind: u64) {
        self.runs_left = self.runs_left.saturating_sub(1);
        self.kinds_left.remove(&kind);
    }

    /// The share of what is left of `budget` for one of those, and whether it does anything new for its kind.
    pub(crate) fn share(&mut self, trace: &Trace, kind: u64, budget: usize) -> (usize, bool) {
        let even = budget / self.runs_left.max(1);
        self.skip(kind);
        let [is_new, is_new_for_kind] = self.meet(trace, [None, Some(kind)]);
        let for_calls = if is_new { budget / PARTS } else { 0 };
        // Half stays for the repeats, since a bug may turn on what a restart finds and not on what it does.
        let for_kind = if is_new_for_kind { budget / 2 / (self.kinds_left.len() + 2) } else { 0 };
        (even.max(for_calls).max(for_kind).max(REPEAT_SHARE).min(budget), is_new_for_kind)
    }

    /// Takes in a run, each call known by its verb and its file. Returns whether any of it is new in each context.
    pub(crate) fn meet<const N: usize>(&mut self, trace: &Trace, contexts: [Option<u64>; N]) -> [bool; N] {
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
            digest((discriminant(op), file, mark))
        };
        let steps: Vec<_> = [0].into_iter().chain(trace.events.iter().map(|event| step(&event.op))).collect();
        contexts.map(|context| {
            let known = self.pairs.len();
            self.pairs.extend(steps.windows(2).map(|pair| (context, pair[0], pair[1])));
            self.pairs.len() > known
        })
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
        novelty.expect([1; 1_000].into_iter());
        assert_eq!(
            runs.map(|names| novelty.share(&run(names), 1, 800)),
            [(200, true), (4, false), (4, false), (200, true)]
        );
        novelty.expect((0..1_000_u32).map(|run| u64::from(run % 19)));
        assert_eq!(
            [novelty.share(&run(&["a"]), 2, 800), novelty.share(&run(runs[0]), 1, 800)],
            [(20, true), (4, false)]
        );
    }

    #[test]
    fn a_rare_kind_comes_before_the_repeats_of_a_common_one() {
        let items = take_turns(vec!["a1", "a2", "a3", "b1", "a4", "c1", "b2"], |item| &item[..1]);
        assert_eq!(items, ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]);
    }
}
