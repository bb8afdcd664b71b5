//! The command line. Its names and exit statuses are fixed, because scripts depend on them.

mod check;
mod list;
mod options;
mod paths;
pub(crate) mod print;
mod progress;
mod replay;
mod run;
mod select;
mod server;
mod session;
mod states;
mod subject;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use lastwrite_reports::Verdict;

use crate::error::{Error, Result};
use crate::scenario::Suite;
use crate::{engine, interrupt};

const PASS: u8 = 0;
const VIOLATION: u8 = 1;
const BAD_USAGE: u8 = 2;
const INCONCLUSIVE: u8 = 3;
const BUG: u8 = 70;

const AFTER_HELP: &str = "\
Example:
  lastwrite check --setup 'echo old >f' -- sed -i s/old/new/ f

Exit status:
  0 pass, 1 violation, 2 bad usage or a command that fails with no fault, 3 inconclusive, 70 a bug in lastwrite";

/// Crash a program at every step and judge what is left
#[derive(Parser)]
#[command(name = "lastwrite", version, after_help = AFTER_HELP, args_override_self = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Test one command
    Check(check::Check),
    /// Run scenario files and built-in scenarios
    Run(run::Run),
    /// List the scenarios that `run` would run
    List(list::List),
    /// Write out each distinct tree that a crash of a command can leave
    States(states::States),
    /// Show a finding again from its case file
    Replay(replay::Replay),
}

/// The whole `lastwrite` command line, with `suite` as its built-in scenarios.
///
/// Call it first thing in `main`: the harness starts this executable again to run Rust scenarios in a child, and
/// whatever comes before this call is repeated there.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     lastwrite::main(lastwrite::Suite::new())
/// }
/// ```
pub fn main(suite: Suite) -> ExitCode {
    engine::serve_if_asked(&suite);
    ExitCode::from(status(|| {
        interrupt::listen()?;
        match Arguments::try_parse() {
            Ok(arguments) => dispatch(arguments.command, &suite).map(verdict_status),
            Err(refusal) => {
                let _ = refusal.print();
                Ok(if refusal.use_stderr() { BAD_USAGE } else { PASS })
            }
        }
    }))
}

fn dispatch(command: Command, suite: &Suite) -> Result<Verdict> {
    match command {
        Command::Check(check) => check.run(),
        Command::Run(run) => run.run(suite),
        Command::List(list) => list.run(suite),
        Command::States(states) => states.run(),
        Command::Replay(replay) => replay.run(suite),
    }
}

fn verdict_status(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Pass | Verdict::NotApplicable => PASS,
        Verdict::Fail => VIOLATION,
        Verdict::Inconclusive => INCONCLUSIVE,
    }
}

fn status(work: impl FnOnce() -> Result<u8>) -> u8 {
    let panicked = |_| Err(Error::Bug("it panicked; please report the message above".into()));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked).unwrap_or_else(|error| {
        print::error(&error);
        match error {
            Error::Usage(_) => BAD_USAGE,
            Error::Interrupted => INCONCLUSIVE,
            Error::Bug(_) => BUG,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_are_consistent() {
        <Arguments as clap::CommandFactory>::command().debug_assert();
    }

    #[test]
    fn exit_statuses_are_fixed() {
        let verdicts = [Verdict::Pass, Verdict::NotApplicable, Verdict::Fail, Verdict::Inconclusive];
        assert_eq!(verdicts.map(verdict_status), [0, 0, 1, 3]);
        assert_eq!(status(|| Err(Error::Interrupted)), 3);
        assert_eq!(status(|| panic!("on purpose")), 70);
    }
}
