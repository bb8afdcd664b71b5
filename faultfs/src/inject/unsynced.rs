//! The writes that only the cache holds: what a sync may find no space for, and what a failed close loses.

use std::collections::BTreeMap;

use crate::trace::{Op, Resize, SyncTarget};
use crate::tree::{Content, Inode, PAGE_BYTES, Tree};

/// Follows a run's operations. Where it cannot tell whether a write has left the cache, it takes it that it has.
#[derive(Debug, Default)]
pub struct Unsynced {
    bytes: BTreeMap<Inode, u64>,
    /// Each file as a network filesystem's server has it, where that is not how it reads.
    served: BTreeMap<Inode, Content>,
    /// The error of a failed close. As on NFS, the file's next sync reports it again.
    owed_to_sync: BTreeMap<Inode, i32>,
    /// So does the close of each other descriptor that was open then.
    owed_to_close: BTreeMap<Inode, i32>,
}

impl Unsynced {
    /// Notes an operation that is about to be applied to `tree`.
    pub fn follow(&mut self, op: &Op, tree: &Tree) {
        match op {
            Op::Write { inode, data, .. } => {
                *self.bytes.entry(*inode).or_default() += data.len() as u64;
                self.served.entry(*inode).or_insert_with(|| tree.file(*inode).cloned().unwrap_or_default());
            }
            Op::Resize { inode, .. } => self.flushed(*inode),
            Op::Unlink { inode, .. } | Op::Rename { replaced: Some(inode), .. } => self.flushed(*inode),
            Op::Sync { target, .. } | Op::SyncFailed { target, .. } => match synced_inode(*target) {
                Some(inode) => _ = (self.bytes.remove(&inode), self.served.remove(&inode)),
                None => (self.bytes, self.served) = Default::default(),
            },
            _ => {}
        }
    }

    /// Notes that a network filesystem would have sent a file's writes to its server, as a good close does.
    pub fn flushed(&mut self, inode: Inode) {
        self.served.remove(&inode);
    }

    /// Notes a new descriptor. The ones before it may have been closed unseen, as by an exit.
    pub fn opened(&mut self, inode: Inode) {
        self.flushed(inode);
        self.owed_to_close.remove(&inode);
    }

    /// How many bytes have been written since the last sync, to what a sync covers.
    pub fn to_sync(&self, target: SyncTarget) -> u64 {
        match synced_inode(target) {
            Some(inode) => self.bytes.get(&inode).copied().unwrap_or(0),
            None => self.bytes.values().sum(),
        }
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
        let restore = old.changed_pages(&kept).map(|page| {
            let (offset, mut data) = (page * PAGE_BYTES, vec![0; PAGE_BYTES as usize]);
            let count = old.read(offset, &mut data);
            data.truncate(count);
            Op::Write { inode, offset, data: data.into(), mapped: false }
        });
        restore.chain([Op::Resize { inode, size: old.len(), by: Resize::Lost }]).collect()
    }
}

fn synced_inode(target: SyncTarget) -> Option<Inode> {
    match target {
        SyncTarget::Full(inode) | SyncTarget::Data(inode) | SyncTarget::Range { inode, .. } => Some(inode),
        SyncTarget::Everything => None,
    }
}
