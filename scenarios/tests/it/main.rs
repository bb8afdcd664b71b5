//! The suites, through the `lastwrite-matrix` binary.

mod campaign;
mod contracts;
mod replay;
mod rpo;
mod shards;
