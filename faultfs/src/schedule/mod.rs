//! Interleavings of a program's threads. `SimFs` and the recorder of real programs both stop each thread at its
//! [`Gate`]s and ask a [`Scheduler`] whose turn it is, so a schedule means the same whichever way a program came in.

mod choice;
mod turns;
mod watch;

use serde::{Deserialize, Serialize};

pub use turns::Scheduler;
pub use watch::{Kernel, Watch};
pub(crate) use watch::{name_of, own_id, own_threads};

/// Where to hold the threads of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    /// The holds are drawn from this.
    pub seed: u64,
    /// Which of its seed's schedules it is, from 1.
    pub number: u32,
    /// How many gates are passed freely at the start. A long run takes turns for only a part of its length.
    #[serde(skip_serializing_if = "is_default")]
    pub skip: u64,
    /// Whether to hold a thread for no more than moments, for a program with short timeouts of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub is_brisk: bool,
    /// The holds to make, in place of those that would be drawn.
    #[serde(skip_serializing_if = "is_default")]
    pub holds: Option<Vec<Hold>>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One thread, kept at one gate while the others take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// The thread, in the order in which they first came to a gate.
    pub thread: u32,
    /// How many gates it had passed.
    pub gate: u32,
    /// For how many turns of the others, unless they all wait before that.
    pub turns: u32,
}

/// A place at which a thread waits for its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gate {
    /// Where it is in its call.
    pub moment: Moment,
    /// The same for calls that are alike, such as those of one source line.
    pub shape: u64,
}

/// Where in a call a gate is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// The call has done nothing yet.
    Before,
    /// A sync has begun, and has made nothing durable yet.
    Inside,
    /// The call or the mark is in the trace. No mark is held back, since a late `ACK` would promise less.
    After,
}

/// What came of a schedule.
#[derive(Clone, Debug, Default)]
pub struct Interleaving {
    /// The holds that were made.
    pub holds: Vec<Hold>,
    /// Whether another order may have been possible. None is if each thread is started and then only waited for.
    pub had_choice: bool,
    /// Whether the disk was used beside other threads, which with other luck might have used it too.
    pub had_company: bool,
}
