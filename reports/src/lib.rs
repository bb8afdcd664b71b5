//! The data of a lastwrite report and the ways to show it. This crate runs nothing.

mod data;
mod file;
pub mod text;

pub use data::*;
pub use file::{FILE_NAME, FileError, write_durably};
