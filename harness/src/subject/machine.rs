//! How the machine on which a program restarts differs from the one on which it crashed.

use std::hash::{DefaultHasher, Hash, Hasher};

use faultfs::Tree;
use faultfs::engine::Inode;

/// How far a reboot sets the clock back.
pub(super) const CLOCK_BACK_SECS: i64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Machine {
    /// Whether the crashed process's id belongs to another, live process.
    pub(crate) reuses_ids: bool,
    pub(crate) dates: Dates,
}

/// What has become of the files' modification times, as the program sees them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Dates {
    #[default]
    Kept,
    /// They are in the future, since the clock has gone back.
    Ahead,
    /// They are a little earlier, which only a program that has stored one can notice.
    Nudged,
    /// They are a little later, and still not in the future.
    NudgedLater,
    /// They are earlier by as much as the clock goes back.
    Behind,
}

impl Machine {
    pub(crate) const SAME: Self = Self { reuses_ids: false, dates: Dates::Kept };
    /// How many there are.
    pub(crate) const COUNT: usize = 10;

    /// A number of its own, below [`Machine::COUNT`].
    pub(crate) fn index(self) -> usize {
        2 * self.dates as usize + usize::from(self.reuses_ids)
    }

    pub(super) fn clock_back_secs(self) -> i64 {
        if self.dates == Dates::Ahead { CLOCK_BACK_SECS } else { 0 }
    }
}

/// A hash of a tree with its modification times.
pub(crate) fn dated(tree: &Tree) -> u128 {
    let mut hasher = DefaultHasher::new();
    let inodes = tree.walk().into_iter().map(|(_, inode)| inode).chain([Inode::ROOT]);
    inodes.for_each(|inode| tree.node(inode).map(|node| node.mtime_ns).hash(&mut hasher));
    tree.hash() ^ u128::from(hasher.finish())
}
