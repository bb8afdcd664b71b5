//! The command line: its subcommands, and bad input, which gets exit 2, a cause and a remedy, and changes nothing.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use lastwrite::reports::{Report, Verdict};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const SAFE: &str = "setup = 'echo old >f'\nworkload = 'echo new >t && sync t && mv t f && sync .'\n";
const UNSAFE: &str = "setup = 'echo old >f'\nworkload = 'echo new >f'\n";

/// A user's working directory, with `start/f` in it, and a place for scratch directories.
struct Folder {
    dir: tempfile::TempDir,
    scratch: tempfile::TempDir,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self { dir: tempfile::tempdir().unwrap(), scratch: tempfile::tempdir().unwrap() };
        for (name, text) in files.iter().chain(&[("start/f", "mine")]) {
            fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.dir);
        command.env("LASTWRITE_SCRATCH", self.scratch.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs a command line, and returns all that it printed.
    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}\n{text}");
        assert_eq!(self.scratch.path().read_dir().unwrap().count(), 0, "{line}");
        text
    }

    #[track_caller]
    fn refuses(&self, line: &str, words: &str) {
        let before = self.names();
        let text = self.exits(2, line);
        assert!(text.contains(words) && !text.contains('\x1b'), "no {words:?} for {line}\n{text}");
        assert_eq!((self.names(), fs::read(self.path("start/f")).unwrap()), (before, b"mine".into()), "{line}");
    }

    fn names(&self) -> BTreeSet<PathBuf> {
        ["", "start"].iter().flat_map(|dir| self.path(dir).read_dir().unwrap()).map(|it| it.unwrap().path()).collect()
    }

    fn report(&self) -> Report {
        Report::read(self.path("target/lastwrite")).unwrap()
    }
}

#[test]
fn bad_options_are_refused() {
    let folder = Folder::with(&[]);
    std::os::unix::fs::symlink("start", folder.path("alias")).unwrap();
    for (options, words) in [
        ("--fault kill,etx4", "did you mean \"ext4\""),
        ("--fault ''", "use one of: kill, ext4, posix"),
        ("--judge exact", "use one of: files, dump, ledger"),
        ("--judge dump", "add --recover"),
        ("--allow durable", "did you mean \"durability\""),
        ("--class gold", "currency=1s"),
        ("--class gold=soon", "or the word ephemeral"),
        ("--depth 0", "from 1 to"),
        ("--seed main", "commit hash"),
        ("--max-states 0", "from 1 to"),
        ("--jobs 0", "from 1 to"),
        ("--timeout 5", "with its unit"),
        ("--budget 500000000000years", "at most a year"),
        ("--env MODE", "MODE=wal"),
        ("--recover ''", "the command is empty"),
        ("--from nowhere", "name the directory"),
        ("--from start/f", "is not a directory"),
        ("--allow-write nowhere", "create it first"),
        ("--output start/f", "choose another --output"),
        ("--from .", "is inside the starting directory"),
        ("--from start --output new/../alias/out", "is inside the starting directory"),
    ] {
        folder.refuses(&format!("check {options} -- touch g"), words);
    }
    folder.refuses("check --setup true", "<WORKLOAD>");
    folder.refuses("replay nowhere.case", "nowhere.case");
}

#[test]
fn commands_that_cannot_work_are_refused() {
    let folder = Folder::with(&[("save.sh", "echo new >f")]);
    folder.refuses("check -- no-such-program", "no-such-program");
    folder.refuses("check -- ./save.sh", "LASTWRITE_ROOT");
    folder.refuses("check -- sh save.sh", "LASTWRITE_ROOT");
    folder.refuses("check --setup 'exit 7' -- touch g", "setup");
    folder.refuses("check --recover 'exit 7' -- touch g", "recover");
    folder.refuses(r#"check --from start -- sh -c 'rm f; printf "\033[2Jbroken" >&2; exit 7'"#, "broken");
}

#[test]
fn bad_scenario_files_are_refused_before_any_runs() {
    let typo = format!("{SAFE}recovr = 'cat f'\n");
    let folder = Folder::with(&[("safe.toml", SAFE), ("more/safe.toml", SAFE), ("typo.toml", &typo)]);
    folder.refuses("run safe.toml typo.toml", "3 | recovr = 'cat f'");
    folder.refuses("run safe.toml missing.toml", "missing.toml");
    folder.refuses("run safe.toml more", "both named \"safe\"");
    folder.refuses("run safe.toml --judge ledger", "has no recovery");
    folder.refuses("list typo.toml", "did you mean \"recover\"");
}

#[test]
fn run_gives_the_worst_verdict_and_options_win_over_files() {
    let safe = format!("{SAFE}about = 'by rename'\nseed = 5\nfaults = ['posix']\n");
    let folder = Folder::with(&[("s/safe.toml", &safe), ("s/unsafe.toml", UNSAFE), ("s/Cargo.toml", "[package]")]);
    assert_eq!(folder.exits(0, "list s/ s/safe.toml"), "safe    by rename\nunsafe\n");

    assert!(folder.exits(0, "run s/safe.toml").contains("seed 5"));
    assert_eq!(folder.report().scenarios[0].faults[0].fault, "posix");

    assert!(folder.exits(1, "run s --fault kill --seed abcdef0").contains("seed 180150000"));
    let report = folder.report();
    let rows: Vec<_> = report.scenarios.iter().map(|it| (&*it.name, &*it.faults[0].fault, it.verdict)).collect();
    assert_eq!(rows, [("safe", "kill", Verdict::Pass), ("unsafe", "kill", Verdict::Fail)]);
}

#[test]
fn a_filter_that_matches_nothing_is_inconclusive() {
    let folder = Folder::with(&[("safe.toml", SAFE)]);
    for line in ["run", "run campaign/", "run start", "run safe.toml campaign/ --fault kill"] {
        assert!(folder.exits(3, line).contains("remedy"));
        let report = folder.report();
        assert_eq!((report.verdict, &*report.reasons[0].code), (Verdict::Inconclusive, "no-scenario"));
    }
    folder.exits(3, "list campaign/");
    folder.exits(0, "list");
}

#[test]
fn states_writes_each_tree_once() {
    let folder = Folder::with(&[]);
    let line = |options| format!("states --from start {options} -- sh -c 'printf $TEXT >f'");
    let trees = |dir: &str| {
        let count = folder.path(dir).read_dir().unwrap().count();
        let mut texts: Vec<_> = (1..=count).map(|n| fs::read(folder.path(&format!("{dir}/{n}/f"))).unwrap()).collect();
        texts.sort();
        texts
    };
    assert!(folder.exits(0, &line("--env TEXT=new --fault kill --output all")).contains("exhaustive"));
    assert_eq!(trees("all"), [&b""[..], b"mine", b"new"]);
    folder.exits(0, &line("--env TEXT=last --fault kill --at end --output end"));
    assert_eq!(trees("end"), [b"last"]);
    assert!(folder.exits(0, &line("--env TEXT=new --fault posix --max-states 2 --output some")).contains("sample"));
    assert_eq!(trees("some").len(), 2);

    folder.refuses(&line("--fault kill --output all"), "is not empty");
    folder.refuses(&line("--fault errno --output out"), "one crash model");
    folder.refuses(&line("--fault kill,ext4 --output out"), "one crash model");
    folder.refuses(&line("--fault kill"), "--output");
}

#[test]
fn a_closed_pipe_leaves_the_verdict_alone() {
    let folder = Folder::with(&[("unsafe.toml", UNSAFE)]);
    let status = |line: &str| {
        let (_, closed) = std::io::pipe().unwrap();
        folder.command(line).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap().code()
    };
    assert_eq!(["--help", "run unsafe.toml --fault kill", "run x.toml"].map(status), [0, 1, 2].map(Some));
    let case = &folder.report().scenarios[0].faults[0].findings[0].case;
    assert_eq!(status(&format!("replay target/lastwrite/{case}")), Some(1));
}

#[test]
fn ctrl_c_leaves_an_inconclusive_report_and_nothing_else() {
    let folder = Folder::with(&[("slow.toml", "workload = 'touch f; sleep 1000'"), ("safe.toml", SAFE)]);
    let mut command = folder.command("run safe.toml slow.toml --fault kill --jobs 1 --timeout 1h");
    let mut harness = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(harness.stderr.take().unwrap()).lines().any(|line| line.unwrap() == "[1/2] safe: pass"));
    kill(Pid::from_raw(harness.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(harness.wait().unwrap().code(), Some(3));
    let verdicts: Vec<_> = folder.report().scenarios.iter().map(|scenario| scenario.verdict).collect();
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Inconclusive]);
    assert_eq!(folder.scratch.path().read_dir().unwrap().count(), 0);
}
