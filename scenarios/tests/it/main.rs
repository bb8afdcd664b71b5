//! The suites, through the `lastwrite-matrix` binary.

mod rpo;
