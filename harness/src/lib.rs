//! A durability test harness: crash a program at every step and judge what is left.

mod engine;
mod error;
mod interrupt;
mod limits;
mod marks;
mod process;
mod scenario;
mod scratch;
mod settings;

pub use error::Error;
pub use scenario::{Scenario, Suite};
pub use settings::{Fault, Judge, Rpo};
