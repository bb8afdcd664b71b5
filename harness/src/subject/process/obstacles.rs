//! Words for what works otherwise under lastwrite than on a real disk, so that the program is not blamed for it.

use lastwrite_recorder::Obstacles;

pub(super) const ATTRIBUTES_NOT_KEPT: &str =
    "the program sets extended attributes, which lastwrite does not keep: each run and each recovery starts with none";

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
