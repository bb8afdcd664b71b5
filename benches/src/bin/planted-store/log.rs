//! The log's segments, `wal.N`: replaying and repairing them, and starting new ones.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::bugs::{Bug, has};
use crate::commit::{Committer, Position};
use crate::dir;
use crate::record::{self, Record};

const HEADER: &[u8] = b"planted1";

/// Where the next record goes.
pub struct Tail {
    pub file: Arc<File>,
    pub end: Position,
}

impl Tail {
    /// Makes a segment. The caller syncs the directory.
    pub fn create(segment: u64) -> io::Result<Self> {
        let file = dir::create(&format!("wal.{segment}"), HEADER)?;
        file.sync_all()?;
        Ok(Self { file: Arc::new(file), end: Position { segment, offset: HEADER.len() as u64 } })
    }

    /// Goes on in a new segment. Returns whether the directory has yet to be synced.
    pub fn rotate(&mut self, committer: &Committer) -> io::Result<bool> {
        if !has(Bug::RotationSkipsSync) {
            committer.wait_until_durable(self.end)?;
        }
        committer.guard(|| {
            *self = Self::create(self.end.segment + 1)?;
            if has(Bug::SegmentUsedBeforeDirSync) { Ok(true) } else { dir::sync().map(|()| false) }
        })
    }
}

/// Reads the segments from `first` on, and makes what the last of them holds whole and durable.
pub fn replay(first: u64) -> io::Result<(Vec<Record>, Tail, Committer)> {
    let (last, mut all) = (dir::numbers("wal")?.last().copied().unwrap_or(first), Vec::new());
    for segment in first..last {
        let (bytes, good) = read(segment, &mut all)?;
        if good == 0 || good < bytes.len() {
            return Err(io::Error::other(format!("wal.{segment} is damaged")));
        }
    }
    let (bytes, good) = read(last, &mut all)?;
    if good == 0 && has(Bug::EmptySegmentRefused) {
        return Err(io::Error::other(format!("wal.{last} has no header")));
    }
    let kept = match good {
        0 if has(Bug::HeaderNotRestored) => &[][..],
        0 => HEADER,
        _ if has(Bug::AppendsBehindTornTail) => &bytes[..],
        _ => &bytes[..good],
    };
    let file = Arc::new(repair(&format!("wal.{last}"), kept, good == 0 || kept.len() < bytes.len())?);
    let end = Position { segment: last, offset: kept.len().max(HEADER.len()) as u64 };
    let durable =
        if has(Bug::StaleWatermarkAfterRepair) { Position { offset: bytes.len() as u64, ..end } } else { end };
    Ok((all, Tail { file: Arc::clone(&file), end }, Committer::new(file, end, durable)))
}

/// Adds a segment's records to `all`. Returns its bytes and how many of them are good, which is 0 with no header.
fn read(segment: u64, all: &mut Vec<Record>) -> io::Result<(Vec<u8>, usize)> {
    let bytes = fs::read(format!("wal.{segment}"))?;
    let Some(body) = bytes.strip_prefix(HEADER) else { return Ok((bytes, 0)) };
    let (records, used) = record::decode(body)?;
    all.extend(records);
    Ok((bytes, HEADER.len() + used))
}

/// Leaves a segment with just the bytes `kept`, all of them on the disk.
fn repair(name: &str, kept: &[u8], is_torn: bool) -> io::Result<File> {
    if is_torn && has(Bug::RepairInPlace) {
        let file = dir::create(name, kept)?;
        return file.sync_all().map(|()| file);
    }
    if is_torn && has(Bug::RepairCopyRenamedEarly) {
        let file = dir::create("repair.tmp", kept)?;
        dir::rename("repair.tmp", name)?;
        return file.sync_all().and_then(|()| dir::sync()).map(|()| file);
    }
    let file = File::options().write(true).open(name)?;
    if !is_torn && has(Bug::ReplayedLogNotSynced) {
        return Ok(file);
    }
    if is_torn && !has(Bug::OverwritesTornTail) {
        file.set_len(kept.len() as u64)?;
    }
    // After a failed sync, bytes can be read that the next sync would skip, unless they are written again.
    if is_torn || !has(Bug::FailedSyncTrusted) {
        file.write_all_at(kept, 0)?;
    }
    file.sync_all().map(|()| file)
}
