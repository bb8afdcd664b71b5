//! Signals from outside, and what else a run inherits from whoever starts it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use lastwrite::reports::{Report, Verdict};
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};
use tempfile::TempDir;

const LASTWRITE: &str = env!("CARGO_BIN_EXE_lastwrite");
const SAVE: &str = "echo new >t && sync t && mv t f && sync .";
/// Tells the test that it has started, and then outlasts it.
const STALL: &str = r#"echo $$ >"$POST/started"; exec sleep 1000"#;

/// A folder through which a test and its commands talk, and a place for scratch directories.
struct Post {
    dir: TempDir,
    scratch: TempDir,
}

impl Post {
    fn new() -> Self {
        let post = Self { dir: tempfile::tempdir().unwrap(), scratch: tempfile::tempdir().unwrap() };
        ["started", "go"].iter().for_each(|name| mkfifo(&post.dir.path().join(name), Mode::S_IRWXU).unwrap());
        post
    }

    /// `lastwrite check`, started by a shell that has run `prelude`.
    fn check(&self, prelude: &str, [setup, workload, recover]: [&str; 3]) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!(r#"{prelude}; exec "$@""#), "sh", LASTWRITE, "check", "--fault", "kill"]);
        command.args(["--jobs", "1", "--timeout", "1h", "--setup", setup, "--recover", recover]);
        command.arg("--allow-write").arg(self.dir.path());
        command.args(["--", "sh", "-c", workload]).current_dir(&self.dir).stdout(Stdio::null());
        command.env("POST", self.dir.path()).env("LASTWRITE_SCRATCH", self.scratch.path());
        command
    }

    /// Waits for a command to start, and gives its process id.
    fn started(&self) -> String {
        BufReader::new(File::open(self.dir.path().join("started")).unwrap()).lines().next().unwrap().unwrap()
    }

    #[track_caller]
    fn has_an_interrupted_report(&self) {
        let json = fs::read(self.dir.path().join("target/lastwrite/report.json")).unwrap();
        let report: Report = serde_json::from_slice(&json).unwrap();
        assert_eq!((report.verdict, &*report.scenarios[0].reasons[0].code), (Verdict::Inconclusive, "interrupted"));
    }
}

fn send(signal: Signal, child: &Child) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

/// As a pager leaves it that takes no more.
fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let size = fcntl(&writer, FcntlArg::F_GETPIPE_SZ).unwrap();
    writer.write_all(&vec![b'\n'; size as usize]).unwrap();
    (reader, writer)
}

#[test]
fn a_signal_in_any_phase_leaves_a_report_and_nothing_else() {
    let after_a_crash = format!("if test -e t; then {STALL}; fi; cat f");
    for (signal, phases) in [
        (Signal::SIGTERM, [STALL, SAVE, "cat f"]),
        (Signal::SIGINT, ["echo old >f", STALL, "cat f"]),
        (Signal::SIGTERM, ["echo old >f", SAVE, STALL]),
        (Signal::SIGINT, ["echo old >f", SAVE, &after_a_crash]),
    ] {
        let post = Post::new();
        let mut lastwrite = post.check("true", phases).spawn().unwrap();
        let stalled = post.started();
        send(signal, &lastwrite);
        assert_eq!(lastwrite.wait().unwrap().code(), Some(3), "{phases:?}");
        post.has_an_interrupted_report();
        assert!(!Path::new("/proc").join(stalled).exists(), "{phases:?}");
        assert_eq!(post.scratch.path().read_dir().unwrap().count(), 0, "{phases:?}");
    }
}

#[test]
fn a_reader_that_takes_no_more_does_not_hold_up_the_end() {
    let (post, (_reader, full)) = (Post::new(), full_pipe());
    let mut lastwrite = post.check("true", ["true", STALL, "true"]).stdout(full).spawn().unwrap();
    post.started();
    send(Signal::SIGTERM, &lastwrite);
    assert_eq!(lastwrite.wait().unwrap().code(), Some(3));
    post.has_an_interrupted_report();
}

#[test]
fn a_second_ctrl_c_ends_the_process() {
    // On a busy machine the first may end it before the second is seen.
    let ends_by_the_signal = |_| {
        let (post, (_reader, full)) = (Post::new(), full_pipe());
        let mut lastwrite = post.check("true", ["true", STALL, "true"]).stdout(full).spawn().unwrap();
        post.started();
        loop {
            match lastwrite.try_wait().unwrap() {
                Some(status) => return status.signal() == Some(Signal::SIGINT as i32),
                None => send(Signal::SIGINT, &lastwrite),
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    };
    assert!((0..5).any(ends_by_the_signal));
}

#[test]
fn a_hangup_is_ignored_under_nohup() {
    let post = Post::new();
    let setup = r#"echo old >f; echo $$ >"$POST/started"; cat "$POST/go""#;
    let mut lastwrite = post.check("trap '' HUP", [setup, SAVE, "cat f"]).spawn().unwrap();
    post.started();
    let go = File::create(post.dir.path().join("go")).unwrap();
    send(Signal::SIGHUP, &lastwrite);
    drop(go);
    assert_eq!(lastwrite.wait().unwrap().code(), Some(0));
}

#[test]
fn a_low_limit_on_open_files_binds_the_commands_alone() {
    let post = Post::new();
    let has_its_limit = r#"test "$(ulimit -Sn)" = 40 && cat f"#;
    let setup = r#"echo old >f; echo $$ >"$POST/started"; cat "$POST/go""#;
    let mut lastwrite = post.check("ulimit -Sn 40", [setup, SAVE, has_its_limit]).spawn().unwrap();
    post.started();
    let limits = fs::read_to_string(format!("/proc/{}/limits", lastwrite.id())).unwrap();
    File::create(post.dir.path().join("go")).unwrap();
    assert_eq!(lastwrite.wait().unwrap().code(), Some(0));
    let open_files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    let words: Vec<_> = open_files.split_whitespace().collect();
    assert_eq!(words[0], words[1], "the soft limit is the hard one");
}

#[test]
fn the_printed_replay_command_works_for_any_output() {
    let dir = tempfile::tempdir().unwrap();
    for output in [&b"a  b"[..], b"it's $x", b"-dash", b"new\nline", b"not \xff text", b"~"] {
        let mut check = Command::new(LASTWRITE);
        check.args(["check", "--fault", "kill", "--setup", "echo old >f"]).current_dir(&dir);
        check.arg(OsStr::from_bytes(&[b"--output=", output].concat())).args(["--", "sh", "-c", "echo new >f"]);
        let printed = String::from_utf8(check.output().unwrap().stdout).unwrap();
        let command = printed.lines().find_map(|line| line.trim_start().strip_prefix("replay ")).expect(&printed);
        let replayed = Command::new("sh").args(["-c", command]).current_dir(&dir).output().unwrap();
        assert_eq!(replayed.status.code(), Some(1), "{command}: {replayed:?}");
    }
}
