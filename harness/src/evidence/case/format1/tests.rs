//! Format 1 against the bytes that release 0.1.0 wrote.

use std::path::Path;

use serde_json::Value;

use super::live::*;
use super::{Bytes, Inode, Name, Tree, read};
use crate::evidence::case::{About, MAGIC};

/// No run makes this one. It is [`every_op`], [`every_cut`] and [`whole_state`] in the release's encoding, and its
/// JSON gives the settings that the other cases leave open.
const EVERY_VARIANT: &[u8] = include_bytes!("../../../../tests/cases/format-1/every-variant.case");

fn body(case: &[u8]) -> &[u8] {
    &case[MAGIC.len() + 1 + 16..]
}

fn released_cases() -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/format-1");
    folder.read_dir().unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect()
}

fn every_op() -> Vec<Op> {
    use CallKind::*;
    let at = |name| Entry { dir: Inode::ROOT, name: Name::new(name).unwrap() };
    let (inode, other) = (Inode(1), Inode(2));
    let mut ops = vec![
        Op::Create { at: None, inode, new: New::File, mode: 0o644 },
        Op::Create { at: Some(at("dir")), inode: other, new: New::Dir, mode: 0o755 },
        Op::Create { at: Some(at("link")), inode: Inode(3), new: New::Symlink(b"dir"[..].into()), mode: 0o777 },
        Op::Link { at: at("a"), inode },
        Op::Rename { from: at("a"), to: at("link"), inode, replaced: Some(Inode(3)) },
        Op::Exchange { first: at("link"), second: at("dir"), inodes: [inode, other] },
        Op::Unlink { at: at("link"), inode: other },
        Op::Write { inode, offset: 300, data: Bytes::from_static(b"\xffdata"), mapped: true },
        Op::Resize { inode, size: 4, by: Resize::Truncate },
        Op::Resize { inode, size: 5000, by: Resize::Allocate },
        Op::Chmod { inode, mode: 0o600 },
        Op::Touch { inode, mtime_ns: -7 },
        Op::Sync { target: SyncTarget::Full(inode), began: 2 },
        Op::Sync { target: SyncTarget::Data(inode), began: 3 },
        Op::Sync { target: SyncTarget::Range { inode, start: 4, end: 5 }, began: 6 },
        Op::SyncFailed { target: SyncTarget::Everything, began: 7 },
        Op::Exit { success: true },
        Op::ClientExit { success: false },
    ];
    for kind in [Create, Link, Rename, Remove, Write, Truncate, Allocate, Chmod, Sync, Read, Step, Replace, Overwrite] {
        ops.push(Op::Refused { call: Box::new(Call::new(kind, "path", 9)), errno: Some(5) });
    }
    for kind in [MarkKind::Begin, MarkKind::Ack, MarkKind::Fail, MarkKind::Reject, MarkKind::Step] {
        let mut mark = Mark::new(kind, "id");
        [mark.class, mark.hash] = ["class", "hash"].map(|it| Some(it.into()));
        mark.writes.push(("key".into(), Some("value".into())));
        ops.push(Op::Mark(Box::new(mark)));
    }
    ops
}

fn every_cut() -> Vec<Cut> {
    let calls = Crash { point: 1, landed: Landed::Calls { torn_bytes: 2 } };
    let atoms = Crash { point: 3, landed: Landed::Atoms { whole: [0..1, 2..4].into(), partly: [(5, 6)].into() } };
    vec![
        Cut::Crash(Model::Kill, calls),
        Cut::Crash(Model::Ext4, atoms.clone()),
        Cut::Crash(Model::Posix, atoms.clone()),
        Cut::Reads(7),
        Cut::Evicted(atoms),
        Cut::Damaged(Damage::Flip { file: 1, bit: 2 }),
        Cut::Damaged(Damage::Zero { file: 1, offset: 2, bytes: 3 }),
        Cut::Damaged(Damage::Cut { file: 1, len: 2 }),
        Cut::Damaged(Damage::Remove { file: 1 }),
        Cut::Damaged(Damage::Chosen(1)),
    ]
}

fn whole_state() -> State {
    let seen = Observation::of_text(b"text".to_vec()).have(["a", "b"]).value("key", "value").hash("hash");
    let seen = seen.total("gold", 5).place("sword", "bag").rolled_back("a").fact("fact", "true");
    State::new(seen, Some(Tree::new()))
}

fn is_same_cut(first: &Cut, second: &Cut) -> bool {
    match (first, second) {
        (Cut::Crash(model, crash), Cut::Crash(other_model, other)) => (model, crash) == (other_model, other),
        (Cut::Reads(point), Cut::Reads(other)) => point == other,
        (Cut::Evicted(crash), Cut::Evicted(other)) => crash == other,
        (Cut::Damaged(damage), Cut::Damaged(other)) => damage == other,
        _ => false,
    }
}

/// Whether `today` has all that `stored` has. It may have more fields.
fn keeps(today: &Value, stored: &Value) -> bool {
    match (today, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| keeps(&today[name], field)),
        (Value::Array(today), Value::Array(stored)) => {
            today.len() == stored.len() && today.iter().zip(stored).all(|(today, stored)| keeps(today, stored))
        }
        _ => today == stored,
    }
}

#[test]
fn every_variant_and_field_keeps_its_meaning() {
    let (_, evidence) = read(body(EVERY_VARIANT)).unwrap();
    let events = &evidence.fault_free.events;
    assert_eq!(events.iter().map(|event| event.op.clone()).collect::<Vec<_>>(), every_op());
    assert_eq!((events[1].at_ns, &*events[1].site.to_string(), evidence.fault_free.epoch_ns), (1, "save.rs:4", -8));

    let injection = Injection { kind: CallKind::Write, skip: 2, effect: Effect::ShortThenEnospc };
    assert_eq!(evidence.rerun.unwrap().injected, Some((injection, Call::new(CallKind::Write, "path", 9))));

    assert_eq!(evidence.recoveries.len(), every_cut().len());
    for (index, (restart, cut)) in evidence.recoveries.iter().zip(every_cut()).enumerate() {
        assert!(is_same_cut(&restart.cut, &cut), "cut {index}");
    }
    let (found, whole) = (evidence.recoveries[0].found.as_ref().unwrap(), whole_state());
    // The format holds none of the text that `dump` stands for.
    let seen = Observation { text: Vec::new(), ..whole.seen };
    assert_eq!((&found.seen, found.dump, found.tree.is_some()), (&seen, whole.dump, true));
}

#[test]
fn every_effect_keeps_its_number() {
    use Effect::*;
    for (number, effect) in (0..).zip([Eio, Enospc, EnospcFromHere, Short, ShortThenEnospc, Kill]) {
        assert_eq!(Effect::from(postcard::from_bytes::<super::Effect>(&[number]).unwrap()), effect);
    }
}

/// A field that is renamed would otherwise take its default in silence.
#[test]
fn nothing_in_the_json_of_a_released_case_is_dropped() {
    for case in released_cases() {
        let (stored, _) = read(body(&case)).unwrap();
        let today = serde_json::to_value(serde_json::from_str::<About>(stored).unwrap()).unwrap();
        assert!(keeps(&today, &serde_json::from_str(stored).unwrap()), "{stored}\nis read as\n{today}");
    }
}
