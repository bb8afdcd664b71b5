//! With no `--depth`, a recovery that writes is crashed too.

use lastwrite::reports::{Coverage, Limit};

use crate::check::{Checked, check};

const REWRITES_IN_PLACE: &str = r#"text=$(cat f) && echo "$text" >f && sync f && echo "$text""#;

#[test]
fn a_recovery_that_writes_back_the_same_bytes_is_crashed() {
    let run =
        |options: &[&str]| check("kill").with(options).setup("save f 1").recover(REWRITES_IN_PLACE).run("save f 2");
    run(&[]).breaks(&["hash"]).says("restart").says("--depth 1");
    run(&["--depth", "1"]).passes().says("a fault during recovery (--depth 2)");
}

#[test]
fn a_recovery_that_only_reads_costs_nothing_more() {
    let figures = |options: &[&str]| {
        let checked = check("kill,posix").with(options).setup("save f 1").recover("cat f").run("save f 2").passes();
        Vec::from_iter(checked.report.faults.iter().map(|it| (it.states, it.recoveries, it.limits.len())))
    };
    assert_eq!(figures(&[]), figures(&["--depth", "1"]));
}

#[test]
fn losing_what_was_never_acknowledged_is_a_finding_only_at_depth_2() {
    let run = |options: &[&str]| {
        let check = check("posix").with(options).setup("save f a").recover(": >seen; echo HAVE $(cat f)");
        check.run("save f 'a b'; echo ACK b")
    };
    run(&[]).passes().says("can be lost later");
    run(&["--depth", "2"]).breaks(&["rollback"]);
}

#[test]
fn a_kill_and_then_a_power_cut_can_split_what_recovery_redoes() {
    let run = |sync: &str| {
        let redo = "if test -e redo; then save a 2 && save b 2 && rm redo && sync .; fi";
        let check = check("posix").setup("save a 1; save b 1; mkdir in").recover(&format!(
            "{sync} {}; cat a b",
            redo.replace("redo &&", "in/redo && sync in &&").replace("-e redo", "-e in/redo")
        ));
        check.run(": >in/redo; sync in; save a 2; save b 2; rm in/redo; sync in")
    };
    run("").breaks(&["hash"]).says("killed; restart").says("in recovery, before it acts");
    run("sync in;").passes();
}

fn many_saves(recovery: &str, states: &str) -> Checked {
    let workload = "for n in $(seq 12); do save f $n; echo ACK $n; done";
    check("posix").with(&["--max-states", states]).setup("save f 0").recover(recovery).run(workload)
}

#[test]
fn a_sample_leaves_part_of_its_budget_for_the_second_crash() {
    assert!(many_saves(REWRITES_IN_PLACE, "24").breaks(&["hash"]).report.faults[0].states <= 24);
    assert_eq!(many_saves("cat f", "24").passes().report.faults[0].states, 24);
}

#[test]
fn a_sample_of_second_crashes_is_told_apart_from_the_coverage_of_the_first() {
    let first = many_saves("cat f", "500").passes().report.faults[0].states;
    let checked = many_saves("save seen yes; cat f", &(first + 4).to_string()).passes();
    let fault = &checked.report.faults[0];
    assert_eq!((fault.coverage, &fault.limits), (Coverage::Exhaustive, &[Limit::SecondCrash].into()));
    checked.says("not every second crash").says("more crashes of recovery (--depth 2)");
}
