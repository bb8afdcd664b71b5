//! What a run did to the disk: the starting tree, then its file operations and marks in one order, with times.

mod codec;
mod event;
mod failure;
mod reader;
mod said;
mod slow;
mod story;

pub use event::{Entry, Event, Mark, MarkKind, New, Op, Resize, Site, SyncTarget};
pub use failure::SyncFailure;
pub use reader::Reader;
pub use said::{Said, spell, without_styles};
pub use slow::{SlowSyncs, SyncStage};
pub use story::Described;

use crate::tree::{Body, Content, Directory, Node, Tree};

/// A recorded run, from which crash states are built.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// The tree before the run, all of it durable.
    pub start: Tree,
    #[doc(hidden)]
    pub events: Vec<Event>,
    /// The wall clock at the start, which turns an event's time into a modification time.
    #[doc(hidden)]
    pub epoch_ns: i64,
}

impl Trace {
    #[doc(hidden)]
    pub fn new(start: Tree, events: Vec<Event>, epoch_ns: i64) -> Self {
        Self { start, events, epoch_ns }
    }

    /// The tree as it reads after the last event.
    pub fn end(&self) -> Tree {
        Reader::new(self).tree_at(self.events.len()).clone()
    }

    /// The tree as it reads after the first `point` events.
    #[doc(hidden)]
    pub fn tree_at(&self, point: usize) -> Tree {
        let mut tree = self.start.clone();
        for event in &self.events[..point] {
            tree.apply(&event.op, self.wall_ns(event));
        }
        tree
    }

    #[doc(hidden)]
    pub fn wall_ns(&self, event: &Event) -> i64 {
        self.epoch_ns.saturating_add_unsigned(event.at_ns)
    }
}

impl Tree {
    /// Does a whole operation, as a running program sees it.
    #[doc(hidden)]
    pub fn apply(&mut self, op: &Op, wall_ns: i64) {
        match op {
            Op::Create { at, inode, new, mode } => {
                let body = match new {
                    New::File => Body::File(Content::default()),
                    New::Dir => Body::Dir(Directory::default()),
                    New::Symlink(target) => Body::Symlink(target.clone()),
                };
                self.insert(*inode, Node::new(body, *mode, wall_ns));
                if let Some(at) = at {
                    self.set_entry(at.dir, &at.name, Some(*inode));
                }
            }
            Op::Link { at, inode } => self.set_entry(at.dir, &at.name, Some(*inode)),
            Op::Unlink { at, .. } => self.set_entry(at.dir, &at.name, None),
            Op::Rename { from, to, inode, .. } => {
                self.set_entry(from.dir, &from.name, None);
                self.set_entry(to.dir, &to.name, Some(*inode));
            }
            Op::Exchange { first, second, inodes } => {
                self.set_entry(first.dir, &first.name, None);
                self.set_entry(second.dir, &second.name, Some(inodes[0]));
                self.set_entry(first.dir, &first.name, Some(inodes[1]));
            }
            Op::Write { inode, offset, data, .. } => {
                self.edit_file(*inode, wall_ns, |content| content.write_shared(*offset, data));
            }
            Op::Resize { inode, size, .. } => self.edit_file(*inode, wall_ns, |content| content.set_len(*size)),
            Op::Chmod { inode, mode } => self.set_mode(*inode, *mode),
            Op::Touch { inode, mtime_ns } => self.set_mtime(*inode, *mtime_ns),
            Op::Sync { .. }
            | Op::SyncFailed { .. }
            | Op::Refused { .. }
            | Op::Mark(_)
            | Op::Exit { .. }
            | Op::ClientExit { .. } => {}
        }
    }
}
