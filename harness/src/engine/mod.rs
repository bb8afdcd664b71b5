//! Runs scenarios and turns what happened into report data. It prints nothing.

mod baseline;
pub(crate) mod classes;
mod corrupt;
mod crashes;
mod deeper;
mod examine;
mod inputs;
mod job;
mod jobs;
mod outcome;
mod probe;
mod reruns;
mod session;
mod suspects;
mod tally;
mod units;
mod witness;
mod worst;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use faultfs::Tree;
use faultfs::engine::{Crashes, Injector};
use lastwrite_reports::ScenarioReport;

pub(crate) use corrupt::Damage;
pub(crate) use job::{Host, Job, STATES_IN_MEMORY, STATES_ON_DISK};
pub(crate) use jobs::Jobs;
pub(crate) use probe::Trial;
pub(crate) use session::Session;
pub(crate) use suspects::{Found, Suspect};
pub(crate) use units::{Partition, Spread, in_words};
pub(crate) use witness::{Cut, Restart, Run, Witness};

use crate::error::{Error, Result};
use crate::regressions::{Regression, Regressions};
use crate::rust::Input;
use crate::rust::child::{self, Greeting};
use crate::scenario::{Body, Scenario, Suite};
use crate::settings::{Fault, Settings};
use outcome::Outcome;
use units::Share;

/// What holds for a whole run.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Wins over each scenario's own settings.
    pub(crate) overrides: Settings,
    pub(crate) jobs: usize,
    /// Case files go to `cases/` in here, and findings name them from here.
    pub(crate) output: PathBuf,
    pub(crate) regressions: Regressions,
    pub(crate) spread: Spread,
}

/// Hears how a run is going, from any thread.
pub(crate) trait Progress: Sync {
    /// How many scenarios this process has a part of.
    fn planned(&self, _scenarios: usize) {}
    /// One more state has been judged.
    fn state(&self, _scenario: &str, _fault: Fault) {}
    /// A scenario is done.
    fn finished(&self, _report: &ScenarioReport) {}
}

pub(crate) struct Silent;

impl Progress for Silent {}

/// What the scenarios of a run share.
#[derive(Clone, Copy)]
pub(crate) struct Services<'a> {
    pub(crate) jobs: &'a Jobs,
    pub(crate) progress: &'a dyn Progress,
}

impl Services<'_> {
    /// One thread, and nobody listening.
    pub(crate) const ALONE: Services<'static> = Services { jobs: &jobs::ONE, progress: &Silent };
}

/// Runs this shard's units, and reports on the scenarios that have any, in the order given. After Ctrl-C the rest are inconclusive.
pub(crate) fn run(scenarios: &[Scenario], plan: &Plan, progress: &dyn Progress) -> Result<Vec<ScenarioReport>> {
    run_in(&Host::Binary, scenarios, plan, progress)
}

pub(crate) fn run_in(
    host: &Host,
    scenarios: &[Scenario],
    plan: &Plan,
    progress: &dyn Progress,
) -> Result<Vec<ScenarioReport>> {
    let services = Services { jobs: &Jobs::new(plan.jobs), progress };
    let shares = plan.spread.deal(scenarios, &plan.overrides);
    progress.planned(shares.len());
    services.jobs.map(&shares, |share| {
        let scenario = share.scenario;
        let parts =
            services.jobs.map(&share.units, |(seed, faults)| run_seed(host, share, *seed, faults, plan, services));
        let parts = parts.map_err(|error| match error {
            Error::Usage(message) if scenarios.len() > 1 => Error::Usage(format!("{}: {message}", scenario.name)),
            other => other,
        })?;
        let report = plan.spread.plan(scenario, &share.settings).combine(parts);
        progress.finished(&report);
        Ok(report)
    })
}

fn run_seed(
    host: &Host,
    share: &Share<'_>,
    seed: u64,
    faults: &[Fault],
    plan: &Plan,
    services: Services<'_>,
) -> Result<ScenarioReport> {
    let (scenario, settings) = (share.scenario, Settings { seed: Some(seed), ..share.settings.clone() });
    if let Body::NotApplicable(reason) = &scenario.body {
        return Ok(outcome::not_applicable(&scenario.name, reason, faults));
    }
    if crate::interrupt::check().is_err() {
        return Outcome::inconclusive(faults, vec![outcome::interrupted()]).into_report(
            scenario,
            &settings,
            &plan.output,
        );
    }
    let jobs = Job::all(scenario, &settings, host)?;
    let mut outcome = Outcome::default();
    if seed == share.settings.seed() {
        outcome = run_regressions(&jobs, faults, &plan.regressions, services)?;
    }
    for job in jobs {
        outcome.absorb(run_job(&Arc::new(job), faults, services)?);
    }
    inputs::shrink(&mut outcome, scenario, host, services);
    let failures = outcome.bugs().into_iter().filter(|(bug, _)| !settings.allow.contains(&bug.invariant));
    if let Some(note) = plan.regressions.remember(&scenario.name, failures.map(|(_, case)| Regression::of(&case.about)))
    {
        outcome.note(note);
    }
    outcome.into_report(scenario, &settings, &plan.output)
}

fn run_job(job: &Arc<Job>, faults: &[Fault], services: Services<'_>) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for real in [false, true] {
        let faults: Vec<_> = faults.iter().copied().filter(|fault| job.is_real(*fault) == real).collect();
        if faults.is_empty() {
            continue;
        }
        let tried = faults.clone();
        let part = job.with_subject(real, services, move |job, subject, services| {
            Session::start(job, subject, services, &tried)?.try_all(&tried)
        });
        outcome.absorb(match part {
            Err(Error::Interrupted) => Outcome::inconclusive(&faults, vec![outcome::interrupted()]),
            part => part?,
        });
    }
    Ok(outcome)
}

/// Tries what once failed and is not among today's `jobs`. What passes adds nothing to the run's figures.
fn run_regressions(
    jobs: &[Job],
    faults: &[Fault],
    regressions: &Regressions,
    services: Services<'_>,
) -> Result<Outcome> {
    let (mut outcome, mut passed) = (Outcome::default(), 0);
    let Some(Job { scenario, settings: today, host, .. }) = jobs.first() else { return Ok(outcome) };
    for regression in regressions.read(&scenario.name)? {
        if !faults.contains(&regression.fault) || jobs.iter().any(|job| regression.is_part_of(today, &job.input)) {
            continue;
        }
        let (settings, input) = regression.run(today);
        settings.validate()?;
        let job = Job { scenario: scenario.clone(), settings, input, host: host.clone() };
        if job.input_error().is_some() {
            outcome.note("a regression was skipped: its input no longer fits the strategy".to_owned());
            continue;
        }
        match run_job(&Arc::new(job), &[regression.fault], services)? {
            tried if tried.bugs().is_empty() => passed += 1,
            tried => outcome.absorb(tried),
        }
    }
    if passed > 0 {
        outcome.note(format!("{} found nothing", lastwrite_reports::text::count(passed, "stored regression")));
    }
    Ok(outcome)
}

/// Runs one input of a scenario.
pub(crate) fn rerun(job: Job, output: &Path) -> Result<ScenarioReport> {
    job.settings.validate()?;
    if let Some(why) = job.input_error() {
        return Err(Error::Usage(format!("the case's input no longer fits the strategy ({why}); run its seed again")));
    }
    let (job, jobs) = (Arc::new(job), Jobs::new(std::thread::available_parallelism().map_or(1, usize::from)));
    let outcome = run_job(&job, job.settings.faults(), Services { jobs: &jobs, progress: &Silent })?;
    let report = outcome.into_report(&job.scenario, &job.settings, output)?;
    Ok(Spread::default().plan(&job.scenario, &job.settings).combine([report]))
}

/// Records a scenario once and gives `visit` each distinct tree that a crash can leave, at any point or only at the
/// end. Returns whether those were all, or only a sample because of `max_states`.
pub(crate) fn states(
    scenario: &Scenario,
    fault: Fault,
    only_at_end: bool,
    visit: &mut dyn FnMut(&Tree) -> Result<()>,
) -> Result<bool> {
    let no_model =
        || Error::Usage(format!("`states` needs kill, ext4 or posix, and {} reruns or damages", fault.name()));
    let model = fault.model().ok_or_else(no_model)?;
    let settings = scenario.settings.clone();
    let job = Arc::new(Job { scenario: scenario.clone(), settings, input: Input::default(), host: Host::Binary });
    let recording = job.with_subject(job.is_real(fault), Services::ALONE, |job, subject, _| {
        baseline::record_workload(subject, &baseline::starting_tree(job, subject)?, Injector::default())
    })?;
    if let Some(doubt) = recording.doubts.first() {
        return Err(Error::Usage(format!("the workload's states cannot be listed: {doubt}")));
    }
    let crashes = Crashes::new(&recording.trace, model, job.settings.switches());
    let from = if only_at_end { recording.trace.events.len() } else { 0 };
    let budget = job.settings.max_states.unwrap_or(job::STATES_IN_MEMORY);
    let (found, complete) = match crashes::enumerate(&crashes, from, budget) {
        ControlFlow::Continue(all) => (all, true),
        ControlFlow::Break(()) => (crashes.sample(from, job.settings.seed(), budget), false),
    };
    crate::interrupt::check()?;
    found.iter().try_for_each(|state| visit(&state.tree))?;
    Ok(complete)
}

/// In a process that the harness started to run Rust scenarios, serves it and never returns.
pub(crate) fn serve_if_asked(suite: &Suite) {
    let Some(Greeting::Suite(name)) = Greeting::received() else { return };
    match suite.scenarios.iter().find(|scenario| scenario.name == name).map(|scenario| &scenario.body) {
        Some(Body::Rust(closures)) => child::serve(closures),
        _ => {
            eprintln!("the suite has no Rust scenario {name} when its binary is started again");
            std::process::exit(2);
        }
    }
}
