//! A failure is reported only if it happens again with nothing else running.

use tempfile::TempDir;

use crate::check::{Check, check};

const SAVES: &str = "for i in 1 2 3; do save f $i; echo ACK $i; done";
const LAST_UNSYNCED: &str = "save f 1; echo ACK 1; echo 2 >f.tmp; sync f.tmp; mv f.tmp f; echo ACK 2";

/// A store whose recovery may write in the folder `$OUTSIDE`.
fn store(outside: &TempDir, jobs: &str, recovery: &str) -> Check {
    let path = outside.path().to_str().unwrap();
    let options = ["--jobs", jobs, "--allow-write", path, "--env", &format!("OUTSIDE={path}")];
    check("ext4").with(&options).setup("echo 0 >f").recover(recovery)
}

/// A recovery that does something else the first time that a condition holds.
fn once(condition: &str, fluke: &str) -> String {
    format!(r#"if {condition} && mkdir "$OUTSIDE/once" 2>/dev/null; then {fluke}; fi; cat f"#)
}

#[test]
fn a_lock_outside_the_directory_raises_no_alarm_and_hides_no_bug() {
    let locking = |if_held| {
        format!(
            r#"mkdir "$OUTSIDE/lock" || {{ : >"$OUTSIDE/met"; {if_held}; }}; sleep 0.03; cat f; rmdir "$OUTSIDE/lock""#
        )
    };
    let outside = TempDir::new().unwrap();
    let checked = store(&outside, "2", &locking("exit 1")).run(SAVES).passes();
    assert_eq!(checked.text().contains("went on with one job"), outside.path().join("met").exists());
    store(&outside, "2", &locking("echo busy; exit")).run(LAST_UNSYNCED).breaks(&["durability"]);
}

#[test]
fn a_failure_that_does_not_repeat_is_unstable_and_shows_both_results() {
    let outside = TempDir::new().unwrap();
    let checked = store(&outside, "1", &once("test -s f.tmp", "echo out of luck; exit 1")).run(SAVES);
    checked.withholds_for("unstable-recovery").says("out of luck").says("the second:");
}

#[test]
fn a_fluke_does_not_stand_for_a_real_bug() {
    let outside = TempDir::new().unwrap();
    let checked = store(&outside, "1", &once("test -e f.tmp", "exit 1")).run(LAST_UNSYNCED);
    checked.breaks(&["durability"]).says("missing-dir-sync").says("two recoveries of one tree disagree");
}

/// The first recovery of the tree at `ACK 2` is the one that the judge learns from.
#[test]
fn a_fluke_on_the_fault_free_run_is_neither_passed_over_nor_taken_for_the_truth() {
    for (fluke, shown) in [("echo out of luck; exit 1", "out of luck"), ("echo noise", "noise")] {
        let outside = TempDir::new().unwrap();
        let checked = store(&outside, "1", &once("grep -qx 2 f", fluke)).run(SAVES);
        checked.withholds_for("unstable-recovery").says(shown);
    }
}
