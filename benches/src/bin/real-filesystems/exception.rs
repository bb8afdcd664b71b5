//! The way in which a real filesystem is known to leave its model. It is recognised by allowing that one thing and
//! requiring the tree to be in the model then, so that it is unlikely to hide another.

use faultfs::{Model, Tree};

use crate::image::Filesystem;
use crate::program::{Call, Program};
use crate::snapshot::Snapshot;

/// A state that the model does not allow.
pub struct Stray<'a> {
    pub model: Model,
    pub program: &'a Program,
    pub left: &'a Snapshot,
}

impl Stray<'_> {
    /// The known exception that explains it, if one does.
    pub fn exception(&self, filesystem: Filesystem) -> Option<&'static str> {
        (filesystem == Filesystem::Ext4 && self.dsync_loses_size())
            .then_some("an O_DSYNC write inside unsynced growth loses its size")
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
}
