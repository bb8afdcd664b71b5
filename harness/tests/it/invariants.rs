//! Each invariant has a program that breaks it and a safe twin.

use crate::check::{Check, check};

const CRASHES: &str = "kill,ext4,posix";

/// A store whose log lists the operations that it has.
fn ledger() -> Check {
    check(CRASHES).setup("save log 0").recover("echo HAVE $(cat log)")
}

#[test]
fn recovery_must_open_what_a_crash_leaves() {
    let strict = || check("kill").setup("save f v1").recover("grep v f");
    strict().run("echo v2 >f").breaks(&["recovery"]).says("recovery exited with status 1");
    strict().run("save f v2").passes();
}

#[test]
fn a_recovery_that_dies_or_hangs_is_a_finding_and_the_run_goes_on() {
    for (death, words) in [("kill -ABRT $$", "SIGABRT"), ("exit 101", "101"), ("sleep 600", "hung")] {
        let dying = check("kill,ext4").setup("save f v1").recover(&format!("grep v f || {death}"));
        let run = if words == "hung" { Check::run_hanging } else { Check::run };
        let checked = run(dying, ": >f; sync f; save f v2");
        let checked = checked.breaks(&["recovery"]).says(words);
        assert!(checked.report.faults.iter().all(|fault| fault.states > 2));
    }
}

#[test]
fn durability_needs_the_sync_before_the_ack() {
    let unsynced = "echo 0 1 >t && sync t && mv t log && echo ACK 1 && sync .";
    ledger().run(unsynced).breaks(&["durability"]).says("operation 1 was acknowledged, then lost");
    ledger().run("log 1 && echo ACK 1").passes();
}

#[test]
fn exiting_acknowledges_a_workload_that_prints_nothing() {
    ledger().run("echo 0 1 2 >t && sync t && mv t log").breaks(&["durability"]);
    ledger().run("log 1 && log 2").passes();
}

#[test]
fn rollback_is_the_loss_of_what_was_there_before() {
    ledger().run("rm log && save log '0 1' && echo ACK 1").breaks(&["rollback"]).says("the starting tree had");
    ledger().run("save log '0 1' && echo ACK 1").passes();
}

#[test]
fn duplication_shows_after_recovery() {
    let replaying = |filter: &str| {
        let recover = format!("echo HAVE $(cat log journal 2>/dev/null | {filter})");
        check(CRASHES)
            .setup("save log 0")
            .recover(&recover)
            .run("save journal 1; log 1; rm journal; sync .; echo ACK 1")
    };
    replaying("cat").breaks(&["duplication"]);
    replaying("sort -u").passes();
}

#[test]
fn duplication_shows_after_the_retry() {
    ledger().resume("log 1 && echo ACK 1").run("log 1 && echo ACK 1").breaks(&["duplication"]).says("after the resume");
    let once = "{ grep -qx 1 log || log 1; } && echo ACK 1";
    ledger().resume(once).run(once).passes();
}

#[test]
fn a_rejected_operation_must_leave_nothing() {
    ledger()
        .run("log 1; echo ACK 1; log 2; echo REJECT 2; save log '0 1'")
        .breaks(&["phantom"])
        .says("only ever rejected");
    ledger().run("log 1; echo ACK 1; echo REJECT 2").passes();
    ledger().run("echo REJECT 1; log 1; echo ACK 1").passes();
    ledger().run("echo BEGIN 1; echo REJECT 1; echo BEGIN 1; log 1; echo ACK 1").passes();
}

#[test]
fn an_operation_must_not_show_before_it_begins() {
    ledger().run("log 1; echo BEGIN 1; echo ACK 1").breaks(&["phantom"]).says("never begun");
    ledger().run("echo BEGIN 1; log 1; echo ACK 1").passes();
}

#[test]
fn the_hash_must_be_one_that_was_committed() {
    let hashed = || {
        check(CRASHES)
            .setup("save log 0; save f a")
            .recover("echo HAVE $(cat log); echo HASH $(cat f log | tr -d ' \n')")
    };
    hashed()
        .run("echo BEGIN 1 hash=b01; save f b; log 1; echo ACK 1")
        .breaks(&["hash"])
        .says("b0, was never committed");
    hashed().run("echo BEGIN 1 hash=a01; log 1; echo ACK 1").passes();
    // With no hash in the marks, what is committed is what recovery gives at each ACK.
    hashed().run("save f b; log 1; echo ACK 1").breaks(&["hash"]);
    hashed().run("log 1; echo ACK 1; log 2; echo ACK 2").passes();
}

#[test]
fn an_old_hash_gives_away_a_loss_that_the_list_hides() {
    let hashed = || check("posix").setup("save f a").recover("echo HAVE $(cat log); echo HASH $(cat f)");
    let unsynced = "echo BEGIN 1 hash=b; log 1; echo b >t; sync t; mv t f; echo ACK 1";
    hashed().run(unsynced).breaks(&["durability"]);
}

#[test]
fn a_resumed_run_must_end_where_the_uninterrupted_one_does() {
    let counter = || check("kill").setup("save n 0").recover("cat n");
    let add = "save n $(($(cat n) + 1))";
    counter().resume(add).run(add).breaks(&["hash"]).says("uninterrupted");
    counter().resume("save n 1").run(add).passes();
}

#[test]
fn totals_are_conserved() {
    let bank = || {
        check(CRASHES)
            .setup("save a 5; save b 0")
            .recover("echo HAVE; echo TOTAL coins $(($(cat a b | paste -sd+))); echo HAVE $(cat a | grep -x 0)")
    };
    bank().run("save a 0; save b 5; echo ACK 0").breaks(&["conservation"]).says("was 5 and is 0");
    bank().run("save a \"$(printf '0\n5')\"; echo ACK 0").passes();
}

#[test]
fn an_ephemeral_operation_must_not_survive() {
    let party = || ledger().with(&["--class", "party=ephemeral"]);
    party().run("log 1; echo ACK 1; log p; echo ACK p class=party").breaks(&["ephemeral"]);
    party().run("log 1; echo ACK 1; echo ACK p class=party").passes();
}

#[test]
fn recovering_twice_gives_the_same_state() {
    let workload = "save journal 1; log 1; rm journal; sync .; echo ACK 1";
    let store = |recover: &str| check("kill").setup("save log 0").recover(recover).run(workload);
    store("echo HAVE $(cat log journal 2>/dev/null | sort -u); rm -f journal").breaks(&["idempotence"]);
    store("save log \"$(cat log journal 2>/dev/null | sort -u)\"; rm -f journal; echo HAVE $(cat log)").passes();
}

#[test]
fn a_value_stands_for_the_operations_on_its_key() {
    let store = || check(CRASHES).setup("save k a").recover("echo HAVE; ! test -e k || echo VALUE k $(cat k)");
    let put = |id: u32, value: &str| format!("save k {value}; echo ACK {id} key=k value={value};");
    let safe = put(1, "b") + &put(2, "a") + "rm k; sync .; echo ACK 3 key=k;" + &put(4, "b");
    assert_eq!(store().run(&safe).passes().report.judge.as_deref(), Some("ledger"));
    store().run(&(put(1, "b") + "rm k; echo ACK 2 key=k")).breaks(&["durability"]).says("operation 2");
    // The old value is written again later, which must not hide that it came back too soon.
    let hidden = "echo b >t; sync t; mv t k; echo ACK 1 key=k value=b;".to_owned() + &put(2, "c") + &put(3, "a");
    store().run(&hidden).breaks(&["durability"]).says("operation 1");
    store().run(&("save k x;".to_owned() + &put(1, "b"))).breaks(&["hash"]).says("no operation wrote");
    store().run(&("rm k;".to_owned() + &put(1, "b"))).breaks(&["rollback"]);
}

#[test]
fn a_timed_class_may_lose_what_is_younger_than_its_target() {
    let late = "echo ACK 1 class=batch; sleep 0.2; log 1";
    let class = &ledger().with(&["--class", "batch=1h"]).run(late).passes().report.classes[0];
    assert!(class.worst_ms >= 200 && class.target_ms == Some(3_600_000), "{class:?}");
    ledger().with(&["--class", "batch=100ms"]).run(late).breaks(&["durability"]);
    let never = "echo 0 1 >t; sync t; mv t log; echo ACK 1 class=batch";
    ledger().with(&["--class", "batch=1h"]).run(never).breaks(&["durability"]).says("after the workload had ended");
}

#[test]
fn an_allowed_invariant_is_reported_as_waived() {
    let checked = ledger().with(&["--allow", "durability"]).run("echo 0 1 >t; sync t; mv t log; echo ACK 1").passes();
    assert_eq!(checked.report.faults[2].waived[0].invariant, "durability");
}
