//! How `--budget` is spent, and what the last lines of a pass say was covered.

use std::time::Duration;

use lastwrite::reports::{Coverage, Limit, Verdict};

use crate::check::{Checked, check};
use crate::timeouts::with_short_timeout;

/// Twelve saves, of which one may lack its last sync, with time for only a few of the states in the middle of a save.
/// The budget grows until the machine has been fast enough to judge some.
fn hurried(unsynced: u32) -> Checked {
    let saves =
        format!("for i in $(seq 12); do echo $i >t; sync t; mv t f; test $i = {unsynced} || sync .; echo ACK $i; done");
    with_short_timeout(|budget| {
        let recovery = format!("test ! -e t || sleep {}; cat f", (budget / 8).as_secs_f64());
        let options = ["--jobs", "1", "--budget", &format!("{budget:?}")];
        let checked = check("ext4").with(&options).setup("echo 0 >f").recover(&recovery).run(&saves);
        Some(checked).filter(|it| it.report.verdict == Verdict::Fail || it.report.faults[0].states >= 6)
    })
}

#[test]
fn a_budget_is_not_spent_on_the_start_of_the_run() {
    hurried(12).breaks(&["durability"]).says("operation 12");
}

#[test]
fn a_pass_that_ran_out_of_time_says_so() {
    let checked = hurried(0).passes().says("a sample").says("(a longer --budget)");
    let fault = &checked.report.faults[0];
    assert_eq!((fault.coverage, &fault.limits), (Coverage::Sampled, &[Limit::Budget].into()));
    assert!(!checked.text().contains("exhaustive"), "{}", checked.text());
}

#[test]
fn a_budget_too_short_for_one_state_is_no_pass() {
    let slow = check("ext4").with(&["--budget", "1ms"]).setup("echo 0 >f").recover("sleep 0.01; cat f");
    slow.run("save f 1").withholds_for("no-budget");
}

#[test]
fn one_bug_is_one_finding_though_time_runs_out_between_two_diagnoses() {
    let checked = with_short_timeout(|budget: Duration| {
        let outside = tempfile::tempdir().unwrap();
        let path = outside.path().to_str().unwrap();
        // The first diagnosis ends with a third run, for source lines, which uses up the time of both faults.
        let save = format!(
            "echo >>{path}/runs; test $(wc -l <{path}/runs) != 3 || sleep {}; echo 1 >t; sync t; mv t f",
            (2 * budget).as_secs_f64()
        );
        let options = ["--allow-write", path, "--budget", &format!("{budget:?}")];
        let checked = check("ext4,posix").with(&options).setup("echo 0 >f").run(&save);
        let faults = &checked.report.faults;
        let is_proven = faults[0].findings.iter().any(|it| it.fix.as_ref().is_some_and(|fix| fix.proof.is_some()));
        (is_proven && !faults[1].findings.is_empty()).then_some(checked)
    });
    let checked = checked.says("--budget ran out during diagnosis").says("states pass on ext4\n");
    assert_eq!(checked.text().matches("FAIL  durability").count(), 1, "{}", checked.text());
}

#[test]
fn the_last_lines_of_a_pass_say_what_was_covered_and_what_was_not() {
    let saves = "echo ACK idle; save f 1; echo ACK 1; save f 2; echo ACK 2";
    let checked = check("kill,ext4").setup("echo 0 >f").recover("cat f").run(saves).passes();
    let (report, text) = (&checked.report, checked.text());
    assert_eq!((report.acks.seen, report.acks.tested), (3, 2));
    let states: u64 = report.faults.iter().map(|fault| fault.states).sum();
    let points: u64 = report.faults.iter().map(|fault| fault.crash_points.total).sum();
    let covered = format!("{states} states, exhaustive: {points} of {points} crash points, 2 of 3 ACKs tested, seed 0");
    let last = &text[text.find("not tested").unwrap()..text.find("report:").unwrap()];
    assert!(last.contains(&format!("\nPASS  {covered}\n      not tried: ")), "{text}");
    assert!(last.contains("damage at rest (--fault corrupt)") && last.matches("posix").count() == 1, "{text}");
    assert!(last.lines().all(|line| line.len() <= 100), "{text}");
    let summary = std::fs::read_to_string(checked.folder.path().join("summary.md")).unwrap();
    assert!(summary.replace('\\', "").contains(&covered), "{summary}");
}
