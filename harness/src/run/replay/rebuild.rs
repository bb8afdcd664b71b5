//! Builds a case's tree again, recovers it with today's code, and judges it as before.

use std::path::Path;
use std::sync::Arc;

use faultfs::engine::Injector;
use faultfs::{Trace, Tree};
use lastwrite_reports::{Coverage, FaultReport, ScenarioReport, Verdict};

use crate::evidence::{Breach, Case, Cut, Ending, Evidence, Invariant, Ran, Recording, Violation, Witness};
use crate::explore::{Baseline, Explorer, Search};
use crate::scenario::{Host, Job, Scenario};
use crate::support::{Result, RunError, Services};
use crate::{explain, report, subject};

/// `keep` gets the tree as the fault left it, before any recovery.
pub(super) fn replay(case: Case, scenario: Scenario, host: Host, keep: Option<&Path>) -> Result<ScenarioReport> {
    case.about.settings.validate()?;
    let job = Arc::new(Job { scenario, settings: case.about.settings.clone(), input: case.about.input.clone(), host });
    let (report, tree) =
        subject::with(&job, job.is_real(case.about.fault), Services::ALONE, move |job, subject, services| {
            let recording = Recording {
                near_mark: None,
                odd_marks: Vec::new(),
                inode_numbers: Vec::new(),
                interleaving: Default::default(),
                ran: Ran::ended(Ending::Success),
                trace: Trace::clone(&case.evidence.fault_free),
                injector: Injector::default(),
                doubts: Vec::new(),
                warnings: Vec::new(),
            };
            let mut explorer = Explorer::new(job, subject, services, recording, &[])?;
            explorer.baseline.repeats = case.about.repeats;
            judge(&case, &explorer)
        })?;
    keep.map(|dir| subject::process::write_tree(&tree, dir)).transpose()?;
    Ok(report)
}

fn judge(case: &Case, explorer: &Explorer<'_>) -> Result<(ScenarioReport, Tree)> {
    let (about, job, baseline) = (&case.about, explorer.job(), &explorer.baseline);
    let (settings, broken) = (&job.settings, Invariant::named(&about.invariant));
    let witness = witness(case, baseline)?;
    let tree = explorer.tree(&witness)?.ok_or_else(impossible)?;
    let machine = explorer.machine(about.fault)?;
    let probed = explorer.probe_on(machine, &tree, &witness)?;
    let (mut violations, mut report) = (probed.violations, ScenarioReport::default());
    let ruling = explorer.rule(&probed.examination, &witness);
    report.classes = report::classes::of_state(job, baseline, about.fault, &ruling, &witness);
    if broken == Invariant::Expectation {
        violations.extend(explorer.unmet_expectations()?);
    }
    if about.is_conduct {
        violations.retain(|violation| violation.invariant != broken);
        violations.push(Violation::new(broken, &*about.message).by(Breach::Conduct));
        report.notes.push("this is how the recorded run behaved; only a rerun shows whether today's does".to_owned());
    }
    let mut fault = FaultReport::default();
    (fault.fault, fault.states, fault.coverage) = (about.fault.name().to_owned(), 1, Coverage::Sampled);
    for violation in violations {
        let mut finding = Default::default();
        explorer
            .on(machine, &mut || finding = explain::replayed(explorer, &witness, &violation, about.finding.as_ref()));
        if !about.is_conduct {
            finding.output.clone_from(&probed.examination.output);
        }
        if settings.allow.contains(&finding.invariant) { &mut fault.waived } else { &mut fault.findings }.push(finding);
    }
    if fault.findings.is_empty() {
        report.reasons = [&baseline.reasons[..], &baseline.acks.doubts].concat();
        report.reasons.extend(probed.examination.reason(&ruling));
        if report.reasons.is_empty() && fault.waived.is_empty() && about.finding.is_some() {
            report.notes.push(format!("today's recovery copes with the state that broke {}", about.invariant));
        }
    }
    (report.name, fault.verdict) = (job.scenario.name.clone(), Verdict::Pass);
    report.faults.push(fault);
    lastwrite_reports::rules::settle_verdicts(&mut report);
    Ok((report, tree))
}

fn witness(case: &Case, baseline: &Baseline) -> Result<Witness> {
    let Evidence { fault_free, rerun, cut, recoveries } = &case.evidence;
    let run = match rerun {
        Some(rerun) => baseline.rerun(Arc::new(rerun.trace(fault_free)), rerun.injected.clone()),
        None => Arc::clone(&baseline.run),
    };
    let is_past = |trace: &Trace, cut: &Cut| cut.point(trace) > trace.events.len();
    if is_past(&run.trace, cut) || recoveries.iter().any(|recovery| is_past(&recovery.trace, &recovery.cut)) {
        return Err(impossible());
    }
    Ok(Witness { run, cut: cut.clone(), recoveries: recoveries.clone() })
}

fn impossible() -> RunError {
    RunError::Invalid("the case names a state that its trace cannot leave; run its seed again".to_owned())
}
