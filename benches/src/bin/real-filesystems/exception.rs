//! The ways in which real filesystems are known to leave the model. Each is recognised by allowing that one thing and
//! requiring the rest of the tree to be in the model, so that it is unlikely to hide another.

use faultfs::engine::Op;
use faultfs::{Model, Tree};

use crate::image::Filesystem;
use crate::program::{Call, Program};
use crate::snapshot::{Entry, Snapshot};

/// A state that the model does not allow.
pub struct Stray<'a> {
    pub model: Model,
    pub program: &'a Program,
    pub left: &'a Snapshot,
}

impl Stray<'_> {
    /// The known exception that explains it, if one does.
    pub fn exception(&self, filesystem: Filesystem) -> Option<&'static str> {
        Some(match filesystem {
            Filesystem::Ext4 if self.size_ends_at_fallocate() => {
                "a fallocate that ends inside unsynced growth leaves the size at its end"
            }
            Filesystem::Ext4 if self.dsync_loses_size() => "an O_DSYNC write inside unsynced growth loses its size",
            Filesystem::Ext4 if self.truncate_lands_alone() => {
                "a truncate inside unsynced growth lands without the bytes of its last sector"
            }
            Filesystem::Btrfs if self.is_allowed_but_for(old_bytes_return) => {
                "a file that was emptied and rewritten has its new size and its old bytes"
            }
            Filesystem::Btrfs if self.names_land_out_of_order(self.left) => {
                "a name or an inode that changes several times around a sync lands out of order"
            }
            Filesystem::Btrfs if self.names_land_out_of_order(&self.without(old_bytes_return)) => {
                "old bytes return and names land out of order"
            }
            _ => return None,
        })
    }

    /// Whether the tree is in the model but for the files in which some call explains the bytes.
    fn is_allowed_but_for(&self, explains: impl Fn(Call, &[u8]) -> bool) -> bool {
        self.without(explains).is_allowed(&self.program.trace(), self.model)
    }

    fn without(&self, explains: impl Fn(Call, &[u8]) -> bool) -> Snapshot {
        let mut rest = self.left.clone();
        for entry in rest.0.values_mut() {
            if matches!(entry, Entry::File { bytes, .. } if self.program.0.iter().any(|call| explains(*call, bytes))) {
                *entry = Entry::Any;
            }
        }
        rest
    }

    fn size_ends_at_fallocate(&self) -> bool {
        self.is_allowed_but_for(|call, bytes| matches!(call, Call::Allocate { len, .. } if len == bytes.len() as u64))
    }

    fn truncate_lands_alone(&self) -> bool {
        self.left.is_allowed(&self.program.trace(), Model::Posix)
            && self.is_allowed_but_for(|call, bytes| {
                matches!(call, Call::Truncate { len, .. } if len == bytes.len() as u64) && bytes.ends_with(&[0])
            })
    }

    fn dsync_loses_size(&self) -> bool {
        let mut weaker = self.program.clone();
        for (index, call) in weaker.0.iter_mut().enumerate() {
            if let Call::Write { file, offset, len, dsync } = call {
                let before = Program(self.program.0[..index].to_vec()).trace();
                let reaches = |tree: &Tree| tree.read(*file).is_some_and(|it| it.len() as u64 >= *offset + *len);
                let may_be_shorter = !before.crash_states_at_end(self.model, 64).trees.iter().all(reaches);
                *dsync &= !(reaches(&before.end()) && may_be_shorter);
            }
        }
        self.left.is_allowed(&weaker.trace(), self.model)
    }

    /// Each path, taken alone, must still be something that the model allows once directory syncs get no credit.
    fn names_land_out_of_order(&self, left: &Snapshot) -> bool {
        let mut weaker = self.program.clone();
        weaker.0.iter_mut().filter(|call| matches!(call, Call::SyncDir(_))).for_each(|call| *call = Call::Bystander);
        self.changes_something_twice() && left.is_allowed_path_by_path(&weaker.trace(), self.model)
    }

    fn changes_something_twice(&self) -> bool {
        let (trace, mut names, mut inodes) = (self.program.trace(), Vec::new(), Vec::new());
        trace.events.iter().any(|event| {
            let (its_names, its_inodes) = match &event.op {
                Op::Create { at: Some(at), inode, .. } | Op::Link { at, inode } | Op::Unlink { at, inode } => {
                    (vec![at], vec![*inode])
                }
                Op::Rename { from, to, inode, replaced } => (vec![from, to], vec![*inode, replaced.unwrap_or(*inode)]),
                Op::Exchange { first, second, inodes } => (vec![first, second], inodes.to_vec()),
                _ => return false,
            };
            let again =
                its_names.iter().any(|it| names.contains(it)) || its_inodes.iter().any(|it| inodes.contains(it));
            names.extend(its_names);
            inodes.extend(its_inodes);
            again
        })
    }
}

fn old_bytes_return(call: Call, bytes: &[u8]) -> bool {
    // Only the starting tree is in lower case.
    let is_old = bytes.first().is_some_and(u8::is_ascii_lowercase);
    matches!(call, Call::Put { len, .. } if len == bytes.len() as u64) && is_old
}
