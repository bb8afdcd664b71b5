//! From the tallies of a scenario's faults and inputs to its report and case files.

use std::collections::BTreeMap;
use std::path::Path;

use lastwrite_reports::{FaultReport, Finding, Reason, ScenarioReport, SyncAudit, Verdict};

use super::Session;
use super::baseline::Baseline;
use super::classes::Classes;
use super::tally::Tally;
use crate::case::Case;
use crate::diagnose::{Diagnoser, audit};
use crate::error::{Error, Result};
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
    audits: Vec<SyncAudit>,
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
    (report.fault, report.verdict, report.seeds) = (fault.name().to_owned(), verdict, 1);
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

    pub(super) fn add(&mut self, session: &Session<'_>, diagnoser: &Diagnoser<'_>, mut tally: Tally) -> Result<()> {
        tally.finish();
        let Tally { fault, mut report, findings, losses, .. } = tally;
        let classes = Classes::of(session, fault, losses);
        if report.verdict != Verdict::NotApplicable {
            report.verdict = if report.reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive };
        }
        let findings = diagnoser.findings(fault, &report, findings);
        if session.job.settings.audit_syncs == Some(true) {
            self.audit(session, diagnoser, fault, &findings)?;
        }
        self.absorb(Self { faults: [(fault, Tried { report, findings })].into(), classes, ..Self::default() });
        Ok(())
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.judge = self.judge.or(other.judge);
        add_new(&mut self.reasons, other.reasons);
        add_new(&mut self.notes, other.notes);
        self.classes.absorb(other.classes);
        other.audits.into_iter().for_each(|audit| audit::absorb(&mut self.audits, audit));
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
        report.classes = self.classes.into_reports(settings, output)?;
        let mut ids = finding::Ids::default();
        for fault in settings.faults() {
            let Some(Tried { report: mut tried, findings }) = self.faults.remove(fault) else { continue };
            for (mut finding, case) in findings {
                ids.assign(&scenario.name, &mut finding);
                case.save_for(&mut finding, output)?;
                let list =
                    if settings.allow.contains(&finding.invariant) { &mut tried.waived } else { &mut tried.findings };
                list.push(finding);
            }
            if !tried.findings.is_empty() {
                tried.verdict = Verdict::Fail;
            } else if tried.verdict == Verdict::Pass && !self.reasons.is_empty() {
                tried.verdict = Verdict::Inconclusive;
            }
            tried.seeds = 1;
            report.faults.push(tried);
        }
        report.name.clone_from(&scenario.name);
        report.sync_audits = self.audits;
        report.verdict = report.faults.iter().map(|fault| fault.verdict).max().unwrap_or_default();
        report.judge = self.judge.map(|judge| judge.name().to_owned());
        (report.reasons, report.notes) = (self.reasons, self.notes);
        Ok(report)
    }
}

/// Findings and audits.
impl Outcome {
    pub(super) fn note(&mut self, note: String) {
        add_new(&mut self.notes, vec![note]);
    }

    fn audit(
        &mut self,
        session: &Session<'_>,
        diagnoser: &Diagnoser<'_>,
        fault: Fault,
        findings: &[(Finding, Case)],
    ) -> Result<()> {
        let settings = &session.job.settings;
        let loses_power = |fault: &Fault| matches!(fault, Fault::Ext4 | Fault::Posix);
        if !settings.faults().iter().any(loses_power) {
            self.note("no sync was audited: that takes the fault ext4 or posix".to_owned());
        } else if loses_power(&fault) && findings.iter().any(|(found, _)| !settings.allow.contains(&found.invariant)) {
            self.note(format!("the syncs are audited under {} only once it passes", fault.name()));
        } else if loses_power(&fault) {
            match diagnoser.audit(fault) {
                Err(Error::Interrupted) => add_new(&mut self.reasons, vec![interrupted()]),
                audit => audit::absorb(&mut self.audits, audit?),
            }
        }
        Ok(())
    }

    /// Each bug once, as the first fault shows it.
    pub(super) fn bugs(&self) -> Vec<&(Finding, Case)> {
        let mut bugs: Vec<&(Finding, Case)> = Vec::new();
        for found in self.faults.values().flat_map(|tried| &tried.findings) {
            if !bugs.iter().any(|known| finding::is_same_bug(&known.0, &found.0)) {
                bugs.push(found);
            }
        }
        bugs
    }

    pub(super) fn faults_showing(&self, bug: &Finding) -> Vec<Fault> {
        let shows = |tried: &Tried| tried.findings.iter().any(|(found, _)| finding::is_same_bug(found, bug));
        self.faults.iter().filter(|(_, tried)| shows(tried)).map(|(fault, _)| *fault).collect()
    }

    /// Tells a bug as the run of a smaller input does, keeping its count and its place.
    pub(super) fn simplify(&mut self, bug: &Finding, smaller: Self, is_it: impl Fn(&Finding) -> bool) {
        for (fault, tried) in smaller.faults {
            let mut known = self.faults.get_mut(&fault).into_iter().flat_map(|known| &mut known.findings);
            let known = known.find(|(known, _)| finding::is_same_bug(known, bug));
            if let (Some(known), Some((mut found, case))) =
                (known, tried.findings.into_iter().find(|(found, _)| is_it(found)))
            {
                (found.count, found.place) = (known.0.count, known.0.place.clone());
                *known = (found, case);
            }
        }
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
            finding::add(&mut self.findings, finding, case);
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
