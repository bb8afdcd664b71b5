//! `--seeds`: each finding's own seed finds it alone.

use std::process::Command;

use lastwrite::reports::{Finding, Report};

fn findings(options: &[&str]) -> Vec<Finding> {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
    command.args(["check", "--output", "out", "--fault", "posix", "--max-states", "4"]).args(options);
    command.args(["--setup", "for f in a b c d e f; do echo old >$f; done"]);
    command.args(["--", "sh", "-c", "for f in a b c d e f; do echo new >t$f; mv t$f $f; done; sync . a b c d e f"]);
    command.current_dir(&dir).env_remove("GITHUB_STEP_SUMMARY").output().unwrap();
    Report::read(dir.path().join("out")).unwrap().scenarios.remove(0).faults.remove(0).findings
}

#[test]
fn a_finding_of_a_derived_seed_is_found_by_that_seed_alone() {
    let all = findings(&["--seed", "3", "--seeds", "6"]);
    let derived = all.iter().find(|finding| finding.seed != "3").expect("a small sample misses some bug");
    let alone = findings(&["--seed", &derived.seed]);
    assert!(alone.iter().any(|found| (&found.id, &found.story) == (&derived.id, &derived.story)), "{alone:?}");
}
