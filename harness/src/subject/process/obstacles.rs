//! Words for what works otherwise under lastwrite than on a real disk, so that the program is not blamed for it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lastwrite_recorder::{Obstacles, Untested};

pub(super) const ATTRIBUTES_NOT_KEPT: &str =
    "the program sets extended attributes, which lastwrite does not keep: each run and each recovery starts with none";

pub(super) const SYNCS_ARE_HELD: &str =
    "Each of its syncs is held for --sync-latency, and that time counts. Lower it, or raise --timeout.";

/// A note for each failure of a real system that the workload cannot be given.
pub(super) fn untested(Untested { closes, holes }: &Untested) -> impl Iterator<Item = String> {
    let named = |paths: &BTreeSet<PathBuf>| {
        Some(format!("{:?}{}", paths.first()?, if paths.len() > 1 { " and other files" } else { "" }))
    };
    let closes = named(closes).map(|files| {
        format!(
            "writes to {files} were never synced, nor closed where an error could be seen, so netfs did not lose them; \
             a network filesystem could, unnoticed"
        )
    });
    let holes = named(holes).map(|files| {
        format!(
            "the workload stores to zeros of {files} from the starting tree, which are taken to have space; if they \
             are holes, SIGBUS on a full disk was not tested, so make the file in the workload"
        )
    });
    closes.into_iter().chain(holes)
}

/// What may be why a phase failed, with the remedy. `had_attributes` is whether any run has set extended attributes.
pub(super) fn advice(met: Obstacles, had_attributes: bool) -> Option<&'static str> {
    let known = [
        (
            met.wrote_own_proc,
            "It was refused a write to its own entry in /proc. If it needs that, pass --allow-write /proc/self.",
        ),
        (
            had_attributes,
            "It may need the extended attributes that were set, which lastwrite does not keep from one run to the next. \
             If so, have it keep that data in files for this test.",
        ),
        (
            met.asked_for_async_io,
            "It asked for io_uring or Linux AIO, which lastwrite refuses because they hide writes and syncs. If it cannot \
             fall back by itself, configure it to use plain system calls.",
        ),
    ];
    known.into_iter().find_map(|(was_met, advice)| was_met.then_some(advice))
}
