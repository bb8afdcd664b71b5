//! The pages that a failed sync gave up. Any store makes such a page dirty again, and one of the same bytes shows in no
//! comparison. So they are guarded as holes are, and the store is recorded when it faults.

use std::collections::HashMap;
use std::ops::Range;

use faultfs::engine::{Inode, Op, PAGE_BYTES, SyncTarget};

use super::Recorder;
use super::space::Ranges;
use crate::error::Result;

#[derive(Default)]
pub(super) struct GivenUp(HashMap<Inode, Ranges>);

impl GivenUp {
    pub(super) fn has(&self, inode: Inode) -> bool {
        self.0.contains_key(&inode)
    }

    /// The parts of a range that are given up.
    pub(super) fn within(&self, inode: Inode, range: &Range<u64>) -> Vec<Range<u64>> {
        self.0.get(&inode).map_or_else(Vec::new, |pages| pages.within(range))
    }

    /// The parts that are not.
    pub(super) fn gaps(&self, inode: Inode, range: &Range<u64>) -> Vec<Range<u64>> {
        self.0.get(&inode).map_or_else(|| vec![range.clone()], |pages| pages.gaps(range))
    }
}

impl Recorder<'_> {
    /// Notes a sync that is about to be recorded as failed.
    pub(super) fn give_up(&mut self, target: SyncTarget) {
        for (inode, page, _) in self.log.unsynced.covered(target) {
            self.given_up.0.entry(inode).or_default().insert(page * PAGE_BYTES..(page + 1) * PAGE_BYTES);
        }
    }

    /// Records a store that is about to be made, if its page is given up. What it changes is found later, as always.
    pub(super) fn store_again(&mut self, inode: Inode, offset: u64) -> Result<()> {
        let start = offset - offset % PAGE_BYTES;
        let page = start..start + PAGE_BYTES;
        let Some(pages) = self.given_up.0.get_mut(&inode).filter(|pages| !pages.within(&page).is_empty()) else {
            return Ok(());
        };
        pages.remove(page);
        let mut data = vec![0; PAGE_BYTES as usize];
        let count = self.log.tree.file(inode).map_or(0, |content| content.read(start, &mut data));
        if count == 0 {
            return Ok(());
        }
        data.truncate(count);
        let first = self.log.events().len();
        self.log.push(Op::Write { inode, offset: start, data: data.into(), mapped: true })?;
        self.log.date(first, None);
        Ok(())
    }
}
