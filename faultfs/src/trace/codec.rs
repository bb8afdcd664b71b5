//! A trace as case files store it: the starting tree, the events and the epoch. Decoding refuses events whose numbers
//! cannot be true, so that code which indexes or adds with them cannot panic.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Event, Op, SyncTarget, Trace};
use crate::tree::codec::require;
use crate::tree::{Inode, Tree};

impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.start, &self.events, self.epoch_ns).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Trace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (start, events, epoch_ns) = <(Tree, Vec<Event>, i64)>::deserialize(deserializer)?;
        check(&start, &events).map_err(de::Error::custom)?;
        Ok(Self::new(start, events, epoch_ns))
    }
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
