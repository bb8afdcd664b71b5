//! Ledgers whose two ends do not show all that recovery can say, each beside its twin.

use crate::check::{Check, check};

/// `lazy FILE TEXT` replaces a file in a directory that it never syncs.
const LAZY: &str = r#"lazy() { echo "$2" >"$1.tmp" && sync "$1.tmp" && mv "$1.tmp" "$1"; }; "#;

fn printing_db() -> Check {
    check("posix").setup(": >db").recover("cat db")
}

#[test]
fn a_value_is_judged_though_its_key_ends_deleted() {
    let recover = "echo HAVE $(cat ids); if grep -qx 1 ids && [ -f d/k ]; then echo VALUE k $(cat d/k); fi";
    let store = || check("posix").setup("mkdir d; echo >ids").recover(recover);
    let work = |sync| {
        format!("{LAZY} lazy d/k A; {sync}; save ids 1; echo ACK 1 key=k value=A; save ids '1 2'; echo ACK 2 key=k")
    };
    store().run(&work(":")).breaks(&["durability", "hash"]);
    store().run(&work("sync d")).passes();
}

#[test]
fn ids_and_keys_mix_though_the_keys_end_deleted() {
    let store = || check("posix").recover("[ ! -f e ] || echo HAVE e; [ ! -f k ] || echo VALUE k $(cat k)");
    let work =
        |sync| format!("save e x; echo ACK e; save k A; echo ACK 2 key=k value=A; rm k; {sync}; echo ACK 3 key=k");
    store().run(&work("sync .")).passes();
    store().run(&work(":")).breaks(&["durability"]);
}

#[test]
fn a_key_that_is_dropped_while_its_id_stays_is_lost() {
    let work = |first: &str| {
        format!(
            "save db 'HAVE 1{first}'; echo ACK 1 key=b value=B; save db 'HAVE 1 2\nVALUE a A'; echo ACK 2 key=a value=A"
        )
    };
    printing_db().run(&work("\nVALUE b B")).breaks(&["durability"]);
    printing_db().run(&work("")).passes().says("no VALUE for 1 key, such as b");
}

#[test]
fn a_store_that_is_wiped_at_the_end_is_still_a_ledger() {
    printing_db().run("save db 'HAVE 1'; echo ACK 1; save db ''; echo ACK 2").breaks(&["durability"]);
    let keyed = |last| format!("save db 'VALUE a 1'; echo ACK 1 key=a value=1; save db '0 keys'; echo ACK 2 {last}");
    printing_db().run(&keyed("key=b value=2")).breaks(&["durability"]);
    printing_db().run(&keyed("key=a")).passes();
    printing_db().run("save db 'HAVE x'; echo ACK 1; save db ''; echo ACK 2").passes().says("--judge ledger");
}

#[test]
fn a_store_that_writes_behind_and_ends_empty_is_a_ledger() {
    let work = "echo ACK 1 class=c key=a value=1; save db 'VALUE a 1'; echo ACK 2 class=c key=a; save db ''";
    assert_eq!(printing_db().with(&["--class", "c=1h"]).run(work).passes().report.judge.as_deref(), Some("ledger"));
}

#[test]
fn a_total_that_was_brought_in_may_not_vanish() {
    let recover = "echo HAVE $(cat ids); [ ! -f d/gold ] || echo TOTAL gold $(cat d/gold)";
    let store = || check("posix").setup("mkdir d; echo >ids").recover(recover);
    let work = |sync| format!("{LAZY} lazy d/gold 100; {sync}; save ids 1; echo ACK 1; save ids '1 2'; echo ACK 2");
    store().run(&work(":")).breaks(&["conservation"]);
    store().run(&work("sync d")).passes();
}

#[test]
fn a_hash_dates_the_state_though_no_ack_gives_it() {
    let recover = "echo HAVE $(cat ids); echo HASH $(cat d/f)";
    let store = || check("posix").setup("mkdir d; echo 0 >d/f; echo >ids").recover(recover);
    let work = |sync| {
        format!("{LAZY} lazy d/f 1; {sync}; save ids 1; echo ACK 1; lazy d/f 2; {sync}; save ids '1 2'; echo ACK 2")
    };
    store().run(&work(":")).breaks(&["durability"]);
    store().run(&work("sync d")).passes();
}

#[test]
fn ordinary_output_that_starts_with_begin_begins_nothing() {
    printing_db().run("echo 'BEGIN TRANSACTION;'; save db 'HAVE a'").passes();
    printing_db().run("echo BEGIN a; save db 'HAVE a b'").breaks(&["phantom"]);
}

#[test]
fn a_recovery_that_does_not_look_cannot_test_an_ephemeral_operation() {
    let store = |recover| check("posix").with(&["--class", "e=ephemeral"]).recover(recover);
    store("echo HAVE").run("save k 1; echo ACK 1 class=e").withholds_for("blind-recovery");
    store("echo HAVE; [ ! -f k ] || grep -qx 1 k").run("save k 1; echo ACK 1 class=e").passes();
}

#[test]
fn a_ledger_says_what_it_takes_on_trust() {
    let twice = "save db 'HAVE 1\nTOTAL gold 5\nTOTAL gold 5'; echo ACK 1";
    printing_db().run(twice).passes().says("one TOTAL twice");
    let unordered = "save db 'VALUE k 1'; echo ACK 1 key=k value=1; echo ACK 2 key=k value=2";
    printing_db().run(unordered).passes().says("any order is accepted");
}

#[test]
fn a_total_may_not_vanish_and_come_back() {
    let work = |gap| {
        format!(
            "for i in 1 2 3 4; do h=\"$h $i\"; save db \"HAVE $h\n$([ $i = {gap} ] || echo TOTAL g 5)\"; echo ACK $i; done"
        )
    };
    printing_db().run(&work(2)).breaks(&["conservation"]);
    printing_db().run(&work(3)).breaks(&["conservation"]);
    printing_db().run(&work(1)).passes();
}

#[test]
fn going_back_excuses_only_what_lies_beyond_the_boundary() {
    let work = "for i in 1 2; do echo BEGIN $i; h=\"$h $i\"; save db \"HAVE $h\nTOTAL g 5\"; echo ACK $i; done";
    let store = |repair: &str| {
        let store = check("corrupt").with(&["--damage", "echo x >db"]).setup("echo HAVE >db");
        store.recover(&format!("grep -q HAVE db && cat db || printf '{repair}\n'")).run(work)
    };
    store("HAVE 1\nTOTAL g 5\nROLLED-BACK 1").passes();
    store("HAVE 1 2 99\nROLLED-BACK 2").breaks(&["conservation", "phantom"]);
    store("HAVE 99\nROLLED-BACK to 1").withholds_for("nothing-judged");
}

#[test]
fn no_hash_is_known_for_a_state_that_skips_a_timed_operation() {
    let recover = "echo HAVE $(ls a b | grep ^o); echo HASH $(ls a b | cksum | tr -d ' ')";
    let store = check("posix").with(&["--class", "c=1h"]).setup("mkdir a b").recover(recover);
    store.run(": >a/o1; echo ACK o1 class=c; : >b/o2; sync b; echo ACK o2; sync a").passes().says("no hash is known");
}

#[test]
fn a_later_rejection_excuses_no_early_ack() {
    let store = || check("posix").setup("echo 0 >a").recover("echo VALUE a $(cat a)");
    let work = |end| {
        let retried = "echo REJECT 2 key=a value=0; save a 0; echo ACK 2 key=a value=0";
        format!("echo 1 >t; sync t; mv t a; {end}; {retried}")
    };
    store().run(&work("echo ACK 1 key=a value=1; sync .")).breaks(&["durability"]);
    store().run(&work("sync .; echo ACK 1 key=a value=1; sync .")).passes();
}
