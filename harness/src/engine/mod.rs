//! Runs scenarios and turns what happened into report data. It prints nothing.

use std::path::{Path, PathBuf};

use faultfs::Tree;
use lastwrite_reports::ScenarioReport;

use crate::error::Result;
use crate::scenario::{Scenario, Suite};
use crate::settings::{Fault, Settings};

/// What holds for a whole run.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Wins over each scenario's own settings.
    pub(crate) overrides: Settings,
    pub(crate) jobs: usize,
    /// Case files go to `cases/` in here, and findings name them from here.
    pub(crate) output: PathBuf,
}

/// Hears how a run is going, from any thread.
pub(crate) trait Progress: Sync {
    /// One more state has been judged.
    fn state(&self, _scenario: &str, _fault: Fault) {}
    /// A scenario is done.
    fn finished(&self, _report: &ScenarioReport) {}
}

/// Runs scenarios, and reports on them in the order given. After Ctrl-C the rest are inconclusive.
pub(crate) fn run(scenarios: &[Scenario], plan: &Plan, progress: &dyn Progress) -> Result<Vec<ScenarioReport>> {
    todo!()
}

/// Records a scenario once and gives `visit` each distinct tree that a crash can leave, at any point or only at the
/// end. Returns whether those were all, or only a sample because of `max_states`.
pub(crate) fn states(
    scenario: &Scenario,
    fault: Fault,
    only_at_end: bool,
    visit: &mut dyn FnMut(&Tree) -> Result<()>,
) -> Result<bool> {
    todo!()
}

/// In a process that the harness started to run Rust scenarios, serves it and never returns.
pub(crate) fn serve_if_asked(suite: &Suite) {}
