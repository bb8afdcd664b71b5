//! Case files: a finding's traces and choices, from which its tree is built again exactly.

mod format1;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use faultfs::Trace;
use faultfs::engine::{Call, Event, Injection};
use lastwrite_reports::Finding;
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
    /// Whether it is how the run behaved that is wrong, and not the tree that it left.
    #[serde(default)]
    pub(crate) is_conduct: bool,
    /// How many scenarios its test ran first.
    #[serde(default)]
    pub(crate) scenarios_before: usize,
    /// The package of its test.
    #[serde(default)]
    pub(crate) package: Option<String>,
    /// The finding as it was diagnosed.
    #[serde(default)]
    pub(crate) finding: Option<Finding>,
}

/// Where the scenario's code is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Origin {
    Commands(Box<Commands>),
    Suite,
    Test { name: Option<String> },
}

pub(crate) struct Evidence {
    pub(crate) fault_free: Arc<Trace>,
    pub(crate) rerun: Option<Rerun>,
    pub(crate) cut: Cut,
    pub(crate) restarts: Vec<Restart>,
}

/// A run from the same starting tree.
pub(crate) struct Rerun {
    pub(crate) events: Vec<Event>,
    pub(crate) epoch_ns: i64,
    pub(crate) injected: Option<(Injection, Call)>,
}

impl Rerun {
    pub(crate) fn trace(&self, fault_free: &Trace) -> Trace {
        Trace::new(fault_free.start.clone(), self.events.clone(), self.epoch_ns)
    }
}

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
            is_conduct: false,
            scenarios_before: match &job.host {
                Host::Test { earlier, .. } => earlier.len(),
                Host::Binary => 0,
            },
            package: std::env::var("CARGO_PKG_NAME").ok().filter(|_| matches!(job.host, Host::Test { .. })),
            finding: None,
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

    pub(crate) fn of_conduct(mut self, is_conduct: bool) -> Self {
        self.about.is_conduct = is_conduct;
        self
    }

    /// Saves the case with its finding's diagnosis, and tells the finding where it is.
    pub(crate) fn save_for(mut self, finding: &mut Finding, output: &Path) -> Result<()> {
        (self.about.id, self.about.finding) = (finding.id.clone(), Some(finding.clone()));
        (finding.case, finding.replay) = self.save(output)?;
        if matches!(self.about.origin, Origin::Test { .. }) {
            finding.notes.push("to confirm a fix, put LASTWRITE_RERUN=1 before the replay command".to_owned());
        }
        Ok(())
    }

    /// Writes the case under `output`. Returns its path from there, and the command that replays it.
    pub(crate) fn save(&self, output: &Path) -> Result<(String, String)> {
        let about = &self.about;
        let name =
            format!("cases/{}.case", short_hash(&[&about.id, about.fault.name(), &about.settings.seed().to_string()]));
        let path = output.join(&name);
        let write = || -> std::io::Result<()> {
            lastwrite_reports::write_durably(&path, &self.encode().map_err(std::io::Error::other)?)
        };
        write().map_err(Error::cannot(format!("write {}", path.display())))?;
        Ok((name, self.replay_command(&path)))
    }

    pub(crate) fn load(path: &Path) -> Result<Self> {
        let read = || -> std::io::Result<Vec<u8>> {
            let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
            // Whatever else it is may have no end.
            (&mut file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
            if bytes == MAGIC {
                file.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        };
        let bytes = read().map_err(Error::cannot(format!("read {}", path.display())))?;
        Self::decode(&bytes).map_err(|why| Error::Usage(format!("{} {why}", path.display())))
    }

    fn encode(&self) -> std::result::Result<Vec<u8>, String> {
        let about = serde_json::to_string(&self.about).map_err(|error| error.to_string())?;
        let body = format1::write(&about, &self.evidence)?;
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
        let (about, evidence) = format1::read(body).map_err(|why| damaged(&why))?;
        Ok(Self { about: serde_json::from_str(about).map_err(|error| damaged(&error))?, evidence })
    }

    pub(crate) fn replay_command(&self, path: &Path) -> String {
        let program = quote(&std::env::args_os().next().unwrap_or_default().to_string_lossy());
        let quote_path = |path: &Path| quote(&path.to_string_lossy());
        match &self.about.origin {
            Origin::Commands(commands) => {
                let grants = commands.allow_write.iter().map(|path| format!(" --allow-write {}", quote_path(path)));
                format!("{program} replay {}{}", quote_path(path), grants.collect::<String>())
            }
            Origin::Suite => format!("{program} replay {}", quote_path(path)),
            Origin::Test { name } => {
                let package =
                    self.about.package.as_ref().map(|name| format!(" -p {}", quote(name))).unwrap_or_default();
                let test =
                    |name: &String| format!("cargo test{package} --tests -- --exact --include-ignored {}", quote(name));
                let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
                format!("LASTWRITE_REPLAY={} {}", quote_path(&absolute), name.as_ref().map_or(program, test))
            }
        }
    }
}

/// One word for a shell.
pub(crate) fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn checksum(body: &[u8]) -> [u8; 16] {
    twox_hash::XxHash3_128::oneshot(body).to_le_bytes()
}
