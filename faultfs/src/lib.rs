//! A filesystem trait for save code, and a disk that can lose power.
//!
//! Write persistence against [`Fs`] and ship it on `RealFs`. With the `sim` feature the same code runs on `SimFs`,
//! which records a `Trace` from which every state that a crash can leave is built.

mod checks;
#[cfg(feature = "sim")]
mod crash;
mod ext;
mod fs;
#[cfg(feature = "sim")]
mod inject;
#[cfg(feature = "sim")]
mod look;
#[cfg(feature = "sim")]
mod random;
mod real;
#[cfg(feature = "sim")]
mod sim;
#[cfg(feature = "sim")]
mod trace;
#[cfg(feature = "sim")]
mod tree;

pub use ext::FsExt;
pub use fs::{File, Fs, Kind, Metadata, OpenOptions};
pub use real::RealFs;
#[cfg(feature = "sim")]
pub use {crash::Model, sim::SimFs, trace::Trace, tree::Tree};

/// What the `lastwrite` harness is built on. It is released in step with the harness and is no public API.
#[cfg(feature = "sim")]
#[doc(hidden)]
pub mod engine {
    pub use crate::crash::{Crash, Crashes, Fate, Memo, Sample, Switches, makes_atoms};
    pub use crate::inject::{Action, Call, CallKind, Effect, Injection, Injector};
    pub use crate::look::Look;
    pub use crate::random::Random;
    pub use crate::sim::{Instruments, Killed};
    pub use crate::trace::{Described, Entry, Event, Mark, MarkKind, New, Op, Resize, Site, SyncTarget};
    pub use crate::tree::{Body, Content, Directory, Inode, Name, Node, PAGE_BYTES};
}
