//! The program under test, behind one interface whichever way it came in.

pub(crate) mod guard;
mod memory;
mod processes;
mod server;

use std::any::Any;

use faultfs::engine::{Injector, Look, Mark};
use faultfs::{Trace, Tree};
use serde::{Deserialize, Serialize};

pub(crate) use memory::InMemory;
pub(crate) use processes::{Code, Processes};

use crate::error::Result;
use crate::observation::Observation;

/// A part of a scenario that can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Phase {
    Setup,
    Workload,
    /// Recovery of a tree of the fault-free run, to learn what is right.
    Reference,
    /// Recovery after a fault.
    Recover,
    Resume,
    /// What the scenario does to the disk between a crash and the restart.
    BeforeRestart,
    /// One kind of damage that the scenario chose for `corrupt`.
    Damage(usize),
}

/// How a phase ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Success,
    /// It gave up cleanly, as the text says.
    Refused(String),
    /// It panicked or was ended by a signal, as the text says.
    Crashed(String),
    Hung,
    /// The injector ended it.
    Killed,
    /// Its server did not get ready in time.
    NeverReady,
    /// It aborted in this process, which is a crash too.
    Aborted,
}

impl Ending {
    /// What it did, to follow "recovery" or "the workload".
    pub(crate) fn describe(&self) -> &str {
        match self {
            Self::Success => "succeeded",
            Self::Refused(how) | Self::Crashed(how) => how,
            Self::Hung => "hung",
            Self::Killed => "was killed",
            Self::NeverReady => "did not run: the server refused to start, or never got ready",
            Self::Aborted => "aborted",
        }
    }

    /// Whether it took all the time that it was given.
    pub(crate) fn is_hang(&self) -> bool {
        matches!(self, Self::Hung | Self::NeverReady)
    }

    /// Whether a search can afford only a few such endings. A hang takes a whole timeout, and an abort leaks a thread
    /// and starts the work again.
    pub(crate) fn is_costly(&self) -> bool {
        self.is_hang() || *self == Self::Aborted
    }
}

/// A phase that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) ending: Ending,
    /// What a recovery found.
    pub(crate) seen: Observation,
    /// The marks of a resume.
    pub(crate) marks: Vec<Mark>,
    /// The end of what it printed.
    pub(crate) output: String,
}

impl Ran {
    pub(crate) fn ended(ending: Ending) -> Self {
        Self { ending, seen: Observation::new(), marks: Vec::new(), output: String::new() }
    }
}

/// A phase that was recorded.
#[derive(Debug)]
pub(crate) struct Recording {
    pub(crate) ran: Ran,
    pub(crate) trace: Trace,
    pub(crate) injector: Injector,
    /// Why the trace may not be what really happened.
    pub(crate) doubts: Vec<String>,
    /// Things for the user to know, such as a write that was denied.
    pub(crate) warnings: Vec<String>,
}

pub(crate) trait Subject: Sync {
    /// A disk that holds `tree`, for one thread to run phases on.
    fn mount(&self, tree: &Tree) -> Result<Box<dyn Disk + '_>>;

    /// Whether its disks log every look, so that a search can be pruned. Such a subject is fast and uses one thread.
    fn is_in_memory(&self) -> bool;

    /// Whether a run stored its directory's own path, so that every later one must use the same directory.
    fn needs_one_directory(&self, _trace: &Trace) -> bool {
        false
    }
}

/// A mounted tree. Each phase sees what the one before it left.
pub(crate) trait Disk {
    fn run(&mut self, phase: Phase) -> Result<Ran>;

    /// Runs and records a phase, after which the disk is of no more use.
    fn record(self: Box<Self>, phase: Phase, injector: Injector) -> Result<Recording>;

    /// Asks the recording for the source lines of the events at these indexes, if it would not have them anyway.
    fn find_lines(&mut self, _events: std::collections::BTreeSet<usize>) {}

    /// The tree as it stands. Whoever reads it on the program's behalf calls [`Disk::look_at_everything`].
    fn tree(&mut self) -> Result<Tree>;

    /// Whether the last phase run may have changed the tree.
    fn was_changed(&mut self) -> Result<bool>;

    /// Notes that a result depends on the whole tree.
    fn look_at_everything(&mut self) {}

    /// What the phases have learned of the mounted tree, if that is known.
    fn take_looks(&mut self) -> Option<Vec<Look>> {
        None
    }
}

/// The end of some output, short enough to keep for every state.
pub(crate) fn tail(output: &[u8]) -> String {
    const KEPT_BYTES: usize = 600;
    let output = output.trim_ascii_end();
    match output.len().checked_sub(KEPT_BYTES) {
        Some(cut @ 1..) => format!("...{}", String::from_utf8_lossy(&output[cut..])),
        _ => String::from_utf8_lossy(output).into_owned(),
    }
}

/// The text of a panic.
pub(crate) fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("with no message")
}
