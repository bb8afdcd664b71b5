//! What a system call asks for, whichever of its many forms the program used.

use super::kernel::ipc::Ipc;
use super::resolve::Found;

pub(super) enum Request {
    /// Nothing that concerns a file.
    Harmless,
    Open {
        at: Found,
        flags: i32,
    },
    /// A new name for something of this `S_IFMT` type.
    Make {
        at: Found,
        format: u32,
    },
    Link {
        from: Found,
        to: Found,
    },
    Remove {
        at: Found,
        dir: bool,
    },
    Rename {
        from: Found,
        to: Found,
        flags: u32,
    },
    /// By path, or through the descriptor `fd`.
    Truncate {
        at: Found,
        fd: Option<i32>,
        size: i64,
    },
    Allocate {
        at: Found,
        fd: i32,
        mode: i32,
        offset: i64,
        length: i64,
    },
    Set {
        at: Found,
        attribute: Attribute,
    },
    Write(Write),
    Read {
        fd: i32,
    },
    Sync {
        fd: i32,
        data_only: bool,
    },
    /// Of every filesystem, or of the one that holds `fd`.
    SyncAll {
        fd: Option<i32>,
    },
    SyncMapping {
        address: u64,
        length: u64,
        flags: i32,
    },
    MapShared {
        fd: i32,
        writable: bool,
    },
    MakeWritable {
        address: u64,
        length: u64,
    },
    GetIpc {
        kind: Ipc,
        key: i32,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Attribute {
    Mode(u32),
    Times,
    /// The owner or an extended attribute. No tree holds these, but they can change the mode.
    Other,
}

pub(super) struct Write {
    pub(super) fd: i32,
    pub(super) source: Source,
    /// With none, the descriptor's position.
    pub(super) offset: Option<i64>,
    /// The `RWF_` flags.
    pub(super) flags: i32,
}

/// Where a write's bytes come from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Buffer {
        address: u64,
        length: u64,
    },
    Vectors {
        address: u64,
        count: u64,
    },
    /// Another descriptor. The length is in the argument numbered `length_argument`.
    Copy {
        fd: i32,
        offset: Option<i64>,
        length: u64,
        length_argument: usize,
        one_filesystem: bool,
    },
}
