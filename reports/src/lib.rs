//! The data of a lastwrite report and the ways to show it. This crate runs nothing.

mod data;

pub use data::*;
