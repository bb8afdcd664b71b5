use std::sync::Arc;

use faultfs::engine::{CallKind, Effect, Injection};
use faultfs::{FsExt, SimFs};

use super::*;
use crate::evidence::{Damage, Run, sample};

/// Events: 0 empties `f`, 1 writes it, 2 syncs it, 3 acknowledges and 4 exits.
fn overwrite(injection: Option<Injection>) -> Arc<Run> {
    sample::run(sample::tree(&[("f", "old")]), injection, |disk| {
        let mut file = disk.create("f").unwrap();
        file.write_all(b"new").unwrap();
        _ = file.sync_all();
        sample::ack(disk, "1");
    })
}

fn text(tree: &Tree) -> Option<String> {
    tree.read("f").map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn a_cut_gives_its_tree_and_names_the_calls_that_it_lost() {
    let (trace, variation) = (&overwrite(None).trace, Variation::default());
    let power_cut = |point| Cut::Crash(Model::Posix, Crashes::new(trace, Model::Posix, variation).only_forced(point));
    let of = |cut: Cut| (text(&tree(trace, &cut, variation).unwrap()).unwrap(), fates(trace, &cut, variation));
    assert_eq!(of(Cut::Reads(1)), (String::new(), vec![]));
    assert_eq!(of(power_cut(2)), ("old".to_owned(), vec![(0, Fate::Lost), (1, Fate::Lost)]));
    assert_eq!(of(power_cut(3)), ("new".to_owned(), vec![]));
    assert_eq!(of(Cut::Damaged(Damage::Cut { file: 0, len: 1 })), ("n".to_owned(), vec![]));
}

#[test]
fn damage_changes_only_what_it_names_and_what_does_not_fit_gives_no_tree() {
    let whole = sample::tree(&[("e", "other"), ("f", "abcde")]);
    let of = |damage| {
        let tree = damaged(damage, &whole, &whole.paths())?;
        assert_eq!(tree.read("e").unwrap(), b"other");
        Some(text(&tree))
    };
    let left = |text: &str| Some(Some(text.to_owned()));
    assert_eq!(of(Damage::Flip { file: 1, bit: 8 + 5 }), left("aBcde"));
    assert_eq!(of(Damage::Zero { file: 1, offset: 4, bytes: 4 }), left("abcd\0"));
    assert_eq!(of(Damage::Cut { file: 1, len: 9 }), left("abcde"));
    assert_eq!(of(Damage::Remove { file: 1 }), Some(None));
    for damage in [Damage::Flip { file: 1, bit: 40 }, Damage::Remove { file: 2 }, Damage::Chosen(0)] {
        assert_eq!(of(damage), None);
    }
}

#[test]
fn a_garbled_tree_keeps_its_paths_and_sizes_and_no_byte() {
    let whole = sample::tree(&[("empty", ""), ("f", &"x".repeat(5000))]);
    let garbled = garbled(&whole);
    let bytes = garbled.read("f").unwrap();
    assert_eq!((garbled.paths(), bytes.len(), bytes.contains(&b'x')), (whole.paths(), 5000, false));
}

#[test]
fn a_rerun_is_judged_at_each_mark_after_its_failure_and_a_failed_sync_also_without_the_cache() {
    let trace = &overwrite(Some(Injection { kind: CallKind::Sync, skip: 0, effect: Effect::Eio })).trace;
    let of = |fault, trace| -> Vec<_> {
        let trees = of_rerun(fault, trace, 0, Variation::default());
        for (built, cut) in &trees {
            assert_eq!(tree(trace, cut, Variation::default()).as_ref(), Some(built), "a case must build it again");
        }
        trees.iter().map(|(tree, cut)| (cut.point(trace), text(tree).unwrap() == "new")).collect()
    };
    assert_eq!(of(Fault::Errno, trace), [(4, true), (5, true)]);
    assert_eq!(of(Fault::Fsync, trace), [(4, true), (5, true), (4, false), (5, false), (4, false), (5, false)]);
    assert_eq!(of(Fault::Errno, &overwrite(None).trace), [(5, true)]);
}

#[test]
fn a_kill_leaves_writes_at_risk_until_they_are_synced() {
    let trace = &overwrite(None).trace;
    let kills = |from| kills_with_atoms_at_risk(trace, from, Model::Posix, Variation::default());
    assert_eq!((kills(0), text(&trace.tree_at(2)).as_deref()), (vec![2], Some("new")));
    assert!(kills(2).is_empty());
}

#[test]
fn a_sync_in_recovery_covers_what_the_killed_run_wrote() {
    let run = &overwrite(None).trace;
    let sync = |disk: &SimFs| disk.open_read("f").unwrap().sync_all().unwrap();
    let trace = joined(run, 2, &sample::run(run.tree_at(2), None, sync).trace);
    let crashes = Crashes::new(&trace, Model::Posix, Variation::default());
    let durable = |point| text(&crashes.tree(&crashes.only_forced(point)).unwrap()).unwrap();
    assert_eq!([durable(2), durable(3)], ["old", "new"]);
}
