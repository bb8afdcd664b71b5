//! Replays the case that `LASTWRITE_REPLAY` names, in place of a test's run.

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};

use lastwrite_reports::ScenarioReport;

use crate::evidence::{Case, Origin};
use crate::run::replay::{self, ReplayOptions};
use crate::scenario::{Host, Scenario};
use crate::support::{Result, RunError};

thread_local! {
    static AWAITED: Awaited = const { Awaited(Cell::new(None)) };
}

/// The scenario that this test has yet to reach, to replay its case.
struct Awaited(Cell<Option<String>>);

impl Drop for Awaited {
    /// The test is over by now, so ending the process is the only way left to keep it from passing.
    fn drop(&mut self) {
        if let Some(scenario) = self.0.take() {
            // Unlike `eprintln!`, this is not captured by the test runner, which will never print what it has.
            _ = writeln!(
                std::io::stderr(),
                "lastwrite: the test never reached the scenario {scenario:?} of LASTWRITE_REPLAY"
            );
            std::process::abort();
        }
    }
}

/// Gives nothing if no case is named, or if it is that of another scenario of the same test. Refuses any
/// other, since a run that passed would look like a fix.
pub(super) fn if_asked(scenario: &Scenario, host: &Host, output: &Path) -> Result<Option<ScenarioReport>> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let Some(path) = set("LASTWRITE_REPLAY").map(PathBuf::from) else { return Ok(None) };
    let (keep, rerun) = (set("LASTWRITE_KEEP").map(PathBuf::from), set("LASTWRITE_RERUN").is_some_and(|it| it != "0"));
    let case = Case::load(&path)?;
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
        return Err(RunError::Invalid(format!(
            "LASTWRITE_REPLAY names a case of the scenario {:?}, and this is {:?}; unset it, or run\n{}",
            about.scenario,
            scenario.name,
            case.replay_command(&path)
        )));
    }
    replay::run(case, scenario.clone(), host.clone(), &ReplayOptions { keep, rerun, output: output.to_owned() })
        .map(Some)
}
