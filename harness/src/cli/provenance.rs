//! Where and when a run is made. What cannot be learnt is left unknown, and never guessed.

use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use lastwrite_reports::{Commit, Provenance, sha256};

use crate::subject::process::scratch_filesystem;
use crate::support::{Result, RunError};

/// For a container that has the binary but no checkout.
const COMMIT_VARIABLE: &str = "LASTWRITE_COMMIT";

/// What is known at the start of a run, before the run itself can change the checkout.
pub(super) struct Started {
    provenance: Provenance,
    binary_sha256: JoinHandle<String>,
}

impl Started {
    pub(super) fn now() -> Result<Self> {
        let mut made = Provenance::default();
        made.version = env!("CARGO_PKG_VERSION").to_owned();
        made.started = now();
        made.command = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        made.commit = git(&["rev-parse", "--verify", "HEAD"]);
        if made.commit.is_some() {
            made.dirty = git(&["status", "--porcelain", "--untracked-files=no"]).map(|changes| !changes.is_empty());
        } else if let Some(given) = std::env::var(COMMIT_VARIABLE).ok().filter(|given| !given.is_empty()) {
            let commit =
                Commit::try_from(given).map_err(|why| RunError::Invalid(format!("{COMMIT_VARIABLE}: {why}")))?;
            made.commit = Some(commit.into());
        }
        if let Ok(system) = nix::sys::utsname::uname() {
            made.kernel =
                [system.sysname(), system.release(), system.machine()].map(|it| it.to_string_lossy()).join(" ");
        }
        made.scratch_filesystem = scratch_filesystem();
        let hash = || std::fs::read("/proc/self/exe").map(|bytes| sha256(&bytes)).unwrap_or_default();
        Ok(Self { provenance: made, binary_sha256: thread::spawn(hash) })
    }

    pub(super) fn finish(self) -> Provenance {
        let mut made = self.provenance;
        (made.binary_sha256, made.finished) = (self.binary_sha256.join().unwrap_or_default(), now());
        made
    }
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").arg("--no-optional-locks").args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
