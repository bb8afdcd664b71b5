//! What the injector decides is what the program meets, and what the trace says.

use faultfs::engine::{CallKind, Effect, Injection};

use super::*;

fn inject(command: &[OsString], kind: CallKind, skip: u64, effect: Effect) -> Recorded {
    record_in(&mut sandbox(), Program::Exec(command), Injector::new(Injection { kind, skip, effect })).unwrap()
}

#[track_caller]
fn check(kind: CallKind, skip: u64, effect: Effect, results: &str, told: &str) {
    let recorded = inject(&calls("retried"), kind, skip, effect);
    assert_eq!(String::from_utf8_lossy(&recorded.finished.stderr), results);
    let story = story(&recorded.trace);
    assert!(story.contains(told), "{story}");
    assert_eq!(recorded.finished.exit == Exit::Killed, effect == Effect::Kill);
    assert_eq!(story.ends_with(told), effect == Effect::Kill, "{story}");
}

#[test]
fn a_failed_call_does_nothing() {
    check(CallKind::Write, 0, Effect::Eio, "-1 4 2 0 0", "refused Write f Some(5); write /f 0 ijkl");
    check(CallKind::Rename, 0, Effect::Enospc, "8 4 2 0 28", "sync /f; refused Rename g Some(28)");
    check(CallKind::Sync, 0, Effect::Eio, "8 4 2 5 0", "failed sync /f; rename /f /g");
}

#[test]
fn a_short_write_writes_half_whatever_its_form() {
    check(CallKind::Write, 0, Effect::Short, "4 4 2 0 0", "refused Write f None; write /f 0 abcd; write /f 4 ijkl");
    check(CallKind::Write, 1, Effect::Short, "8 2 2 0 0", "refused Write f None; write /f 8 ij; write /f 10 mn");
    check(CallKind::Write, 2, Effect::ShortThenEnospc, "8 4 1 0 28", "refused Write f None; write /f 12 m; Step");
}

#[test]
fn a_kill_comes_before_its_call_and_after_its_step() {
    check(CallKind::Write, 1, Effect::Kill, "8 ", "write /f 0 abcdefgh");
    check(CallKind::Step, 0, Effect::Kill, "8 4 2 ", "Step written");
    check(CallKind::Rename, 0, Effect::Kill, "8 4 2 0 ", "sync /f");
}

#[test]
fn a_kill_keeps_the_stores_made_before_it() {
    let recorded = inject(&calls("large-mapping"), CallKind::Create, 1, Effect::Kill);
    assert!(story(&recorded.trace).ends_with("Truncate /f 1073741824; store /f 1048576+512"));
}

#[test]
fn a_kill_ends_every_thread_and_process() {
    let recorded = inject(&processes(&["race"]), CallKind::Replace, 20, Effect::Kill);
    assert_eq!(recorded.finished.exit, Exit::Killed);
    let replacements =
        recorded.trace.events.iter().filter(|event| matches!(event.op, Op::Rename { replaced: Some(_), .. }));
    assert!(replacements.count() <= 20);
}

#[test]
fn reads_fail_only_on_request() {
    let command = shell("echo x >f; read line <f");
    let reads = |injector| {
        let recorded = record_in(&mut sandbox(), Program::Exec(&command), injector).unwrap();
        recorded.injector.calls().iter().filter(|call| call.kind == CallKind::Read).count() as u64
    };
    assert_eq!(reads(Injector::listing(false)), 0);
    assert!(reads(Injector::listing(true)) >= 2, "the open and a read");
    for skip in 0..2 {
        let story = story(&inject(&command, CallKind::Read, skip, Effect::Eio).trace);
        assert!(story.ends_with("refused Read f Some(5); exit false"), "{story}");
    }
}
