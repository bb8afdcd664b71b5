//! The logic of injected faults. `SimFs` and the recorder of real programs both ask an [`Injector`] before each call,
//! so a fault means the same whichever way a program came in.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Refusals in one run after which a program counts as stuck retrying.
const STUCK_AFTER_REFUSALS: u64 = 20_000;

/// What a call sets out to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum CallKind {
    /// Make a file, directory or symbolic link.
    Create,
    /// Give a file another name.
    Link,
    /// Move a name to one that is free.
    Rename,
    /// Remove a name.
    Remove,
    /// Write or copy bytes that extend a file.
    Write,
    /// Set a file's size, `O_TRUNC` included.
    Truncate,
    /// Reserve space.
    Allocate,
    /// Set a mode.
    Chmod,
    /// Any call that forces atoms, but for a write with `O_SYNC`.
    Sync,
    /// Open an existing file to read, read from it, or list a directory.
    Read,
    /// Not a call: a `STEP` mark has just been made.
    Step,
    /// Move a name over another, or exchange two. It adds no name, so a full disk lets it through.
    Replace,
    /// Write or copy bytes inside a file's size.
    Overwrite,
}

const KINDS: usize = CallKind::Overwrite as usize + 1;

impl CallKind {
    /// The kind of a write that ends at `end`, to a file of `size` bytes.
    pub fn of_write(end: u64, size: u64) -> Self {
        if end > size { Self::Write } else { Self::Overwrite }
    }

    fn needs_space(self) -> bool {
        matches!(self, Self::Create | Self::Link | Self::Rename | Self::Write | Self::Allocate)
    }
}

/// A call on the simulated disk that is about to run and, as far as can be told beforehand, to succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// What it does.
    pub kind: CallKind,
    /// What it acts on, from the root; for a step, its name. For people only, so not always exact.
    pub path: String,
    /// The length of a write.
    pub bytes: u64,
}

impl Call {
    /// A call on `path`.
    pub fn new(kind: CallKind, path: impl Into<PathBuf>, bytes: u64) -> Self {
        Self { kind, path: path.into().to_string_lossy().into_owned(), bytes }
    }

    /// Half of a write, but never nothing, which would read as the end of the disk.
    pub(crate) fn cut_short(&self) -> Action {
        Action::Short(self.bytes.div_ceil(2))
    }

    /// What the `errno` fault does to this call, one rerun each.
    pub fn errors(&self) -> &'static [Effect] {
        use Effect::{Eio, Enospc, EnospcFromHere, Short, ShortThenEnospc};
        match self.kind {
            CallKind::Sync | CallKind::Step => &[],
            CallKind::Write | CallKind::Overwrite if self.bytes > 1 => {
                &[Eio, Enospc, EnospcFromHere, Short, ShortThenEnospc]
            }
            kind if kind.needs_space() || kind == CallKind::Overwrite => &[Eio, Enospc, EnospcFromHere],
            _ => &[Eio],
        }
    }
}

/// What happens at the chosen call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// `EIO`, once. On a sync this is a failed sync.
    Eio,
    /// `ENOSPC`, once.
    Enospc,
    /// `ENOSPC` for this call and each later one that needs space.
    EnospcFromHere,
    /// Half the write.
    Short,
    /// Half the write, and the disk is full from then on.
    ShortThenEnospc,
    /// SIGKILL before the call runs.
    Kill,
}

/// One fault at one call. Calls are counted kind by kind, so that a run which varies elsewhere still meets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Injection {
    /// The kind of the call.
    pub kind: CallKind,
    /// How many calls of that kind come before it.
    pub skip: u64,
    /// What happens to it.
    pub effect: Effect,
}

/// What to do with a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Let it run.
    Proceed,
    /// Do nothing and return this `errno`.
    Fail(i32),
    /// Write only this many bytes.
    Short(u64),
    /// End the program now.
    Kill,
}

/// Decides the fate of each call of one run.
#[derive(Clone, Debug, Default)]
pub struct Injector {
    injection: Option<Injection>,
    reads: bool,
    counts: [u64; KINDS],
    calls: Vec<Call>,
    hit: Option<Call>,
    full: bool,
    refusals: u64,
}

impl Injector {
    /// Injects nothing and lists the calls, from which reruns are planned.
    pub fn listing(reads: bool) -> Self {
        Self { reads, ..Self::default() }
    }

    /// Injects one fault.
    pub fn new(injection: Injection) -> Self {
        Self { injection: Some(injection), reads: injection.kind == CallKind::Read, ..Self::default() }
    }

    /// The fault that it injects.
    pub fn injection(&self) -> Option<Injection> {
        self.injection
    }

    /// Whether to ask about reads at all. Watching them slows a traced program.
    pub fn wants_reads(&self) -> bool {
        self.reads
    }

    /// Decides one call.
    pub fn decide(&mut self, call: &Call) -> Action {
        if call.kind == CallKind::Read && !self.reads {
            return Action::Proceed;
        }
        let Some(injection) = self.injection else {
            self.calls.push(call.clone());
            return Action::Proceed;
        };
        let earlier = self.counts[call.kind as usize];
        self.counts[call.kind as usize] += 1;
        if call.kind == injection.kind && earlier == injection.skip {
            self.hit = Some(call.clone());
            self.full = matches!(injection.effect, Effect::EnospcFromHere | Effect::ShortThenEnospc);
            return match injection.effect {
                Effect::Eio => Action::Fail(libc::EIO),
                Effect::Enospc | Effect::EnospcFromHere => Action::Fail(libc::ENOSPC),
                Effect::Short | Effect::ShortThenEnospc => call.cut_short(),
                Effect::Kill => Action::Kill,
            };
        }
        // Only a disk that copies on write refuses a write in place. On others it goes ahead, and may do the harm.
        if self.full && (call.kind.needs_space() || call.kind == injection.kind) {
            self.refusals += 1;
            return if self.is_stuck() { Action::Kill } else { Action::Fail(libc::ENOSPC) };
        }
        Action::Proceed
    }

    /// The calls of a listing run, in order.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The call that met the fault, if the run got that far.
    pub fn hit(&self) -> Option<&Call> {
        self.hit.as_ref()
    }

    /// Whether the run was ended because it kept retrying a refused call.
    pub fn is_stuck(&self) -> bool {
        self.refusals >= STUCK_AFTER_REFUSALS
    }
}
