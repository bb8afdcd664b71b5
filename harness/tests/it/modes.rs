//! The `files` and `dump` modes, and what holds for commands in every mode.

use std::process::Command;

use lastwrite::reports::{Coverage, Verdict};

use crate::check::check;

const CRASHES: &str = "kill,ext4,posix";

#[test]
fn sed_in_place_survives_a_kill_but_not_a_power_cut() {
    let checked = check(CRASHES).setup("echo old >f").exec(&["sed", "-i", "s/old/new/", "f"]);
    let checked = checked.breaks(&["durability", "hash"]).says("not checked against each other");
    let verdicts: Vec<_> = checked.report.faults.iter().map(|fault| (fault.verdict, fault.coverage)).collect();
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Fail, Verdict::Fail].map(|verdict| (verdict, Coverage::Exhaustive)));
    assert_eq!(checked.report.judge.as_deref(), Some("files"));
}

#[test]
fn files_may_be_old_or_new_and_temporary_ones_are_ignored() {
    check(CRASHES).setup("save a 1; save b 1").run("save a 2; save b 2").passes();
    check(CRASHES).setup("save a 1").run("save a 2; echo ACK 2; save a 3; echo ACK 3").passes();
}

#[test]
fn a_step_that_removes_and_creates_keeps_one_side_whole() {
    check("kill").setup("save a 1").run("rm a; save b 1").breaks(&["hash"]).says("a is gone before b is complete");
    check(CRASHES).setup("save a 1").run("save b 1; rm a").passes();
}

#[test]
fn a_dump_must_be_the_last_commit_or_the_next() {
    let both = || check(CRASHES).setup("save a 1; save b 1").recover("cat a b");
    let checked = both().run("save a 2; save b 2").breaks(&["hash"]).says("print ACK after each");
    assert_eq!(checked.report.judge.as_deref(), Some("dump"));
    both().run("save a 2; echo ACK a; save b 2; echo ACK b").passes();
    both().run("echo 2 >t; sync t; mv t a; echo ACK a; sync .; save b 2; echo ACK b").breaks(&["durability"]);
}

#[test]
fn an_id_used_again_is_another_commit() {
    let store = || check("posix,errno").setup("save f 0").recover("cat f");
    store().run("for n in 1 2 3; do save f $n && echo ACK saved || echo FAIL saved; done").passes();
    let last_is_unsynced = "set -e; save f 1; echo ACK saved; echo 2 >t; sync t; mv t f; echo ACK saved";
    store().run(last_is_unsynced).breaks(&["durability"]).says("saved (number 2)");
}

#[test]
fn the_scratch_path_and_modification_times_do_not_make_dumps_differ() {
    let recover = "pwd; stat -c %y f; cat f";
    check(CRASHES).with(&["--jobs", "2"]).setup("save f 1").recover(recover).run("save f 2").passes();
}

#[test]
fn a_program_that_stores_its_own_path_finds_it_again() {
    let stores_path = check(CRASHES).with(&["--jobs", "4"]).setup("save f 1; save where \"$PWD/f\"");
    stores_path.recover("cat \"$(cat where)\"").run("save f 2; echo ACK 2; save f 3; echo ACK 3").passes();
}

#[test]
fn a_sample_is_the_same_whatever_the_jobs_and_stays_in_its_budget() {
    let faults = |jobs: &str| {
        let sampled = check("posix").with(&["--max-states", "20", "--seed", "7", "--jobs", jobs]).recover("cksum f");
        let mut fault =
            sampled.setup("save f 1").run("seq 3000 >f").breaks(&["durability", "hash"]).report.faults.remove(0);
        fault.findings.iter_mut().for_each(|finding| finding.replay.clear());
        fault
    };
    let alone = faults("1");
    assert_eq!((alone.coverage, alone.states), (Coverage::Sampled, 20));
    assert_eq!(alone, faults("3"));
}

#[test]
fn sigkill_kills_a_real_process_at_each_call_and_step() {
    let store = || check("sigkill").setup("save f 1").recover("cat f");
    let checked = store().run("echo STEP before; save f 2; echo STEP after; echo ACK 2").passes();
    assert_eq!(checked.report.faults[0].steps, ["before", "after"]);
    assert_eq!(checked.report.faults[0].reruns, 7);
    store().run("echo 2 >f; sync f; echo ACK 2").breaks(&["hash"]);
}

#[test]
fn a_case_replays_to_the_same_finding() {
    let checked =
        check("posix").setup("save f 1").recover("cat f").run("echo 2 >t; sync t; mv t f").breaks(&["durability"]);
    let case = checked.folder.path().join(&checked.report.faults[0].findings[0].case);
    let replayed = Command::new(env!("CARGO_BIN_EXE_lastwrite")).arg("replay").arg(case).output().unwrap();
    let text = String::from_utf8_lossy(&replayed.stdout);
    assert_eq!(replayed.status.code(), Some(1), "{replayed:?}");
    assert!(text.contains("durability") && text.contains("t -> f") && text.contains("lost"), "{text}");
}
