//! Builds a case's tree again, recovers it with today's code, and judges it as before.

use std::path::Path;
use std::sync::Arc;

use faultfs::engine::{Crashes, Injector};
use faultfs::{Model, Trace, Tree};
use lastwrite_reports::{Coverage, FaultReport, Finding, ScenarioReport, Verdict};

use crate::case::Case;
use crate::diagnose::cause::UNKNOWN;
use crate::engine::{Cut, Host, Job, Restart, Run, Services, Session, Witness, classes};
use crate::error::{Error, Result};
use crate::judge::{History, Violation};
use crate::scenario::Scenario;
use crate::subject::{Ending, Ran, Recording};

/// `keep` gets the tree as the fault left it, before any recovery.
pub(super) fn replay(case: Case, scenario: Scenario, host: Host, keep: Option<&Path>) -> Result<ScenarioReport> {
    case.about.settings.validate()?;
    let job = Arc::new(Job { scenario, settings: case.about.settings.clone(), input: case.about.input.clone(), host });
    let (report, tree) =
        job.with_subject(job.is_real(case.about.fault), Services::ALONE, move |job, subject, services| {
            let recording = Recording {
                ran: Ran::ended(Ending::Success),
                trace: Trace::clone(&case.evidence.fault_free),
                injector: Injector::default(),
                doubts: Vec::new(),
                warnings: Vec::new(),
            };
            judge(&case, &Session::of_recording(job, subject, services, recording, false)?)
        })?;
    keep.map(|dir| lastwrite_recorder::write_tree(&tree, dir)).transpose()?;
    Ok(report)
}

fn judge(case: &Case, session: &Session<'_>) -> Result<(ScenarioReport, Tree)> {
    let (about, settings) = (&case.about, &session.job.settings);
    let witness = witness(case, session)?;
    let (trace, cut) = witness.last();
    let tree = tree(session, trace, cut)?;
    let probed = session.probe(&tree, &witness)?;
    let (mut violations, mut report) = (probed.violations, ScenarioReport::default());
    report.classes = classes::of_state(session, about.fault, &session.rule(&probed.examination, &witness), &witness);
    if about.invariant == crate::judge::EXPECTATION {
        violations.extend(session.unmet_expectations()?);
    }
    if about.is_conduct {
        violations.retain(|violation| violation.invariant != about.invariant);
        violations.push(Violation::new(&about.invariant, &*about.message));
        report.notes.push("this is how the recorded run behaved; only a rerun shows whether today's does".to_owned());
    }
    let mut fault = FaultReport::default();
    (fault.fault, fault.states, fault.coverage) = (about.fault.name().to_owned(), 1, Coverage::Sampled);
    for Violation { invariant, message } in violations {
        let mut finding = about.finding.clone().filter(|found| found.invariant == invariant).unwrap_or_else(|| {
            let mut finding = Finding::default();
            (finding.cause, finding.story) = (UNKNOWN.to_owned(), crate::story::tell(&witness, settings.switches()));
            finding
        });
        (finding.invariant, finding.message, finding.count) = (invariant, message, 1);
        if !about.is_conduct {
            finding.output.clone_from(&probed.examination.output);
        }
        if settings.allow.contains(&finding.invariant) { &mut fault.waived } else { &mut fault.findings }.push(finding);
    }
    fault.verdict = if fault.findings.is_empty() { Verdict::Pass } else { Verdict::Fail };
    if fault.verdict == Verdict::Pass && !session.doubts().is_empty() {
        (fault.verdict, report.reasons) = (Verdict::Inconclusive, session.doubts().to_vec());
    } else if fault.verdict == Verdict::Pass && fault.waived.is_empty() && about.finding.is_some() {
        report.notes.push(format!("today's recovery copes with the state that broke {}", about.invariant));
    }
    (report.name, report.verdict) = (session.job.scenario.name.clone(), fault.verdict);
    report.faults.push(fault);
    Ok((report, tree))
}

fn witness(case: &Case, session: &Session<'_>) -> Result<Witness> {
    let evidence = &case.evidence;
    let run = evidence.rerun.as_ref().map_or(Arc::clone(&session.baseline.run), |rerun| {
        let trace = rerun.trace(&evidence.fault_free);
        let history = History::of_rerun(&trace.events, &session.baseline.standard.history, case.about.repeats);
        Arc::new(Run { trace: Arc::new(trace), history: Arc::new(history), injected: rerun.injected.clone() })
    });
    let restarts = evidence.restarts.iter().map(|restart| Restart {
        trace: Arc::clone(&restart.trace),
        carried: restart.carried,
        cut: restart.cut.clone(),
        found: restart.found.clone().map(Arc::new),
    });
    let witness = Witness { run, cut: evidence.cut.clone(), restarts: restarts.collect() };
    let is_past = |trace: &Trace, cut: &Cut| cut.point(trace) > trace.events.len();
    if is_past(&witness.run.trace, &witness.cut) || witness.restarts.iter().any(|last| is_past(&last.trace, &last.cut))
    {
        return Err(impossible());
    }
    Ok(witness)
}

fn tree(session: &Session<'_>, trace: &Trace, cut: &Cut) -> Result<Tree> {
    let crashes = |model| Crashes::new(trace, model, session.job.settings.switches());
    let tree = match cut {
        Cut::Crash(model, crash) => crashes(*model).tree(crash),
        Cut::Evicted(crash) => crashes(Model::Ext4).tree(crash),
        Cut::Reads(point) => Some(trace.tree_at(*point)),
        Cut::Damaged(damage) => {
            let end = trace.end();
            session.damaged(&end, &end.paths(), *damage)?
        }
    };
    tree.ok_or_else(impossible)
}

fn impossible() -> Error {
    Error::Usage("the case names a state that its trace cannot leave; run its seed again".to_owned())
}
