//! A durability test harness: crash a program at every step and judge what is left.
//!
//! ```no_run
//! use std::{fs, io, path::Path};
//!
//! fn save(dir: &Path, text: &str) -> io::Result<()> {
//!     fs::write(dir.join("slot.tmp"), text)?;
//!     fs::File::open(dir.join("slot.tmp"))?.sync_all()?;
//!     fs::rename(dir.join("slot.tmp"), dir.join("slot.sav"))?;
//!     fs::File::open(dir)?.sync_all()
//! }
//!
//! // In a #[test]:
//! lastwrite::scenario("save")
//!     .setup(|dir| save(dir, "old"))
//!     .workload(|dir, ops| ops.run("second save", || save(dir, "new")))
//!     .recover(|dir| fs::read_to_string(dir.join("slot.sav")))
//!     .check();
//! ```
//!
//! [`scenario()`] takes code that works on a path, and [`fs_scenario`] code written against [`faultfs::Fs`], which
//! runs in memory. [`main`] gives a [`Suite`] of scenarios the whole command line.

mod case;
mod cli;
mod diagnose;
mod engine;
mod error;
mod finding;
mod interrupt;
mod judge;
mod observation;
mod places;
mod regressions;
mod replay;
mod rust;
mod scenario;
mod scenario_file;
mod seed;
mod settings;
mod story;
mod subject;
mod values;

pub use cli::main;
pub use error::Error;
pub use observation::Observation;
pub use places::each_in_one_place;
pub use rust::{
    AnyResult, Builder, Operation, Ops, Outcome, Restart, Storage, done, fs_scenario, scenario, wall_clock,
};
pub use scenario::{Scenario, Suite};
pub use settings::{Fault, Judge, Rpo};
pub use {faultfs, lastwrite_reports as reports, proptest};

#[cfg(doctest)]
#[doc = include_str!("../../docs/first-test.md")]
struct FirstTest;
