//! What a killed process leaves: a prefix of its calls, and perhaps the first pages of the write that it was in.

use std::ops::ControlFlow;

use super::{Crash, Landed};
use crate::trace::{Op, Reader, Trace};
use crate::tree::{MAX_FILE_BYTES, PAGE_BYTES, Tree};

pub fn crash(point: usize, torn_bytes: u64) -> Crash {
    Crash { point, landed: Landed::Calls { torn_bytes } }
}

/// Whether an event is of a kind that can change a tree's paths, contents or modes.
pub fn changes_tree(op: &Op) -> bool {
    !matches!(
        op,
        Op::Touch { .. }
            | Op::Sync { .. }
            | Op::SyncFailed { .. }
            | Op::Uncredited { .. }
            | Op::Refused { .. }
            | Op::Mark(_)
            | Op::Exit { .. }
            | Op::ClientExit { .. }
    )
}

/// Whether a kill can leave the first `point` events. Stores that were found together are in the order of their
/// offsets, not the one in which they were made, so a cut among them could be a state that never was.
pub fn is_point(trace: &Trace, point: usize) -> bool {
    let is_store =
        |index: usize| matches!(trace.events.get(index).map(|event| &event.op), Some(Op::Write { mapped: true, .. }));
    !(is_store(point) && point.checked_sub(1).is_some_and(is_store))
}

/// Whether more than one byte of a mapping was ever found changed at once, which may have taken several stores.
pub fn misses_stores(trace: &Trace) -> bool {
    let is_several = |op: &Op| matches!(op, Op::Write { mapped: true, data, .. } if data.len() > 1);
    trace.events.iter().enumerate().any(|(point, event)| is_several(&event.op) || !is_point(trace, point))
}

/// The lengths at which the event at a point can be cut short: one for each page boundary inside a write.
pub fn tears(trace: &Trace, point: usize) -> impl ExactSizeIterator<Item = u64> + use<> {
    let (first, len) = match trace.events.get(point).map(|event| &event.op) {
        Some(Op::Write { offset, data, mapped: false, .. }) if *offset <= MAX_FILE_BYTES => {
            (PAGE_BYTES - offset % PAGE_BYTES, data.len())
        }
        _ => (0, 0),
    };
    (first as usize..len).step_by(PAGE_BYTES as usize).map(|len| len as u64)
}

pub fn each<B>(trace: &Trace, from: usize, mut visit: impl FnMut(&Crash, &Tree) -> ControlFlow<B>) -> ControlFlow<B> {
    let mut replay = Replay::new(trace);
    for point in (from..=trace.events.len()).filter(|point| is_point(trace, *point)) {
        let (mut tree, mut written) = (replay.reader.tree_at(point).clone(), 0);
        visit(&crash(point, 0), &tree)?;
        for torn_bytes in tears(trace, point) {
            replay.write_part(&mut tree, written, torn_bytes);
            written = torn_bytes;
            visit(&crash(point, torn_bytes), &tree)?;
        }
    }
    ControlFlow::Continue(())
}

/// A sweep over the kills of a trace.
#[derive(Clone)]
pub struct Replay<'t> {
    trace: &'t Trace,
    reader: Reader<'t>,
}

impl<'t> Replay<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, reader: Reader::new(trace) }
    }

    /// Moves on to a crash and gives its tree, or nothing if it is no legal state.
    pub fn tree_of(&mut self, crash: &Crash) -> Option<Tree> {
        let Landed::Calls { torn_bytes } = crash.landed else { return None };
        let is_tear = torn_bytes == 0 || tears(self.trace, crash.point).any(|len| len == torn_bytes);
        if !is_tear || !(self.reader.point()..=self.trace.events.len()).contains(&crash.point) {
            return None;
        }
        let mut tree = self.reader.tree_at(crash.point).clone();
        if torn_bytes > 0 {
            self.write_part(&mut tree, 0, torn_bytes);
        }
        Some(tree)
    }

    /// Applies the bytes `from..to` of the write at the point.
    fn write_part(&self, tree: &mut Tree, from: u64, to: u64) {
        let event = &self.trace.events[self.reader.point()];
        if let Op::Write { inode, offset, data, .. } = &event.op {
            let part = &data[from as usize..to as usize];
            tree.edit_file(*inode, self.trace.wall_ns(event), |content| content.write(offset + from, part));
        }
    }
}
