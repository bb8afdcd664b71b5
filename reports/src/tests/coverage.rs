use super::*;
use crate::rules::{merge_fault, require_a_state, settle_verdicts};

fn limited(name: &str, limit: Limit, states: u64) -> FaultReport {
    FaultReport { coverage: Coverage::Sampled, limits: [limit].into(), states, ..fault(name) }
}

fn last_lines(report: &Report) -> String {
    let summary = anstream::adapter::strip_str(&text::summary(report)).to_string();
    summary[summary.rfind("PASS").unwrap()..].to_owned()
}

fn only(fault: FaultReport) -> Report {
    changed(|report| {
        report.scenarios.truncate(1);
        report.scenarios[0].faults = vec![fault];
    })
}

fn renderings(report: &Report) -> Vec<String> {
    let terminal = text::scenario(&report.scenarios[0]) + &text::summary(report);
    let page = None;
    #[cfg(feature = "html")]
    let page = page.or(Some(report.html()));
    [terminal, report.markdown().replace('\\', "")].into_iter().chain(page).collect()
}

#[test]
fn a_pass_says_what_it_covered_and_advises_only_what_can_work() {
    let crash_points = CrashPoints::new(412, 1206);
    let mut report = only(FaultReport { crash_points, ..limited("posix", Limit::MaxStates, 1500) });
    (report.scenarios[0].acks, report.scenarios[0].judge) = (Acks::new(300, 299), Some("dump".into()));
    let planned = &mut report.plan.as_mut().unwrap().scenarios[0];
    planned.faults = ALL_FAULTS.iter().filter(|name| **name != "corrupt").map(ToString::to_string).collect();
    let covered = "1,500 states, a sample: 412 of 1,206 crash points, 299 of 300 ACKs tested, seed 3";
    let sample = "not tried: states beyond the sample (a higher --max-states), other samples (--seeds 8)";
    let (cycles, damage) = ("work after a crash (--cycles 2)", "damage at rest (--fault corrupt)");
    let (restarts, next) = (format!("errors during recovery (--depth 2), {cycles}"), ",\n                 ");
    assert_eq!(last_lines(&report), format!("PASS  {covered}\n      {sample}{next}{restarts}{next}{damage}\n"));
    let not_tried = format!("{sample}, {restarts}, {damage}");
    assert!(renderings(&report)[1..].iter().all(|shown| shown.contains(covered) && shown.contains(&not_tried)));

    report.scenarios[0].judge = Some("files".into());
    assert_eq!(last_lines(&report), format!("PASS  {covered}\n      {sample}{next}{cycles}\n"));
}

#[test]
fn every_fault_that_is_left_out_is_named() {
    let mut report = only(fault("kill"));
    report.scenarios[0].judge = Some("dump".into());
    report.plan.as_mut().unwrap().scenarios[0].faults.clear();
    for name in ALL_FAULTS {
        assert!(last_lines(&report).contains(&format!("(--fault {name})")), "add {name} to UNTRIED in coverage.rs");
    }
    assert!(last_lines(&report).lines().all(|line| line.len() <= 100), "{}", last_lines(&report));

    report.plan.as_mut().unwrap().scenarios[0].faults_left_out = vec!["posix".into()];
    assert_eq!(text::summary(&report).matches("posix").count(), 1);
}

#[test]
fn what_is_not_exhaustive_says_what_it_is() {
    let older = FaultReport { states: 0, ..fault("fsync") };
    for (fault, words) in [
        (limited("fsync", Limit::NothingToInject, 0), "nothing to inject"),
        (older, "nothing to inject"),
        (limited("kill", Limit::UnorderedStores, 3), "none among mapped stores"),
        (FaultReport { undecided: 2, ..limited("errno", Limit::Undecided, 3) }, "2 undecided"),
    ] {
        let report = only(fault);
        for shown in renderings(&report).into_iter().chain([report.junit()]) {
            assert!(shown.contains(words) && !shown.to_lowercase().contains("exhaustive"), "{shown}");
        }
    }
}

#[test]
fn a_part_with_nothing_to_inject_takes_nothing_from_the_others() {
    let idle = || limited("fsync", Limit::NothingToInject, 0);
    for (mut known, more) in [(idle(), fault("fsync")), (fault("fsync"), idle())] {
        merge_fault(&mut known, more);
        assert_eq!(known, FaultReport { seeds: 2, ..fault("fsync") });
    }
}

#[test]
fn a_diff_with_an_older_report_loses_no_coverage_to_a_new_name() {
    for (limit, states) in [(Limit::NothingToInject, 0), (Limit::UnorderedStores, 3)] {
        let older = only(FaultReport { states, ..fault("kill") });
        assert_eq!(Diff::between(&older, &only(limited("kill", limit, states))), Diff::default());
    }
    let idle = only(limited("kill", Limit::NothingToInject, 0));
    let shrank = ["game/save: kill went from 10 (exhaustive) to 0 (nothing to inject) states"];
    assert_eq!(Diff::between(&only(fault("kill")), &idle).coverage_shrank, shrank);
    assert_eq!(serde_json::from_str::<Limit>("\"from-a-later-version\"").unwrap(), Limit::Other);
}

#[test]
fn a_fault_with_only_undecided_states_is_no_pass_and_spoils_none() {
    let undecided = || FaultReport { undecided: 2, ..limited("errno", Limit::Undecided, 0) };
    let settled = |faults| {
        let mut scenarios = [ScenarioReport { faults, ..Default::default() }];
        settle_verdicts(&mut scenarios[0]);
        require_a_state(&mut scenarios);
        scenarios[0].clone()
    };
    let beside = settled(vec![undecided(), fault("kill")]);
    assert_eq!((beside.faults[0].verdict, beside.verdict), (Verdict::NotApplicable, Verdict::Pass));
    let alone = settled(vec![undecided()]);
    assert_eq!((alone.verdict, &*alone.reasons[0].code), (Verdict::Inconclusive, "nothing-judged"));

    let other_seed = ScenarioReport { faults: vec![fault("errno")], ..Default::default() };
    assert_eq!(PlannedScenario::default().combine([beside, other_seed]).faults[0].verdict, Verdict::Pass);
}
