//! `run`: scenario files and built-in scenarios.

use clap::Args;
use lastwrite_reports::Verdict;

use super::options::Options;
use super::select::Selection;
use super::session;
use super::spread::SpreadOptions;
use crate::scenario::Suite;
use crate::support::Result;

#[derive(Args)]
pub(super) struct RunArguments {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    spread: SpreadOptions,
}

impl RunArguments {
    pub(super) fn run(self, suite: &Suite) -> Result<Verdict> {
        let (scenarios, unmatched) = self.selection.scenarios(suite)?;
        session::run(scenarios, suite, unmatched, self.options.plan(), &self.spread)
    }
}
