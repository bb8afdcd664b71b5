//! From the live types to format 1.

use super::*;

/// Encodes a case's JSON and its evidence as its body.
pub(in crate::evidence::case) fn write(about: &str, evidence: &live::Evidence) -> Result<Vec<u8>, String> {
    let evidence = Evidence {
        fault_free: trace(&evidence.fault_free),
        rerun: evidence.rerun.as_ref().map(rerun),
        cut: cut(&evidence.cut)?,
        restarts: evidence.recoveries.iter().map(restart).collect::<Result<_, _>>()?,
    };
    postcard::to_stdvec(&(about, evidence)).map_err(|error| error.to_string())
}

fn rerun(rerun: &live::Rerun) -> Rerun {
    let injected = rerun.injected.clone().map(|(injection, call)| (injection.into(), call.into()));
    Rerun { events: events(&rerun.events), epoch_ns: rerun.epoch_ns, injected }
}

fn restart(restart: &live::CrashedRecovery) -> Result<Restart, String> {
    let found = restart.found.as_deref().cloned().map(Into::into);
    Ok(Restart { trace: trace(&restart.trace), carried: restart.carried, cut: cut(&restart.cut)?, found })
}

fn trace(trace: &live::Trace) -> Trace {
    Trace { start: trace.start.clone(), events: events(&trace.events), epoch_ns: trace.epoch_ns }
}

fn events(events: &[live::Event]) -> Vec<Event> {
    events.iter().cloned().map(Into::into).collect()
}

fn cut(cut: &live::Cut) -> Result<Cut, String> {
    Ok(match cut.clone() {
        live::Cut::Crash(live::Model::Kill, crash) => Cut::Crash(Model::Kill, crash.into()),
        live::Cut::Crash(live::Model::Ext4, crash) => Cut::Crash(Model::Ext4, crash.into()),
        live::Cut::Crash(live::Model::Posix, crash) => Cut::Crash(Model::Posix, crash.into()),
        live::Cut::Crash(model, _) => return Err(format!("format 1 cannot hold the disk model {model:?}")),
        live::Cut::Reads(point) => Cut::Reads(point),
        live::Cut::Evicted(crash) => Cut::Evicted(crash.into()),
        live::Cut::Damaged(damage) => Cut::Damaged(damage.into()),
    })
}

impl From<live::Event> for Event {
    fn from(live::Event { at_ns, op, site }: live::Event) -> Self {
        Self { at_ns, op: op.into(), site: site.into() }
    }
}

impl From<live::Op> for Op {
    fn from(op: live::Op) -> Self {
        match op {
            live::Op::Create { at, inode, new, mode } => {
                Self::Create { at: at.map(Into::into), inode, new: new.into(), mode }
            }
            live::Op::Link { at, inode } => Self::Link { at: at.into(), inode },
            live::Op::Unlink { at, inode } => Self::Unlink { at: at.into(), inode },
            live::Op::Rename { from, to, inode, replaced } => {
                Self::Rename { from: from.into(), to: to.into(), inode, replaced }
            }
            live::Op::Exchange { first, second, inodes } => {
                Self::Exchange { first: first.into(), second: second.into(), inodes }
            }
            live::Op::Write { inode, offset, data, mapped } => Self::Write { inode, offset, data, mapped },
            live::Op::Resize { inode, size, by } => Self::Resize { inode, size, by: by.into() },
            live::Op::Chmod { inode, mode } => Self::Chmod { inode, mode },
            live::Op::Touch { inode, mtime_ns } => Self::Touch { inode, mtime_ns },
            live::Op::Sync { target, began } => Self::Sync { target: target.into(), began },
            live::Op::SyncFailed { target, began } => Self::SyncFailed { target: target.into(), began },
            live::Op::Refused { call, errno } => Self::Refused { call: (*call).into(), errno },
            live::Op::Mark(mark) => Self::Mark(Box::new((*mark).into())),
            live::Op::Exit { success } => Self::Exit { success },
            live::Op::ClientExit { success } => Self::ClientExit { success },
        }
    }
}

impl From<live::Entry> for Entry {
    fn from(live::Entry { dir, name }: live::Entry) -> Self {
        Self { dir, name }
    }
}

impl From<live::New> for New {
    fn from(new: live::New) -> Self {
        match new {
            live::New::File => Self::File,
            live::New::Dir => Self::Dir,
            live::New::Symlink(target) => Self::Symlink(target.to_vec()),
        }
    }
}

impl From<live::Resize> for Resize {
    fn from(resize: live::Resize) -> Self {
        match resize {
            live::Resize::Truncate => Self::Truncate,
            live::Resize::Allocate => Self::Allocate,
        }
    }
}

impl From<live::SyncTarget> for SyncTarget {
    fn from(target: live::SyncTarget) -> Self {
        match target {
            live::SyncTarget::Full(inode) => Self::Full(inode),
            live::SyncTarget::Data(inode) => Self::Data(inode),
            live::SyncTarget::Range { inode, start, end } => Self::Range { inode, start, end },
            live::SyncTarget::Everything => Self::Everything,
        }
    }
}

impl From<live::Mark> for Mark {
    fn from(live::Mark { kind, id, class, hash, key, value }: live::Mark) -> Self {
        Self { kind: kind.into(), id, class, hash, key, value }
    }
}

impl From<live::MarkKind> for MarkKind {
    fn from(kind: live::MarkKind) -> Self {
        match kind {
            live::MarkKind::Begin => Self::Begin,
            live::MarkKind::Ack => Self::Ack,
            live::MarkKind::Fail => Self::Fail,
            live::MarkKind::Reject => Self::Reject,
            live::MarkKind::Step => Self::Step,
        }
    }
}

impl From<live::Call> for Call {
    fn from(live::Call { kind, path, bytes }: live::Call) -> Self {
        Self { kind: kind.into(), path, bytes }
    }
}

impl From<live::CallKind> for CallKind {
    fn from(kind: live::CallKind) -> Self {
        match kind {
            live::CallKind::Create => Self::Create,
            live::CallKind::Link => Self::Link,
            live::CallKind::Rename => Self::Rename,
            live::CallKind::Remove => Self::Remove,
            live::CallKind::Write => Self::Write,
            live::CallKind::Truncate => Self::Truncate,
            live::CallKind::Allocate => Self::Allocate,
            live::CallKind::Chmod => Self::Chmod,
            live::CallKind::Sync => Self::Sync,
            live::CallKind::Read => Self::Read,
            live::CallKind::Step => Self::Step,
            live::CallKind::Replace => Self::Replace,
            live::CallKind::Overwrite => Self::Overwrite,
        }
    }
}

impl From<live::Injection> for Injection {
    fn from(live::Injection { kind, skip, effect }: live::Injection) -> Self {
        Self { kind: kind.into(), skip, effect: effect.into() }
    }
}

impl From<live::Effect> for Effect {
    fn from(effect: live::Effect) -> Self {
        match effect {
            live::Effect::Eio => Self::Eio,
            live::Effect::Enospc => Self::Enospc,
            live::Effect::EnospcFromHere => Self::EnospcFromHere,
            live::Effect::Short => Self::Short,
            live::Effect::ShortThenEnospc => Self::ShortThenEnospc,
            live::Effect::Kill => Self::Kill,
        }
    }
}

impl From<live::Crash> for Crash {
    fn from(live::Crash { point, landed }: live::Crash) -> Self {
        Self { point, landed: landed.into() }
    }
}

impl From<live::Landed> for Landed {
    fn from(landed: live::Landed) -> Self {
        match landed {
            live::Landed::Calls { torn_bytes } => Self::Calls { torn_bytes },
            live::Landed::Atoms { whole, partly } => Self::Atoms { whole: whole.to_vec(), partly: partly.to_vec() },
        }
    }
}

impl From<live::Damage> for Damage {
    fn from(damage: live::Damage) -> Self {
        match damage {
            live::Damage::Flip { file, bit } => Self::Flip { file, bit },
            live::Damage::Zero { file, offset, bytes } => Self::Zero { file, offset, bytes },
            live::Damage::Cut { file, len } => Self::Cut { file, len },
            live::Damage::Remove { file } => Self::Remove { file },
            live::Damage::Chosen(index) => Self::Chosen(index),
        }
    }
}

impl From<live::State> for State {
    fn from(live::State { seen, dump, tree }: live::State) -> Self {
        Self { seen: seen.into(), dump, tree }
    }
}

impl From<live::Observation> for Observation {
    fn from(seen: live::Observation) -> Self {
        let live::Observation { have, values, hash, totals, places, rolled_back, facts, is_ledger, text } = seen;
        Self { have, values, hash, totals, places, rolled_back, facts, is_ledger, text }
    }
}
