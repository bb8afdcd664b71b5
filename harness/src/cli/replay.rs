//! `replay`: its arguments.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use lastwrite_reports::Verdict;

use crate::error::Result;
use crate::replay::{self, Request};
use crate::scenario::Suite;
use crate::values;

#[derive(Args)]
pub(super) struct Replay {
    /// The case file that a finding names
    case: PathBuf,
    /// Leave the crashed tree in this new or empty directory
    #[arg(long, value_name = "DIR", conflicts_with = "rerun")]
    keep: Option<PathBuf>,
    /// Run today's workload with the case's seed, input and fault, to confirm a fix
    #[arg(long)]
    rerun: bool,
    /// Where the scenario's own files are now [default: where they were, or else the current directory]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// A path outside the scratch directory that the commands may write to. The case's own are not granted
    #[arg(long, value_name = "PATH", value_parser = PathBufValueParser::new().try_map(|path| values::writable(&path)))]
    allow_write: Vec<PathBuf>,
    /// Where a rerun's case files go, under rerun/
    #[arg(long, value_name = "DIR", default_value = super::options::DEFAULT_OUTPUT)]
    output: PathBuf,
}

impl Replay {
    pub(super) fn run(self, suite: &Suite) -> Result<Verdict> {
        let Self { case, keep, rerun, root, allow_write, output } = self;
        replay::command(&Request { case, keep, rerun, root, allow_write, output }, suite)
    }
}
