//! The `lastwrite` command line, with the common workload of `COMMITS` commits built in. It ends by printing its own
//! peak memory, which unlike the figure from `wait4` owes nothing to its parent or children.

use std::process::ExitCode;
use std::{env, fs};

fn main() -> ExitCode {
    let commits = env::var("COMMITS").map_or(lastwrite_benches::COMMITS, |text| text.parse().expect("a number"));
    let status = lastwrite::main(lastwrite::Suite::new().with(lastwrite_benches::scenario(commits)));
    let own = fs::read_to_string("/proc/self/status").expect("Linux describes each process");
    own.lines().filter(|line| line.starts_with("VmHWM:")).for_each(|line| eprintln!("{line}"));
    status
}
