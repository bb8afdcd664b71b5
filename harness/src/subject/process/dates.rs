//! A process reads the real clock, which cannot be set back for it. Its files' dates are moved ahead instead.

use std::time::{Duration, SystemTime};

use faultfs::Tree;
use faultfs::engine::Inode;

use crate::subject::machine::{CLOCK_BACK_SECS, Dates};

const SECOND_NS: i64 = 1_000_000_000;
/// Enough to show on a filesystem that keeps only even seconds.
const NUDGE_SECS: i64 = 2;

/// The tree with every modification time moved by the same amount. A nudge waits until none is in the future.
pub(super) fn moved(mut tree: Tree, dates: Dates) -> Tree {
    let inodes = tree.walk().into_iter().map(|(_, inode)| inode).chain([Inode::ROOT]);
    let times: Vec<_> = inodes.filter_map(|inode| Some((inode, tree.node(inode)?.mtime_ns))).collect();
    let now_ns = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64);
    // Counted from the latest change, so that a case shows the same however old it is.
    let crashed_ns = times.iter().map(|(_, mtime_ns)| *mtime_ns).filter(|mtime_ns| *mtime_ns <= now_ns).max();
    let shift_ns = match dates {
        Dates::Kept => 0,
        Dates::Ahead => now_ns.saturating_sub(crashed_ns.unwrap_or(now_ns)).saturating_add(CLOCK_BACK_SECS * SECOND_NS),
        Dates::Nudged => -NUDGE_SECS * SECOND_NS,
        Dates::Behind => -CLOCK_BACK_SECS * SECOND_NS,
        Dates::NudgedLater => {
            let ahead_ns = crashed_ns.map_or(0, |crashed_ns| (crashed_ns + SECOND_NS).saturating_sub(now_ns));
            std::thread::sleep(Duration::from_nanos(ahead_ns.try_into().unwrap_or(0)));
            SECOND_NS
        }
    };
    times.into_iter().for_each(|(inode, mtime_ns)| tree.set_mtime(inode, mtime_ns.saturating_add(shift_ns)));
    tree
}
