//! Syncs that take time on a virtual clock. Such a sync is made at the instant at which it returns, but earns only what
//! had been written when it was called.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Op;

/// How far a slow sync has come. The number tells apart those that overlap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SyncStage {
    /// It starts to wait.
    Called(u64),
    /// The syncs that come next are this one's.
    Returning(u64),
    /// They are over.
    Returned,
}

/// What a recorder knows of the slow syncs under way.
#[derive(Debug, Default)]
pub struct SlowSyncs {
    called_at: BTreeMap<u64, usize>,
    returning: Option<usize>,
}

impl SlowSyncs {
    /// Notes a stage that was reached after `recorded` events.
    pub fn reach(&mut self, stage: SyncStage, recorded: usize) {
        match stage {
            SyncStage::Called(sync) => _ = self.called_at.insert(sync, recorded),
            SyncStage::Returning(sync) => self.returning = self.called_at.remove(&sync),
            SyncStage::Returned => self.returning = None,
        }
    }

    /// Dates an operation that is about to be recorded. A sync that follows other work of its own covers that work.
    pub fn backdate(&mut self, op: &mut Op) {
        match op {
            Op::Sync { began, .. } | Op::SyncFailed { began, .. } => *began = self.returning.unwrap_or(*began),
            Op::Mark(_) => {}
            _ => self.returning = None,
        }
    }
}
