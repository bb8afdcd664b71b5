//! The most that one run of a program may do. Each is far above real use; passing one stops the run with its name.

/// Bytes written to the simulated disk in one recording, and the size of a starting tree.
pub(crate) const RECORDED_BYTES: u64 = 2 << 30;
/// Calls and marks in one recording.
pub(crate) const RECORDED_CALLS: usize = 5_000_000;
/// Bytes that one command prints, on each of standard output and standard error.
pub(crate) const OUTPUT_BYTES: usize = 64 << 20;
/// Directories within one another on the simulated disk.
pub(crate) const TREE_DEPTH: usize = 256;
