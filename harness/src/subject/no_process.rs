//! Stands in for the process subject in a build that has no recorder.

use std::path::Path;

use faultfs::Tree;

use super::Subject;
use crate::scenario::{Job, Scenario};
use crate::support::{Result, RunError};

fn refusal(what: &str) -> RunError {
    RunError::Invalid(format!("{what} needs Linux and lastwrite's `process` feature; turn that feature on"))
}

pub(super) fn subject(_: &Job) -> Result<Box<dyn Subject>> {
    Err(refusal("a scenario over a path, like the fault sigkill,"))
}

pub(crate) fn write_tree(_: &Tree, _: &Path) -> Result<()> {
    Err(refusal("writing out a crashed tree"))
}

/// No test is ever started again here.
pub(crate) fn serve_test(_: &Scenario, _: usize) -> Option<Result<String>> {
    None
}
