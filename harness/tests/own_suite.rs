//! A binary with its own suite, as `lastwrite-matrix` is: its printed replay command fails, and reruns clean once fixed.

use std::process::{Command, ExitCode};

use lastwrite::faultfs::{Fs, FsExt};
use lastwrite::{Suite, done, fs_scenario};

/// Makes this test the binary under test, and says whether its save is `fixed`.
const ROLE: &str = "OWN_SUITE";

fn suite(is_fixed: bool) -> Suite {
    let save =
        fs_scenario("save").setup(|fs| fs.write("f", "old")).recover(|fs| fs.read("f")).workload(move |fs, _| {
            let mut file = fs.create("t")?;
            file.write_all(b"new")?;
            file.sync_all()?;
            fs.rename("t".as_ref(), "f".as_ref())?;
            if is_fixed {
                fs.sync_dir(".".as_ref())?;
            }
            done()
        });
    Suite::new().with(save)
}

fn main() -> ExitCode {
    if let Ok(role) = std::env::var(ROLE) {
        return lastwrite::main(suite(role == "fixed"));
    }
    // The runner has asked for a list, or for other tests by name.
    if std::env::args().skip(1).any(|word| word == "--list" || word == "--ignored" || !word.starts_with('-')) {
        return ExitCode::SUCCESS;
    }
    let folder = tempfile::tempdir().unwrap();
    let exits = |status, role, line: &str| {
        let output = Command::new("sh").args(["-c", line]).env(ROLE, role).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let failure = exits(1, "buggy", &format!("{:?} run --fault posix", std::env::current_exe().unwrap()));
    let replay = failure.lines().find_map(|line| line.strip_prefix("  replay  ")).unwrap();
    assert!(exits(1, "buggy", replay).contains("own_suite.rs:"));
    exits(1, "buggy", &format!("{replay} --rerun"));
    exits(0, "fixed", &format!("{replay} --rerun"));
    ExitCode::SUCCESS
}
