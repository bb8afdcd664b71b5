//! The writes that only the cache holds: what a sync may find no space for, and what a failed close loses.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::trace::{Op, Resize, SyncTarget};
use crate::tree::{Content, Inode, PAGE_BYTES, Tree};

/// Follows a run's operations. Where it cannot tell whether a write has left the cache, it takes it that it has.
#[derive(Debug, Default)]
pub struct Unsynced {
    dirty: BTreeMap<Inode, Dirty>,
    /// Each file as a network filesystem's server has it, where that is not how it reads.
    served: BTreeMap<Inode, Content>,
    /// The error of a failed close. As on NFS, the file's next sync reports it again.
    owed_to_sync: BTreeMap<Inode, i32>,
    /// So does the close of each other descriptor that was open then.
    owed_to_close: BTreeMap<Inode, i32>,
}

/// The bytes written to a file since they were last synced.
#[derive(Debug, Default)]
struct Dirty {
    by_page: BTreeMap<u64, u64>,
    total: u64,
}

impl Unsynced {
    /// Notes an operation that is about to be applied to `tree`.
    pub fn follow(&mut self, op: &Op, tree: &Tree) {
        match op {
            Op::Write { inode, offset, data, .. } => {
                let (dirty, end) = (self.dirty.entry(*inode).or_default(), offset + data.len() as u64);
                dirty.total += data.len() as u64;
                for page in pages(*offset, end) {
                    let bytes = end.min((page + 1) * PAGE_BYTES) - (page * PAGE_BYTES).max(*offset);
                    *dirty.by_page.entry(page).or_default() += bytes;
                }
                self.served.entry(*inode).or_insert_with(|| tree.file(*inode).cloned().unwrap_or_default());
            }
            Op::Resize { inode, by: Resize::Lost, .. } => self.flushed(*inode),
            // The server takes the size. An error in sending the writes is kept for the close.
            Op::Resize { inode, size, .. } => self.serve(*inode, tree, |served, now| {
                served.set_len(*size);
                now.set_len(*size);
            }),
            Op::Unlink { inode, .. } | Op::Rename { replaced: Some(inode), .. } => self.flushed(*inode),
            Op::Sync { target, .. } | Op::SyncFailed { target, .. } => match *target {
                SyncTarget::Range { inode, start, end } => self.sync_pages(inode, pages(start, end), tree),
                SyncTarget::Full(inode) | SyncTarget::Data(inode) => {
                    self.dirty.remove(&inode);
                    self.flushed(inode);
                }
                SyncTarget::Everything => (self.dirty, self.served) = Default::default(),
            },
            _ => {}
        }
    }

    fn sync_pages(&mut self, inode: Inode, pages: Range<u64>, tree: &Tree) {
        let Some(dirty) = self.dirty.get_mut(&inode) else { return };
        let synced: Vec<_> = dirty.by_page.extract_if(pages, |_, _| true).collect();
        dirty.total -= synced.iter().map(|(_, bytes)| bytes).sum::<u64>();
        self.serve(inode, tree, |served, now| {
            for (page, _) in synced {
                let data = read_page(now, page);
                if !data.is_empty() {
                    served.write(page * PAGE_BYTES, &data);
                }
            }
        });
    }

    /// Changes the server's copy of a file, given how the file reads. A close has nothing to lose once the two agree.
    fn serve(&mut self, inode: Inode, tree: &Tree, change: impl FnOnce(&mut Content, &mut Content)) {
        let Some(served) = self.served.get_mut(&inode) else { return };
        let mut now = tree.file(inode).cloned().unwrap_or_default();
        change(served, &mut now);
        if *served == now {
            self.flushed(inode);
        }
    }

    /// Notes that a network filesystem would have sent a file's writes to its server, as a good close does.
    pub fn flushed(&mut self, inode: Inode) {
        self.served.remove(&inode);
    }

    /// Notes a new descriptor, which is owed no earlier error.
    pub fn opened(&mut self, inode: Inode) {
        self.owed_to_close.remove(&inode);
    }

    /// How many bytes have been written since the last sync, to what a sync covers.
    pub fn to_sync(&self, target: SyncTarget) -> u64 {
        match target {
            SyncTarget::Full(inode) | SyncTarget::Data(inode) => self.dirty.get(&inode).map_or(0, |dirty| dirty.total),
            _ => self.covered(target).map(|(_, _, bytes)| bytes).sum(),
        }
    }

    /// The unsynced pages that a sync covers, each with its file and the bytes written to it.
    pub fn covered(&self, target: SyncTarget) -> impl Iterator<Item = (Inode, u64, u64)> {
        let files = synced_inode(target).map_or(Inode::ROOT..=Inode(u32::MAX), |inode| inode..=inode);
        let within = if let SyncTarget::Range { start, end, .. } = target { pages(start, end) } else { 0..u64::MAX };
        self.dirty.range(files).flat_map(move |(inode, dirty)| {
            dirty.by_page.range(within.clone()).map(|(page, bytes)| (*inode, *page, *bytes))
        })
    }

    /// The files whose close would have something to lose.
    pub fn unflushed(&self) -> impl Iterator<Item = Inode> {
        self.served.keys().copied()
    }

    /// The same for a close, if it has anything to lose.
    pub fn to_close(&self, inode: Inode) -> Option<u64> {
        self.served.contains_key(&inode).then(|| self.to_sync(SyncTarget::Data(inode)))
    }

    /// The error that an earlier close has left for this one.
    pub fn close_error(&self, inode: Inode) -> Option<i32> {
        self.owed_to_close.get(&inode).copied()
    }

    /// The error that a close has left for this sync, which settles it.
    pub fn take_sync_error(&mut self, target: SyncTarget) -> Option<i32> {
        let inode = synced_inode(target).or_else(|| self.owed_to_sync.keys().next().copied())?;
        self.owed_to_close.remove(&inode);
        self.owed_to_sync.remove(&inode)
    }

    /// Fails a close. Gives the operations that take the file back to what the server has: writes of the old bytes, and
    /// last a [`Resize::Lost`].
    pub fn lose(&mut self, inode: Inode, errno: i32, tree: &Tree) -> Vec<Op> {
        self.owed_to_sync.insert(inode, errno);
        self.owed_to_close.insert(inode, errno);
        let Some(now) = tree.file(inode) else { return Vec::new() };
        let old = self.served.remove(&inode).unwrap_or_else(|| now.clone());
        let mut kept = now.clone();
        kept.set_len(old.len());
        let restore = old.changed_pages(&kept).map(|page| Op::Write {
            inode,
            offset: page * PAGE_BYTES,
            data: read_page(&old, page).into(),
            mapped: false,
        });
        restore.chain([Op::Resize { inode, size: old.len(), by: Resize::Lost }]).collect()
    }
}

fn pages(start: u64, end: u64) -> Range<u64> {
    if start < end { start / PAGE_BYTES..end.div_ceil(PAGE_BYTES) } else { 0..0 }
}

fn read_page(content: &Content, page: u64) -> Vec<u8> {
    let mut data = vec![0; PAGE_BYTES as usize];
    let count = content.read(page * PAGE_BYTES, &mut data);
    data.truncate(count);
    data
}

fn synced_inode(target: SyncTarget) -> Option<Inode> {
    match target {
        SyncTarget::Full(inode) | SyncTarget::Data(inode) | SyncTarget::Range { inode, .. } => Some(inode),
        SyncTarget::Everything => None,
    }
}
