//! The suites, through the `lastwrite-matrix` binary.

mod contracts;
mod replay;
mod rpo;
mod shards;
