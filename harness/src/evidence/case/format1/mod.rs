//! What a case of format 1 holds after its JSON. It is read, and no longer written.
//!
//! Postcard stores no names or lengths for fields and variants, so nothing here may be added, removed or reordered.
//! Each type is a copy of the live type of the same name, which is free to change. [`Tree`], [`Inode`] and [`Name`]
//! are not copied, because `faultfs` keeps their encoding fixed.

mod read;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use faultfs::Tree;
use faultfs::engine::{Bytes, Inode, Name};
use serde::Deserialize;

pub(super) use read::read;

#[derive(Deserialize)]
struct Evidence {
    fault_free: Trace,
    rerun: Option<Rerun>,
    cut: Cut,
    restarts: Vec<Restart>,
}

#[derive(Deserialize)]
struct Rerun {
    events: Vec<Event>,
    epoch_ns: i64,
    injected: Option<(Injection, Call)>,
}

#[derive(Deserialize)]
struct Restart {
    trace: Trace,
    carried: Option<usize>,
    cut: Cut,
    found: Option<State>,
}

#[derive(Deserialize)]
struct Trace {
    start: Tree,
    events: Vec<Event>,
    epoch_ns: i64,
}

#[derive(Deserialize)]
struct Event {
    at_ns: u64,
    op: Op,
    /// `file:line`.
    site: Option<String>,
}

#[derive(Deserialize)]
enum Op {
    Create { at: Option<Entry>, inode: Inode, new: New, mode: u32 },
    Link { at: Entry, inode: Inode },
    Unlink { at: Entry, inode: Inode },
    Rename { from: Entry, to: Entry, inode: Inode, replaced: Option<Inode> },
    Exchange { first: Entry, second: Entry, inodes: [Inode; 2] },
    Write { inode: Inode, offset: u64, data: Bytes, mapped: bool },
    Resize { inode: Inode, size: u64, by: Resize },
    Chmod { inode: Inode, mode: u32 },
    Touch { inode: Inode, mtime_ns: i64 },
    Sync { target: SyncTarget, began: usize },
    SyncFailed { target: SyncTarget, began: usize },
    Refused { call: Call, errno: Option<i32> },
    Mark(Box<Mark>),
    Exit { success: bool },
    ClientExit { success: bool },
}

#[derive(Deserialize)]
struct Entry {
    dir: Inode,
    name: Name,
}

#[derive(Deserialize)]
enum New {
    File,
    Dir,
    Symlink(Vec<u8>),
}

#[derive(Deserialize)]
enum Resize {
    Truncate,
    Allocate,
}

#[derive(Deserialize)]
enum SyncTarget {
    Full(Inode),
    Data(Inode),
    Range { inode: Inode, start: u64, end: u64 },
    Everything,
}

#[derive(Deserialize)]
struct Mark {
    kind: MarkKind,
    id: String,
    class: Option<String>,
    hash: Option<String>,
    key: Option<String>,
    value: Option<String>,
}

#[derive(Deserialize)]
enum MarkKind {
    Begin,
    Ack,
    Fail,
    Reject,
    Step,
}

#[derive(Deserialize)]
struct Call {
    kind: CallKind,
    path: String,
    bytes: u64,
}

#[derive(Deserialize)]
enum CallKind {
    Create,
    Link,
    Rename,
    Remove,
    Write,
    Truncate,
    Allocate,
    Chmod,
    Sync,
    Read,
    Step,
    Replace,
    Overwrite,
}

#[derive(Deserialize)]
struct Injection {
    kind: CallKind,
    skip: u64,
    effect: Effect,
}

#[derive(Deserialize)]
enum Effect {
    Eio,
    Enospc,
    EnospcFromHere,
    Short,
    ShortThenEnospc,
    Kill,
}

#[derive(Deserialize)]
enum Cut {
    Crash(Model, Crash),
    Reads(usize),
    Evicted(Crash),
    Damaged(Damage),
}

#[derive(Deserialize)]
enum Model {
    Kill,
    Ext4,
    Posix,
}

#[derive(Deserialize)]
struct Crash {
    point: usize,
    landed: Landed,
}

/// Atoms are stored by number, so the way in which `faultfs` numbers them is part of the format.
#[derive(Deserialize)]
enum Landed {
    Calls { torn_bytes: u64 },
    Atoms { whole: Vec<Range<u32>>, partly: Vec<(u32, u64)> },
}

#[derive(Deserialize)]
enum Damage {
    Flip { file: usize, bit: u64 },
    Zero { file: usize, offset: u64, bytes: u32 },
    Cut { file: usize, len: u64 },
    Remove { file: usize },
    Chosen(usize),
}

#[derive(Deserialize)]
struct State {
    seen: Observation,
    /// Compared with the digest of what today's recovery finds, so how that is computed is part of the format.
    dump: u128,
    tree: Option<Tree>,
}

#[derive(Deserialize)]
struct Observation {
    have: Vec<Box<str>>,
    values: BTreeMap<String, String>,
    hash: Option<String>,
    totals: BTreeMap<String, String>,
    places: Vec<(String, String)>,
    rolled_back: Option<String>,
    facts: BTreeMap<String, String>,
    is_ledger: bool,
    text: Vec<u8>,
}

/// The types of today, under one name.
mod live {
    pub(super) use faultfs::engine::{
        Call, CallKind, Crash, Effect, Entry, Event, Injection, Landed, Mark, MarkKind, New, Op, Resize, SyncTarget,
    };
    pub(super) use faultfs::{Model, Trace};

    pub(super) use crate::evidence::{CrashedRecovery, Cut, Damage, Evidence, Rerun, State};
    pub(super) use crate::scenario::Observation;
}
