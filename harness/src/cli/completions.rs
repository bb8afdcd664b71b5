//! `completions`: a completion script for whichever binary this is.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use lastwrite_reports::Verdict;

use super::{Arguments, print};

#[derive(Args)]
pub(super) struct Completions {
    /// The shell to write it for
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Verdict {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), super::program_name(), &mut script);
        print::out(&String::from_utf8_lossy(&script));
        Verdict::Pass
    }
}
