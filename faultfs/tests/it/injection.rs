//! What `SimFs` does with each answer of an injector.

use std::io::{self, BufWriter, Write};
use std::panic::catch_unwind;

use faultfs::engine::{
    Call, CallKind, Effect, Injection, Injector, Instruments, Killed, Mark, MarkKind, Op, SyncTarget,
};
use faultfs::{Fs, FsExt, OpenOptions, SimFs, Tree};
use proptest::prelude::*;

use crate::program::{Runner, program, seeded};

fn with(injector: Injector) -> SimFs {
    SimFs::instrumented(Tree::new(), Instruments { record: true, injector: Some(injector), looks: false })
}

fn failing(kind: CallKind, skip: u64, effect: Effect) -> SimFs {
    with(Injector::new(Injection { kind, skip, effect }))
}

fn ops(disk: &SimFs) -> Vec<Op> {
    disk.trace().events.into_iter().map(|event| event.op).collect()
}

fn errno<T>(result: io::Result<T>) -> Option<i32> {
    result.err()?.raw_os_error()
}

#[test]
fn only_valid_calls_that_do_something_are_put_to_the_injector() -> io::Result<()> {
    for reads in [false, true] {
        let disk = with(Injector::listing(reads));
        disk.create_dir("d".as_ref())?;
        assert_eq!(errno(disk.create_dir("d".as_ref())), Some(libc::EEXIST));
        disk.set_mode("d".as_ref(), 0o755)?;
        let file = disk.create("d/f")?;
        file.set_len(0)?;
        file.write_at(b"", 9)?;
        disk.read("d/f")?;
        disk.remove_file("d/f".as_ref())?;
        file.write_at(b"abc", 0)?;
        disk.read_dir("d".as_ref())?;
        disk.sync_dir(".".as_ref())?;
        disk.mark(Mark::new(MarkKind::Ack, "1"));
        disk.mark(Mark::new(MarkKind::Step, "done"));

        use CallKind::*;
        let all = [(Create, "d"), (Create, "d/f"), (Read, "d/f"), (Read, "d/f"), (Remove, "d/f"), (Write, "d/f")];
        let all = all.into_iter().chain([(Read, "d"), (Sync, "."), (Step, "done")]);
        let expected = all.filter(|(kind, _)| reads || *kind != Read);
        let expected = expected.map(|(kind, path)| Call::new(kind, path, if kind == Write { 3 } else { 0 }));
        assert_eq!(disk.take_injector().unwrap().calls(), expected.collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn a_refused_call_changes_nothing_and_is_recorded() {
    let disk = failing(CallKind::Create, 0, Effect::Enospc);
    assert_eq!(errno(disk.create("f")), Some(libc::ENOSPC));
    let call = Box::new(Call::new(CallKind::Create, "f", 0));
    assert_eq!(ops(&disk), [Op::Refused { call, errno: Some(libc::ENOSPC) }]);
    assert_eq!((disk.tree(), disk.changes()), (Tree::new(), 0));
    disk.create("f").unwrap();
}

#[test]
fn a_short_write_syncs_only_what_it_wrote() {
    let disk = failing(CallKind::Write, 0, Effect::Short);
    let mut file = disk.open("f".as_ref(), OpenOptions::new().write(true).create(true).sync_writes(true)).unwrap();
    assert_eq!(file.write(b"abcd").unwrap(), 2);
    assert!(matches!(
        &ops(&disk)[1..],
        [
            Op::Refused { errno: None, .. },
            Op::Write { offset: 0, data, .. },
            Op::Sync { target: SyncTarget::Range { start: 0, end: 2, .. }, began: 3 },
        ] if **data == *b"ab"
    ));
    file.write_all(b"!").unwrap();
    assert_eq!(disk.read("f").unwrap(), b"ab!");
}

#[test]
fn writing_it_all_outlasts_a_short_write_but_not_a_full_disk() {
    for (effect, error, left) in [(Effect::Short, None, "abcd"), (Effect::ShortThenEnospc, Some(libc::ENOSPC), "ab")] {
        let disk = failing(CallKind::Write, 0, effect);
        assert_eq!(errno(disk.create("f").unwrap().write_all_at(b"abcd", 0)), error);
        assert_eq!(disk.read_to_string("f").unwrap(), left);
        disk.remove_file("f".as_ref()).unwrap();
    }
}

#[test]
fn a_failed_sync_is_recorded_as_one() {
    let disk = failing(CallKind::Sync, 0, Effect::Eio);
    let file = disk.create("f").unwrap();
    assert_eq!([errno(file.sync_data()), errno(file.sync_all())], [Some(libc::EIO), None]);
    assert!(matches!(
        ops(&disk)[1..],
        [Op::SyncFailed { target: SyncTarget::Data(_), began: 1 }, Op::Sync { target: SyncTarget::Full(_), began: 2 }]
    ));
}

#[test]
fn an_open_and_a_read_can_each_fail() {
    for skip in [0, 1] {
        let disk = failing(CallKind::Read, skip, Effect::Eio);
        disk.write("f", "data").unwrap();
        assert_eq!(errno(disk.read("f")), Some(libc::EIO));
        assert_eq!(disk.read("f").unwrap(), b"data");
    }
}

#[test]
fn a_killed_program_does_nothing_more() {
    let disk = failing(CallKind::Step, 0, Effect::Kill);
    let death = catch_unwind(|| {
        let mut flushed_on_drop = BufWriter::new(disk.create("f").unwrap());
        flushed_on_drop.write_all(b"buffered").unwrap();
        disk.mark(Mark::new(MarkKind::Step, "buffered"));
    });
    assert!(death.unwrap_err().is::<Killed>());
    assert!(catch_unwind(|| disk.write("f", "caught")).unwrap_err().is::<Killed>());
    assert!(matches!(ops(&disk)[..], [Op::Create { .. }, Op::Mark(_)]));
    assert_eq!(disk.take_injector().unwrap().hit().unwrap().path, "buffered");
    assert_eq!(disk.read("f").unwrap(), b"");
}

#[test]
fn a_kill_during_a_panic_does_not_abort() {
    let disk = failing(CallKind::Write, 0, Effect::Kill);
    let death = catch_unwind(|| {
        let mut flushed_on_drop = BufWriter::new(disk.create("f").unwrap());
        flushed_on_drop.write_all(b"buffered").unwrap();
        std::panic::resume_unwind(Box::new("the program's own"));
    });
    assert!(death.unwrap_err().is::<&str>());
    assert_eq!(disk.tree().read("f").unwrap(), b"");
}

#[test]
fn a_program_that_retries_for_ever_is_ended() {
    let disk = failing(CallKind::Create, 0, Effect::EnospcFromHere);
    assert!(catch_unwind(|| while disk.create("f").is_err() {}).unwrap_err().is::<Killed>());
    assert!(disk.take_injector().unwrap().is_stuck());
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_kill_at_each_call_leaves_a_longer_prefix_of_the_trace(program in program(30)) {
        let whole = with(Injector::listing(false));
        Runner::new(&whole).run_all(&program);
        let calls = whole.take_injector().unwrap().calls().to_vec();
        let mut shortest = 0;
        for (index, call) in calls.iter().enumerate() {
            let skip = calls[..index].iter().filter(|earlier| earlier.kind == call.kind).count() as u64;
            let disk = failing(call.kind, skip, Effect::Kill);
            prop_assert!(catch_unwind(|| Runner::new(&disk).run_all(&program)).unwrap_err().is::<Killed>());
            let done = ops(&disk);
            prop_assert!(done.len() >= shortest && ops(&whole).starts_with(&done));
            prop_assert_eq!(disk.tree(), whole.trace().tree_at(done.len()));
            shortest = done.len() + 1;
        }
    }
}
