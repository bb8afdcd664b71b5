//! Which trees share a recovery: those with one hash, unless one has been told apart by its modification times.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use faultfs::Tree;
use faultfs::engine::Inode;

use super::Recoverer;

/// By hash, the keys of the trees that have been told apart.
#[derive(Default)]
pub(super) struct Twins(Mutex<HashMap<u128, HashSet<u128>>>);

impl Twins {
    fn lock(&self) -> MutexGuard<'_, HashMap<u128, HashSet<u128>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recoverer<'_> {
    /// From now on, this tree shares its recovery only with those that have its modification times too.
    pub(crate) fn tell_apart(&self, tree: &Tree) {
        self.twins.lock().entry(tree.hash()).or_default().insert(dated(tree));
    }

    /// The same for trees that share a recovery.
    pub(crate) fn key(&self, tree: &Tree) -> u128 {
        let own = self.twins.lock().get(&tree.hash()).and_then(|keys| keys.get(&dated(tree)).copied());
        own.unwrap_or_else(|| tree.hash())
    }
}

fn dated(tree: &Tree) -> u128 {
    let mut hasher = DefaultHasher::new();
    let inodes = tree.walk().into_iter().map(|(_, inode)| inode).chain([Inode::ROOT]);
    inodes.for_each(|inode| tree.node(inode).map(|node| node.mtime_ns).hash(&mut hasher));
    tree.hash() ^ u128::from(hasher.finish())
}
