//! From the tallies of a scenario's faults and inputs to its report and case files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lastwrite_reports::{ClassReport, FaultReport, Finding, Reason, ScenarioReport, Verdict};

use super::Session;
use super::baseline::Baseline;
use super::tally::{Losses, Tally};
use crate::case::Case;
use crate::error::Result;
use crate::finding;
use crate::scenario::Scenario;
use crate::settings::{Fault, Judge, Rpo, Settings};

/// Results that can be added together.
#[derive(Default)]
pub(super) struct Outcome {
    judge: Option<Judge>,
    reasons: Vec<Reason>,
    notes: Vec<String>,
    faults: BTreeMap<Fault, Tried>,
    losses: BTreeMap<String, Losses>,
    /// The classes of which an operation became durable, outlived its target or, if ephemeral, was acknowledged.
    exercised: BTreeSet<String>,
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
        let history = &session.baseline.standard.history;
        for (name, rpo) in &session.job.settings.classes {
            let Some(first) = history.acknowledged().find(|operation| operation.class.as_ref() == Some(name)) else {
                continue;
            };
            let outlived = |target| history.age(first, history.len()).is_none_or(|age| age >= target);
            let is_durable = tally.fault.model().is_some()
                && tally.classes.get(name).is_none_or(|losses| losses.first_at_risk != first.acked);
            if is_durable || !matches!(rpo, Rpo::Within(target) if !outlived(*target)) {
                self.exercised.insert(name.clone());
            }
        }
        let Tally { fault, mut report, findings, classes, .. } = tally;
        if report.verdict != Verdict::NotApplicable {
            report.verdict = if report.reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive };
        }
        let findings =
            findings.into_values().map(|found| finding::describe(session, fault, found)).collect::<Result<_>>()?;
        self.absorb(Self { faults: [(fault, Tried { report, findings })].into(), losses: classes, ..Self::default() });
        Ok(())
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.judge = self.judge.or(other.judge);
        add_new(&mut self.reasons, other.reasons);
        add_new(&mut self.notes, other.notes);
        self.exercised.extend(other.exercised);
        for (name, losses) in other.losses {
            self.losses.entry(name).or_default().absorb(&losses);
        }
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
        report.classes = settings.classes.iter().map(|(name, rpo)| self.class(name, *rpo)).collect();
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

    fn class(&mut self, name: &str, rpo: Rpo) -> ClassReport {
        let losses = self.losses.remove(name).unwrap_or_default();
        let mut class = ClassReport::default();
        class.name = name.to_owned();
        (class.worst_ms, class.unbounded) = (losses.worst.as_nanos().div_ceil(1_000_000) as u64, losses.unbounded);
        let is_broken = match rpo {
            Rpo::Within(target) => {
                class.target_ms = Some(target.as_millis() as u64);
                losses.unbounded || losses.worst > target
            }
            Rpo::Ephemeral => {
                let mut findings = self.faults.values().flat_map(|tried| &tried.findings);
                findings.any(|(finding, _)| finding.invariant == crate::judge::EPHEMERAL)
            }
        };
        class.verdict = match (is_broken, self.exercised.contains(name)) {
            (true, _) => Verdict::Fail,
            (false, true) => Verdict::Pass,
            (false, false) => {
                let message = format!("no operation of the class {name} became durable or outlived its target");
                let remedy = format!("acknowledge some with class={name}, and run for longer than the target");
                self.reasons.push(Reason::new("class-not-exercised", message, remedy));
                Verdict::Inconclusive
            }
        };
        class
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
