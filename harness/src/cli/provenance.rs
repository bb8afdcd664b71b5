//! Where and when a run is made. What cannot be learnt is left unknown, and never guessed.

use std::io::{BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use lastwrite_reports::{Commit, Provenance, sha256};

use crate::subject::process::scratch_filesystem;
use crate::support::{Result, RunError, cancel};

/// For a container that has the binary but no checkout.
const COMMIT_VARIABLE: &str = "LASTWRITE_COMMIT";

/// What is known at the start of a run, before the run itself can change the checkout.
pub(super) struct Started {
    provenance: Provenance,
    binary_sha256: Errand<String>,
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
        Ok(Self { provenance: made, binary_sha256: Errand::start(hash) })
    }

    pub(super) fn finish(self) -> Provenance {
        let mut made = self.provenance;
        (made.binary_sha256, made.finished) = (self.binary_sha256.result().unwrap_or_default(), now());
        made
    }
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

fn git(arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    git.arg("--no-optional-locks").args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut git = git.spawn().ok()?;
    let output = BufReader::new(git.stdout.take()?);
    let output = Errand::start(|| output.bytes().collect::<std::io::Result<Vec<_>>>()).result();
    if output.is_none() {
        let _ = git.kill();
    }
    git.wait().ok().filter(|status| status.success())?;
    Some(String::from_utf8_lossy(&output?.ok()?).trim().to_owned())
}

/// Work on another thread, which an interrupted run does not wait for.
struct Errand<T>(Receiver<T>);

impl<T: Send + 'static> Errand<T> {
    fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || _ = sender.send(work()));
        Self(receiver)
    }

    fn result(self) -> Option<T> {
        loop {
            match self.0.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) if !cancel::is_requested() => {}
                result => return result.ok(),
            }
        }
    }
}
