//! Shows a case again: its own tree with today's recovery, or today's workload with its seed, input and fault.

mod commands;
mod rebuild;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use lastwrite_reports::{ScenarioReport, Verdict, text};

use crate::case::{Case, Origin};
use crate::cli::print;
use crate::engine::{self, Host, Job};
use crate::error::{Error, Result};
use crate::scenario::{Body, Commands, Scenario, Suite};
use crate::settings::Settings;

/// How to replay.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) case: PathBuf,
    pub(crate) keep: Option<PathBuf>,
    pub(crate) rerun: bool,
    /// Where the scenario's own files are now.
    pub(crate) root: Option<PathBuf>,
    pub(crate) allow_write: Vec<PathBuf>,
    /// A rerun's own cases go to `rerun/` in here, so that they never replace the one in hand.
    pub(crate) output: PathBuf,
}

/// The `replay` subcommand.
pub(crate) fn command(request: &Request, suite: &Suite) -> Result<Verdict> {
    let case = Case::load(&request.case)?;
    let name = &case.about.scenario;
    let spare = tempfile::tempdir().map_err(Error::cannot("make a temporary directory"))?;
    let scenario = match &case.about.origin {
        Origin::Commands(commands) => of_commands(&case, Commands::clone(commands), request, spare.path())?,
        Origin::Suite => suite.scenarios.iter().find(|scenario| scenario.name == *name).cloned().ok_or_else(|| {
            Error::Usage(format!("this binary has no scenario {name}; replay the case with the one that wrote it"))
        })?,
        Origin::Test { .. } => {
            let command = case.replay_command(&request.case);
            return Err(Error::Usage(format!("the case is a test's, so the test has to replay it:\n{command}")));
        }
    };
    let seed = case.about.settings.seed();
    let report = run(case, scenario, Host::Binary, request)?;
    print::out(&format!("{}\nseed {seed}\n", text::scenario(&report)));
    if report.verdict == Verdict::Fail && !request.rerun {
        print::out("after a change to the workload, add --rerun to confirm the fix\n");
    }
    Ok(report.verdict)
}

/// Fits a case's commands to this machine, and prints them. `spare` may be given the starting tree.
fn of_commands(case: &Case, mut commands: Commands, request: &Request, spare: &Path) -> Result<Scenario> {
    commands::move_to(&mut commands, request.root.as_deref())?;
    let mut settings = Settings::default();
    let mut notes = commands::confine(&mut commands, &request.allow_write);
    match commands.file.clone().filter(|_| request.rerun) {
        Some(file) if file.exists() => {
            let today = crate::scenario_file::load(&file)?;
            if let Body::Commands(todays) = today.body {
                (commands, settings, notes) = (*todays, today.settings, Vec::new());
                commands.allow_write.extend(request.allow_write.iter().cloned());
            }
        }
        Some(file) => notes.push(format!("{file:?} is gone, so these are the case's own commands; see --root")),
        None => {}
    }
    if let Some(from) = commands.from.as_ref().filter(|from| request.rerun && !from.is_dir()) {
        notes.push(format!("{from:?} is gone, so the run starts from the case's own starting tree"));
        lastwrite_recorder::write_tree(&case.evidence.fault_free.start, spare)?;
        (commands.from, commands.setup) = (Some(spare.to_owned()), None);
    }
    let lines = commands::listing(&commands, request.rerun)
        .into_iter()
        .chain(notes.iter().map(|note| format!("  note      {note}")));
    print::out(&format!("about to run:\n{}\n", lines.map(|line| text::visible(&line) + "\n").collect::<String>()));
    Ok(Scenario {
        name: case.about.scenario.clone(),
        about: String::new(),
        settings,
        body: Body::Commands(Box::new(commands)),
    })
}

thread_local! {
    static AWAITED: Awaited = const { Awaited(Cell::new(None)) };
}

/// The scenario that this test has yet to reach, to replay its case.
struct Awaited(Cell<Option<String>>);

impl Drop for Awaited {
    /// The test is over by now, so ending the process is the only way left to keep it from passing.
    fn drop(&mut self) {
        if let Some(scenario) = self.0.take() {
            print::note(&format!("lastwrite: the test never reached the scenario {scenario:?} of LASTWRITE_REPLAY"));
            std::process::abort();
        }
    }
}

/// Replays a case in place of a test's run. Gives nothing if it is that of another scenario of the same test, and
/// refuses any other, since a run that passed would look like a fix.
pub(crate) fn in_test(request: &Request, scenario: &Scenario, host: &Host) -> Result<Option<ScenarioReport>> {
    let case = Case::load(&request.case)?;
    let about = &case.about;
    if let (Origin::Test { name: theirs }, Host::Test { name, earlier }) = (&about.origin, host)
        && theirs == name
        && (earlier.len() > about.scenarios_before
            || (earlier.len() < about.scenarios_before && about.scenario != scenario.name))
    {
        if earlier.len() < about.scenarios_before {
            AWAITED.with(|awaited| awaited.0.set(Some(about.scenario.clone())));
        }
        return Ok(None);
    }
    AWAITED.with(|awaited| awaited.0.set(None));
    if about.scenario != scenario.name {
        return Err(Error::Usage(format!(
            "LASTWRITE_REPLAY names a case of the scenario {:?}, and this is {:?}; unset it, or run\n{}",
            about.scenario,
            scenario.name,
            case.replay_command(&request.case)
        )));
    }
    run(case, scenario.clone(), host.clone(), request).map(Some)
}

fn run(case: Case, scenario: Scenario, host: Host, request: &Request) -> Result<ScenarioReport> {
    if !request.rerun {
        return rebuild::replay(case, scenario, host, request.keep.as_deref());
    }
    let about = case.about;
    let settings =
        Settings { faults: Some(vec![about.fault]), audit_syncs: Some(false), ..about.settings }.or(&scenario.settings);
    engine::rerun(Job { scenario, settings, input: about.input, host }, &request.output.join("rerun"))
}
