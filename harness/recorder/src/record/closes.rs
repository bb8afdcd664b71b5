//! Closes that cannot be made to fail, such as those of an exit. They send a file's writes to the server all the same.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use faultfs::engine::{Inode, SyncTarget};

use super::Recorder;
use crate::kernel::Tracee;

#[derive(Default)]
pub(super) struct Writers {
    /// The process and the descriptor that last wrote to each file.
    last: HashMap<Inode, (Tracee, i32)>,
    /// The files that had unsynced writes at such a close.
    spared: BTreeSet<Inode>,
}

impl Recorder<'_> {
    pub(super) fn note_descriptor(&mut self, inode: Inode, tracee: Tracee, fd: i32) {
        if self.injector.wants_closes() {
            self.last_writers.last.insert(inode, (tracee.leader(), fd));
        }
    }

    /// A file is being opened. If the descriptor that wrote it is gone, no later close can lose those writes.
    pub(super) fn reopened(&mut self, inode: Inode) {
        self.log.unsynced.opened(inode);
        let last = self.last_writers.last.get(&inode).copied();
        if last.is_none_or(|(process, fd)| self.inode(process, fd) != Some(inode)) {
            self.last_writers.last.remove(&inode);
            self.spare(inode);
        }
    }

    /// Notes a close that could not be made to fail.
    pub(super) fn spare(&mut self, inode: Inode) {
        if self.log.unsynced.to_close(inode).is_some() {
            self.last_writers.spared.insert(inode);
            self.log.unsynced.flushed(inode);
        }
    }

    /// The files left with writes that no sync covered and no close could have lost, if closes are watched.
    pub(super) fn never_closed(&self) -> BTreeSet<PathBuf> {
        let unsynced = &self.log.unsynced;
        let spared = self.last_writers.spared.iter().copied().filter(|it| unsynced.to_sync(SyncTarget::Data(*it)) > 0);
        let files = spared.chain(unsynced.unflushed()).filter(|_| self.injector.wants_closes());
        files.filter_map(|inode| self.log.tree.path_of(inode)).collect()
    }
}
