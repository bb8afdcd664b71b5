use super::*;
use crate::scenario::Judge::{Dump, Files};

#[test]
fn the_next_commit_is_right_only_once_it_has_made_a_call() {
    for mode in [Files, Dump] {
        let states = ["o=x", "o=x k=v", "o=x", "o=x"];
        judged(mode, "write; ACK 1; BEGIN 2; |; write; ACK 2", &states, &[("o=x", "durability")]);
        judged(mode, "write; ACK 1; write; |; BEGIN 2; ACK 2", &states, &[("o=x", "right"), ("o=x k=y", "hash")]);
    }
}

#[test]
fn only_the_ends_of_a_span_are_known() {
    let states = ["f=0", "f=1", "f=2", "f=2"];
    let (before, inside) =
        ("BEGIN 1; BEGIN 2; write; |; ACK 1; write; ACK 2", "BEGIN 1; BEGIN 2; write; ACK 1; |; write; ACK 2");
    for (mode, garbage) in [(Files, "hash"), (Dump, "undecided")] {
        judged(mode, before, &states, &[("f=0", "right"), ("f=1", "undecided"), ("f=2", "right"), ("f=x", garbage)]);
        judged(mode, inside, &states, &[("f=0", "durability"), ("f=1", "undecided")]);
        judged(mode, inside, &["f=0", "f=0", "f=2", "f=2"], &[("f=0", "undecided")]);
        judged(mode, &inside.replace('|', ""), &states, &[("f=1", "durability"), ("f=x", "hash")]);
    }
}

#[test]
fn a_stray_begin_overlaps_nothing() {
    judged(Dump, "BEGIN x; write; ACK 1; write; |; ACK 2", &["f=0", "f=1", "f=2", "f=2"], &[("f=x", "hash")]);
}

#[test]
fn a_lost_delete_is_a_finding_only_where_removing_was_all() {
    judged(Files, "write; ACK 1", &["t=s", "", ""], &[("t=s", "durability"), ("u=s", "right")]);
    let standard = standard(Files, "write; ACK 1", &["lock=s f=0", "f=1", "f=1"]);
    let ruling = standard.judge(&state("lock=s f=1", Files), Moment::at(&standard.history, 2));
    assert_eq!((ruling.violations.len(), ruling.notes.len()), (0, 1));
}

#[test]
fn a_removed_file_pairs_with_the_one_that_took_its_content() {
    let moved = [("A=1 b=2", "right"), ("a=1 B=2", "right"), ("a=1 A=1", "hash"), ("b=2", "hash")];
    judged(Files, "write; |; ACK 1", &["a=1 b=2", "A=1 B=2", "A=1 B=2"], &moved);
    let packed = [("a=1 b=2", "right"), ("b=2 z=3", "right"), ("b=2", "hash")];
    judged(Files, "write; |; ACK 1", &["a=1 b=2", "z=3", "z=3"], &packed);
}

#[test]
fn what_failed_may_be_there_or_not() {
    let states = ["a=0 b=0", "a=1 b=0", "a=1 b=2", "a=1 b=2"];
    judged(Dump, "write; FAIL 1; |; write; ACK 2", &states, &[("a=0 b=0", "right"), ("a=1 b=0", "right")]);
    judged(Dump, "write; FAIL 1; write; ACK 2", &states, &[("a=0 b=2", "undecided"), ("a=1 b=0", "durability")]);
    judged(Dump, "write; FAIL 1; sync; ACK 1", &["f=0", "f=1", "f=1", "f=1"], &[("f=0", "durability")]);
}

#[test]
fn a_rejected_change_is_a_phantom() {
    let mut standard = standard(Dump, "BEGIN 1; write; REJECT 1; BEGIN 2; ACK 2", &["f=0", "f=1", "f=1"]);
    let history = Arc::clone(&standard.history);
    assert_eq!(Rejects::of(&history), [vec![0], vec![]]);
    standard.add_reject(0, ["f=0", "f=1"].map(|words| state(words, Dump)), false);
    let at = |point| verdict(&standard, "f=1", Moment::at(&history, point));
    assert_eq!([at(2), at(3)], ["right", "phantom"]);
}

#[test]
fn a_rerun_is_compared_until_it_moves_on_from_a_failure() {
    let clean = standard(Dump, "write; ACK 1; write; ACK 2", &["f=0", "f=1", "f=2", "f=2"]);
    rerun(&clean, "error; FAIL 1", &[("f=0", "right"), ("f=1", "right"), ("f=x", "hash")]);
    rerun(&clean, "error; FAIL 1; write; ACK 1", &[("f=0", "durability"), ("f=1", "right")]);
    rerun(&clean, "error; FAIL 1; write; ACK 2", &[("f=x", "undecided")]);
}

#[test]
fn an_ack_is_tested_if_its_operation_changed_the_state() {
    let standard = standard(Dump, "ACK open; write; ACK 1; write; ACK 2", &["f=0", "f=0", "f=1", "f=1", "f=1"]);
    assert_eq!(standard.tested_by_commits(), [false, true, false]);
    assert_eq!(Vec::from_iter(standard.acks_with_changes().map(|(_, changed)| changed)), [false, true, false]);
}
