//! Which runs have threads side by side, and what a schedule does to their time.

use std::time::{Duration, Instant};

use faultfs::engine::Schedule;

use super::{Program, RecordOptions, record, sandbox, shell};

#[test]
fn only_processes_that_use_the_disk_while_another_may_are_side_by_side() {
    let is_side_by_side = |script: &str| {
        let script =
            format!("mkfifo $TMPDIR/p; tell() {{ echo >$TMPDIR/p; }}; hear() {{ read _ <$TMPDIR/p; }}; {script}");
        !record(&shell(&script)).trace.threads.is_empty()
    };
    assert!(!is_side_by_side("echo >a; sync a; (mv a b; sync .); echo ACK 1; /bin/echo ACK 2"));
    assert!(!is_side_by_side("seq 9 | cat >/dev/null; hear & touch a; tell; wait"));
    // Neither `touch` is alive beside the other, but their parents are.
    assert!(is_side_by_side("(hear; touch b; :) & (touch a; tell); wait"));
    assert!(is_side_by_side("(hear; touch b) & echo ACK 1; tell; wait"));
    assert!(is_side_by_side("(touch b; tell; hear) & hear; echo >a; tell; wait"));
}

#[test]
fn the_time_for_which_a_process_is_held_is_not_in_the_trace() {
    // The shell waits at its gate until the patience for the one that spins has run out.
    let (script, started) = (shell("(until [ -e f ]; do :; done) & : >f; wait"), Instant::now());
    let options = RecordOptions { schedule: Some(Schedule::default()), ..RecordOptions::default() };
    let events = sandbox().record(Program::Exec(&script), options).unwrap().trace.events;
    assert!(Duration::from_nanos(events.last().unwrap().at_ns) + Duration::from_millis(200) <= started.elapsed());
}
