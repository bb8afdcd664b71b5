//! `check`: one scenario, given on the command line.

use clap::Args;
use lastwrite_reports::Verdict;

use super::commands::CommandOptions;
use super::options::Options;
use super::session;
use super::spread::SpreadOptions;
use crate::scenario::Suite;
use crate::support::Result;

#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    subject: CommandOptions,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    spread: SpreadOptions,
}

impl Check {
    pub(super) fn run(self) -> Result<Verdict> {
        session::run(
            vec![self.subject.scenario("check")?],
            &Suite::new(),
            Vec::new(),
            self.options.plan(),
            &self.spread,
        )
    }
}
