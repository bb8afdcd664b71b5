//! `SIGBUS` for a store into a hole on a full disk, at the very instruction, so that a program's handler works.
//!
//! Once the disk is full, the holes of each shared mapping are **guarded**: the program is made to map them read-only.
//! A store there raises `SIGSEGV`, which is turned into `SIGBUS`. Until then a program's mappings are left alone.
//! After a failed sync, the same guards catch the stores to the pages that it gave up.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use faultfs::engine::{Action, CallKind, Inode};
use libc::{PROT_READ, PROT_WRITE};

use super::mapped::Scan;
use super::space::Ranges;
use super::{Change, Decision, Recorder};
use crate::error::Result;
use crate::kernel::{Errand, Protection, Region, Tracee};

/// The most changes of protection in one errand. A hole that is left unguarded has simply found space.
const MOST_GUARDS: usize = 256;

#[derive(Default)]
pub(super) struct Guards {
    /// By file and by the address of its offset 0, which a forked process shares.
    placed: HashMap<(Inode, u64), Placed>,
    /// The files that were mapped with no guards, and whose real data has not been taken into account since.
    unguarded: HashSet<Inode>,
    /// The threads and processes that were sent `SIGBUS`.
    signalled: HashSet<Tracee>,
}

#[derive(Default)]
struct Placed {
    /// All that has ever been guarded. Any other part that is read-only is so by the program's own wish.
    offsets: Ranges,
    /// The address of one of the program's system call instructions.
    instruction: u64,
}

/// What to do with a thread that is about to get `SIGSEGV`.
pub(crate) enum Fault {
    Deliver(i32),
    /// Its page has space by now, so it tries again.
    Unguard(Errand),
    /// Leave it stopped: it is being killed.
    Die,
}

impl Region {
    fn offsets(&self) -> Range<u64> {
        self.offset..self.offset + (self.end - self.start)
    }

    fn base(&self) -> u64 {
        self.start.wrapping_sub(self.offset)
    }

    fn protect(&self, offsets: &Range<u64>, access: i32) -> Protection {
        Protection { address: self.base().wrapping_add(offsets.start), length: offsets.end - offsets.start, access }
    }
}

impl Recorder<'_> {
    /// Tells the injector of the stores into holes that have been seen.
    pub(super) fn count_stores(&mut self) {
        for inode in std::mem::take(&mut self.log.space.stored) {
            self.injector.note(&self.log.call(CallKind::Store, inode, 0));
        }
    }

    /// The starting files whose zeros were stored to, if this run plans errors.
    pub(super) fn maybe_sparse(&self) -> BTreeSet<PathBuf> {
        let files = self.log.space.assumed.iter().filter(|_| self.injector.wants_reads());
        files.filter_map(|inode| self.log.trace.start.path_of(*inode)).collect()
    }

    /// Whether some pages of a mapping may have to be guarded.
    pub(super) fn is_guarding(&self) -> bool {
        self.injector.refuses_stores() || self.mappings.writable().any(|(inode, _)| self.given_up.has(inode))
    }

    /// The parts of a range that have to be guarded.
    fn to_guard(&self, inode: Inode, range: Range<u64>) -> Vec<Range<u64>> {
        match self.injector.refuses_stores() {
            true if self.aims_at(inode) => self.log.space.holes(inode, range, &self.log.tree),
            true => Vec::new(),
            false => self.given_up.within(inode, &range),
        }
    }

    /// The parts that no longer do.
    fn to_unguard(&self, inode: Inode, range: &Range<u64>) -> Vec<Range<u64>> {
        match self.injector.refuses_stores() {
            true => self.log.space.filled(inode, range),
            false => self.given_up.gaps(inode, range),
        }
    }

    /// Notes a new mapping of a file. One that is guarded from the start hides no store.
    pub(super) fn note_mapping(&mut self, inode: Inode) {
        self.count_stores();
        if !self.injector.refuses_stores() {
            self.guards.unguarded.insert(inode);
        }
    }

    /// Whether a mapping that changes has to be looked at again.
    pub(crate) fn has_guards(&self) -> bool {
        !self.guards.placed.is_empty()
    }

    /// What a thread whose call is about to return must do first, so that just the holes are guarded.
    pub(crate) fn guard_holes(&mut self, tracee: Tracee) -> Option<Errand> {
        self.count_stores();
        if !self.is_guarding() || (self.injector.refuses_stores() && !self.survey() && !self.has_guards()) {
            return None;
        }
        let (instruction, mut changes) = (tracee.call_instruction()?, Vec::new());
        for (region, inode) in self.shared_regions(tracee) {
            if region.access == PROT_READ {
                let filled = self.guarded(&region, inode).into_iter().flat_map(|it| self.to_unguard(inode, &it));
                changes.extend(filled.map(|offsets| region.protect(&offsets, PROT_READ | PROT_WRITE)));
            } else if region.access == PROT_READ | PROT_WRITE {
                for hole in self.to_guard(inode, region.offsets()).into_iter().take(MOST_GUARDS) {
                    changes.push(region.protect(&hole, PROT_READ));
                    let placed = self.guards.placed.entry((inode, region.base())).or_default();
                    placed.offsets.insert(hole);
                    placed.instruction = instruction;
                }
            }
        }
        Errand::start(tracee, instruction, changes)
    }

    /// `mremap` refuses a range that guards have split, so they are lifted for it.
    pub(super) fn remap(&mut self, tracee: Tracee, address: u64, length: u64) -> Decision {
        if !self.is_guarding() {
            return Decision::Run;
        }
        let mut changes = Vec::new();
        for (region, inode) in self.shared_regions(tracee) {
            if region.access == PROT_READ && region.start < address.saturating_add(length) && address < region.end {
                changes
                    .extend(self.guarded(&region, inode).iter().map(|it| region.protect(it, PROT_READ | PROT_WRITE)));
            }
        }
        Errand::before_call(tracee, changes).map_or_else(|| Change::Remap.into(), Decision::Errand)
    }

    pub(crate) fn fault(&mut self, tracee: Tracee) -> Result<Fault> {
        let guard = tracee.forbidden_address().and_then(|address| {
            let mut regions = self.shared_regions(tracee).into_iter();
            let (region, inode) = regions.find(|(region, _)| (region.start..region.end).contains(&address))?;
            let offset = address.wrapping_sub(region.base());
            let guarded = self.guarded(&region, inode).into_iter().find(|guarded| guarded.contains(&offset))?;
            (region.access & PROT_READ != 0).then_some((region, inode, offset, guarded))
        });
        let Some((region, inode, offset, guarded)) = guard else { return Ok(Fault::Deliver(libc::SIGSEGV)) };
        self.mappings.scan(&mut self.log, Scan::All)?;
        self.store_again(inode, offset)?;
        if let Some(filled) = self.to_unguard(inode, &guarded).into_iter().find(|it| it.contains(&offset)) {
            let instruction = self.guards.placed[&(inode, region.base())].instruction;
            let errand = Errand::start(tracee, instruction, vec![region.protect(&filled, PROT_READ | PROT_WRITE)]);
            return Ok(errand.map_or(Fault::Deliver(0), Fault::Unguard));
        }
        let call = self.log.call(CallKind::Store, inode, 0);
        let action = match self.injector.decide(&call) {
            // The file was renamed out of the injector's aim, with its guards on.
            Action::Proceed => Action::Fail(libc::ENOSPC),
            action => action,
        };
        if let Some(Decision::Die) = self.obey(&call, action)? {
            return Ok(Fault::Die);
        }
        self.guards.signalled.extend([tracee, tracee.leader()]);
        if tracee.turn_fault_into_bus_error() {
            return Ok(Fault::Deliver(libc::SIGBUS));
        }
        // The kernel lets no program block or ignore the signal of a fault.
        self.injector.note_fatal_store();
        tracee.kill();
        Ok(Fault::Die)
    }

    /// Notes that a signal ended a thread. A handler of `SIGBUS` may raise it again, or abort.
    pub(crate) fn ended_by(&mut self, tracee: Tracee, signal: i32) {
        if self.guards.signalled.remove(&tracee) && matches!(signal, libc::SIGBUS | libc::SIGABRT) {
            self.injector.note_fatal_store();
        }
    }

    /// Whether any mapped file has a hole. A store of zeros takes space and shows in no comparison, so a file that
    /// may have had one is asked where it has data. No other is: tmpfs also counts a page that was only read.
    fn survey(&mut self) -> bool {
        let mut has_holes = false;
        for (inode, file) in self.mappings.writable() {
            if self.guards.unguarded.remove(&inode) {
                data(file).for_each(|range| self.log.space.take(inode, range, &self.log.tree));
            }
            has_holes |= !self.log.space.holes(inode, 0..u64::MAX, &self.log.tree).is_empty();
        }
        has_holes
    }

    fn aims_at(&self, inode: Inode) -> bool {
        self.injector.aims_at(&self.log.call(CallKind::Store, inode, 0))
    }

    fn shared_regions(&self, tracee: Tracee) -> Vec<(Region, Inode)> {
        let with_inode = |region| self.mappings.inode(&self.log, &region).map(|inode| (region, inode));
        tracee.regions().into_iter().filter_map(with_inode).collect()
    }

    fn guarded(&self, region: &Region, inode: Inode) -> Vec<Range<u64>> {
        self.guards.placed.get(&(inode, region.base())).map_or_else(Vec::new, |it| it.offsets.within(&region.offsets()))
    }
}

fn data(file: &std::fs::File) -> impl Iterator<Item = Range<u64>> {
    use nix::unistd::{Whence, lseek};
    let next = move |from: u64| {
        let start = lseek(file, from as i64, Whence::SeekData).ok()?;
        Some(start as u64..lseek(file, start, Whence::SeekHole).ok()? as u64)
    };
    std::iter::successors(next(0), move |last| next(last.end))
}
