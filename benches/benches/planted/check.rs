//! One `lastwrite check` of the store, and the options that each build gets for each group of bugs.

use std::path::Path;
use std::process::Command;

pub const STORE: &str = env!("CARGO_BIN_EXE_planted-store");

/// What it takes to show a bug.
pub struct Group {
    /// As the store lists it.
    pub name: &'static str,
    pub title: &'static str,
    faults: &'static str,
    workload: &'static str,
    /// Today's options.
    options: &'static str,
    /// The workload and today's options without what the group needs, under which each of its bugs has to pass.
    control: (&'static str, &'static str),
}

pub const GROUPS: [Group; 3] = [
    Group {
        name: "second-crash",
        title: "A second crash",
        faults: "posix,fsync",
        workload: "short",
        options: "--cycles 2",
        control: ("short", "--depth 1"),
    },
    Group {
        name: "race",
        title: "A race",
        faults: "posix,fsync",
        workload: "threads",
        options: "",
        control: ("threads-in-turn", ""),
    },
    Group {
        name: "rare-moment",
        title: "A rare moment",
        faults: "posix",
        workload: "long 1500",
        options: "",
        control: ("long 5", ""),
    },
];

/// Which `lastwrite` runs, and how.
#[derive(Clone, Copy)]
pub enum Tool<'a> {
    Today,
    Control,
    Released(&'a Path),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    Fail,
    /// Inconclusive, or an error.
    Neither,
}

pub struct Checked {
    pub verdict: Verdict,
    /// How many states were judged, under all the faults.
    pub states: u64,
    /// The command, and what it printed.
    pub transcript: String,
}

pub fn check(tool: Tool<'_>, group: &Group, bug: &str, seed: u64, max_states: Option<u64>) -> Checked {
    let today = Path::new(env!("CARGO_BIN_EXE_measured-lastwrite"));
    let (binary, (workload, options)) = match tool {
        Tool::Today => (today, (group.workload, group.options)),
        Tool::Control => (today, group.control),
        Tool::Released(binary) => (binary, (group.workload, "")),
    };
    let (output, store) = (tempfile::tempdir().unwrap(), |words: &str| format!("exec \"$STORE\" {words}"));
    let mut command = Command::new(binary);
    command.args(["check", "--jobs", "1", "--fault", group.faults]).args(options.split_whitespace());
    command.args(["--seed", &seed.to_string()]).args(max_states.map(|most| format!("--max-states={most}")));
    command.args(["--env", &format!("STORE={STORE}"), "--setup", &store("create")]);
    command.args(["--recover", &store(&format!("{bug} recover"))]);
    match (tool, group.name) {
        // It has no cycles, and these are the nearest that it has.
        (Tool::Released(_), "second-crash") => {
            command.args(["--depth", "2", "--resume", &store(&format!("{bug} {workload}"))])
        }
        // It has no schedules, but with any server its syncs take time, so other threads run during them.
        (Tool::Released(_), "race") => command.args(["--server", "exec sleep 1000", "--ready", "true"]),
        _ => &mut command,
    };
    command.arg("--output").arg(output.path()).args(["--", STORE, bug]).args(workload.split(' '));
    let ran = command.env_remove("GITHUB_STEP_SUMMARY").output().unwrap_or_else(|error| panic!("{command:?}: {error}"));

    let report = std::fs::read(output.path().join("report.json")).unwrap_or_default();
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap_or_default();
    let faults = report["scenarios"][0]["faults"].as_array().into_iter().flatten();
    Checked {
        verdict: match ran.status.code() {
            Some(0) => Verdict::Pass,
            Some(1) => Verdict::Fail,
            _ => Verdict::Neither,
        },
        states: faults.filter_map(|fault| fault["states"].as_u64()).sum(),
        transcript: format!("{command:?}\n{}", String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat())),
    }
}
