use super::*;
use crate::rules::{merge_audits, settle_verdicts};

/// An audit of one call, from the number, count and needed invariant of each entry.
fn audit(entries: &[(u64, u64, Option<&str>)]) -> Vec<SyncAudit> {
    let syncs = entries.iter().map(|&(number, count, needed_for)| AuditedSync {
        call: "fsync f".into(),
        number,
        count,
        needed_for: needed_for.map(String::from),
        ..Default::default()
    });
    vec![SyncAudit { fault: "posix".into(), syncs: syncs.collect(), untried: 0 }]
}

fn merged(first: &[SyncAudit], second: &[SyncAudit]) -> Vec<SyncAudit> {
    let mut known = first.to_vec();
    merge_audits(&mut known, second.to_vec());
    known
}

#[test]
fn the_order_and_grouping_of_audits_do_not_matter() {
    let mut parts = vec![vec![SyncAudit { fault: "ext4".into(), syncs: Vec::new(), untried: 2 }]];
    for needed in [None, Some((1, 1, Some("hash"))), Some((2, 2, Some("durability")))] {
        for unmissed in [None, Some((3, 1, None)), Some((3, 2, None)), Some((4, 1, None))] {
            parts.push(audit(&Vec::from_iter(needed.into_iter().chain(unmissed))));
        }
    }
    for first in &parts {
        assert_eq!(&merged(&[], first), first);
        for second in &parts {
            assert_eq!(merged(first, second), merged(second, first));
            for third in &parts {
                assert_eq!(merged(&merged(first, second), third), merged(first, &merged(second, third)));
            }
        }
    }
}

#[test]
fn a_repeat_can_go_only_if_no_part_may_need_it() {
    let (needed, both_needed) = ((3, 1, Some("hash")), audit(&[(3, 2, Some("hash"))]));
    let second_can_go = audit(&[needed, (5, 1, None)]);
    assert_eq!(merged(&second_can_go, &second_can_go), second_can_go);
    assert_eq!(merged(&second_can_go, &both_needed), both_needed);
    assert_eq!(merged(&audit(&[needed]), &audit(&[(4, 1, None)])), audit(&[needed]));
    assert_eq!(merged(&audit(&[(3, 1, None)]), &audit(&[(4, 2, None)])), audit(&[(3, 2, None)]));
}

#[test]
fn findings_outrank_reasons_and_reasons_outrank_a_pass() {
    use Verdict::*;
    let settled = |change: fn(&mut Report)| {
        let scenario = &mut changed(change).scenarios[0];
        settle_verdicts(scenario);
        [scenario.faults[0].verdict, scenario.faults[1].verdict, scenario.verdict]
    };
    fn doubt(report: &mut Report) {
        report.scenarios[0].reasons.push(Reason::default());
    }
    assert_eq!(settled(|it| ext4(it).waived.push(finding())), [Pass; 3]);
    assert_eq!(settled(|it| ext4(it).reasons.push(Reason::default())), [Pass, Inconclusive, Inconclusive]);
    assert_eq!(settled(|it| ext4(it).verdict = Inconclusive), [Pass, Inconclusive, Inconclusive]);
    let with_finding = settled(|it| {
        doubt(it);
        ext4(it).findings.push(finding());
    });
    assert_eq!(with_finding, [Inconclusive, Fail, Fail]);
    let not_applicable = settled(|it| {
        doubt(it);
        ext4(it).verdict = NotApplicable;
    });
    assert_eq!(not_applicable, [Inconclusive, NotApplicable, Inconclusive]);
}

#[test]
fn a_part_that_fails_without_a_finding_still_fails_the_whole() {
    let report = changed(|it| ext4(it).verdict = Verdict::Fail);
    let whole = report.plan.unwrap().scenarios[0].combine([report.scenarios[0].clone()]);
    assert_eq!([whole.faults[1].verdict, whole.verdict], [Verdict::Fail; 2]);
}
