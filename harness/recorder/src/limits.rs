//! The most that one run of a program may do. Each size is far above real use; passing one is an error.

use std::time::Duration;

/// Bytes written to the simulated disk in one recording, and the size of a starting tree.
pub(crate) const RECORDED_BYTES: u64 = 2 << 30;
/// Calls and marks in one recording.
const RECORDED_CALLS: usize = 5_000_000;
/// Bytes that one command prints, on each of standard output and standard error.
const OUTPUT_BYTES: usize = 64 << 20;
/// Directories within one another on the simulated disk.
pub(crate) const TREE_DEPTH: usize = 256;

/// How long a recording goes on after its first process, to see what the others were about to do.
const GRACE: Duration = Duration::from_millis(250);

/// The limits of one sandbox, which tests change.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) recorded_bytes: u64,
    pub(crate) recorded_calls: usize,
    pub(crate) output_bytes: usize,
    pub(crate) grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            recorded_bytes: RECORDED_BYTES,
            recorded_calls: RECORDED_CALLS,
            output_bytes: OUTPUT_BYTES,
            grace: GRACE,
        }
    }
}
