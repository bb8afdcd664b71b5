//! The README shows what really happens.

use std::path::Path;
use std::process::Command;

const README: &str = include_str!("../../../README.md");

fn block(language: &str) -> &'static str {
    README.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn its_rust_test_is_the_one_that_runs_here() {
    assert_eq!(block("rust"), include_str!("readme_example.rs"));
}

#[test]
fn its_failure_is_what_the_command_prints() {
    let (command, shown) = block("console").strip_prefix("$ ").unwrap().split_once('\n').unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_lastwrite")).parent().unwrap().display();
    let path = format!("{binaries}:{}", std::env::var("PATH").unwrap());
    let folder = tempfile::tempdir().unwrap();
    let ran = Command::new("sh").args(["-c", command]).env("PATH", path).current_dir(&folder).output().unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert_eq!(ran.status.code(), Some(1));
    assert!(printed.contains(shown), "{printed}");
}
