//! Rejections, overlap and timed classes in `files` and `dump`, each beside its twin.

use crate::check::{Check, check};

/// A store of one file, `f`, in `files` and in `dump`.
fn both_modes(faults: &str) -> [Check; 2] {
    [check(faults).setup("echo 0 >f"), check(faults).setup("echo 0 >f").recover("cat f")]
}

#[test]
fn a_change_that_is_rejected_after_an_error_is_a_phantom() {
    let work = |word| format!("echo BEGIN 1; if save f 1; then echo ACK 1; else echo {word} 1; fi");
    for (rejecting, failing) in both_modes("fsync").into_iter().zip(both_modes("fsync")) {
        rejecting.run(&work("REJECT")).breaks(&["phantom"]);
        failing.run(&work("FAIL")).passes();
    }
}

#[test]
fn an_operation_may_undo_one_that_it_overlaps() {
    for store in both_modes("posix") {
        store.run("echo BEGIN 1; save f 1; echo BEGIN 2; echo ACK 1; save f 0; echo BEGIN 3; echo ACK 2; save f 3; echo ACK 3").passes();
    }
}

#[test]
fn overlapping_saves_may_share_a_directory_sync() {
    let work = |syncs| {
        format!(
            "echo BEGIN 1; echo BEGIN 2; echo 1 >a; echo 2 >b; {syncs}; mv a f; mv b f; sync .; echo ACK 1; echo ACK 2"
        )
    };
    check("posix").setup("echo 0 >f").run(&work("sync a b")).passes();
    check("posix").setup("echo 0 >f").run(&work("sync b")).breaks(&["hash"]);
}

#[test]
fn an_operation_that_is_taken_back_is_undecided_only_while_it_lasts() {
    let work =
        |undo, word| format!("echo BEGIN 1; save f 1; {undo}; echo {word} 1; echo BEGIN 2; save f 2; echo ACK 2");
    for word in ["FAIL", "REJECT"] {
        for store in both_modes("posix") {
            store.run(&work("save f 0", word)).passes().says("goes on to fail");
        }
    }
    for store in both_modes("posix") {
        store.run(&work("echo 0 >t; sync t; mv t f", "REJECT")).breaks(&["hash"]);
    }
}

#[test]
fn one_path_may_be_taken_back_while_another_stays() {
    let work = "echo BEGIN 1; save f 1; save f 0; save error 1; echo FAIL 1; echo BEGIN 2; save f 2; echo ACK 2";
    check("kill").setup("echo 0 >f").run(work).passes().says("goes on to fail");
}

#[test]
fn timed_operations_may_be_lost_out_of_order() {
    let store =
        || check("posix").with(&["--class", "c=1h"]).setup("mkdir a b; echo 0 | tee a/f >b/f").recover("cat a/f b/f");
    let work = "for d in a b; do echo 1 >$d/t; sync $d/t; mv $d/t $d/f; echo ACK $d class=c; done";
    store().run(&format!("{work}; sync a b")).passes().says("within its RPO");
    store().run(&format!("{work}; sync b")).breaks(&["hash"]);
}

#[test]
fn a_lost_call_that_leaves_no_trace_excuses_nothing() {
    for (first, flags) in [
        ("echo x >s; rm s; echo FAIL 0", &[][..]),
        ("echo x >tmp/s; rm tmp/s; echo FAIL 0", &[]),
        ("echo x >tmp/s; rm tmp/s; save f 3; echo ACK 0 class=c", &["--class", "c=1h"]),
    ] {
        let run = |sync: &str| {
            let store = check("posix").with(flags).setup("mkdir tmp; echo 0 >f").recover("cat f");
            store.run(&format!("{first}; save f 1; echo ACK 1; echo 2 >t; {sync} mv t f; sync .; echo ACK 2"))
        };
        run("").breaks(&["hash"]);
        run("sync t;").passes();
    }
}

#[test]
fn a_name_in_another_directory_does_not_excuse_a_lost_delete() {
    let store = || check("posix").with(&["--class", "c=1h"]).setup("mkdir a b; echo s >a/token");
    let work = "rm a/token; echo ACK 1 class=c; save b/token x; sync b; echo ACK 2 class=c";
    store().run(work).breaks(&["durability"]);
    store().run(&format!("{work}; sync a")).passes();
}

#[test]
fn an_allowed_invariant_neither_hides_nor_makes_another() {
    for (torn, lost) in both_modes("posix").into_iter().zip(both_modes("posix")) {
        torn.with(&["--allow", "hash"]).run("echo 11 >f; sync f; echo ACK 1").passes();
        lost.with(&["--allow", "hash"]).run("echo 11 >t; mv t f; sync .; echo ACK 1").breaks(&["durability"]);
    }
    for store in both_modes("posix") {
        let work = "echo BEGIN 1; save f 1; echo REJECT 1; echo BEGIN 2; save f 2; echo ACK 2";
        store.with(&["--allow", "phantom"]).run(work).passes();
    }
}

#[test]
fn a_rejected_change_that_may_be_anothers_is_not_passed_in_silence() {
    let opening = |begin| format!("{begin}; mkdir d; sync .; echo REJECT 1; save d/f 2; sync d; echo ACK 2");
    check("posix").run(&opening(":")).passes().says("print BEGIN");
    check("posix").run(&opening("echo BEGIN 1")).breaks(&["phantom"]);
    let [files, dump] = both_modes("posix");
    let timed =
        "echo BEGIN 1; save f 1; echo ACK 1 class=c; echo BEGIN 2; save f 2; echo REJECT 2; save f 3; echo ACK 3";
    files.with(&["--class", "c=1h"]).run(timed).breaks(&["phantom"]);
    let behind = "echo ACK 1 class=c; echo BEGIN 2; save f 1; echo REJECT 2; save f 3; echo ACK 3";
    check("posix").with(&["--class", "c=1h"]).run(behind).withholds_for("class-unseen");
    let overlapping = "echo BEGIN 1; echo BEGIN 2; save f 2; echo REJECT 2; echo ACK 1";
    dump.run(overlapping).passes().says("a rejected operation overlaps others");
}

#[test]
fn a_begin_with_no_end_is_named() {
    check("posix")
        .run("echo BEGIN 1; echo BEGIN 2; save f 1; echo ACK 1")
        .passes()
        .says("operation 2 has a BEGIN and no end");
}

#[test]
fn only_an_operation_that_is_really_lost_or_taken_back_excuses_an_unknown_state() {
    let dump = || check("posix").with(&["--class", "c=1h"]).setup("echo 0 >f").recover("echo state $(cat f)");
    dump().run("save f 1; echo ACK 1 class=c; echo 2 >f; sync f; echo ACK 2").breaks(&["hash"]);
    dump().run("echo BEGIN 1; echo 1 >f; sync f; echo FAIL 1; save f 2; echo ACK 2").breaks(&["hash"]);
    let torn = "echo 1 >t; sync t; rm a; mv t a; echo ACK 1; rm a; echo REJECT 2; save f 3; echo ACK 3";
    check("kill").setup("echo 0 >a").run(torn).breaks(&["hash"]);
}

#[test]
fn a_directory_may_be_replaced_and_its_names_used_again() {
    let work =
        "mkdir e; rm d/x; sync d; mv -T e d; sync .; echo ACK 1; echo 2 >d/x; sync d/x; mv d/x f; sync . d; echo ACK 2";
    check("kill").setup("mkdir d; echo 1 >d/x; echo 0 >f").run(work).passes();
}

#[test]
fn part_of_a_change_that_an_error_cut_short_is_a_phantom_only_if_it_surely_matters() {
    let store = || check("errno").setup("echo 1 >a; echo 0 >b");
    let work = |change| format!("echo BEGIN 1; {change} || {{ echo REJECT 1; exit; }}; echo ACK 1");
    store().run(&work("rm a && rm b")).breaks(&["phantom"]);
    store().run(&work("cp a t && mv t b && echo 2 >t && mv t a")).passes().says("only a recovery can tell");
}

#[test]
fn what_a_crashed_recovery_leaves_is_no_loss() {
    let store = check("kill").with(&["--allow", "hash,idempotence", "--depth", "2"]).setup("echo 0 >f");
    store
        .recover("echo $(cat f) $(ls | grep lock); : >lock; rm lock")
        .run("save f 1; echo ACK 1")
        .passes()
        .says("a recovery that met a fault");
}

#[test]
fn what_a_whole_recovery_leaves_unsynced_is_a_loss_though_hash_is_allowed() {
    let store = |sync: &str| {
        let repair = format!("sync; if [ -e dirty ]; then cp f t; {sync}; mv t f; rm dirty; sync .; fi; cat f");
        let store = check("posix").with(&["--allow", "hash", "--depth", "2"]).setup("echo 0 >f").recover(&repair);
        store.run("save f 1; echo ACK 1; : >dirty; sync .")
    };
    store(":").breaks(&["durability"]);
    store("sync t").passes();
}

#[test]
fn what_a_recovery_showed_and_no_ack_promised_is_rolled_back_though_hash_is_allowed() {
    let store = |allow| check("posix").with(&["--allow", allow, "--depth", "2"]);
    let repair = "sync; if [ -e dirty ]; then cp f t; mv t f; rm dirty; sync .; fi; cat f";
    let first = ": >dirty; sync .; save f 1; rm dirty; sync .; echo ACK 1";
    for before in ["", "echo FAIL 0;", "save f 2; echo ACK 0 class=c;"] {
        let store = store("hash").with(&["--class", "c=1h"]).setup("echo 0 >f").recover(repair);
        store.run(&format!("{before} {first}")).breaks(&["rollback"]);
    }

    let logs = |allow| store(allow).setup("echo 0 >f; : >a; : >b").recover("cat f a b; : >lock; rm lock");
    let work = "save f 1; echo ACK 1; echo BEGIN 2; echo 2 >>a; echo 2 >>b; sync a b; echo ACK 2";
    logs("hash").run(work).breaks(&["rollback"]);
    logs("hash,rollback").run(work).passes();
}

#[test]
fn allowing_hash_says_what_it_leaves_unchecked() {
    let store = check("posix").with(&["--allow", "hash"]).setup("echo 0 >f");
    store.run("cp f t; mv t f; echo ACK 1; sync; save g 1; echo ACK 2").passes().says("may lack older data");
}

#[test]
fn an_early_ack_is_noted_though_later_operations_undo_its_change() {
    let early = "save f 1; echo ACK 1; echo BEGIN 2; echo ACK 2; save f 2";
    for store in both_modes("posix") {
        let undo = "echo BEGIN 3; echo BEGIN 4; save f 3; save f 1; echo ACK 3; echo ACK 4";
        store.run(&format!("{early}; {undo}")).says("cannot see a promise made before the write");
    }
}
