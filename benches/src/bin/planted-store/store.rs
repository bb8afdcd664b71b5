//! Keys and values for several threads. A change is a record in the log, a large value is a file `blob.N`, and a
//! checkpoint replaces the log with a snapshot.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard};

use crate::bugs::{Bug, has};
use crate::commit::{Committer, Position};
use crate::dir;
use crate::log::{self, Tail};
use crate::record::{self, Stored};
use crate::snapshot::{Current, Table};

/// A longer value is a blob.
const MAX_INLINE_BYTES: usize = 1024;

struct State {
    table: Table,
    tail: Tail,
    sequence: u64,
    last_snapshot: u64,
    next_blob: u64,
    /// The blobs that are being written, which no record names yet.
    unlogged: BTreeSet<u64>,
}

impl State {
    /// Returns the blob that is no longer needed, if any.
    fn apply(&mut self, key: &str, value: Stored) -> Option<u64> {
        let old = match value {
            Stored::Deleted => self.table.remove(key),
            value => self.table.insert(key.to_owned(), value),
        };
        old.as_ref().and_then(blob_of)
    }
}

fn blob_of(value: &Stored) -> Option<u64> {
    if let Stored::Blob(number) = value { Some(*number) } else { None }
}

pub struct Store {
    state: Mutex<State>,
    committer: Committer,
    /// The snapshot that `CURRENT` names.
    published: Mutex<u64>,
    segment_bytes: u64,
}

/// A change that is in the log, and may not be durable.
pub struct Written {
    key: String,
    value: Stored,
    end: Position,
    blob: Option<File>,
    replaced_blob: Option<u64>,
}

impl Store {
    /// Makes an empty store.
    pub fn create() -> io::Result<()> {
        Tail::create(0)?;
        Current::default().save(&Table::new())?;
        Current::default().write()?;
        dir::sync()
    }

    pub fn open(segment_bytes: u64) -> io::Result<Self> {
        let current = Current::read()?;
        let mut obsolete = dir::names("wal", |number| *number < current.first_segment)?;
        obsolete.extend(dir::names("snap", |number| *number != current.snapshot)?);
        let remove_obsolete = || obsolete.iter().try_for_each(|name| dir::remove(name));
        if has(Bug::CleanupBeforeDirSync) {
            remove_obsolete()?;
        }
        // A process that was killed may have left names that are not durable.
        if !(obsolete.is_empty() && has(Bug::FoundSegmentNameNotSynced)) {
            dir::sync()?;
        }
        remove_obsolete()?;

        let (records, tail, committer) = log::replay(current.first_segment)?;
        let least = if has(Bug::SequenceFromEmptyLog) { 0 } else { current.sequence };
        let mut state = State {
            table: current.load()?,
            tail,
            sequence: records.last().map_or(least, |record| record.sequence),
            last_snapshot: current.snapshot,
            next_blob: dir::numbers("blob")?.last().map_or(0, |last| last + 1),
            unlogged: BTreeSet::new(),
        };
        for record in records.into_iter().filter(|record| record.sequence > current.sequence) {
            state.apply(&record.key, record.value);
        }
        Ok(Self { state: Mutex::new(state), committer, published: Mutex::new(current.snapshot), segment_bytes })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Every key, with its value or the error that reading it gives.
    pub fn entries(&self) -> Vec<(String, io::Result<Vec<u8>>)> {
        let read = |value| match value {
            Stored::Inline(bytes) => Ok(bytes),
            Stored::Blob(number) => fs::read(format!("blob.{number}")),
            Stored::Deleted => Err(io::ErrorKind::NotFound.into()),
        };
        self.state().table.clone().into_iter().map(|(key, value)| (key, read(value))).collect()
    }

    /// Logs a value or, with none, a delete. It is durable once it has been given to [`Self::commit`].
    pub fn write(&self, key: &str, value: Option<&[u8]>) -> io::Result<Written> {
        let (value, blob) = match value {
            None => (Stored::Deleted, None),
            Some(bytes) if bytes.len() <= MAX_INLINE_BYTES => (Stored::Inline(bytes.to_vec()), None),
            Some(bytes) => self.write_blob(bytes).map(|(number, file)| (Stored::Blob(number), Some(file)))?,
        };
        let mut state = self.state();
        let owes_dir_sync = state.tail.end.offset >= self.segment_bytes && state.tail.rotate(&self.committer)?;
        state.sequence += 1;
        let bytes = record::encode(state.sequence, key, &value);
        let (file, offset) = (state.tail.file.clone(), state.tail.end.offset);
        state.tail.end.offset += bytes.len() as u64;
        let end = state.tail.end;
        let replaced_blob = if has(Bug::TableUpdatedAfterCommit) { None } else { state.apply(key, value.clone()) };
        state.unlogged.retain(|number| Some(*number) != blob_of(&value));

        let lock = Some(state).filter(|_| !has(Bug::WriteOutsideLock));
        self.committer.guard(|| file.write_all_at(&bytes, offset))?;
        self.committer.wrote(&file, end);
        drop(lock);
        if owes_dir_sync {
            dir::sync()?;
        }
        Ok(Written { key: key.to_owned(), value, end, blob, replaced_blob })
    }

    fn write_blob(&self, bytes: &[u8]) -> io::Result<(u64, File)> {
        let mut state = self.state();
        let number = state.next_blob;
        state.next_blob += 1;
        state.unlogged.insert(number);
        drop(state);
        let file = dir::create(&format!("blob.{number}"), bytes)?;
        if !has(Bug::BlobSyncedLate) {
            file.sync_all()?;
        }
        if !has(Bug::BlobNameSyncedLate) {
            dir::sync()?;
        }
        Ok((number, file))
    }

    pub fn commit(&self, Written { key, value, end, blob, mut replaced_blob }: Written) -> io::Result<()> {
        let remove = |blob: Option<u64>| blob.map_or(Ok(()), |number| dir::remove(&format!("blob.{number}")));
        match blob {
            Some(file) if has(Bug::BlobSyncedLate) => file.sync_all()?,
            Some(_) if has(Bug::BlobNameSyncedLate) => dir::sync()?,
            _ => {}
        }
        if has(Bug::ReplacedBlobRemovedEarly) {
            remove(replaced_blob.take())?;
        }
        if !(has(Bug::DeleteNotSynced) && matches!(value, Stored::Deleted)) {
            self.committer.wait_until_durable(end)?;
        }
        if has(Bug::TableUpdatedAfterCommit) {
            replaced_blob = self.state().apply(&key, value);
        }
        remove(replaced_blob)
    }

    /// Writers go on meanwhile, and so may another checkpoint.
    pub fn checkpoint(&self) -> io::Result<()> {
        let mut state = self.state();
        if !has(Bug::RotationAfterSnapshot) {
            state.tail.rotate(&self.committer)?;
        }
        state.last_snapshot += 1;
        let (table, next_blob) = (state.table.clone(), state.next_blob);
        let mut live_blobs: BTreeSet<_> = table.values().filter_map(blob_of).collect();
        if !has(Bug::UnloggedBlobCollected) {
            live_blobs.extend(&state.unlogged);
        }
        let mut current = Current {
            snapshot: state.last_snapshot,
            keys: table.len() as u64,
            sequence: state.sequence,
            first_segment: state.tail.end.segment,
        };
        drop(state);

        let snapshot = current.save(&table)?;
        if has(Bug::RotationAfterSnapshot) {
            let mut state = self.state();
            state.tail.rotate(&self.committer)?;
            current.first_segment = state.tail.end.segment;
        }
        let mut published = self.published.lock().unwrap();
        if current.snapshot < *published && !has(Bug::OlderCheckpointWins) {
            return Ok(());
        }
        *published = current.snapshot;
        // After an error here, nobody knows which snapshot a restart would find.
        self.committer.guard(|| {
            current.write()?;
            if has(Bug::SnapshotSyncedLate) {
                snapshot.sync_all()?;
            }
            if has(Bug::LogsRemovedEarly) { Ok(()) } else { dir::sync() }
        })?;
        let obsolete = [
            dir::names("wal", |number| *number < current.first_segment)?,
            dir::names("snap", |number| *number < current.snapshot)?,
            dir::names("blob", |number| *number < next_blob && !live_blobs.contains(number))?,
        ];
        obsolete.iter().flatten().try_for_each(|name| dir::remove(name))?;
        if has(Bug::LogsRemovedEarly) { dir::sync() } else { Ok(()) }
    }
}
