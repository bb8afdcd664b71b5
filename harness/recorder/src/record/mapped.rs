//! Stores to shared mappings. No call shows them, so a mapped file is compared with the trace's copy, by sector.
//!
//! The file is read through a descriptor of the recorder's own. So it does not matter where a mapping moves, which
//! process inherits it or when it ends.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use faultfs::engine::{CallKind, Inode, Op, PAGE_BYTES};
use nix::sys::stat::fstat;
use nix::unistd::{SysconfVar, Whence, lseek, sysconf};

use super::log::Log;
use super::{Change, Decision, Recorder};
use crate::error::{Error, Result};
use crate::kernel::{Region, Tracee};
use crate::request::Request;

const SECTOR_BYTES: usize = 512;
const CHUNK_BYTES: u64 = 64 * PAGE_BYTES;
/// A file that takes no more room than this is compared at every event.
const SMALL_BYTES: u64 = 4 << 20;
/// The work, in files compared or newly mapped, after which it pays to see which are still mapped.
const WORK_BETWEEN_SWEEPS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scan {
    Small,
    All,
}

struct Mapped {
    inode: Inode,
    file: File,
    /// False while every mapping of it is read-only.
    writable: bool,
}

/// The files with a shared mapping that is writable or may become so, by real inode number.
#[derive(Default)]
pub(super) struct Mappings {
    files: BTreeMap<u64, Mapped>,
    work: usize,
    buffer: Vec<u8>,
}

impl Mappings {
    pub(super) fn inode(&self, log: &Log, region: &Region) -> Option<Inode> {
        let mapped = self.files.get(&region.inode_number)?;
        (region.shared && region.path.starts_with(&*log.disk.to_string_lossy())).then_some(mapped.inode)
    }

    pub(super) fn has(&self, inode: Inode) -> bool {
        self.files.values().any(|mapped| mapped.inode == inode)
    }

    pub(super) fn writable(&self) -> impl Iterator<Item = (Inode, &File)> {
        self.files.values().filter(|mapped| mapped.writable).map(|mapped| (mapped.inode, &mapped.file))
    }

    pub(super) fn make_writable(&mut self, log: &Log, tracee: Tracee, address: u64, length: u64) {
        if self.files.values().all(|mapped| mapped.writable) {
            return;
        }
        for region in tracee.regions() {
            if region.start < address.saturating_add(length)
                && address < region.end
                && self.inode(log, &region).is_some()
            {
                self.files.entry(region.inode_number).and_modify(|mapped| mapped.writable = true);
            }
        }
    }

    /// Records the stores made since the last scan. No call may be changing the disk.
    pub(super) fn scan(&mut self, log: &mut Log, scan: Scan) -> Result<()> {
        let mut writable: Vec<_> = self.files.values().filter(|mapped| mapped.writable).collect();
        writable.sort_by_key(|mapped| mapped.inode);
        for mapped in writable {
            if scan == Scan::All || mapped.file.metadata().is_ok_and(|real| real.blocks() * 512 <= SMALL_BYTES) {
                self.work += 1;
                mapped.record_stores(log, &mut self.buffer)?;
            }
        }
        Ok(())
    }
}

impl Mapped {
    fn record_stores(&self, log: &mut Log, buffer: &mut Vec<u8>) -> Result<()> {
        let stores = self.stores(log, buffer).map_err(Error::cannot("read a mapped file"))?;
        let write =
            |(offset, data): (u64, Vec<u8>)| Op::Write { inode: self.inode, offset, data: data.into(), mapped: true };
        if !stores.is_empty() {
            let first = log.events().len();
            stores.into_iter().try_for_each(|store| log.push(write(store)))?;
            log.date(first, fstat(&self.file).ok());
        } else if let Some(real) = fstat(&self.file).ok().filter(|real| log.is_redated(self.inode, real)) {
            // A store of the same bytes.
            log.touch(self.inode, &real)?;
        }
        Ok(())
    }

    /// The runs of sectors that differ from the trace's copy. Holes are skipped: a store fills one.
    fn stores(&self, log: &Log, buffer: &mut Vec<u8>) -> io::Result<Vec<(u64, Vec<u8>)>> {
        let mut runs: Vec<(u64, Vec<u8>)> = Vec::new();
        let Some(content) = log.tree.file(self.inode) else { return Ok(runs) };
        let size = content.len().min(self.file.metadata()?.len());
        buffer.resize(CHUNK_BYTES as usize, 0);
        let mut next = 0;
        while next < size
            && let Ok(data) = lseek(&self.file, next as i64, Whence::SeekData)
        {
            let start = data as u64 / PAGE_BYTES * PAGE_BYTES;
            next = start + CHUNK_BYTES;
            let chunk = &mut buffer[..size.min(next).saturating_sub(start) as usize];
            self.file.read_exact_at(chunk, start)?;
            for (page, real) in (start / PAGE_BYTES..).zip(chunk.chunks(PAGE_BYTES as usize)) {
                let known = content.page(page);
                for (within, sector) in (0..).step_by(SECTOR_BYTES).zip(real.chunks(SECTOR_BYTES)) {
                    if same(sector, known.get(within..).unwrap_or_default()) {
                        continue;
                    }
                    let offset = page * PAGE_BYTES + within as u64;
                    match runs.last_mut() {
                        Some((start, data)) if *start + data.len() as u64 == offset => data.extend_from_slice(sector),
                        _ => runs.push((offset, sector.to_vec())),
                    }
                }
            }
        }
        Ok(runs)
    }
}

/// Whether a sector is the start of `known`, which leaves out trailing zeros.
fn same(sector: &[u8], known: &[u8]) -> bool {
    let (front, back) = sector.split_at(known.len().min(sector.len()));
    known.starts_with(front) && back == &[0; SECTOR_BYTES][..back.len()]
}

impl Recorder<'_> {
    pub(super) fn map(&mut self, tracee: Tracee, fd: i32, writable: bool) -> Decision {
        let Some(real) = self.stat(tracee, fd) else { return Decision::Run };
        let Some(inode) = self.log.identify(&real, || tracee.descriptor(fd)) else { return Decision::Run };
        match tracee.position_and_flags(fd) {
            Some((_, flags)) if flags & libc::O_ACCMODE == libc::O_RDWR => {
                Change::Map { inode, fd, number: real.st_ino, writable }.into()
            }
            _ => Decision::Run,
        }
    }

    pub(super) fn mapped(&mut self, tracee: Tracee, inode: Inode, fd: i32, how: (u64, bool), result: Option<i64>) {
        let (number, writable) = how;
        if result.is_none_or(|address| address < 0) {
            return;
        }
        self.note_mapping(inode);
        if let Some(mapped) = self.mappings.files.get_mut(&number) {
            mapped.writable |= writable;
        } else if let Some(file) = self.log.open(inode, &tracee.descriptor(fd)) {
            self.mappings.files.insert(number, Mapped { inode, file, writable });
            self.mappings.work += 1;
        } else {
            let path = self.log.path(inode);
            self.unmodelled(&format!("Stores to the mapped file {path:?} could not be followed; raise `ulimit -n`."));
        }
    }

    pub(super) fn punch_mapping(&mut self, tracee: Tracee, address: u64, length: u64) -> Result<Decision> {
        let page_bytes = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64;
        let end = address.saturating_add(length.checked_next_multiple_of(page_bytes).unwrap_or(0));
        let hole = |region: &Region| {
            let (start, end) = (address.max(region.start), end.min(region.end));
            let inode = self.mappings.inode(&self.log, region).filter(|_| start < end)?;
            let in_file = |address: u64| region.offset + (address - region.start);
            Some((inode, in_file(start)..in_file(end)))
        };
        let holes: Vec<_> = tracee.regions().iter().filter_map(hole).collect();
        let Some((inode, first)) = holes.first() else { return Ok(Decision::Run) };
        // The kernel makes it an `fallocate`, so it fails as one.
        let expected = (first.start < self.log.size(*inode)).then(|| self.log.call(CallKind::Allocate, *inode, 0));
        // Stores that the holes are about to wipe out could have reached the disk first.
        self.mappings.scan(&mut self.log, Scan::All)?;
        self.attempt(expected, Change::Punch(holes))
    }

    /// `ENOMEM` only says that part of the memory was not mapped. The rest has its holes.
    pub(super) fn punched(&mut self, holes: &[(Inode, Range<u64>)], result: Option<i64>) -> Result<()> {
        let is_done = result == Some(0) || result == Some(-i64::from(libc::ENOMEM));
        for (inode, hole) in holes.iter().filter(|_| is_done) {
            self.zero(*inode, &(hole.start..hole.end.min(self.log.size(*inode))))?;
            self.log.space.free(*inode, hole.clone(), &self.log.tree);
        }
        Ok(())
    }

    /// Stops comparing the files that nobody maps any more: now and then, and before a close of one that was mapped.
    pub(crate) fn forget_unmapped(&mut self, live: &HashSet<Tracee>, tracee: Tracee, next: &Request) -> Result<()> {
        let closed = match next {
            Request::Close { fd } if !self.mappings.files.is_empty() => self.inode(tracee, *fd),
            _ => None,
        };
        let mappings = &mut self.mappings;
        if mappings.work < WORK_BETWEEN_SWEEPS && !closed.is_some_and(|inode| mappings.has(inode)) {
            return Ok(());
        }
        mappings.work = 0;
        let regions = live.iter().flat_map(|tracee| tracee.regions());
        let in_use: HashSet<_> = regions.filter(|region| region.shared).map(|region| region.inode_number).collect();
        let mut gone: Vec<_> = mappings.files.extract_if(.., |number, _| !in_use.contains(number)).collect();
        gone.sort_by_key(|(_, mapped)| mapped.inode);
        let mut written = gone.iter().filter(|(_, mapped)| mapped.writable);
        written.try_for_each(|(_, mapped)| mapped.record_stores(&mut self.log, &mut mappings.buffer))
    }
}
