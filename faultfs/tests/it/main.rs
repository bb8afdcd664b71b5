//! The tests of `faultfs`, in one binary.

mod codec;
mod conformance;
mod injection;
mod looks;
mod program;
mod recording;
mod story;
