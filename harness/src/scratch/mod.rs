//! Real directories that stand for the simulated disk. None outlives the run, and no symlink leads out of one.

use std::collections::HashMap;
use std::path::Path;

use faultfs::Tree;
use faultfs::engine::Inode;

use crate::error::Result;

/// One worker's disk and private temporary directory.
pub(crate) struct Scratch {}

impl Scratch {
    /// An empty disk. Every scratch path has the same length.
    pub(crate) fn new() -> Result<Self> {
        todo!()
    }

    /// The simulated disk, as an absolute path with no symlink in it.
    pub(crate) fn disk(&self) -> &Path {
        todo!()
    }

    /// The private `TMPDIR`, outside the disk.
    pub(crate) fn tmp(&self) -> &Path {
        todo!()
    }

    /// Brings the disk to exactly `tree`, whatever has run in it since, changing only what differs.
    pub(crate) fn load(&mut self, tree: &Tree) -> Result<()> {
        todo!("{tree:?}")
    }

    /// Empties the temporary directory.
    pub(crate) fn clear_tmp(&mut self) -> Result<()> {
        todo!()
    }

    /// What is on the disk now, less pipes, sockets and devices. It shares what is unchanged with the loaded tree.
    pub(crate) fn capture(&mut self) -> Result<Tree> {
        todo!()
    }

    /// The tree last loaded or captured.
    pub(crate) fn tree(&self) -> &Tree {
        todo!()
    }

    /// The inode in [`Scratch::tree`] of each real inode number, the root's included.
    pub(crate) fn inodes(&self) -> HashMap<u64, Inode> {
        todo!()
    }
}

/// Reads a directory of the user's, changing nothing in it.
pub(crate) fn read_tree(dir: &Path) -> Result<Tree> {
    todo!("{dir:?}")
}

/// Writes a tree as a new directory, or into an empty one.
pub(crate) fn write_tree(tree: &Tree, dir: &Path) -> Result<()> {
    todo!("{tree:?} {dir:?}")
}
