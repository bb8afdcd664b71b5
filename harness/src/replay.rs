//! Builds a case's tree again, recovers it with today's code, and judges it as before.

use std::path::Path;
use std::sync::Arc;

use faultfs::engine::{Crashes, Injector};
use faultfs::{Model, Trace, Tree};
use lastwrite_reports::{Coverage, FaultReport, Finding, ScenarioReport, Verdict, text};

use crate::case::{Case, Origin};
use crate::engine::{Cut, Host, Job, Restart, Run, Services, Session, Witness};
use crate::error::{Error, Result};
use crate::judge::History;
use crate::scenario::{Body, Scenario, Suite};
use crate::subject::{Ending, Ran, Recording};

/// The `replay` subcommand.
pub(crate) fn command(path: &Path, keep: Option<&Path>, rerun: bool, suite: &Suite) -> Result<Verdict> {
    if rerun {
        return Err(Error::Usage("--rerun is not built yet; run the scenario with the case's seed".to_owned()));
    }
    let case = Case::load(path)?;
    let name = &case.about.scenario;
    let scenario = match &case.about.origin {
        Origin::Commands(commands) => {
            let body = Body::Commands(commands.clone());
            Scenario { name: name.clone(), about: String::new(), settings: Default::default(), body }
        }
        Origin::Suite => suite.scenarios.iter().find(|scenario| scenario.name == *name).cloned().ok_or_else(|| {
            Error::Usage(format!("this binary has no scenario {name}; replay the case with the one that wrote it"))
        })?,
        Origin::Test { .. } => {
            return Err(Error::Usage("the case is a test's; run that test with LASTWRITE_REPLAY naming it".to_owned()));
        }
    };
    let (report, tree) = replay(case, scenario, Host::Binary)?;
    if let Some(dir) = keep {
        crate::scratch::write_tree(&tree, dir)?;
    }
    anstream::print!("{}", text::scenario(&report));
    Ok(report.verdict)
}

/// Replays a case in place of a test's run, if it is that scenario's.
pub(crate) fn in_test(path: &Path, scenario: &Scenario, host: &Host) -> Result<Option<ScenarioReport>> {
    let case = Case::load(path)?;
    if case.about.scenario != scenario.name {
        return Ok(None);
    }
    replay(case, scenario.clone(), host.clone()).map(|(report, _)| Some(report))
}

fn replay(case: Case, scenario: Scenario, host: Host) -> Result<(ScenarioReport, Tree)> {
    case.about.settings.validate()?;
    let job = Arc::new(Job { scenario, settings: case.about.settings.clone(), input: case.about.input.clone(), host });
    job.with_subject(job.is_real(case.about.fault), Services::ALONE, move |job, subject, services| {
        let recording = Recording {
            ran: Ran::ended(Ending::Success),
            trace: Trace::clone(&case.evidence.fault_free),
            injector: Injector::default(),
            doubts: Vec::new(),
            warnings: Vec::new(),
        };
        let session = Session::of_recording(job, subject, services, recording, false)?;
        let witness = witness(&case, &session)?;
        let (trace, cut) =
            witness.restarts.last().map_or((&witness.run.trace, &witness.cut), |last| (&last.trace, &last.cut));
        let tree = tree(&session, trace, cut)?;
        let examination = session.examination(&tree, witness.restarts.is_empty())?;
        let ruling = session.rule(&examination, &witness);
        let classes = crate::engine::classes::of_state(&session, case.about.fault, &ruling, &witness);
        let mut violations = ruling.violations;
        if case.about.invariant == crate::judge::EXPECTATION {
            violations.extend(session.unmet_expectations()?);
        }
        let mut fault = FaultReport::default();
        (fault.fault, fault.states, fault.coverage) = (case.about.fault.name().to_owned(), 1, Coverage::Sampled);
        for violation in violations.into_iter().filter(|violation| !job.settings.allow.contains(&violation.invariant)) {
            let mut finding = Finding::default();
            (finding.id, finding.cause) = (violation.invariant.clone(), "unknown".to_owned());
            (finding.invariant, finding.message) = (violation.invariant, violation.message);
            finding.story = crate::story::tell(&witness, job.settings.switches());
            finding.output.clone_from(&examination.output);
            fault.findings.push(finding);
        }
        fault.verdict = if fault.findings.is_empty() { Verdict::Pass } else { Verdict::Fail };
        let mut report = ScenarioReport::default();
        (report.name, report.verdict) = (job.scenario.name.clone(), fault.verdict);
        report.faults.push(fault);
        report.classes = classes;
        Ok((report, tree))
    })
}

fn witness(case: &Case, session: &Session<'_>) -> Result<Witness> {
    let evidence = &case.evidence;
    let run = evidence.rerun.as_ref().map_or(Arc::clone(&session.baseline.run), |rerun| {
        let trace = Trace::new(evidence.fault_free.start.clone(), rerun.events.clone(), rerun.epoch_ns);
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
