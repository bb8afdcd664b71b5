//! The names of files under `btrfs` (rules 15 to 17).
//!
//! Its log holds the names that a synced inode has now, and not the calls that led to them. Replay lays those over the
//! last commit, so a name that a file passed through on the way is left as it was committed.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Analysis;
use crate::crash::atoms::{AtomId, Change, Half, ObjectId, SlotId};
use crate::fs::Kind;
use crate::trace::{Op, SyncTarget, Trace};
use crate::tree::{Inode, Name};

/// The renames whose new name changes again before its directory is synced.
pub(super) fn unsettled_renames(trace: &Trace) -> FxHashSet<u32> {
    let mut given: FxHashMap<Inode, FxHashMap<&Name, u32>> = FxHashMap::default();
    let mut unsettled = FxHashSet::default();
    for (index, event) in (0..).zip(&trace.events) {
        let changed = match &event.op {
            Op::Unlink { at, .. } => [Some(at), None],
            Op::Rename { from: first, to: second, .. } | Op::Exchange { first, second, .. } => {
                [Some(first), Some(second)]
            }
            _ => [None, None],
        };
        unsettled.extend(changed.into_iter().flatten().filter_map(|at| given.get_mut(&at.dir)?.remove(&at.name)));
        match &event.op {
            Op::Rename { to, .. } => drop(given.entry(to.dir).or_default().insert(&to.name, index)),
            Op::Sync { target: SyncTarget::Full(dir) | SyncTarget::Data(dir), .. } => drop(given.remove(dir)),
            Op::Sync { target: SyncTarget::Everything, .. } => given.clear(),
            _ => {}
        }
    }
    unsettled
}

impl Analysis<'_> {
    pub(super) fn has_separate_names(&self, object: ObjectId) -> bool {
        self.rules.separates_names && self.live[object as usize].kind != Kind::Dir
    }

    /// Makes the next atom, which takes a name from a file, wait for the names that the file has got since. So a file
    /// is never lost on its way (rule 15).
    pub(super) fn depend_on_newer_names(&mut self, slot: SlotId) -> Option<()> {
        let changes = &self.atoms.slots[slot as usize].atoms;
        let since = changes.last().copied();
        let holder = self.rules.separates_names.then(|| self.holder(slot, changes.len()))??;
        let file = self.find(holder)?;
        let newer = self.atoms.object(file).names.iter().copied().rev().take_while(|id| Some(*id) > since);
        let names_it = |id: AtomId| match self.atoms[id].change {
            Change::Name { half: Some(Half::Return(_)), .. } => false,
            Change::Name { slots, .. } => {
                slots.into_iter().flatten().any(|it| self.holder_after(it, id) == Some(holder))
            }
            _ => false,
        };
        let needed: Vec<_> = newer.filter(|id| !self.is_decided(*id) && names_it(*id)).collect();
        self.depend_on(needed);
        Some(())
    }

    /// Whether the rename being read can give a file its new name and leave the old one as it was committed (rule 16).
    pub(super) fn may_keep_old_name(&self, source: SlotId, file: Inode) -> bool {
        let is_apart = |committed| committed != file || self.unsettled_renames.contains(&self.event);
        self.rules.separates_names && self.holder(source, self.forced_changes(source)).is_some_and(is_apart)
    }

    /// Before a file loses a name that an unforced rename or link gave it, makes atoms that put back what it replaced
    /// there and what was last forced there (rule 17).
    pub(super) fn let_name_go_back(&mut self, slot: SlotId, file: ObjectId, is_emptied: bool) {
        let Some((given_by, before)) = self.atoms.slots[slot as usize].atoms.split_last() else { return };
        let is_moved_in = matches!(self.atoms.op(*given_by), Op::Rename { .. } | Op::Link { .. });
        if !self.has_separate_names(file) || !is_moved_in || self.is_decided(*given_by) {
            return;
        }
        // That call may have made such atoms itself.
        let event = self.atoms[*given_by].event;
        let earlier_calls = before.partition_point(|id| self.atoms[*id].event < event);
        let mut holders = vec![self.holder(slot, earlier_calls), self.holder(slot, self.forced_changes(slot))];
        holders.dedup();
        for holder in holders {
            match holder.map(|inode| self.find(inode)) {
                None if !is_emptied => self.push_name(file, None, [Some(slot), None], Some(Half::Return(None))),
                Some(Some(earlier)) if earlier != file && self.has_separate_names(earlier) => {
                    self.push_name(earlier, Some(file), [Some(slot), None], Some(Half::Return(holder)));
                }
                _ => {}
            }
        }
    }

    fn forced_changes(&self, slot: SlotId) -> usize {
        self.atoms.slots[slot as usize].atoms.partition_point(|id| self.is_decided(*id))
    }

    /// What a name stands for once its first atoms have landed.
    fn holder(&self, slot: SlotId, landed: usize) -> Option<Inode> {
        let at = &self.atoms.slots[slot as usize];
        match at.atoms[..landed].last() {
            Some(id) => self.holder_after(slot, *id),
            None => self.atoms.trace.start.dir(self.atoms.object(at.dir).inode)?.get(at.name.as_os_str()),
        }
    }

    fn holder_after(&self, slot: SlotId, id: AtomId) -> Option<Inode> {
        let Change::Name { half, slots: [first, _], .. } = self.atoms[id].change else { return None };
        match (half, self.atoms.op(id)) {
            (Some(Half::Return(holder)), _) => holder,
            (Some(Half::Unlink), _) | (_, Op::Unlink { .. }) => None,
            (None, Op::Rename { .. }) if first == Some(slot) => None,
            (_, Op::Exchange { inodes, .. }) => Some(inodes[usize::from(first == Some(slot))]),
            _ => Some(self.atoms.object(self.atoms[id].object).inode),
        }
    }
}
