//! The ways in which real filesystems are known to leave the model. Each is recognised by allowing that one thing and
//! requiring the rest of the tree to be in the model, so that it cannot hide another.

use faultfs::Model;

use crate::image::Filesystem;
use crate::program::{Call, Program};
use crate::snapshot::{Entry, Snapshot};

/// The known exception that explains a state outside the model, if one does.
pub fn known(filesystem: Filesystem, model: Model, program: &Program, left: &Snapshot) -> Option<&'static str> {
    match filesystem {
        Filesystem::Ext4 if size_ends_at_fallocate(model, program, left) => {
            Some("a fallocate that ends inside unsynced growth leaves the size at its end")
        }
        Filesystem::Ext4 if dsync_loses_size(model, program, left) => {
            Some("an O_DSYNC write inside unsynced growth loses its size")
        }
        _ => None,
    }
}

fn size_ends_at_fallocate(model: Model, program: &Program, left: &Snapshot) -> bool {
    let is_end = |size| program.0.iter().any(|call| matches!(call, Call::Allocate { len, .. } if *len == size));
    let mut rest = left.clone();
    for entry in rest.0.values_mut() {
        if matches!(entry, Entry::File { bytes, .. } if is_end(bytes.len() as u64)) {
            *entry = Entry::Any;
        }
    }
    rest.is_allowed(&program.trace(), model)
}

fn dsync_loses_size(model: Model, program: &Program, left: &Snapshot) -> bool {
    let mut weaker = program.clone();
    for (index, call) in weaker.0.iter_mut().enumerate() {
        if let Call::Write { file, offset, len, dsync } = call {
            let before = Program(program.0[..index].to_vec()).trace();
            let size = before.end().read(*file).map_or(0, |bytes| bytes.len() as u64);
            let shrinks = |state: &faultfs::Tree| state.read(*file).is_none_or(|it| (it.len() as u64) < *offset + *len);
            let in_growth = *offset + *len <= size && before.crash_states_at_end(model, 64).trees.iter().any(shrinks);
            *dsync &= !in_growth;
        }
    }
    left.is_allowed(&weaker.trace(), model)
}
