//! `replay`: its arguments.

use std::path::PathBuf;

use clap::Args;
use lastwrite_reports::Verdict;

use crate::error::Result;
use crate::scenario::Suite;

#[derive(Args)]
pub(super) struct Replay {
    /// The case file that a finding names
    case: PathBuf,
    /// Leave the crashed tree in this new or empty directory
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Run today's workload with the case's seed and fault, to confirm a fix
    #[arg(long)]
    rerun: bool,
}

impl Replay {
    pub(super) fn run(self, suite: &Suite) -> Result<Verdict> {
        crate::replay::command(&self.case, self.keep.as_deref(), self.rerun, suite)
    }
}
