//! The planted bugs. A run has one of them, or none.

use std::sync::OnceLock;

macro_rules! bugs {
    ($($group:literal { $($bug:ident: $what:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Bug { $($(#[doc = $what] $bug,)*)* }

        /// Each bug, after what it takes to show it and before what it does.
        pub const ALL: &[(&str, Bug, &str)] = &[$($(($group, Bug::$bug, $what),)*)*];
    };
}

bugs! {
    "second-crash" {
        AppendsBehindTornTail: "opening does not cut a torn tail, and appends behind it",
        OverwritesTornTail: "opening writes over a torn tail without cutting it, so a record behind it can come back",
        StaleWatermarkAfterRepair: "the log counts as synced up to the length that it had before its tail was cut",
        ReplayedLogNotSynced: "opening takes what it replayed to be durable",
        FailedSyncTrusted: "opening syncs the log but does not write it again, though a sync of it may have failed",
        FoundSegmentNameNotSynced: "opening syncs the directory only if it has something to delete",
        CleanupBeforeDirSync: "opening deletes what CURRENT makes obsolete before it syncs the directory",
        SequenceFromEmptyLog: "opening takes the sequence number from the log, even if that is empty",
        RepairInPlace: "a torn log is emptied and written again",
        RepairCopyRenamedEarly: "the repaired copy of a torn log is renamed before it is synced",
        LeftoverTemporaryKept: "CURRENT.tmp is not emptied, so a checkpoint appends to what a crash left of it",
        HeaderNotRestored: "opening goes on in a segment that a crash left with no header, and writes none",
    }
    "race" {
        WatermarkReadAfterSync: "a sync is credited with what was written while it ran",
        WatermarkSetBeforeSync: "the log counts as synced once a sync has started",
        FollowerDoesNotRecheck: "a writer that waited for another's sync takes it to have covered its own record",
        SyncErrorSeenOnce: "only the thread whose sync failed learns of it, and a waiting one syncs again",
        RotationSkipsSync: "rotation takes the old segment's writers to have synced it",
        SegmentUsedBeforeDirSync: "a new segment's name is synced after the lock is released",
        WriteOutsideLock: "a record's place is reserved under the lock, and written after it is released",
        TableUpdatedAfterCommit: "a record enters the table once it is durable, so a checkpoint can miss it",
        RotationAfterSnapshot: "a checkpoint starts a new segment only after it has written its snapshot",
        OlderCheckpointWins: "of two checkpoints, the one that ends last is published",
        UnloggedBlobCollected: "a checkpoint deletes a blob whose record is yet to be written",
        DirFlagClearedAfterSync: "the directory's dirty flag is cleared after its sync, though it was set again meanwhile",
    }
    "rare-moment" {
        BlobSyncedLate: "a blob is synced after the record that points to it",
        BlobNameSyncedLate: "a blob's name is synced after the record that points to it",
        ReplacedBlobRemovedEarly: "a blob is deleted before the record that replaces it is synced",
        SnapshotSyncedLate: "a snapshot is synced after CURRENT names it",
        CurrentRenamedEarly: "CURRENT.tmp is renamed before it is synced",
        LogsRemovedEarly: "a checkpoint deletes the old log before the rename of CURRENT is synced",
        DeleteNotSynced: "a delete waits for no sync",
        OldSegmentSynced: "the first commit in a new segment syncs the old one",
        AlignedCommitNotSynced: "a commit that ends on a sector boundary is taken to have nothing left to flush",
        ShortChecksum: "the checksum covers only a record's first 255 bytes, which is all of an ordinary one",
        EmptySegmentRefused: "opening refuses a last segment that has no header yet",
        TornHeaderRefused: "opening refuses a log that ends inside a record's header",
    }
}

static PLANTED: OnceLock<Bug> = OnceLock::new();

/// Plants the bug of this name, or nothing for `none`. Returns whether the name is known.
pub fn plant(name: &str) -> bool {
    let bug = ALL.iter().map(|(_, bug, _)| *bug).find(|bug| format!("{bug:?}") == name);
    name == "none" || bug.is_some_and(|bug| PLANTED.set(bug).is_ok())
}

pub fn has(bug: Bug) -> bool {
    PLANTED.get() == Some(&bug)
}
