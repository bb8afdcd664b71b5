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
        recorded.injector.calls().iter().filter(|call| call.kind.is_read()).count() as u64
    };
    assert_eq!(reads(Injector::listing(false)), 0);
    assert!(reads(Injector::listing(true)) >= 2, "the open and a read");
    for kind in [CallKind::Open, CallKind::Read] {
        let story = story(&inject(&command, kind, 0, Effect::Eio).trace);
        assert!(story.ends_with(&format!("refused {kind:?} f Some(5); exit false")), "{story}");
    }
}

fn failures(case: &str) -> [OsString; 2] {
    static PROGRAM: OnceLock<OsString> = OnceLock::new();
    [PROGRAM.get_or_init(|| compile("failures", &["-g"])).clone(), case.into()]
}

/// What a case of the program that meets failures printed, and how it ended.
fn meet(case: &str, kind: CallKind, skip: u64, effect: Effect) -> (String, Recorded) {
    let recorded = inject(&failures(case), kind, skip, effect);
    (String::from_utf8_lossy(&recorded.finished.stderr).trim().to_owned(), recorded)
}

#[test]
fn a_synced_write_fails_with_its_bytes_in_the_file_and_its_position_unmoved() {
    let (said, recorded) = meet("synced", CallKind::Write, 0, Effect::WrittenThenEnospc);
    assert_eq!(said, "-28 0 4");
    assert!(story(&recorded.trace).contains("write /f 0 abcd; failed sync /f"));
}

#[test]
fn a_read_is_cut_short_or_interrupted_whatever_its_form() {
    assert_eq!(meet("reads", CallKind::Read, 0, Effect::Short).0, "4 8 5 0");
    assert_eq!(meet("reads", CallKind::Read, 1, Effect::Short).0, "8 4 5 0");
    assert_eq!(meet("reads", CallKind::Read, 1, Effect::Eintr).0, "8 -4 5 0");
    assert_eq!(meet("reads", CallKind::Read, 2, Effect::Eio).0, "8 8 5 0", "a read at the end needs no disk");
}

#[test]
fn a_direct_read_is_never_cut_short() {
    assert_eq!(meet("direct", CallKind::Read, 0, Effect::Short).0, "4096");
}

#[test]
fn what_a_failed_call_changes_has_the_time_that_the_program_saw() {
    for (said, recorded) in [
        meet("dated", CallKind::Write, 0, Effect::WrittenThenEio),
        meet("dated-close", CallKind::Close, 0, Effect::Eio),
    ] {
        let end = recorded.trace.end();
        let (_, file) = end.walk().pop().unwrap();
        assert!(recorded.injector.hit().is_some());
        assert_eq!(end.node(file).unwrap().mtime_ns.to_string(), said);
    }
}

#[test]
fn a_synced_write_reports_a_failed_close_once() {
    assert_eq!(meet("owed", CallKind::Close, 0, Effect::Eio).0, "-5 -5 1");
}

#[test]
fn a_failed_close_closes_and_loses_the_unsynced_writes() {
    let (said, recorded) = meet("closes", CallKind::Close, 0, Effect::Eio);
    assert_eq!(said, "-5 -9 -5 -5 0");
    assert_eq!(recorded.left.read("f").unwrap(), b"abcd");
}

#[test]
fn sync_has_no_result_and_syncfs_has_one() {
    let (said, recorded) = meet("flushes", CallKind::Sync, 0, Effect::Eio);
    assert_eq!((&*said, &*story(&recorded.trace)), ("-5", "sync all; failed sync all; exit true"));
}

#[test]
fn only_a_store_into_a_hole_gets_sigbus_and_a_handler_sees_where() {
    // The pages were written, reserved, left alone, left alone, and written once mapped.
    let (said, recorded) = meet("holes", CallKind::Store, 0, Effect::EnospcFromHere);
    assert_eq!(said, "0 0 2 3 0 -28");
    assert!(recorded.finished.exit == Exit::Code(0) && !recorded.injector.had_fatal_store());
    assert_eq!(meet("holes", CallKind::Store, 1, Effect::EnospcFromHere).0, "0 0 0 3 0 -28");
    assert_eq!(meet("holes", CallKind::Reserve, 0, Effect::EnospcFromHere).0, "0 1 2 3 0 -28");
}

#[test]
fn a_page_has_no_space_once_it_is_removed_or_for_being_read_in() {
    assert_eq!(meet("populated", CallKind::Store, 0, Effect::EnospcFromHere).0, "1");
    assert_eq!(meet("removed", CallKind::Store, 0, Effect::EnospcFromHere).0, "0 1");
    assert_eq!(meet("removed", CallKind::Allocate, 0, Effect::Eio).0, "-5 0");
}

#[test]
fn a_slow_sync_returns_as_a_quick_one_does() {
    let told = |latency_ms| {
        let injector = Injector::new(Injection { kind: CallKind::Store, skip: 1, effect: Effect::EnospcFromHere });
        let (sync_latency, lines) = (Duration::from_millis(latency_ms), (0..20).collect());
        let options = RecordOptions { injector, sync_latency, lines, ..RecordOptions::default() };
        let recorded = sandbox().record(Program::Exec(&failures("holes")), options).unwrap();
        let sites: Vec<_> = recorded.trace.events.iter().map(|event| format!("{:?}", event.site)).collect();
        (String::from_utf8(recorded.finished.stderr).unwrap(), sites)
    };
    assert_eq!(told(1), told(0));
}

#[test]
fn holes_stay_guarded_as_a_mapping_moves_or_is_inherited() {
    assert_eq!(meet("moved", CallKind::Store, 0, Effect::EnospcFromHere).0, "0 1 2");
    assert_eq!(meet("inherited", CallKind::Store, 0, Effect::EnospcFromHere).0, "0 2");
}

#[test]
fn a_program_dies_of_a_store_unless_it_handles_it() {
    for case in ["unhandled", "blocked"] {
        let (said, recorded) = meet(case, CallKind::Store, 0, Effect::EnospcFromHere);
        assert!(said.is_empty() && recorded.injector.had_fatal_store(), "{case}: {said}");
        assert!(story(&recorded.trace).ends_with("refused Store f Some(28); exit false"));
    }
    let (_, wild) = meet("wild", CallKind::Store, 0, Effect::EnospcFromHere);
    assert!(wild.finished.exit == Exit::Signal(libc::SIGSEGV) && !wild.injector.had_fatal_store());
}
