//! A program that is still working at its timeout is called slow, and is not failed while it is still saving.

use lastwrite::reports::Verdict;

use crate::check::{check, compile};
use crate::real_disk::refusal;

const SAVING: &str = "while :; do echo >>salvage || exit; sleep 0.05; done";

#[test]
fn a_rerun_that_is_still_saving_is_slow_and_one_that_spins_is_a_finding() {
    let failing = |then: &str| {
        let store = check("fsync").with(&["--max-states", "1"]).setup("save f old").recover("cat f");
        store.run_hanging(&format!("save f new || {then}"))
    };
    failing(SAVING).withholds_for("too-slow").says("raise --timeout");
    failing("while :; do :; done").breaks(&["recovery"]).says("still running").says("raise --timeout");
}

#[test]
fn a_recovery_that_is_still_saving_is_slow_and_one_that_waits_is_a_finding() {
    let recovering = |work: &str| {
        let store = check("kill").setup("save f old").recover(&format!("[ ! -e t ] || {work}; cat f"));
        store.run_hanging(": >t; rm t; save f new")
    };
    recovering(SAVING).withholds_for("too-slow");
    let waiting = recovering("sleep 1000").says("recovery hung").says("raise --timeout");
    assert_eq!(waiting.report.verdict, Verdict::Fail);
}

#[test]
fn a_recovery_that_asks_for_attributes_is_slow_all_the_same() {
    let program = compile("unusual");
    let program = program.display();
    let recover = format!("[ ! -e t ] || {{ {program} get; {SAVING}; }}; cat f");
    let store = check("kill").setup("save f old; : >g").recover(&recover);
    store.run_hanging(&format!("{program} set; : >t; rm t; save f new")).withholds_for("too-slow");
}

#[test]
fn a_workload_that_is_held_in_a_sync_is_told_so() {
    let said = refusal(&[], &["--timeout", "2s", "--sync-latency", "100s", "--", "sh", "-c", "echo >f; sync f"]);
    assert!(said.contains("too slow") && said.contains("--sync-latency"), "{said}");
}
