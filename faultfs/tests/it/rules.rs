//! The power-loss models by brute force, straight from their rules and sharing no code with the real ones: list the
//! atoms, try every subset, keep the legal ones, and apply each in program order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use faultfs::engine::{Entry, Inode, Op, Resize, SyncTarget};
use faultfs::{Kind, Trace, Tree};

const PAGE: usize = 4096;
/// No file of a test program is longer.
pub const FILE_BYTES: usize = 8 * PAGE;

pub struct Rules<'a> {
    pub ext4: bool,
    pub sector: usize,
    /// The rules of case format 1.
    pub zeros_wait: bool,
    /// What an inode reads where it has garbage.
    pub garbage: Option<&'a dyn Fn(Inode) -> Vec<u8>>,
}

#[derive(Clone)]
enum What {
    /// Entries emptied, then entries set, and the inodes that this counts for.
    Name {
        clear: Vec<Entry>,
        set: Vec<(Entry, Inode)>,
        inodes: Vec<Inode>,
    },
    Mode(Inode, u32),
    /// `written` is the range of the write, if it is growth.
    Size {
        file: Inode,
        from: usize,
        to: usize,
        written: Option<Range<usize>>,
    },
    Data {
        file: Inode,
        at: usize,
        bytes: Vec<u8>,
        is_zeros: bool,
        is_carried: bool,
    },
}

#[derive(Clone)]
struct Atom {
    event: usize,
    what: What,
    needs: BTreeSet<usize>,
    forced: bool,
    never_written: bool,
    carried: bool,
}

impl What {
    fn entries(&self) -> Vec<&Entry> {
        let Self::Name { clear, set, .. } = self else { return Vec::new() };
        clear.iter().chain(set.iter().map(|(entry, _)| entry)).collect()
    }

    fn names(&self, inode: Inode) -> bool {
        matches!(self, Self::Name { inodes, .. } if inodes.contains(&inode))
    }

    fn is_in_journal(&self) -> bool {
        matches!(self, Self::Name { .. } | Self::Mode(..) | Self::Size { written: None, .. })
    }

    fn data_of(&self, inode: Inode) -> Option<Range<usize>> {
        match self {
            Self::Data { file, at, bytes, .. } if *file == inode => Some(*at..at + bytes.len()),
            _ => None,
        }
    }

    fn sizes(&self, inode: Inode) -> bool {
        matches!(self, Self::Size { file, .. } if *file == inode)
    }

    fn is_mode_of(&self, inode: Inode) -> bool {
        matches!(self, Self::Mode(of, _) if *of == inode)
    }
}

/// Makes two atoms of the unforced growth that last took a file past a size, of which the first ends there.
fn split_growth(atoms: &mut Vec<Atom>, inode: Inode, end: usize) {
    let starts_below = |atom: &Atom| matches!(atom.what, What::Size { file, from, .. } if file == inode && from < end);
    let Some(place) = atoms.iter().rposition(starts_below).filter(|place| !atoms[*place].forced) else { return };
    let mut first = atoms[place].clone();
    let (What::Size { to, written: Some(_), .. }, What::Size { from, .. }) = (&mut first.what, &mut atoms[place].what)
    else {
        return;
    };
    if end < *to {
        (*to, *from) = (end, end);
        for atom in &mut atoms[place..] {
            atom.needs = atom.needs.iter().map(|id| id + usize::from(*id >= place)).collect();
        }
        atoms[place].needs.insert(place);
        atoms.insert(place, first);
    }
}

impl Rules<'_> {
    /// The hashes of the trees that a power cut at a point can leave.
    pub fn states(&self, trace: &Trace, point: usize) -> BTreeSet<u128> {
        let mut atoms = Vec::new();
        for event in 0..point {
            self.add_event(trace, event, &mut atoms);
        }
        let mut sets = vec![Vec::<bool>::new()];
        for atom in &atoms {
            let choices = |set: &Vec<bool>| {
                let may_land = !atom.never_written && atom.needs.iter().all(|id| set[*id] || atoms[*id].never_written);
                let may_be_lost = !atom.forced;
                [may_land.then(|| [set, &[true][..]].concat()), may_be_lost.then(|| [set, &[false][..]].concat())]
            };
            sets = sets.iter().flat_map(choices).flatten().collect();
        }
        sets.iter().map(|set| self.apply(trace, &atoms, set).hash()).collect()
    }

    pub fn count_atoms(&self, trace: &Trace) -> usize {
        let mut atoms = Vec::new();
        (0..trace.events.len()).for_each(|event| self.add_event(trace, event, &mut atoms));
        atoms.len()
    }

    fn add_event(&self, trace: &Trace, event: usize, atoms: &mut Vec<Atom>) {
        let before = trace.tree_at(event);
        let size = |inode| before.file(inode).unwrap().len() as usize;
        let name = |clear: &[&Entry], set: &[(&Entry, Inode)], inodes: &[Inode]| What::Name {
            clear: clear.iter().copied().cloned().collect(),
            set: set.iter().map(|(entry, inode)| ((*entry).clone(), *inode)).collect(),
            inodes: inodes.to_vec(),
        };
        let made = match &trace.events[event].op {
            Op::Create { at: Some(at), inode, .. } | Op::Link { at, inode } => {
                vec![name(&[], &[(at, *inode)], &[*inode])]
            }
            Op::Unlink { at, inode } => vec![name(&[at], &[], &[*inode])],
            Op::Rename { from, to, inode, replaced } => {
                let inodes: Vec<_> = [*inode].into_iter().chain(*replaced).collect();
                if !self.ext4 && from.dir != to.dir && before.dir(*inode).is_none() {
                    vec![name(&[], &[(to, *inode)], &inodes), name(&[from], &[], &[*inode])]
                } else {
                    vec![name(&[from], &[(to, *inode)], &inodes)]
                }
            }
            Op::Exchange { first, second, inodes } => {
                vec![name(&[first, second], &[(first, inodes[1]), (second, inodes[0])], inodes)]
            }
            Op::Chmod { inode, mode } => vec![What::Mode(*inode, *mode)],
            Op::Write { inode, offset, data, .. } => {
                let (start, mut from) = (*offset as usize, size(*inode));
                let end = start + data.len();
                let mut made = self.data(trace, event, atoms, *inode, start..end, false);
                for to in (from + 1..=end).filter(|to| to % self.sector == 0 || *to == end) {
                    made.push(What::Size { file: *inode, from, to, written: Some(start..end) });
                    from = to;
                }
                made
            }
            Op::Resize { inode, by: Resize::AllocateInside { end }, .. } => {
                return split_growth(atoms, *inode, *end as usize);
            }
            Op::Resize { inode, size: to, .. } if *to as usize != size(*inode) => {
                let (from, to) = (size(*inode), *to as usize);
                let mut made = self.data(trace, event, atoms, *inode, to..from.min(to.next_multiple_of(PAGE)), true);
                made.push(What::Size { file: *inode, from, to, written: None });
                made
            }
            Op::Sync { target, began } => return self.force(trace, atoms, *target, *began),
            Op::SyncFailed { target: SyncTarget::Full(file) | SyncTarget::Data(file), .. } => {
                let unforced = atoms.iter_mut().filter(|atom| !atom.forced && atom.what.data_of(*file).is_some());
                return unforced.for_each(|atom| atom.never_written = true);
            }
            _ => Vec::new(),
        };
        for what in made {
            let needs = (0..atoms.len()).filter(|id| self.depends(trace, event, &what, &atoms[*id])).collect();
            atoms.push(Atom { event, what, needs, forced: false, never_written: false, carried: false });
        }
    }

    /// The data atoms for a range, and for what was never written in its pages.
    fn data(
        &self,
        trace: &Trace,
        event: usize,
        atoms: &mut [Atom],
        file: Inode,
        range: Range<usize>,
        zeros: bool,
    ) -> Vec<What> {
        if range.is_empty() {
            return Vec::new();
        }
        let mut now = trace.tree_at(event + 1).file(file).unwrap().to_vec();
        now.resize(FILE_BYTES, 0);
        let mut made = Vec::new();
        for start in (range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)).step_by(self.sector) {
            let sector = start..start + self.sector;
            let mut is_carried = false;
            for atom in atoms.iter_mut().filter(|atom| atom.never_written && !atom.carried) {
                atom.carried = atom.what.data_of(file).is_some_and(|old| sector.contains(&old.start));
                is_carried |= atom.carried;
            }
            let part = if is_carried { sector } else { range.start.max(start)..range.end.min(sector.end) };
            if !part.is_empty() {
                made.push(What::Data {
                    file,
                    at: part.start,
                    bytes: now[part].to_vec(),
                    is_zeros: zeros && !is_carried,
                    is_carried,
                });
            }
        }
        made
    }

    fn depends(&self, trace: &Trace, event: usize, what: &What, earlier: &Atom) -> bool {
        let old = &earlier.what;
        let by_journal = self.ext4 && old.is_in_journal() && !matches!(what, What::Data { .. });
        by_journal
            || match what {
                What::Mode(inode, _) => old.is_mode_of(*inode),
                What::Size { file, from, to, written } => {
                    let is_cut = |data: Range<usize>| data.end > *to && data.start < *from;
                    let is_own_zeros =
                        written.is_none() && earlier.event == event && old.data_of(*file).is_some_and(is_cut);
                    old.sizes(*file) || (self.ext4 && is_own_zeros)
                }
                What::Data { is_zeros: true, .. } if !self.zeros_wait => false,
                What::Data { file, at, is_zeros, .. } => match old {
                    What::Size { from, to, .. } => {
                        old.sizes(*file) && to < from && *at >= to.next_multiple_of(PAGE) && !is_zeros
                    }
                    _ => old.data_of(*file).is_some_and(|range| range.start / self.sector == at / self.sector),
                },
                What::Name { set, inodes, .. } => {
                    let before = trace.tree_at(event);
                    let is_inside = |dir: Inode| old.entries().iter().any(|entry| entry.dir == dir);
                    let places = |dir| {
                        let parent = |dir: &Inode| Some(before.node(*dir)?.names().first()?.0);
                        std::iter::successors(Some(dir), parent).any(|dir| old.names(dir))
                    };
                    let op = &trace.events[event].op;
                    let (crosses, removed) = match op {
                        Op::Link { at, inode } => {
                            (before.node(*inode).unwrap().names().iter().all(|(dir, _)| *dir != at.dir), None)
                        }
                        Op::Rename { from, to, replaced, .. } => (from.dir != to.dir, *replaced),
                        Op::Exchange { first, second, .. } => (first.dir != second.dir, None),
                        Op::Unlink { inode, .. } => (false, Some(*inode)),
                        _ => (false, None),
                    };
                    let moves_dir = |op: &Op| match op {
                        Op::Rename { inode, .. } => before.dir(*inode).is_some(),
                        Op::Exchange { inodes, .. } => inodes.iter().any(|inode| before.dir(*inode).is_some()),
                        _ => false,
                    };
                    what.entries().iter().any(|entry| old.entries().contains(entry))
                        || inodes.iter().any(|inode| old.names(*inode))
                        || (crosses && set.iter().any(|(entry, _)| places(entry.dir)))
                        || removed.is_some_and(is_inside)
                        || (moves_dir(op) && moves_dir(&trace.events[earlier.event].op))
                }
            }
    }

    fn force(&self, trace: &Trace, atoms: &mut [Atom], target: SyncTarget, began: usize) {
        let end = trace.tree_at(trace.events.len());
        let covered = atoms.iter().filter(|atom| atom.event < began).count();
        let forces = |id: usize| {
            let what = &atoms[id].what;
            let creates = |file| matches!(trace.events[atoms[id].event].op, Op::Create { inode, .. } if inode == file);
            match target {
                SyncTarget::Everything => true,
                SyncTarget::Full(dir) | SyncTarget::Data(dir) if end.node(dir).unwrap().kind() == Kind::Dir => {
                    what.entries().iter().any(|entry| entry.dir == dir) || (self.ext4 && what.is_in_journal())
                }
                SyncTarget::Full(file) => {
                    what.data_of(file).is_some()
                        || what.sizes(file)
                        || what.is_mode_of(file)
                        || (self.ext4 && what.names(file))
                }
                SyncTarget::Data(file) => {
                    what.data_of(file).is_some() || what.sizes(file) || (self.ext4 && creates(file))
                }
                SyncTarget::Range { inode, start, end } => {
                    let (mut start, mut stop, end) = (start as usize, end as usize, end as usize);
                    if let What::Data { is_carried: true, .. } = what {
                        (start, stop) = (start / PAGE * PAGE, end.next_multiple_of(PAGE));
                    }
                    let reaches = |atom: &Atom| matches!(atom.what, What::Size { file, from, to, .. } if file == inode && from < end && end <= to);
                    what.data_of(inode).is_some_and(|data| data.start < stop && start < data.end)
                        || atoms[..covered].iter().rposition(reaches) == Some(id)
                        || (self.ext4 && creates(inode))
                }
            }
        };
        let mut wanted: Vec<_> = (0..covered).filter(|id| forces(*id)).collect();
        while let Some(id) = wanted.pop() {
            if !atoms[id].forced && !atoms[id].never_written {
                atoms[id].forced = true;
                wanted.extend(&atoms[id].needs);
            }
        }
    }

    fn apply(&self, trace: &Trace, atoms: &[Atom], landed: &[bool]) -> Tree {
        let mut tree = trace.start.clone();
        for event in &trace.events {
            if let Op::Create { inode, new, mode, .. } = &event.op {
                tree.apply(&Op::Create { at: None, inode: *inode, new: new.clone(), mode: *mode }, 0);
            }
        }
        let mut files: BTreeMap<Inode, (usize, Vec<u8>)> = BTreeMap::new();
        let landed_atoms = || atoms.iter().zip(landed).filter(|(_, landed)| **landed).map(|(atom, _)| atom);
        for atom in landed_atoms() {
            let inode = match &atom.what {
                What::Name { clear, set, .. } => {
                    clear.iter().for_each(|entry| tree.set_entry(entry.dir, &entry.name, None));
                    set.iter().for_each(|(entry, inode)| tree.set_entry(entry.dir, &entry.name, Some(*inode)));
                    continue;
                }
                What::Mode(inode, mode) => {
                    tree.set_mode(*inode, *mode);
                    continue;
                }
                What::Size { file, .. } | What::Data { file, .. } => *file,
            };
            let (size, disk) = files.entry(inode).or_insert_with(|| {
                let content = tree.file(inode).unwrap();
                let mut disk = vec![0; FILE_BYTES];
                (content.read(0, &mut disk), disk)
            });
            match &atom.what {
                What::Data { at, bytes, .. } => disk[*at..at + bytes.len()].copy_from_slice(bytes),
                What::Size { from, to, written, .. } => {
                    *size = *to;
                    if to < from {
                        disk[to.next_multiple_of(PAGE)..].fill(0);
                    }
                    if let (Some(garbage), Some(written)) = (self.garbage, written) {
                        let part = written.start.max(*from)..*to;
                        let holds_part =
                            |other: &Atom| other.what.data_of(inode).is_some_and(|data| data.contains(&part.start));
                        if !part.is_empty()
                            && !landed_atoms().any(|other| other.event == atom.event && holds_part(other))
                        {
                            disk[part.clone()].copy_from_slice(&garbage(inode)[part]);
                        }
                    }
                }
                _ => {}
            }
        }
        for (inode, (size, disk)) in files {
            tree.edit_file(inode, 0, |content| *content = disk[..size].into());
        }
        tree
    }
}
