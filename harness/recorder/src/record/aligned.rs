//! Short writes to a file that was opened with `O_DIRECT`. A device takes whole blocks, so such a write ends on one,
//! and the program can go on from there.

use faultfs::engine::{Action, Inode};

use super::Recorder;
use crate::kernel::Tracee;

/// The block sizes of devices, the largest first.
const BLOCK_BYTES: [u64; 2] = [4096, 512];

impl Recorder<'_> {
    pub(crate) fn made_direct(&mut self, tracee: Tracee, fd: i32) {
        let inode = self.inode(tracee, fd);
        self.direct.extend(inode);
    }

    /// What is to become of a write, with any cut moved back to the end of a block. One block is written whole.
    pub(super) fn aligned(&self, action: Action, inode: Inode, offset: u64, length: u64) -> Action {
        let block = BLOCK_BYTES.into_iter().find(|block| (offset | length).is_multiple_of(*block));
        match (action, block.filter(|_| self.direct.contains(&inode))) {
            (Action::Short(cut), Some(block)) if length > block => Action::Short((cut / block).max(1) * block),
            (Action::Short(_), Some(_)) => Action::Proceed,
            _ => action,
        }
    }
}
