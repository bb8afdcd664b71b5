//! The parts that talk to the kernel without a safe wrapper. All of the recorder's `unsafe` is here.
#![allow(unsafe_code)]

pub(super) mod child;
pub(super) mod ipc;
pub(super) mod serve;
mod tracee;

pub(super) use tracee::{Killer, Region, Stop, Tracee, Waited, wait};
