//! Programs that are easy to judge wrongly, each beside its twin. `random_programs` covers the plain stores.

use std::process::Command;

use lastwrite::reports::Verdict;

use crate::check::{Check, check};

fn values() -> Check {
    check("posix").setup("save a 0").recover("echo VALUE a $(cat a)")
}

/// All that a check printed, when it is refused and so has no report.
fn refusal(workload: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
    command.args(["check", "--fault", "posix", "--setup", "echo 0 >a", "--recover", "echo VALUE a $(cat a)"]);
    let output = command.args(["--", "sh", "-c", workload]).current_dir(&folder).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn an_id_used_for_two_operations_is_shown() {
    let text = refusal("for v in 1 2; do echo $v >a; sync a; echo ACK save key=a value=$v; done");
    assert!(text.contains("`ACK save key=a value=2`") && text.contains("an id of its own"), "{text}");
    values().run("for v in 1 2; do save a $v; echo ACK save$v key=a value=$v; done").passes();
}

#[test]
fn a_value_with_a_space_is_shown() {
    let text = refusal("echo hello world >a; sync a; echo ACK 1 key=a value=hello world");
    assert!(text.contains("ACK 1 key=a value=hello world"), "{text}");
    values().run("save a hello-world; echo ACK 1 key=a value=hello-world").passes();
}

#[test]
fn a_compaction_says_that_only_damage_could_be_seen() {
    let store = || check("posix").setup("printf 'a\\na\\nb\\n' >f").recover("uniq f");
    store().run("uniq f >t; sync t; mv t f").passes().says("only damage");
    store().run("uniq f >t; mv t f").breaks(&["hash"]);
    assert!(!store().run("save f c").passes().text().contains("only damage"));
}

#[test]
fn a_deleted_file_must_not_come_back() {
    let store = || check("posix").setup("save token s");
    store().run("rm token").breaks(&["durability"]);
    store().run("rm token; sync .").passes();
}

#[test]
fn a_later_delete_does_not_excuse_a_lost_put() {
    let ledger = || check("posix").setup("save a 0").recover("echo VALUE a 0; [ ! -e k ] || echo VALUE k $(cat k)");
    let workload =
        |sync| format!("echo v >t; sync t; mv t k; {sync}; echo ACK 1 key=k value=v; rm k; sync .; echo ACK 2 key=k");
    for store in [ledger, || check("posix").setup("save a 0")] {
        store().run(&workload(":")).breaks(&["durability"]);
        store().run(&workload("sync .")).passes();
    }
}

#[test]
fn a_total_that_the_workload_brings_in_is_conserved() {
    let recover = "echo HAVE; [ -d bank ] || exit 0; [ $(cat bank/b) = 0 ] || echo HAVE pay
        echo TOTAL gold $(( $(cat bank/a) + $(cat bank/b) ))";
    let open = "mkdir n; echo 100 >n/a; echo 0 >n/b; sync n/a n/b n; mv n bank; sync .";
    let pay = "cd bank; save a 70; save b 30; echo ACK pay";
    check("kill").recover(recover).run(&format!("{open}; {pay}")).breaks(&["conservation"]);
    let at_once = "mkdir n; echo 70 >n/a; echo 30 >n/b; sync n/a n/b n; mv n bank; sync .; echo ACK pay";
    check("kill").recover(recover).run(at_once).passes();
}

#[test]
fn an_allowed_invariant_hides_no_other() {
    let run = |name: &str| {
        let workload = format!(
            "if [ ! -e a/1 ]; then : >a/1; echo ACK 1; : >b/{name}; sync b; fi; echo ACK 1
             [ -e b/2.0 ] || {{ : >b/2.0; sync b; }}; echo ACK 2"
        );
        let store = check("posix").with(&["--allow", "durability"]).setup("mkdir a b");
        store.recover("echo HAVE $(ls a) $(ls b | cut -d. -f1)").resume(&workload).run(&workload)
    };
    assert_eq!(run("2.$(ls b | wc -l)").says("applied twice").report.verdict, Verdict::Fail);
    run("2.0").passes();
}

#[test]
fn a_removed_file_pairs_with_the_one_that_took_its_content() {
    let run = |sync| {
        let each = format!("cat s/$f >d/t; sync d/t; mv d/t d/$f; {sync}; rm s/$f; sync s");
        check("posix").setup("mkdir s d; seq 9 >s/a; seq 5 >s/b").run(&format!("for f in a b; do {each}; done; sync d"))
    };
    run(":").breaks(&["hash"]);
    run("sync d").passes();
}

#[test]
fn overlapping_saves_are_judged_at_their_last_ack() {
    let run = |sync| {
        let saves = "echo BEGIN a; echo BEGIN b; echo 1 >ta; sync ta; echo 1 >tb; sync tb; mv ta a; sync .; mv tb b";
        check("posix").setup("save a 0; save b 0").run(&format!("{saves}; echo ACK a; {sync}; echo ACK b"))
    };
    run(":").breaks(&["durability"]);
    run("sync .").passes();
}

#[test]
fn with_no_ack_all_changed_values_are_one_operation() {
    let two_files = check("kill").setup("save a 100; save b 0").recover("echo VALUE a $(cat a); echo VALUE b $(cat b)");
    two_files.run("save a 70; save b 30").breaks(&["hash"]);
    let one_file = check("kill").setup("save f '100 0'").recover("read a b <f; echo VALUE a $a; echo VALUE b $b");
    one_file.run("save f '70 30'").passes();
}

#[test]
fn a_rerun_with_ids_of_its_own_is_still_judged() {
    let run = |then| {
        let store = check("errno").setup("save a 0").recover("echo VALUE a $(cat a)");
        store.run(&format!("echo 1 >t {then} sync t && mv t a && sync . && echo ACK $(date +%N) key=a value=1"))
    };
    run(";").breaks(&["hash"]);
    run("&&").passes();
}

#[test]
fn a_failure_does_not_excuse_a_later_value_that_nobody_announced() {
    let run = |clear| {
        let store = check("errno").setup("save a 0; save b 0").recover("echo VALUE a $(cat a); echo VALUE b $(cat b)");
        store.run(&format!(
            r#"s() {{ m="$1 key=$1 value=$2"; echo BEGIN $m
               if {clear} && echo $2 >>t && sync t && mv t $1 && sync .; then echo ACK $m; else echo FAIL $m; fi; }}
               s a 1; s b 2"#
        ))
    };
    run("true").breaks(&["hash"]);
    run("rm -f t").passes();
}

#[test]
fn a_rerun_that_never_gets_to_an_ack_is_compared_from_the_last_failure() {
    let workload = "echo BEGIN 0; : >t; rm t; echo FAIL 0; echo BEGIN 1; save a 1 && echo ACK 1";
    check("fsync").setup("save a 0").recover("cat a").run(workload).passes();
}

#[test]
fn a_workload_whose_only_operation_is_rejected_can_pass_and_can_fail() {
    let store = || check("posix").recover("echo HAVE; [ ! -e log ] || echo HAVE $(cat log)");
    store().run("save other 1; echo BEGIN 1; echo REJECT 1").withholds_for("blind-recovery");
    let store = || check("posix").recover("echo HAVE $(cat log 2>/dev/null); [ ! -e other ] || grep -qx 1 other");
    store().run("save other 1; echo BEGIN 1; echo REJECT 1").passes().says("only the effect of a rejected one");
    store().run("save other 1; echo BEGIN 1; log 1; echo REJECT 1").breaks(&["phantom"]);
}

#[test]
fn whole_states_say_that_they_cannot_see_a_promise_before_its_write() {
    let run = |script| check("posix").setup("save a 0").run(script).passes().text().contains("before the write");
    assert!(run("save a 1; echo ACK 1; echo ACK 2; save a 3; echo ACK 3"));
    assert!(!run("save a 1; echo ACK 1; save a 2; echo ACK 2; echo ACK read"));
}
