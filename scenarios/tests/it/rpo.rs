//! The RPO suite passes, and measures what each class promises.

use std::process::Command;

use lastwrite::reports::{Report, Verdict};

#[test]
fn critical_classes_lose_nothing_and_batched_ones_almost_their_interval() {
    let output = tempfile::tempdir().unwrap();
    let matrix = || Command::new(env!("CARGO_BIN_EXE_lastwrite-matrix"));
    let ran = matrix().args(["run", "rpo/", "--max-states", "24", "--output"]).arg(output.path()).output().unwrap();
    let said = String::from_utf8_lossy(&ran.stdout);
    assert!(ran.status.success(), "{said}{}", String::from_utf8_lossy(&ran.stderr));
    let report: Report = serde_json::from_slice(&std::fs::read(output.path().join("report.json")).unwrap()).unwrap();

    assert_eq!(report.scenarios.len(), 9);
    for scenario in &report.scenarios {
        let faults: Vec<_> =
            scenario.faults.iter().filter(|fault| fault.states > 0).map(|fault| &fault.fault).collect();
        assert_eq!(faults, ["kill", "ext4", "posix", "sigkill", "errno", "fsync"], "{}", scenario.name);
        for class in &scenario.classes {
            let is_right = match class.target_ms {
                Some(1_000 | 2_000) => class.lost == 0 && class.worst_ms == 0,
                Some(300_000) => class.lost == class.acknowledged && (298_000..=300_000).contains(&class.worst_ms),
                target => target.is_none() && class.survived == 0,
            };
            assert!(
                is_right && class.acknowledged > 0 && class.verdict == Verdict::Pass,
                "{}: {class:#?}",
                scenario.name
            );
        }
    }
    assert_eq!(said.lines().filter(|line| line.starts_with("class ")).count(), 8, "{said}");

    let class = |name: &str| &report.scenarios.iter().find(|scenario| scenario.name == name).unwrap().classes[0];
    assert_eq!(class("rpo/currency").acknowledged, 11, "one of the twelve payments times out");
    let replayed = matrix().arg("replay").arg(output.path().join(&class("rpo/combat").case)).output().unwrap();
    let said = String::from_utf8_lossy(&replayed.stdout);
    assert!(replayed.status.success() && said.contains("worst loss 298.04s"), "{said}");
}
