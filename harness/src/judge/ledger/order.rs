//! The largest set of operations that a state's values can hold, each whole and in a legal order.
//!
//! The order is built from its end. A key is settled once its last writer is placed, after which any earlier write
//! to it is hidden. So an attempt can go next if each of its unsettled keys holds what it wrote, and if nothing that
//! is already placed had ended before it began. Of those that can, the one that ended latest is taken. That shuts out
//! no attempt that any legal order has: whatever had to come after it would have ended later still, and been taken
//! first. One pass therefore finds the union of all legal sets, with no search.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

use crate::evidence::{History, NEVER};

/// What the state shows of one key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shows {
    /// The value of this number.
    Value(usize),
    /// A value that no attempt writes.
    Other,
    /// Nothing that constrains the order.
    Anything,
}

pub(super) struct Question<'a> {
    pub(super) history: &'a History,
    /// By the keys' numbers.
    pub(super) shows: &'a [Shows],
    /// Whether the state may hold an attempt at all.
    pub(super) admits: &'a dyn Fn(usize) -> bool,
    /// Attempts that begin here or later are left out, but for those in `early`.
    pub(super) started: usize,
    pub(super) early: &'a BTreeSet<usize>,
    pub(super) keeps_ack_order: bool,
}

#[derive(Default)]
pub(super) struct Answer {
    /// The admitted attempts that the state cannot hold, each with a key that shows as much.
    pub(super) shut_out: BTreeMap<usize, usize>,
    /// Each key's last writer, where it has one.
    pub(super) last_writers: BTreeMap<usize, usize>,
}

impl Question<'_> {
    /// Each operation lands whole.
    pub(super) fn whole(&self) -> Answer {
        let mut answer = Answer::default();
        self.place(0..self.shows.len(), &mut answer);
        answer
    }

    /// Each key is taken alone, for a state that is already known to hold part of an operation.
    pub(super) fn key_by_key(&self) -> Answer {
        let mut answer = Answer::default();
        (0..self.shows.len()).for_each(|key| self.place(key..key + 1, &mut answer));
        answer
    }

    /// An attempt whose keys are all settled can always be placed, so only the writers of unsettled keys are visited.
    fn place(&self, keys: Range<usize>, answer: &mut Answer) {
        let (attempts, writers) = (&self.history.attempts, &self.history.writers);
        let mut unsettled: Vec<_> = keys.clone().map(|key| self.shows[key] != Shows::Anything).collect();
        let slot = |key: usize| key - keys.start;
        let candidates = |key| writers.latest_first(key, self.started).filter(|attempt| (self.admits)(*attempt));
        let mut cursors: Vec<_> = keys.clone().map(candidates).collect();
        // An attempt, and the key whose next writer is to follow it.
        let entry = |attempt: usize, key: Option<usize>| (attempts[attempt].end, attempt, key);
        let mut queue: BinaryHeap<_> = self.early.iter().map(|attempt| entry(*attempt, None)).collect();
        for key in keys.clone().filter(|key| unsettled[slot(*key)]) {
            queue.extend(cursors[slot(key)].next().map(|attempt| entry(attempt, Some(key))));
        }
        let (mut blocked, mut waiting) = (BTreeMap::new(), BTreeMap::<usize, Vec<usize>>::new());
        let mut earliest_end = NEVER;
        while let Some((end, attempt, from)) = queue.pop() {
            if let Some(key) = from {
                if !unsettled[slot(key)] {
                    continue;
                }
                queue.extend(cursors[slot(key)].next().map(|next| entry(next, Some(key))));
            }
            let writes = || writers.writes(attempt).iter().filter(|(key, _)| keys.contains(key));
            let differs =
                |(key, value): &&(usize, usize)| unsettled[slot(*key)] && self.shows[*key] != Shows::Value(*value);
            if let Some((key, _)) = writes().find(differs) {
                if blocked.insert(attempt, *key) != Some(*key) {
                    waiting.entry(*key).or_default().push(attempt);
                }
            } else if self.begin(attempt) <= earliest_end {
                blocked.remove(&attempt);
                for (key, _) in writes().filter(|(key, _)| std::mem::take(&mut unsettled[slot(*key)])) {
                    earliest_end = earliest_end.min(end);
                    answer.last_writers.insert(*key, attempt);
                    queue.extend(waiting.remove(key).into_iter().flatten().map(|woken| entry(woken, None)));
                }
            }
        }
        answer.shut_out.extend(blocked);
    }

    /// Whatever ended before this place comes before the attempt.
    fn begin(&self, attempt: usize) -> usize {
        let attempt = &self.history.attempts[attempt];
        if self.keeps_ack_order { attempt.rank() } else { attempt.begin }.min(self.started)
    }
}
