//! What is known of a real directory: the tree that it held, and which real inode held each part.

use std::collections::HashMap;
use std::ffi::OsStr;

use faultfs::Tree;
use faultfs::engine::Inode;

use super::dir::{Dir, Key, Stat};
use super::watch::Watcher;

/// The inode of a tree that each real inode stands for, and how the real one looked.
pub(super) type Placed = HashMap<Key, (Inode, Stat)>;

#[derive(Default)]
pub(super) struct Mirror {
    pub(super) tree: Tree,
    /// Taken out while the directory is worked on, so that after an error nothing in it is trusted.
    pub(super) placed: Placed,
    /// Nothing where the directory is visited only once.
    pub(super) watcher: Option<Watcher>,
}

impl Mirror {
    pub(super) fn watched() -> Self {
        Self { watcher: Some(Watcher::default()), ..Self::default() }
    }

    /// Starts a visit, and returns what the last one left.
    pub(super) fn begin(&mut self) -> Placed {
        self.watcher.iter_mut().for_each(Watcher::listen);
        std::mem::take(&mut self.placed)
    }

    /// Whether a file is sure to hold the bytes that it held when it looked like `then`.
    pub(super) fn is_intact(&mut self, dir: &Dir, name: &OsStr, now: &Stat, then: &Stat) -> bool {
        let unwritten = |watcher: &mut Watcher| watcher.is_unwritten(now.key, || dir.read_file(name));
        now == then && (now.len == 0 || self.watcher.as_mut().is_some_and(unwritten))
    }

    /// Ends a visit that left the directory equal to `tree`.
    pub(super) fn end(&mut self, tree: Tree, placed: Placed) {
        self.watcher.iter_mut().for_each(|watcher| watcher.settle(|key| placed.contains_key(key)));
        (self.tree, self.placed) = (tree, placed);
    }
}
