//! From the tallies of a scenario's faults and inputs to its report and case files.

use std::collections::BTreeMap;
use std::path::Path;

use lastwrite_reports::{FaultReport, Finding, Reason, ScenarioReport, Verdict};

use super::Session;
use super::baseline::Baseline;
use super::classes::Classes;
use super::tally::Tally;
use crate::case::Case;
use crate::error::Result;
use crate::finding;
use crate::scenario::Scenario;
use crate::settings::{Fault, Judge, Settings};

/// Results that can be added together.
#[derive(Default)]
pub(super) struct Outcome {
    judge: Option<Judge>,
    reasons: Vec<Reason>,
    notes: Vec<String>,
    faults: BTreeMap<Fault, Tried>,
    classes: Classes,
}

struct Tried {
    report: FaultReport,
    findings: Vec<(Finding, Case)>,
}

pub(crate) fn interrupted() -> Reason {
    Reason::new("interrupted", "the run was cut short", "let it finish, or give it a --budget")
}

pub(super) fn not_applicable(name: &str, reason: &str, faults: &[Fault]) -> ScenarioReport {
    let mut report = ScenarioReport::default();
    (report.name, report.verdict) = (name.to_owned(), Verdict::NotApplicable);
    report.reasons.push(Reason::new("not-applicable", reason, ""));
    report.faults = faults.iter().map(|fault| untried(*fault, Verdict::NotApplicable)).collect();
    report
}

fn untried(fault: Fault, verdict: Verdict) -> FaultReport {
    let mut report = FaultReport::default();
    (report.fault, report.verdict) = (fault.name().to_owned(), verdict);
    report
}

impl Outcome {
    pub(super) fn of(baseline: &Baseline) -> Self {
        let (reasons, notes) = (baseline.reasons.clone(), baseline.notes.clone());
        Self { judge: Some(baseline.standard.mode), reasons, notes, ..Self::default() }
    }

    pub(super) fn inconclusive(faults: &[Fault], reasons: Vec<Reason>) -> Self {
        let tried =
            |fault: &Fault| (*fault, Tried { report: untried(*fault, Verdict::Inconclusive), findings: Vec::new() });
        Self { reasons, faults: faults.iter().map(tried).collect(), ..Self::default() }
    }

    pub(super) fn add(&mut self, session: &Session<'_>, mut tally: Tally) -> Result<()> {
        tally.finish();
        let Tally { fault, mut report, findings, losses, .. } = tally;
        let classes = Classes::of(session, fault, losses);
        if report.verdict != Verdict::NotApplicable {
            report.verdict = if report.reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive };
        }
        let findings =
            findings.into_values().map(|found| finding::describe(session, fault, found)).collect::<Result<_>>()?;
        self.absorb(Self { faults: [(fault, Tried { report, findings })].into(), classes, ..Self::default() });
        Ok(())
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.judge = self.judge.or(other.judge);
        add_new(&mut self.reasons, other.reasons);
        add_new(&mut self.notes, other.notes);
        self.classes.absorb(other.classes);
        for (fault, tried) in other.faults {
            match self.faults.get_mut(&fault) {
                Some(known) => known.absorb(tried),
                None => _ = self.faults.insert(fault, tried),
            }
        }
    }

    pub(super) fn into_report(
        mut self,
        scenario: &Scenario,
        settings: &Settings,
        output: &Path,
    ) -> Result<ScenarioReport> {
        let mut report = ScenarioReport::default();
        report.classes = self.classes.into_reports(settings, output, &mut self.reasons)?;
        for fault in settings.faults() {
            let Some(Tried { report: mut tried, findings }) = self.faults.remove(fault) else { continue };
            for (mut finding, case) in findings {
                (finding.case, finding.replay) = case.save(output)?;
                let list =
                    if settings.allow.contains(&finding.invariant) { &mut tried.waived } else { &mut tried.findings };
                list.push(finding);
            }
            if !tried.findings.is_empty() {
                tried.verdict = Verdict::Fail;
            } else if tried.verdict == Verdict::Pass && !self.reasons.is_empty() {
                tried.verdict = Verdict::Inconclusive;
            }
            report.faults.push(tried);
        }
        report.name.clone_from(&scenario.name);
        report.verdict = report.faults.iter().map(|fault| fault.verdict).max().unwrap_or_default();
        report.judge = self.judge.map(|judge| judge.name().to_owned());
        (report.reasons, report.notes) = (self.reasons, self.notes);
        Ok(report)
    }
}

impl Tried {
    fn absorb(&mut self, Self { report: more, findings }: Self) {
        let report = &mut self.report;
        (report.verdict, report.coverage) = (report.verdict.max(more.verdict), report.coverage.max(more.coverage));
        report.states += more.states;
        report.recoveries += more.recoveries;
        report.reruns += more.reruns;
        add_new(&mut report.steps, more.steps);
        add_new(&mut report.reasons, more.reasons);
        for (finding, case) in findings {
            match self.findings.iter_mut().find(|(known, _)| known.id == finding.id) {
                Some((known, _)) => known.count += finding.count,
                None => self.findings.push((finding, case)),
            }
        }
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
