//! Case files: a finding's traces and choices, from which its tree is built again exactly.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use faultfs::Trace;
use faultfs::engine::{Call, Event, Injection};
use serde::{Deserialize, Serialize};

use crate::engine::{Cut, Host, Session, Witness};
use crate::error::{Error, Result};
use crate::finding::short_hash;
use crate::judge::Violation;
use crate::rust::Input;
use crate::scenario::{Body, Commands};
use crate::settings::{Fault, Settings};

const MAGIC: &[u8] = b"lastwrite case\n";
const VERSION: u8 = 1;

pub(crate) struct Case {
    pub(crate) about: About,
    pub(crate) evidence: Evidence,
}

/// Stored as JSON inside the file, so that a later release can add fields.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct About {
    pub(crate) scenario: String,
    pub(crate) origin: Origin,
    pub(crate) settings: Settings,
    pub(crate) input: Input,
    pub(crate) fault: Fault,
    pub(crate) id: String,
    pub(crate) invariant: String,
    pub(crate) message: String,
    /// Whether two fault-free runs agreed.
    pub(crate) repeats: bool,
}

/// Where the scenario's code is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Origin {
    Commands(Box<Commands>),
    Suite,
    Test { name: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub(crate) fault_free: Arc<Trace>,
    pub(crate) rerun: Option<Rerun>,
    pub(crate) cut: Cut,
    pub(crate) restarts: Vec<Restart>,
}

/// A run from the same starting tree.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rerun {
    pub(crate) events: Vec<Event>,
    pub(crate) epoch_ns: i64,
    pub(crate) injected: Option<(Injection, Call)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Restart {
    pub(crate) trace: Arc<Trace>,
    pub(crate) carried: Option<usize>,
    pub(crate) cut: Cut,
    pub(crate) found: Option<crate::judge::State>,
}

impl Case {
    pub(crate) fn new(session: &Session<'_>, fault: Fault, id: &str, violation: &Violation, witness: &Witness) -> Self {
        let (job, run) = (session.job, &witness.run);
        let origin = match (&job.scenario.body, &job.host) {
            (Body::Commands(commands), _) => Origin::Commands(commands.clone()),
            (_, Host::Binary) => Origin::Suite,
            (_, Host::Test { name, .. }) => Origin::Test { name: name.clone() },
        };
        let about = About {
            scenario: job.scenario.name.clone(),
            origin,
            settings: job.settings.clone(),
            input: job.input.clone(),
            fault,
            id: id.to_owned(),
            invariant: violation.invariant.clone(),
            message: violation.message.clone(),
            repeats: session.baseline.repeats,
        };
        let rerun =
            || Rerun { events: run.trace.events.clone(), epoch_ns: run.trace.epoch_ns, injected: run.injected.clone() };
        let restarts = witness.restarts.iter().map(|restart| Restart {
            trace: Arc::clone(&restart.trace),
            carried: restart.carried,
            cut: restart.cut.clone(),
            found: restart.found.as_deref().cloned(),
        });
        let evidence = Evidence {
            fault_free: Arc::clone(&session.baseline.run.trace),
            rerun: (!Arc::ptr_eq(run, &session.baseline.run)).then(rerun),
            cut: witness.cut.clone(),
            restarts: restarts.collect(),
        };
        Self { about, evidence }
    }

    /// Writes the case under `output`. Returns its path from there, and the command that replays it.
    pub(crate) fn save(&self, output: &Path) -> Result<(String, String)> {
        let about = &self.about;
        let name =
            format!("cases/{}.case", short_hash(&[&about.id, about.fault.name(), &about.settings.seed().to_string()]));
        let path = output.join(&name);
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(output.join("cases"))?;
            let mut file = tempfile::Builder::new()
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
                .tempfile_in(output.join("cases"))?;
            file.write_all(&self.encode().map_err(std::io::Error::other)?)?;
            file.persist(&path).map(drop).map_err(|error| error.error)
        };
        write().map_err(Error::cannot(format!("write {}", path.display())))?;
        Ok((name, self.replay_command(&path)))
    }

    pub(crate) fn load(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(Error::cannot(format!("read {}", path.display())))?;
        Self::decode(&bytes).map_err(|why| Error::Usage(format!("{} {why}", path.display())))
    }

    fn encode(&self) -> std::result::Result<Vec<u8>, String> {
        let about = serde_json::to_string(&self.about).map_err(|error| error.to_string())?;
        let body = postcard::to_stdvec(&(about, &self.evidence)).map_err(|error| error.to_string())?;
        Ok([MAGIC, &[VERSION], &checksum(&body), &body].concat())
    }

    pub(crate) fn decode(bytes: &[u8]) -> std::result::Result<Self, String> {
        let damaged =
            |why: &dyn std::fmt::Display| format!("is damaged ({why}); fetch it again, or run its seed again");
        let rest =
            bytes.strip_prefix(MAGIC).ok_or("is not a lastwrite case; cases end in .case and are under cases/")?;
        let (version, rest) = rest.split_first().ok_or_else(|| damaged(&"cut short"))?;
        if *version > VERSION {
            return Err(format!("has format {version}, and this release reads up to {VERSION}; upgrade lastwrite"));
        }
        let (stored, body) = rest.split_first_chunk().ok_or_else(|| damaged(&"cut short"))?;
        if *stored != checksum(body) {
            return Err(damaged(&"its checksum is wrong"));
        }
        let (about, evidence): (&str, Evidence) = postcard::from_bytes(body).map_err(|error| damaged(&error))?;
        Ok(Self { about: serde_json::from_str(about).map_err(|error| damaged(&error))?, evidence })
    }

    fn replay_command(&self, path: &Path) -> String {
        let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let program = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
        match &self.about.origin {
            Origin::Commands(_) | Origin::Suite => {
                format!("{} replay {}", quote(&program), quote(&path.to_string_lossy()))
            }
            Origin::Test { name } => {
                let run = name.as_ref().map_or(quote(&program), |name| {
                    let package =
                        std::env::var("CARGO_PKG_NAME").map_or(String::new(), |package| format!(" -p {package}"));
                    format!("cargo test{package} -- --exact --include-ignored {}", quote(name))
                });
                format!("LASTWRITE_REPLAY={} {run}", quote(&absolute.to_string_lossy()))
            }
        }
    }
}

fn checksum(body: &[u8]) -> [u8; 16] {
    twox_hash::XxHash3_128::oneshot(body).to_le_bytes()
}
