//! What is reported of each RPO class.

use std::sync::Arc;
use std::time::Duration;

use lastwrite::faultfs::{Fs, FsExt};
use lastwrite::reports::{ClassReport, Coverage, Verdict};
use lastwrite::{Builder, Fault, Observation, Rpo, done, fs_scenario};

use crate::check::{broken, check};
use crate::paused::log;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Acknowledges an operation every 100 ms, and syncs 100 ms after each `group` of them.
fn syncing_after(groups: Vec<usize>) -> Builder<Arc<dyn Fs>> {
    log().workload(move |fs, ops| {
        let (mut file, mut ids) = (fs.append("log")?, 1..);
        for group in &groups {
            for id in ids.by_ref().take(*group) {
                ops.op(id).class("timed").run(|| file.write_all(format!("{id}\n").as_bytes()))?;
                ops.advance(ms(100));
            }
            file.sync_data()?;
        }
        done()
    })
}

fn bars(class: &ClassReport) -> Vec<(u64, u64)> {
    class.histogram.iter().filter(|bar| bar.operations > 0).map(|bar| (bar.up_to_ms, bar.operations)).collect()
}

#[test]
fn a_sync_every_400_ms_passes_2_s_and_fails_150_ms() {
    let report = syncing_after(vec![4; 5]).class("timed", Rpo::Within(ms(2000))).run().unwrap();
    let class = &report.classes[0];
    assert_eq!((report.verdict, class.verdict, class.worst_ms), (Verdict::Pass, Verdict::Pass, 400));
    assert_eq!((class.acknowledged, class.lost, class.p50_ms, class.p90_ms, class.p99_ms), (20, 20, 200, 400, 400));
    assert_eq!((class.histogram.len(), bars(class)), (10, vec![(200, 10), (400, 10)]));
    assert_eq!((class.worst_operation.as_str(), class.worst_fault.as_str()), ("1", "ext4"));

    let strict = || syncing_after(vec![4; 5]).class("timed", Rpo::Within(ms(150)));
    let report = strict().run().unwrap();
    let class = &report.classes[0];
    assert_eq!((report.verdict, class.verdict, class.waived), (Verdict::Fail, Verdict::Fail, false));
    assert_eq!(bars(class), [(105, 5), (400, 15)]);

    let report = strict().allow("durability").run().unwrap();
    let class = &report.classes[0];
    assert_eq!(
        (report.verdict, class.verdict, class.waived, class.worst_ms),
        (Verdict::Pass, Verdict::Fail, true, 400)
    );
}

#[test]
fn a_critical_class_may_lose_nothing_even_within_its_target() {
    let report = syncing_after(vec![1]).class("timed", Rpo::Critical(ms(1000))).run().unwrap();
    let class = &report.classes[0];
    assert_eq!(broken(&report), ["durability"].into());
    assert_eq!((class.verdict, class.target_ms, class.worst_ms), (Verdict::Fail, Some(1000), 100));
}

#[test]
fn a_small_sample_still_finds_the_one_late_sync() {
    let mut groups = vec![2; 300];
    groups[187] = 9;
    for seed in 0..3 {
        let report = syncing_after(groups.clone()).seed(seed).max_states(60).run().unwrap();
        let fault = &report.faults[0];
        assert_eq!((fault.coverage, report.classes[0].worst_ms), (Coverage::Sampled, 900));
        assert!(fault.states <= 60);
    }
}

#[test]
fn a_sample_with_room_for_every_sync_measures_every_operation() {
    let report = syncing_after(vec![4; 40]).max_states(60).run().unwrap();
    let class = &report.classes[0];
    assert_eq!((report.faults[0].coverage, class.lost, class.p50_ms, class.p90_ms), (Coverage::Sampled, 160, 200, 400));
}

#[test]
fn an_ephemeral_class_fails_only_for_its_own_operations() {
    let report = fs_scenario("two ephemeral classes")
        .setup(|fs| fs.write("log", ""))
        .workload(|fs, ops| {
            ops.op("online").class("presence").ack();
            ops.op("joined").class("party").run(|| fs.write("log", "joined"))
        })
        .recover(|fs| fs.read_to_string("log").map(|log| Observation::new().have(log.split_whitespace())))
        .class("party", Rpo::Ephemeral)
        .class("presence", Rpo::Ephemeral)
        .faults([Fault::Kill]);
    let report = report.run().unwrap();
    let found: Vec<_> = report.classes.iter().map(|class| (class.verdict, class.survived)).collect();
    assert_eq!(found, [(Verdict::Fail, 1), (Verdict::Pass, 0)]);
}

#[test]
fn the_worst_loss_of_a_class_that_passes_replays() {
    let output = tempfile::tempdir().unwrap();
    let lastwrite = || {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_lastwrite"));
        command.current_dir(output.path());
        command
    };
    let workload = "echo 1 >>log; echo ACK 1 class=timed; sync log";
    let options = ["--fault", "ext4", "--class", "timed=1h", "--setup", ": >log", "--output", "."];
    let recovery = ["--recover", "echo HAVE $(tr -d '\\0' <log)", "--", "sh", "-c", workload];
    assert!(lastwrite().arg("check").args(options).args(recovery).output().unwrap().status.success());
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(output.path().join("report.json")).unwrap()).unwrap();
    let case = report["scenarios"][0]["classes"][0]["case"].as_str().unwrap();

    let replayed = lastwrite().args(["replay", case, "--keep", "tree"]).output().unwrap();
    let said = String::from_utf8_lossy(&replayed.stdout);
    assert!(replayed.status.success() && said.contains("1 of 1 lost") && said.contains("the worst is 1"), "{said}");
    assert!(!std::fs::read(output.path().join("tree/log")).unwrap().contains(&b'1'));
}

#[test]
fn a_command_can_have_a_critical_class() {
    let critical = || check("ext4").with(&["--class", "gold=critical:1h"]).setup(": >log");
    let recovery = "echo HAVE $(tr -d '\\0' <log)";
    critical().recover(recovery).run("echo 1 >>log; sync log; echo ACK 1 class=gold").passes();
    critical().recover(recovery).run("echo 1 >>log; echo ACK 1 class=gold; sync log").breaks(&["durability"]);
}
