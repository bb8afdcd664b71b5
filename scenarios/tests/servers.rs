//! Real servers give their verdicts. They run on the real clock, so no test depends on how fast the machine is.

use std::collections::BTreeSet;
use std::process::Command;

use lastwrite::reports::{Report, ScenarioReport, Verdict};

const CRITICAL: [&str; 4] = ["currency", "inventory_transfer", "quest_completion", "builder_commit"];

fn run(name: &str, options: &[&str]) -> ScenarioReport {
    let output = tempfile::tempdir().unwrap();
    let mut run = Command::new(env!("CARGO_BIN_EXE_lastwrite-matrix"));
    run.arg("run").arg(format!("{}/servers/{name}.toml", env!("CARGO_MANIFEST_DIR"))).args(options);
    let states = match name {
        // Only some of its states have a torn record.
        "redis-always" => "80",
        // Nearly all of its states fail, and proving the fix tries them again.
        "postgres-no-fsync" => "6",
        _ => "16",
    };
    let ran = run.args(["--max-states", states, "--output"]).arg(output.path()).output().unwrap();
    println!("{}", String::from_utf8_lossy(&ran.stdout));
    let report = std::fs::read(output.path().join("report.json")).unwrap_or_else(|_| panic!("{ran:?}"));
    serde_json::from_slice::<Report>(&report).unwrap().scenarios.remove(0)
}

fn broken<'a>(report: &'a ScenarioReport, fault: &str) -> BTreeSet<&'a str> {
    let fault = report.faults.iter().find(|tried| tried.fault == fault).unwrap();
    fault.findings.iter().map(|finding| &*finding.invariant).collect()
}

fn worst_ms(report: &ScenarioReport, class: &str) -> u64 {
    report.classes.iter().find(|measured| measured.name == class).unwrap().worst_ms
}

#[test]
#[ignore = "needs postgresql"]
fn synchronous_postgres_loses_no_commit() {
    let report = run("postgres-synchronous", &[]);
    assert_eq!((report.verdict, report.classes.len()), (Verdict::Pass, 8));
    assert_eq!(CRITICAL.map(|class| worst_ms(&report, class)), [0; 4]);
    assert!(worst_ms(&report, "combat") > 0);
}

#[test]
#[ignore = "needs postgresql"]
fn asynchronous_postgres_loses_commits_and_stays_consistent() {
    let targets = CRITICAL.map(|class| format!("--class={class}=1h"));
    let report = run("postgres-asynchronous", &targets.each_ref().map(String::as_str));
    assert_eq!(report.verdict, Verdict::Pass);
    assert!(worst_ms(&report, "currency") > 0);
}

#[test]
#[ignore = "needs postgresql"]
fn postgres_with_no_fsync_fails() {
    assert!(broken(&run("postgres-no-fsync", &[]), "posix").contains("durability"));
}

#[test]
#[ignore = "needs redis-server"]
fn redis_that_always_syncs_loses_nothing_but_refuses_a_torn_file() {
    let report = run("redis-always", &["--fault", "kill,ext4"]);
    assert_eq!((broken(&report, "kill"), broken(&report, "ext4")), ([].into(), ["recovery"].into()));
    let refusal = report.faults.iter().flat_map(|fault| &fault.findings).next().unwrap();
    assert!(refusal.message.contains("the server refused to start") && refusal.output.contains("redis-check-aof"));
    assert_eq!(run("redis-always-repaired", &[]).verdict, Verdict::Pass);
}

#[test]
#[ignore = "needs redis-server"]
fn redis_that_syncs_every_second_loses_writes_until_it_does() {
    let report = run("redis-everysec", &["--fault", "posix", "--class", "currency=1h"]);
    assert!(broken(&report, "posix").is_subset(&["recovery"].into()));
    let class = &report.classes[0];
    assert!(class.verdict == Verdict::Pass && class.worst_ms > 0);
}

#[test]
#[ignore = "needs redis-server"]
fn redis_that_never_syncs_fails_under_power_loss() {
    let report = run("redis-no", &[]);
    assert!(broken(&report, "kill").is_empty() && broken(&report, "posix").contains("durability"));
}
