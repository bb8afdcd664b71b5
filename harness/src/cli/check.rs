//! `check`: one scenario, given on the command line.

use clap::Args;
use lastwrite_reports::Verdict;

use super::options::Options;
use super::session;
use super::subject::Subject;
use crate::error::Result;

#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    options: Options,
}

impl Check {
    pub(super) fn run(self) -> Result<Verdict> {
        session::run(&[self.subject.scenario("check")?], Vec::new(), &self.options.plan())
    }
}
