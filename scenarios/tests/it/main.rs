//! The suites, through the `lastwrite-matrix` binary.

mod replay;
mod rpo;
