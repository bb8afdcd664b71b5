//! Calls that add, move and remove names. Pipes and sockets are no part of a tree, so theirs count as absent.

use std::os::unix::ffi::OsStrExt;

use faultfs::engine::{Call, CallKind, Entry, Inode, New, Op};
use nix::sys::stat::stat;

use super::attributes::{AttributeChange, Changed};
use super::{Change, Decision, Recorder};
use crate::error::Result;
use crate::kernel::Tracee;
use crate::resolve::{Resolved, Slot, format};

pub(super) enum NameChange {
    /// Whatever appears in the slot is new.
    Create(Slot, Entry),
    /// `O_TMPFILE`.
    CreateNameless,
    /// `op` has happened once the slot stands for the real inode `number`, or with none, for nothing.
    Becomes { slot: Slot, number: Option<u64>, op: Op },
    /// The name of a pipe or a socket comes or goes, which shows only in the times of these directories.
    Dates(Vec<Inode>),
    /// No change is foreseen, and none must be made possible by another thread before the call runs.
    Nothing,
}

impl Recorder<'_> {
    fn change_name(&mut self, kind: Option<CallKind>, entry: &Entry, change: NameChange) -> Result<Decision> {
        self.attempt(kind.map(|kind| Call::new(kind, self.log.entry_path(entry), 0)), Change::Name(change))
    }

    fn on_disk(&self, slot: Option<Slot>) -> Option<(Slot, Entry)> {
        let entry = self.log.entry(slot.as_ref()?)?;
        Some((slot?, entry))
    }

    fn found(&self, at: &Resolved) -> Option<Inode> {
        self.log.inode(at.object.as_ref()?)
    }

    pub(super) fn open(&mut self, at: Resolved, flags: i32) -> Result<Decision> {
        let Some(object) = at.object else { return self.make(at, libc::S_IFREG) };
        let Some(inode) = self.log.inode(&object) else { return Ok(Decision::Run) };
        self.log.note_open(inode, at.slot.as_ref());
        self.reopened(inode);
        if self.injector.wants_reads()
            && can_open(object.format(), flags)
            && let Some(instead) = self.ask(&self.log.call(CallKind::Open, inode, 0))?
        {
            return Ok(instead);
        }
        let about = |kind| Some(self.log.call(kind, inode, 0));
        if flags & libc::O_TMPFILE == libc::O_TMPFILE {
            let expected = about(CallKind::Create).filter(|_| object.format() == libc::S_IFDIR);
            return self.attempt(expected, Change::Name(NameChange::CreateNameless));
        }
        if object.format() != libc::S_IFREG || flags & libc::O_DIRECTORY != 0 {
            return Ok(Decision::Run);
        }
        if flags & libc::O_TRUNC != 0 {
            let expected = about(CallKind::Truncate).filter(|_| object.stat.st_size > 0);
            return self.attempt(expected, Change::Attribute(AttributeChange { inode, object, what: Changed::Size }));
        }
        if flags & libc::O_CREAT == 0 {
            Ok(Decision::Run)
        } else {
            self.attempt(None, Change::Name(NameChange::Nothing))
        }
    }

    pub(super) fn make(&mut self, at: Resolved, format: u32) -> Result<Decision> {
        let Some((slot, entry)) = self.on_disk(at.slot) else { return Ok(Decision::Run) };
        let kind = (!matches!(format, libc::S_IFIFO | libc::S_IFSOCK)).then_some(CallKind::Create);
        self.change_name(kind, &entry, NameChange::Create(slot, entry.clone()))
    }

    pub(super) fn link(&mut self, from: &Resolved, to: Resolved) -> Result<Decision> {
        let (Some((slot, at)), Some(object)) = (self.on_disk(to.slot), &from.object) else { return Ok(Decision::Run) };
        let Some(inode) = self.log.inode(object) else {
            return self.change_name(None, &at, NameChange::Dates(vec![at.dir]));
        };
        let kind = (object.format() != libc::S_IFDIR).then_some(CallKind::Link);
        let op = Op::Link { at: at.clone(), inode };
        self.change_name(kind, &at, NameChange::Becomes { slot, number: Some(object.stat.st_ino), op })
    }

    pub(super) fn remove(&mut self, at: Resolved, dir: bool) -> Result<Decision> {
        let inode = self.found(&at);
        let Some((slot, at)) = self.on_disk(at.slot) else { return Ok(Decision::Run) };
        let Some(inode) = inode else { return self.change_name(None, &at, NameChange::Dates(vec![at.dir])) };
        let op = Op::Unlink { at: at.clone(), inode };
        let kind = self.can_give_way(inode, dir).then_some(CallKind::Remove);
        self.change_name(kind, &at, NameChange::Becomes { slot, number: None, op })
    }

    /// Whether a call that expects a directory, or expects anything else, can remove or replace an inode.
    fn can_give_way(&self, inode: Inode, dir: bool) -> bool {
        self.log.tree.dir(inode).map_or(!dir, |entries| dir && entries.is_empty())
    }

    pub(super) fn rename(&mut self, source: &Resolved, target: Resolved, flags: u32) -> Result<Decision> {
        let (moved, replaced) = (self.found(source), self.found(&target));
        let (from, taken) = (source.slot.as_ref().and_then(|slot| self.log.entry(slot)), target.object.is_some());
        let (Some(from), Some((slot, to))) = (from, self.on_disk(target.slot)) else { return Ok(Decision::Run) };
        let (named, exchange) = (to.clone(), flags & libc::RENAME_EXCHANGE != 0);
        let into_itself = |inode, dir| {
            let parent = |dir: &Inode| Some(self.log.tree.node(*dir)?.names().first()?.0);
            std::iter::successors(Some(dir), parent).any(|ancestor| ancestor == inode)
        };
        let possible = match (moved, replaced) {
            (Some(inode), _) if into_itself(inode, to.dir) => false,
            (_, Some(other)) if exchange => !into_itself(other, from.dir),
            _ if exchange => taken,
            _ if taken && flags & libc::RENAME_NOREPLACE != 0 => false,
            (Some(inode), Some(other)) => self.can_give_way(other, self.log.tree.dir(inode).is_some()),
            _ => true,
        };
        let op = match (moved, replaced) {
            (Some(first), Some(second)) if first == second => None,
            (Some(first), Some(second)) if exchange => {
                Some(Op::Exchange { first: from, second: to, inodes: [first, second] })
            }
            (Some(inode), replaced) => Some(Op::Rename { from, to, inode, replaced }),
            (None, Some(inode)) if exchange => Some(Op::Rename { from: to, to: from, inode, replaced: None }),
            (None, Some(inode)) => Some(Op::Unlink { at: to, inode }),
            (None, None) => return self.change_name(None, &named, NameChange::Dates(vec![from.dir, to.dir])),
        };
        let Some(op) = op else { return self.change_name(None, &named, NameChange::Nothing) };
        let number = source.object.as_ref().map(|object| object.stat.st_ino);
        let kind = if taken { CallKind::Replace } else { CallKind::Rename };
        self.change_name(possible.then_some(kind), &named, NameChange::Becomes { slot, number, op })
    }

    pub(super) fn name_changed(&mut self, tracee: Tracee, change: NameChange, result: Option<i64>) -> Result<()> {
        match change {
            // Whatever the result: `open` can make a file and then fail.
            NameChange::Create(slot, entry) => {
                let Some(real) = slot.stat_now() else { return Ok(()) };
                let new = match format(&real) {
                    libc::S_IFREG => New::File,
                    libc::S_IFDIR => New::Dir,
                    libc::S_IFLNK => New::Symlink(slot.link_target().unwrap_or_default().as_bytes().into()),
                    _ => return self.log.touch_dir(entry.dir),
                };
                self.log.create(Some(entry), &real, new)
            }
            NameChange::CreateNameless => {
                match result.filter(|fd| *fd >= 0).map(|fd| stat(&tracee.descriptor(fd as i32))) {
                    Some(Ok(real)) => self.log.create(None, &real, New::File),
                    _ => Ok(()),
                }
            }
            NameChange::Becomes { slot, number, op } => {
                let done = result.map_or_else(|| slot.stat_now().map(|real| real.st_ino) == number, |code| code == 0);
                if done { self.log.push(op) } else { Ok(()) }
            }
            NameChange::Dates(mut dirs) if result == Some(0) => {
                dirs.dedup();
                dirs.into_iter().try_for_each(|dir| self.log.touch_dir(dir))
            }
            NameChange::Dates(_) | NameChange::Nothing => Ok(()),
        }
    }
}

/// Whether an open with these flags gets a descriptor for what is already there.
fn can_open(format: u32, flags: i32) -> bool {
    let is_exclusive = flags & (libc::O_CREAT | libc::O_EXCL) == libc::O_CREAT | libc::O_EXCL;
    match format {
        libc::S_IFREG => flags & libc::O_DIRECTORY == 0 && !is_exclusive,
        libc::S_IFDIR => flags & crate::calls::WRITING == 0,
        _ => false,
    }
}
