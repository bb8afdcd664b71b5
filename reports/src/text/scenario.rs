//! One scenario: its findings, then what its verdict rests on.

use std::collections::HashMap;

use super::finding::{audit, bug, waived};
use super::layout::{BOLD, Cell, count, grouped, headline, labelled, style_of, table};
use crate::data::{FaultReport, Reason, ScenarioReport, Verdict};
use crate::view::Bug;

/// All that there is to say of a scenario. A bug that several faults show is told once.
pub fn scenario(report: &ScenarioReport) -> String {
    let mut parts = vec![table(0, &[vec![Cell::styled(&report.name, BOLD), Cell::verdict(report.verdict)]])];
    parts.extend(Bug::by_mistake(bugs(report, false)).iter().map(bug));
    parts.extend(bugs(report, true).iter().map(|bug| waived(bug.finding, &bug.faults)));
    let doubt = if report.verdict == Verdict::NotApplicable { report.verdict } else { Verdict::Inconclusive };
    parts.extend(report.reasons.iter().map(|why| reason(doubt, why, &[])));
    parts.extend(fault_reasons(report).iter().map(|(verdict, why, faults)| reason(*verdict, why, faults)));

    let mut facts: Vec<_> = report.notes.iter().flat_map(|note| labelled("note", note)).collect();
    facts.extend(report.judge.iter().flat_map(|mode| labelled("judge", mode)));
    if report.acks.seen > 0 {
        facts.extend(labelled(
            "ACKs",
            &format!("{} of {} tested", grouped(report.acks.tested), grouped(report.acks.seen)),
        ));
    }
    parts.push(table(2, &facts));
    parts.push(table(2, &report.faults.iter().flat_map(fault_rows).collect::<Vec<_>>()));
    parts.push(super::classes::classes(&report.classes));
    parts.extend(report.sync_audits.iter().map(audit));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

pub(super) fn reason(verdict: Verdict, reason: &Reason, faults: &[&str]) -> String {
    let word = Cell::styled(verdict.name().to_uppercase(), style_of(verdict));
    let (first, rest) = reason.message.split_once('\n').unwrap_or((&reason.message, ""));
    let more = [labelled("", rest), labelled("remedy", &reason.remedy)].concat();
    headline(vec![word, Cell::new(first)], faults) + &table(2, &more)
}

/// The first finding with each id, and the faults that have one with that id.
fn bugs(report: &ScenarioReport, waived: bool) -> Vec<Bug<'_>> {
    let (mut bugs, mut places) = (Vec::<Bug<'_>>::new(), HashMap::new());
    for fault in &report.faults {
        for found in if waived { &fault.waived } else { &fault.findings } {
            let place = if found.id.is_empty() { bugs.len() } else { *places.entry(&found.id).or_insert(bugs.len()) };
            match bugs.get_mut(place) {
                Some(bug) => bug.seen_on(&fault.fault, found),
                None => bugs.push(Bug::new(found, vec![&fault.fault], waived)),
            }
        }
    }
    bugs
}

fn fault_reasons(report: &ScenarioReport) -> Vec<(Verdict, &Reason, Vec<&str>)> {
    let mut reasons: Vec<(Verdict, &Reason, Vec<&str>)> = Vec::new();
    for fault in &report.faults {
        let verdict = if fault.verdict == Verdict::NotApplicable { fault.verdict } else { Verdict::Inconclusive };
        for why in fault.reasons.iter().filter(|why| !report.reasons.contains(why)) {
            match reasons.iter_mut().find(|(_, told, _)| *told == why) {
                Some((_, _, faults)) => faults.push(&fault.fault),
                None => reasons.push((verdict, why, vec![&fault.fault])),
            }
        }
    }
    reasons
}

fn fault_rows(fault: &FaultReport) -> Vec<Vec<Cell>> {
    let mut tried = format!("{}, {}", count(fault.states, "state"), fault.extent());
    if fault.reruns > 0 {
        tried += &format!(", {}", count(fault.reruns, "rerun"));
    }
    if !fault.waived.is_empty() {
        tried += &format!(", {} waived", grouped(fault.waived.len() as u64));
    }
    let is_undecided = fault.verdict == Verdict::NotApplicable && fault.is_all_undecided();
    let verdict = if is_undecided { Cell::new("undecided") } else { Cell::verdict(fault.verdict) };
    let mut rows = vec![vec![Cell::new(&fault.fault), verdict, Cell::new(tried)]];
    if !fault.steps.is_empty() {
        rows.push(vec![Cell::default(), Cell::default(), Cell::new(format!("killed at {}", fault.steps.join(", ")))]);
    }
    rows
}
