//! The build of an earlier commit that today's is measured beside.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const COMMIT: &str = "4567346";

/// Builds its `lastwrite` from git, in a folder that is kept for the next run.
pub fn build() -> PathBuf {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("lastwrite-{COMMIT}"));
    fs::create_dir_all(&work).unwrap();
    let (archive, root) = (work.join("source.tar"), concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    succeed(Command::new("git").args(["-C", root, "archive", COMMIT, "--output"]).arg(&archive));
    succeed(Command::new("tar").arg("-xf").arg(&archive).current_dir(&work));
    let arguments = ["build", "--release", "--locked", "--bin", "lastwrite", "--target-dir", "target"];
    succeed(Command::new(env!("CARGO")).args(arguments).current_dir(&work));
    work.join("target/release/lastwrite")
}

fn succeed(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
