//! A durability test harness: crash a program at every step and judge what is left.

mod error;
mod interrupt;
mod limits;
mod marks;
mod process;
mod scratch;

pub use error::Error;
