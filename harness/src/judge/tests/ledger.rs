use super::*;
use crate::scenario::Judge::Ledger;

#[test]
fn a_lost_put_is_not_excused_by_a_delete_that_has_made_no_call() {
    judged(Ledger, "write; ACK 1 k=v; |; write; ACK 2 k=", &["o=x", "o=x"], &[("o=x", "durability")]);
    judged(Ledger, "write; ACK 1 k=v; write; |; ACK 2 k=", &["o=x", "o=x"], &[("o=x", "right")]);
}

#[test]
fn an_operation_lands_whole() {
    let script = "write; ACK 1 a=1 b=1; BEGIN 2 a=2 b=2; write; |; ACK 2";
    let expected = [("a=1 b=1", "right"), ("a=2 b=2", "right"), ("a=2 b=1", "hash"), ("a=2 b=0", "durability hash")];
    judged(Ledger, script, &["a=0 b=0", "a=2 b=2"], &expected);
    judged(Ledger, "BEGIN 1 k=1; write; |; ACK 1", &["k=0", "1 k=1"], &[("1 k=0", "hash"), ("k=1", "hash")]);
    judged(Ledger, "BEGIN 1 #b; write; ACK 1", &["#a", "1 #b"], &[("1 #a", "durability")]);
    judged(Ledger, "BEGIN 1 #b; write; |; ACK 1", &["#a", "1 #b"], &[("1 #a", "undecided"), ("1 #b", "right")]);
}

#[test]
fn with_no_ack_the_values_are_one_operation_and_each_id_its_own() {
    let ends = ["a=0 b=0", "1 2 a=1 b=1"];
    judged(Ledger, "write; write; |; exit", &ends, &[("2 a=0 b=0", "right"), ("a=1 b=0", "hash")]);
    judged(Ledger, "write; write; exit", &ends, &[("2 a=1 b=1", "durability"), ("1 2 a=1 b=1", "right")]);
    judged(Ledger, "BEGIN 1 a=1; write; REJECT 1; exit", &["a=0", "a=1"], &[("a=1", "phantom")]);
}

#[test]
fn with_no_begin_an_early_effect_is_no_phantom_but_an_old_value_is_still_a_loss() {
    let script = "write; ACK 1 k=1; write; ACK 2 k=2; |; write; ACK 3 k=1; write; ACK 4 k=4";
    judged(Ledger, script, &["k=0", "k=4"], &[("k=4", "right"), ("k=1", "durability"), ("k=9", "hash")]);
    judged(Ledger, "write; ACK 1; |; write; ACK 2", &["", "1 2"], &[("1 2", "right"), ("1 x", "undecided")]);
    judged(Ledger, "write; REJECT 1; |; write; ACK 1", &["", "1"], &[("1", "phantom")]);
}

#[test]
fn acks_that_come_together_keep_their_order_unless_told_otherwise() {
    let script = "write; write; sync; ACK 1 k=1; ACK 2 k=2";
    let mut standard = standard(Ledger, script, &["k=0", "k=2"]);
    assert_eq!(standard.points_where_order_shows(), [5]);
    assert!(standard.objects(&state("k=1", Ledger), 5));
    standard.keeps_ack_order = false;
    assert!(!standard.objects(&state("k=1", Ledger), 5) && standard.objects(&state("k=0", Ledger), 5));
}

#[test]
fn a_key_that_recovery_never_shows_goes_by_its_id() {
    let expected = [("1 o=x", "right"), ("o=x", "durability")];
    judged(Ledger, "write; ACK 1 k=v", &["o=x", "1 o=x"], &expected);
    judged(Ledger, "write; ACK 1 k=v", &["o=x", "o=x"], &[("o=x", "durability")]);
}

#[test]
fn a_total_that_appears_later_is_conserved() {
    let expected = [("", "right"), ("$gold=9", "right"), ("$gold=7", "conservation"), ("$other=1", "undecided")];
    judged(Ledger, "write; |; ACK 1", &["", "1 $gold=9"], &expected);
    judged(Ledger, "write; |; ACK 1", &["$gold=9", "1 $gold=9"], &[("", "conservation")]);
}

#[test]
fn a_rerun_is_judged_by_its_own_marks_and_the_next_planned_operation() {
    let clean = standard(Ledger, "write; ACK 1 a=1; write; ACK 2 b=2; write; ACK 3 a=3", &["a=0 b=0", "a=3 b=2"]);
    rerun(&clean, "write; error; exit", &[("a=0 b=0", "right"), ("a=1 b=0", "right"), ("a=x b=0", "hash")]);
    rerun(&clean, "error; FAIL 1; write; ACK 2 b=2", &[("a=1 b=2", "right"), ("a=0 b=x", "hash"), ("a=x b=2", "hash")]);
    rerun(&clean, "error; FAIL 1; write; ACK 2 b=2; write", &[("a=3 b=2", "right"), ("a=4 b=2", "undecided")]);
    rerun(&clean, "write; error; ACK 77 a=1; exit", &[("a=1 b=0", "right"), ("a=x b=0", "hash")]);
    let further = "write; ACK 1 a=1; error; write; ACK 2 b=5; write; ACK 3 a=3; write";
    rerun(&clean, further, &[("a=3 b=6", "undecided"), ("a=1 b=5", "durability")]);
}

#[test]
fn a_value_that_an_earlier_recovery_showed_stays() {
    let standard = standard(Ledger, "BEGIN 1 k=1; write; ACK 1", &["k=0", "k=1"]);
    let after = |shown: &str, found| {
        let shown = state(shown, Ledger);
        verdict(&standard, found, Moment { shown: Some(&shown), ..Moment::at(&standard.history, 2) })
    };
    assert_eq!([after("k=1", "k=0"), after("k=0", "k=1")], ["rollback", "right"]);
}

#[test]
fn an_allowed_invariant_hides_no_other() {
    let mut standard = standard(Ledger, "write; ACK 1 k=1", &["k=0", "1 k=1"]);
    let resumed = |standard: &Standard, found| {
        let violations = standard.judge_resumed(&state(found, Ledger), &state("k=0", Ledger), &History::default());
        Vec::from_iter(violations.iter().map(|violation| violation.invariant.name())).join(" ")
    };
    assert_eq!(verdict(&standard, "1 k=x", Moment::at(&standard.history, 2)), "hash");
    assert_eq!(resumed(&standard, "1 1 k=2"), "duplication");
    standard.terms.allowed = ["hash".into()].into();
    assert_eq!(verdict(&standard, "1 k=x", Moment::at(&standard.history, 2)), "durability hash");
    standard.terms.allowed = ["duplication".into()].into();
    assert_eq!([resumed(&standard, "1 1 k=1"), resumed(&standard, "1 1 k=2")], ["duplication", "duplication hash"]);
}

#[test]
fn an_ack_is_tested_if_its_loss_would_show() {
    let script = "write; ACK 1 k=1; write; ACK 2 k=1; write; ACK 3 j=; write; ACK 4 @slow; write; ACK 5";
    let standard = standard(Ledger, script, &["5 k=0", "4 5 k=1"]);
    assert_eq!(standard.tested_by_marks(), [true, false, false, true, false]);
    let by = |id, before| standard.is_tested_by(standard.history.find(id).unwrap(), Some(&state(before, Ledger)));
    assert_eq!([by("1", "5 k=0"), by("2", "5 k=1"), by("4", "5 k=1"), by("4", "4 5 k=1")], [true, false, true, false]);
}
