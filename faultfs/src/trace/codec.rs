//! A trace as case files store it: the starting tree, the events, the epoch, any real modification times and any
//! threads. Decoding refuses events whose numbers cannot be true, so that code which indexes or adds with them
//! cannot panic.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Event, New, Op, SyncTarget, Trace};
use crate::tree::codec::{MAX_DEPTH, require};
use crate::tree::{Inode, Tree};

impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { start, events, epoch_ns, mtimes, threads } = self;
        match (mtimes.is_empty(), threads.is_empty()) {
            (true, true) => (start, events, epoch_ns).serialize(serializer),
            (false, true) => (start, events, epoch_ns, mtimes).serialize(serializer),
            (_, false) => (start, events, epoch_ns, mtimes, threads).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Trace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let trace = deserializer.deserialize_tuple(3, Parts)?;
        trace.check().map_err(de::Error::custom)?;
        Ok(trace)
    }
}

/// Reads three parts, and more where the encoding says how many there are, as that of case files does.
struct Parts;

impl<'de> de::Visitor<'de> for Parts {
    type Value = Trace;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a trace")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut parts: A) -> Result<Trace, A::Error> {
        let missing = |index| de::Error::invalid_length(index, &self);
        let start = parts.next_element()?.ok_or_else(|| missing(0))?;
        let events = parts.next_element()?.ok_or_else(|| missing(1))?;
        let epoch_ns = parts.next_element()?.ok_or_else(|| missing(2))?;
        let trace = Trace::new(start, events, epoch_ns).with_mtimes(parts.next_element()?.unwrap_or_default());
        Ok(trace.with_threads(parts.next_element()?.unwrap_or_default()))
    }
}

impl Trace {
    /// Says what cannot be true of a trace that was put together from stored parts.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), &'static str> {
        check(&self.start, &self.events)?;
        check_depth(&self.start, &self.events)
    }
}

/// Refuses a trace that nests directories deeper than a path can reach, since each change costs time in its depth.
fn check_depth(start: &Tree, events: &[Event]) -> Result<(), &'static str> {
    // Each directory's parent, and the most levels that it has ever had below it.
    let mut dirs = BTreeMap::<Inode, (Option<Inode>, usize)>::new();
    let mut place = |dir: Inode, parent: Inode| {
        let known = dirs.entry(dir).or_default();
        known.0 = Some(parent);
        let (mut above, mut levels) = *known;
        while let Some(parent) = above {
            levels += 1;
            require(levels <= MAX_DEPTH, "directories are nested more than 2,048 deep")?;
            let known = dirs.entry(parent).or_default();
            (above, known.1) = (known.0.filter(|_| known.1 < levels), known.1.max(levels));
        }
        Ok(())
    };
    let mut is_dir = BTreeSet::new();
    let mut unvisited = vec![Inode::ROOT];
    while let Some(parent) = unvisited.pop() {
        for (_, dir) in
            start.dir(parent).into_iter().flat_map(|it| it.iter()).filter(|(_, it)| start.dir(*it).is_some())
        {
            place(dir, parent)?;
            unvisited.push(dir);
        }
    }
    for event in events {
        let moves = match &event.op {
            Op::Create { at, inode, new: New::Dir, .. } => {
                is_dir.insert(*inode);
                [at.as_ref().map(|at| (*inode, at.dir)), None]
            }
            Op::Link { at, inode } | Op::Rename { to: at, inode, .. } => [Some((*inode, at.dir)), None],
            Op::Exchange { first, second, inodes } => [Some((inodes[0], second.dir)), Some((inodes[1], first.dir))],
            _ => continue,
        };
        for (dir, parent) in
            moves.into_iter().flatten().filter(|(it, _)| is_dir.contains(it) || start.dir(*it).is_some())
        {
            place(dir, parent)?;
        }
    }
    Ok(())
}

fn check(start: &Tree, events: &[Event]) -> Result<(), &'static str> {
    require(events.is_sorted_by_key(|event| event.at_ns), "time goes back")?;
    let fits = |end: u64| require(i64::try_from(end).is_ok(), "a file is larger than any can be");
    let mut created = BTreeSet::<Inode>::new();
    for (index, event) in events.iter().enumerate() {
        match &event.op {
            Op::Create { inode, .. } => {
                let fresh = inode.0 < u32::MAX && start.node(*inode).is_none() && created.insert(*inode);
                require(fresh, "a new inode has an id that is taken")?;
            }
            Op::Write { offset, data, .. } => fits(offset.saturating_add(data.len() as u64))?,
            Op::Resize { size, .. } => fits(*size)?,
            Op::Sync { target, began } | Op::SyncFailed { target, began } => {
                require(*began <= index, "a sync begins after it ends")?;
                if let SyncTarget::Range { start, end, .. } = target {
                    require(start <= end, "a synced range ends before it starts")?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}
