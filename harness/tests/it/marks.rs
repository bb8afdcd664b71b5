//! How marks get from a program's output into the trace.

use crate::check::{Check, Checked, check};

/// A store whose operations are the files in `d`.
fn files() -> Check {
    check("posix").setup("mkdir d").recover("echo HAVE $(ls d)")
}

/// The mark is heard, and in its place: it fails before the sync, and passes after it.
#[track_caller]
fn is_heard(ack: &str) {
    files().run(&format!(": >d/1; {ack}; sync d")).breaks(&["durability"]);
    files().run(&format!(": >d/1; sync d; {ack}")).passes();
}

#[track_caller]
fn lacks(checked: Checked, words: &str) {
    assert!(!checked.text().contains(words), "{}", checked.text());
}

#[test]
fn the_output_of_another_process_splits_no_mark() {
    is_heard("printf ACK; /bin/echo worker is idle; echo ' 1'");
    is_heard(
        "mkfifo $TMPDIR/a $TMPDIR/b; (: >$TMPDIR/a; : <$TMPDIR/a; echo idle; : >$TMPDIR/b) & : <$TMPDIR/a
              printf 'ACK '; : >$TMPDIR/a; : <$TMPDIR/b; echo 1; wait",
    );
}

#[test]
fn a_child_may_finish_a_mark() {
    is_heard("printf 'ACK '; /bin/echo 1; echo done");
    is_heard("(printf 'ACK '); echo 1");
}

#[test]
fn two_threads_keep_their_marks_apart_however_they_write() {
    let program = crate::check::compile("split_marks");
    let run = |when| files().exec(&[program.to_str().unwrap(), when]);
    run("early").breaks(&["durability"]).says("ACK 1");
    run("synced").passes();
}

#[test]
fn what_does_not_show_hides_no_mark() {
    is_heard(r"printf '\357\273\277ACK 1\r\n'");
    is_heard(r"printf '50%%\rACK 1\n'");
    let store = check("posix").setup("mkdir d").recover(r"printf '\357\273\2779%%\033[2KHAVE %s\r\n' $(ls d)");
    store.run(": >d/1; echo ACK 1; sync d").breaks(&["durability"]);
}

#[test]
fn a_last_line_with_no_newline_takes_its_place_when_it_is_written() {
    is_heard("printf 'ACK 1'");
    // The sync that follows the mark still covers all that came before it.
    files().run(": >d/1; sync d; printf 'ACK 1'; : >d/2; sync d").passes();
}

#[test]
fn ids_are_bytes() {
    let store = || check("posix").setup("save log 0").recover("printf 'HAVE %s\n' $(cat log)");
    for (first, second) in [(r"\377", r"\376"), (r"a\001", r"a\002"), (r"a\302\240b", r"a\302\240c")] {
        let ids = format!("a=$(printf '{first}'); b=$(printf '{second}'); log $a; echo ACK $a");
        store().run(&format!("{ids}; log $b; echo ACK $b")).passes();
        store().run(&format!("{ids}; echo ACK $b; log $b")).breaks(&["durability"]).says(r"\x");
    }
}

#[test]
fn the_scratch_path_is_the_same_in_a_mark_and_in_recovery() {
    let store = || check("posix").setup("mkdir d").recover("echo HAVE $(find $PWD/d -type f)");
    store().run(": >d/1; sync d; echo ACK $PWD/d/1").passes();
}

#[test]
fn a_story_shows_every_key_and_cuts_long_values_short() {
    let failed = files().run(": >d/1; echo ACK 1 key=a value=1 key=b key=c value=$(printf %0500d 0); sync d");
    failed.says("key=a value=1 key=b key=c value=0000").says("... (500 bytes)");
}

#[test]
fn a_line_that_is_nearly_a_mark_withholds_a_pass() {
    files().run(": >d/1; echo ack 1; sync d").withholds_for("no-marks").says("`ack 1` on standard output");
    files().run(": >d/1; echo ACK 1 >&2; sync d").withholds_for("no-marks").says("`ACK 1` on standard error");
    files().run(": >d/1; echo ack 1; sync d; echo ACK 1").passes();
    files().run("echo begin backup; echo 'BEGIN TRANSACTION;' >&2; : >d/1; sync d; echo acknowledged").passes();
}

#[test]
fn acks_that_arrive_together_are_noted() {
    let work = "for id in 1 2; do : >d/$id; sync d; echo ACK $id; done";
    files().run(&format!("{work} | sort")).passes().says("all 2 ACKs arrived together");
    lacks(files().run(work).passes(), "arrived together");
}

#[test]
fn a_process_that_is_killed_at_the_end_is_noted() {
    files().run(": >d/1; sync d; sleep 600 &").passes().says("`sleep` was still running");
    lacks(files().run("true & : >d/1; sync d; wait").passes(), "still running");
}

#[test]
fn one_ack_that_is_missed_among_others_is_noted() {
    let run = |ack: &str| files().run(&format!(": >d/1; sync d; echo ACK 1; : >d/2; {ack}; sync d"));
    run("echo ACK 2 >&2").says("`ACK 2` on standard error is nearly a mark");
    run("printf saving...; echo ACK 2").says("`saving...ACK 2` on standard output is nearly a mark");
    lacks(run("echo '[INFO] ACK 1' >&2"), "nearly");
}
