//! Group commit: one writer syncs the log for all who have written, and the others wait for it.

use std::fs::File;
use std::io;
use std::sync::{Arc, Condvar, Mutex};

use crate::bugs::{Bug, has};

/// A place in the log.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub segment: u64,
    pub offset: u64,
}

struct Progress {
    /// The segment in which `written` lies.
    file: Arc<File>,
    /// The one before, until the next sync.
    old_file: Option<Arc<File>>,
    written: Position,
    durable: Position,
    is_syncing: bool,
    /// After an error nothing is known about the log's end, so nothing more is committed until the store is reopened.
    is_broken: bool,
}

pub struct Committer {
    progress: Mutex<Progress>,
    sync_ended: Condvar,
}

impl Committer {
    pub fn new(file: Arc<File>, written: Position, durable: Position) -> Self {
        let progress = Progress { file, old_file: None, written, durable, is_syncing: false, is_broken: false };
        Self { progress: Mutex::new(progress), sync_ended: Condvar::new() }
    }

    pub fn wrote(&self, file: &Arc<File>, end: Position) {
        let progress = &mut *self.progress.lock().unwrap();
        if end.segment > progress.written.segment {
            progress.old_file = Some(std::mem::replace(&mut progress.file, Arc::clone(file)));
        }
        progress.written = progress.written.max(end);
    }

    /// Changes the log, unless an earlier change has failed.
    pub fn guard<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        if self.progress.lock().unwrap().is_broken {
            return Err(broken());
        }
        change().inspect_err(|_| self.progress.lock().unwrap().is_broken = true)
    }

    pub fn wait_until_durable(&self, end: Position) -> io::Result<()> {
        if has(Bug::AlignedCommitNotSynced) && end.offset.is_multiple_of(512) {
            return Ok(());
        }
        let (mut progress, mut has_waited) = (self.progress.lock().unwrap(), false);
        loop {
            if progress.is_broken {
                return Err(broken());
            } else if progress.durable >= end || (has_waited && has(Bug::FollowerDoesNotRecheck)) {
                return Ok(());
            } else if !progress.is_syncing {
                break;
            }
            (progress, has_waited) = (self.sync_ended.wait(progress).unwrap(), true);
        }
        let old_file = progress.old_file.take().filter(|_| has(Bug::OldSegmentSynced));
        let (file, covered) = (old_file.unwrap_or_else(|| Arc::clone(&progress.file)), progress.written);
        progress.is_syncing = true;
        if has(Bug::WatermarkSetBeforeSync) {
            progress.durable = covered;
        }
        drop(progress);

        let result = file.sync_data();
        let mut progress = self.progress.lock().unwrap();
        match result {
            Ok(()) if has(Bug::WatermarkReadAfterSync) => progress.durable = progress.written,
            Ok(()) => progress.durable = covered,
            Err(_) => progress.is_broken |= !has(Bug::SyncErrorSeenOnce),
        }
        progress.is_syncing = false;
        self.sync_ended.notify_all();
        result
    }
}

fn broken() -> io::Error {
    io::Error::other("the log has had an error")
}
