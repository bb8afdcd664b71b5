//! What `btrfs` allows beyond `posix`, and what it does not.

use std::collections::BTreeSet;

use faultfs::Model;

use crate::notation::{print_tree, trace};

fn trees(start: &str, calls: &[&str], model: Model) -> BTreeSet<String> {
    let states = trace(start, calls).crash_states_at_end(model, 1000);
    assert!(states.complete);
    states.trees.iter().map(print_tree).collect()
}

fn beyond_posix(start: &str, calls: &[&str]) -> Vec<String> {
    trees(start, calls, Model::Btrfs).difference(&trees(start, calls, Model::Posix)).cloned().collect()
}

/// Each is a random program on a real image, less the calls that do not matter.
#[test]
fn it_has_the_states_that_real_btrfs_gave() {
    let seen: [(&[&str], &str); 7] = [
        (&["unlink a", "create a", "append a n1", "rename a c", "fdatasync c"], "a=x9 b=y1 c=n1 d/ d/a=z1"),
        (&["rename a c", "unlink c", "create c", "append c n1", "fsync c"], "a=x9 b=y1 c=n1 d/ d/a=z1"),
        (&["create c", "link c d/b", "unlink d/b", "fsync d"], "a=x9 b=y1 d/ d/a=z1"),
        (&["rename d/a b", "unlink b", "fsync ."], "a=x9 d/ d/a=z1"),
        (&["rename d/a a", "rename a c", "fsync c"], "a=x9 b=y1 c=z1 d/"),
        (&["rename d/a b", "unlink b", "create d/a", "fdatasync d/a"], "a=x9 b=y1 d/ d/a="),
        (&["create a", "append a n4", "link a d/b", "fsync d"], "a=x4 b=y1 d/ d/a=z1 d/b=x4"),
    ];
    for (calls, tree) in seen {
        assert!(beyond_posix("a=x9 b=y1 d/ d/a=z1", calls).iter().any(|it| it == tree), "{calls:?}");
    }
}

#[test]
fn a_replacement_by_rename_stays_atomic() {
    let save = ["create t", "append t n1", "fsync t", "rename t f", "fsync ."];
    let trace = trace("f=o1", &save.repeat(3));
    assert_eq!(trace.crash_states(Model::Btrfs, 100).trees, trace.crash_states(Model::Posix, 100).trees);
    assert!(beyond_posix("a=x1", &["rename a b"]).is_empty());
    assert!(beyond_posix("a=x1", &["rename a b", "fsync .", "rename b c"]).is_empty());
}

#[test]
fn a_file_that_is_renamed_twice_can_keep_its_first_name() {
    assert_eq!(beyond_posix("a=x1", &["rename a b", "rename b c"]), ["a=x1 b=x1", "a=x1 c=x1"]);
}

#[test]
fn old_bytes_come_back_at_a_new_size_only_once_it_is_set_and_until_a_sync() {
    assert_eq!(beyond_posix("f=o9", &["create f", "append f n4", "append f n2"]), ["f=o4", "f=o6"]);
    assert!(beyond_posix("f=o9", &["create f", "fdatasync f", "append f n4"]).is_empty());
    let trace = trace("f=o9 g=", &["create f", "fsync g", "append f n4"]);
    let crashes = faultfs::engine::Crashes::new(&trace, Model::Btrfs, faultfs::engine::Switches::default());
    let samples = crashes.sample(0, 1, 20);
    let old = samples.iter().find(|sample| print_tree(&sample.tree) == "f=o4 g=").unwrap();
    assert_eq!(old.crashes.iter().map(|crash| crash.point).collect::<Vec<_>>(), [3]);
}
