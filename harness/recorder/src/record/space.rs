//! Which pages of each file have space on the disk. It follows from the calls, and not from the scratch filesystem.
//!
//! A tree does not say which of its zeros are holes, so all of a starting file has space.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use faultfs::Tree;
use faultfs::engine::{Inode, Op, PAGE_BYTES};

/// A set of offsets, as ranges from start to end. No two touch.
#[derive(Default)]
pub(super) struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    pub(super) fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            let start = self.0.range(..=range.start).next_back().filter(|(_, end)| **end >= range.start);
            let start = start.map_or(range.start, |(start, _)| *start);
            let end = self.0.extract_if(start..=range.end, |_, _| true).fold(range.end, |most, (_, end)| most.max(end));
            self.0.insert(start, end);
        }
    }

    pub(super) fn remove(&mut self, range: Range<u64>) {
        for (start, end) in self.touching(&range) {
            self.0.remove(&start);
            self.insert(start..range.start);
            self.insert(range.end..end);
        }
    }

    fn touching(&self, range: &Range<u64>) -> Vec<(u64, u64)> {
        let earlier = self.0.range(..range.end).rev().map(|(start, end)| (*start, *end));
        earlier.take_while(|(_, end)| !range.is_empty() && *end > range.start).collect()
    }

    /// The parts of a range that are in the set, in order.
    pub(super) fn within(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        self.touching(range).into_iter().rev().map(|(start, end)| start.max(range.start)..end.min(range.end)).collect()
    }

    /// The parts that are not.
    pub(super) fn gaps(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        let mut reached = range.start;
        let parts = self.within(range).into_iter().chain(std::iter::once(range.end..range.end));
        parts.map(|part| std::mem::replace(&mut reached, part.end)..part.start).filter(|gap| !gap.is_empty()).collect()
    }
}

#[derive(Default)]
pub(super) struct Space {
    /// A file that is not here has no holes.
    taken: HashMap<Inode, Ranges>,
    /// The files in which a store has filled a hole, since they were last taken.
    pub(super) stored: BTreeSet<Inode>,
    /// The part of `taken` that this run has written or reserved.
    known: HashMap<Inode, Ranges>,
    /// The files in which a store went to a starting page of zeros, which may have been a hole.
    pub(super) assumed: BTreeSet<Inode>,
}

impl Space {
    /// Notes an operation that is about to be applied to `tree`.
    pub(super) fn follow(&mut self, op: &Op, tree: &Tree) {
        match op {
            Op::Write { inode, offset, data, mapped } => {
                let range = *offset..offset + data.len() as u64;
                if *mapped && !self.holes(*inode, range.clone(), tree).is_empty() {
                    self.stored.insert(*inode);
                }
                if *mapped && self.is_assumed(*inode, &range, tree) {
                    self.assumed.insert(*inode);
                }
                self.take(*inode, range, tree);
            }
            Op::Resize { inode, size, .. } if *size < length(*inode, tree) => self.free(*inode, *size..u64::MAX, tree),
            Op::Resize { inode, .. } => _ = self.of(*inode, tree),
            _ => {}
        }
    }

    /// Gives space to each page that a range touches.
    pub(super) fn take(&mut self, inode: Inode, range: Range<u64>, tree: &Tree) {
        self.of(inode, tree).insert(down(range.start)..up(range.end));
        self.known.entry(inode).or_default().insert(down(range.start)..up(range.end));
    }

    fn is_assumed(&self, inode: Inode, range: &Range<u64>, tree: &Tree) -> bool {
        (down(range.start)..range.end).step_by(PAGE_BYTES as usize).any(|start| {
            tree.file(inode).is_some_and(|content| content.page(start / PAGE_BYTES).is_empty())
                && self.known.get(&inode).is_none_or(|known| known.within(&(start..start + 1)).is_empty())
                && self.holes(inode, start..start + 1, tree).is_empty()
        })
    }

    /// Takes it from each page that a range covers.
    pub(super) fn free(&mut self, inode: Inode, range: Range<u64>, tree: &Tree) {
        self.of(inode, tree).remove(up(range.start)..down(range.end));
    }

    /// The parts of a range that lie in a file's pages and have no space.
    pub(super) fn holes(&self, inode: Inode, range: Range<u64>, tree: &Tree) -> Vec<Range<u64>> {
        let range = range.start..range.end.min(up(length(inode, tree)));
        self.taken.get(&inode).map_or_else(Vec::new, |taken| taken.gaps(&range))
    }

    /// The parts that have.
    pub(super) fn filled(&self, inode: Inode, range: &Range<u64>) -> Vec<Range<u64>> {
        self.taken.get(&inode).map_or_else(Vec::new, |taken| taken.within(range))
    }

    fn of(&mut self, inode: Inode, tree: &Tree) -> &mut Ranges {
        self.taken.entry(inode).or_insert_with(|| {
            let mut all = Ranges::default();
            all.insert(0..up(length(inode, tree)));
            all
        })
    }
}

fn length(inode: Inode, tree: &Tree) -> u64 {
    tree.file(inode).map_or(0, |content| content.len())
}

fn down(offset: u64) -> u64 {
    offset - offset % PAGE_BYTES
}

fn up(offset: u64) -> u64 {
    down(offset.saturating_add(PAGE_BYTES - 1))
}

#[cfg(test)]
mod tests {
    use faultfs::engine::Random;

    use super::Ranges;

    #[test]
    fn ranges_agree_with_a_list_of_flags() {
        let (mut random, mut ranges, mut flags) = (Random::new(0, "ranges"), Ranges::default(), [false; 24]);
        let mut ends: Vec<u64> = (0..=24).collect();
        for turn in 0..500 {
            random.shuffle(&mut ends);
            let (changed, asked, is_in) = (ends[0]..ends[1], ends[2]..ends[3], turn % 2 == 0);
            changed.clone().for_each(|offset| flags[offset as usize] = is_in);
            if is_in {
                ranges.insert(changed)
            } else {
                ranges.remove(changed)
            }
            let (inside, outside): (Vec<_>, Vec<_>) = asked.clone().partition(|offset| flags[*offset as usize]);
            assert_eq!(ranges.within(&asked).into_iter().flatten().collect::<Vec<_>>(), inside);
            assert_eq!(ranges.gaps(&asked).into_iter().flatten().collect::<Vec<_>>(), outside);
        }
    }
}
