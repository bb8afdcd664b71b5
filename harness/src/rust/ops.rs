//! How a Rust workload makes its marks.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use faultfs::SimFs;
use faultfs::engine::{Mark, MarkKind};

use crate::process::{self, Message};

/// A workload's line to the harness. Clones go to the same place, from any thread.
#[derive(Clone)]
pub struct Ops(Arc<Shared>);

struct Shared {
    sink: Sink,
    now_ns: AtomicU64,
}

enum Sink {
    Disk(SimFs),
    Parent,
    List(Mutex<Vec<Mark>>),
}

impl Ops {
    /// Runs one operation: `BEGIN`, then `ACK` if it returns `Ok` and `FAIL` if not.
    pub fn run<T, E>(&self, id: impl Display, operation: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.op(id).run(operation)
    }

    /// An operation, to be given attributes or marked by hand.
    pub fn op(&self, id: impl Display) -> Operation {
        Operation { ops: self.clone(), mark: Mark::new(MarkKind::Begin, id.to_string()) }
    }

    /// Names a commit step. `sigkill` kills there, and stories show it.
    pub fn step(&self, name: impl Display) {
        self.send(Mark::new(MarkKind::Step, name.to_string()));
    }

    /// Lets time pass at once, for RPO classes. Over `Fs` it passes in no other way, and over a path the real clock
    /// no longer counts after the first call.
    pub fn advance(&self, time: Duration) {
        self.set_clock(self.now_ns().saturating_add(time.as_nanos().try_into().unwrap_or(u64::MAX)));
    }

    pub(crate) fn set_clock(&self, now_ns: u64) {
        self.0.now_ns.store(now_ns, Ordering::Relaxed);
        match &self.0.sink {
            Sink::Disk(sim) => sim.set_clock(now_ns),
            Sink::Parent => process::send(&Message::Clock(now_ns)),
            Sink::List(_) => {}
        }
    }

    pub(crate) fn now_ns(&self) -> u64 {
        self.0.now_ns.load(Ordering::Relaxed)
    }

    pub(crate) fn on(sim: SimFs) -> Self {
        Self::to(Sink::Disk(sim))
    }

    pub(crate) fn in_child() -> Self {
        Self::to(Sink::Parent)
    }

    pub(crate) fn collecting() -> Self {
        Self::to(Sink::List(Mutex::default()))
    }

    pub(crate) fn take_marks(&self) -> Vec<Mark> {
        let Sink::List(marks) = &self.0.sink else { return Vec::new() };
        std::mem::take(&mut marks.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn to(sink: Sink) -> Self {
        Self(Arc::new(Shared { sink, now_ns: AtomicU64::new(0) }))
    }

    fn send(&self, mark: Mark) {
        match &self.0.sink {
            Sink::Disk(sim) => sim.mark(mark),
            Sink::Parent => process::send(&Message::Mark(mark)),
            Sink::List(marks) => marks.lock().unwrap_or_else(PoisonError::into_inner).push(mark),
        }
    }
}

/// One attempt at an operation. Attributes go out with each later mark.
#[must_use = "nothing is marked until `run`, `begin`, `ack`, `fail` or `reject`"]
pub struct Operation {
    ops: Ops,
    mark: Mark,
}

impl Operation {
    /// Puts it in an RPO class.
    pub fn class(mut self, name: impl Display) -> Self {
        self.mark.class = Some(name.to_string());
        self
    }

    /// The hash of the whole state once it is applied.
    pub fn hash(mut self, hash: impl Display) -> Self {
        self.mark.hash = Some(hash.to_string());
        self
    }

    /// It gives a key this value.
    pub fn put(mut self, key: impl Display, value: impl Display) -> Self {
        (self.mark.key, self.mark.value) = (Some(key.to_string()), Some(value.to_string()));
        self
    }

    /// It deletes a key.
    pub fn delete(mut self, key: impl Display) -> Self {
        (self.mark.key, self.mark.value) = (Some(key.to_string()), None);
        self
    }

    /// `BEGIN`, then `ACK` if `operation` returns `Ok` and `FAIL` if not.
    pub fn run<T, E>(self, operation: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let begun = self.begin();
        let result = operation();
        begun.end(if result.is_ok() { MarkKind::Ack } else { MarkKind::Fail });
        result
    }

    /// It starts.
    pub fn begin(self) -> Self {
        self.ops.send(self.mark.clone());
        self
    }

    /// The user was told that it succeeded.
    pub fn ack(self) {
        self.end(MarkKind::Ack);
    }

    /// The user was told that it failed. It may or may not have been applied.
    pub fn fail(self) {
        self.end(MarkKind::Fail);
    }

    /// This attempt was refused, and must have no effect.
    pub fn reject(self) {
        self.end(MarkKind::Reject);
    }

    fn end(self, kind: MarkKind) {
        self.ops.send(Mark { kind, ..self.mark });
    }
}
