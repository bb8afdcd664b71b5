//! Nothing is left, however the harness ends.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::*;

fn lock_everything(scratch: &mut Scratch) {
    let mut tree = Tree::new();
    add_dir(&mut tree, "dir", 0);
    add_file(&mut tree, "dir/f", b"x");
    tree.set_mode(Inode::ROOT, 0);
    scratch.load(&tree).unwrap();
    chmod(scratch.tmp(), 0);
    chmod(scratch.disk().parent().unwrap(), 0);
}

#[test]
fn scratch_directories_are_private_and_alike() {
    let (one, other) = (Scratch::new().unwrap(), Scratch::new().unwrap());
    assert_ne!(one.disk(), other.disk());
    assert_eq!(one.disk().as_os_str().len(), other.disk().as_os_str().len());
    assert_eq!(one.disk().canonicalize().unwrap(), one.disk());
    assert_eq!(one._base.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let home = one.disk().parent().unwrap().to_owned();
    drop(one);
    assert!(!home.exists() && other.disk().exists());
}

#[test]
fn dropping_removes_what_was_locked() {
    without_root(|| {
        let mut scratch = scratch();
        lock_everything(&mut scratch);
        let base = scratch._base.path().to_owned();
        drop(scratch);
        assert!(!base.exists());
    });
}

#[test]
fn endless_nesting_is_refused_and_then_removed() {
    let mut scratch = scratch();
    (0..3000).fold(Dir::open(scratch.disk()).unwrap(), |dir, _| dir.create_dir("d".as_ref()).unwrap());
    assert!(scratch.capture().unwrap_err().to_string().contains("nested deeper than the limit"));
    scratch.load(&Tree::new()).unwrap();
    assert_eq!(scratch.disk().read_dir().unwrap().count(), 0);
}

#[test]
fn a_killed_harness_leaves_nothing() {
    const VICTIM: &str = "LASTWRITE_TEST_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        let mut scratch = Scratch::new().unwrap();
        lock_everything(&mut scratch);
        eprintln!("ready");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let parent = tempfile::tempdir().unwrap();
    let entries = || parent.path().read_dir().unwrap().count();
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim.args(["a_killed_harness_leaves_nothing", "--nocapture"]).env(VICTIM, "1");
    victim.env("LASTWRITE_SCRATCH", parent.path()).process_group(0);
    let mut victim = victim.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(victim.stderr.take().unwrap()).lines().any(|line| line.unwrap() == "ready"));
    assert_eq!(entries(), 1);
    // To the whole group, as a terminal or a test runner would.
    killpg(Pid::from_raw(victim.id() as i32), Signal::SIGKILL).unwrap();
    victim.wait().unwrap();
    (0..6000).take_while(|_| entries() > 0).for_each(|_| std::thread::sleep(Duration::from_millis(10)));
    assert_eq!(entries(), 0);
}
