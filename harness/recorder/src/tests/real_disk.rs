//! A program notices neither the tracer, nor other runs, nor which filesystem holds its scratch directory.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering};

use faultfs::engine::{CallKind, Crashes, Effect, Injection, Switches};
use faultfs::{Model, Tree};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;
use crate::command::{Variables, added_variables};
use crate::scratch::Scratch;

fn disk(arguments: &[&str]) -> Vec<OsString> {
    static PROGRAM: OnceLock<OsString> = OnceLock::new();
    let program = PROGRAM.get_or_init(|| compile("disk", &["-pthread"]));
    [program.clone()].into_iter().chain(arguments.iter().map(OsString::from)).collect()
}

/// One sandbox where they usually are, which is in memory, and one on the filesystem that holds the tests.
fn on_two_filesystems() -> [Sandbox; 2] {
    let scratch = Scratch::under(std::env::current_exe().unwrap().parent().unwrap(), None).unwrap();
    let variables = Variables::new(&added_variables(&environment(), scratch.disk(), scratch.tmp())).unwrap();
    [sandbox(), Sandbox { scratch, variables, ..sandbox() }]
}

/// What a command that must succeed prints.
#[track_caller]
fn run_in(sandbox: &mut Sandbox, command: &[OsString]) -> String {
    let finished = sandbox.run(Program::Exec(command)).unwrap();
    assert_eq!(finished.exit, Exit::Code(0), "{}", String::from_utf8_lossy(&finished.stderr));
    String::from_utf8(finished.stdout).unwrap()
}

#[test]
fn a_closed_lock_is_free_while_other_runs_start() {
    let (command, is_done) = (disk(&["relock"]), AtomicBool::new(false));
    let recorded = std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let mut other = sandbox();
                while !is_done.load(Ordering::Relaxed) {
                    run_in(&mut other, &["true".into()]);
                }
            });
        }
        let recorded = sandbox().record(Program::Exec(&command), RecordOptions::default());
        is_done.store(true, Ordering::Relaxed);
        recorded.unwrap()
    });
    assert_eq!(recorded.finished.exit, Exit::Code(0), "{}", String::from_utf8_lossy(&recorded.finished.stderr));
}

#[test]
fn an_extended_attribute_is_gone_after_a_load() {
    let start = record(&shell("mkdir d; echo old >d/f")).left;
    for mut sandbox in on_two_filesystems() {
        for path in ["d/f", "d", "."] {
            let command = disk(&["attribute", path]);
            sandbox.load(&start).unwrap();
            let first = sandbox.run(Program::Exec(&command)).unwrap();
            assert!(first.obstacles.set_extended_attributes);
            // A filesystem with no such attributes fails both alike.
            sandbox.load(&start).unwrap();
            assert_eq!(sandbox.run(Program::Exec(&command)).unwrap().exit, first.exit, "{path}");
        }
    }
}

#[test]
fn renumbering_leaves_no_inode_number_as_it_was() {
    let start = record(&shell("mkdir d; echo old >d/f")).left;
    for mut sandbox in on_two_filesystems() {
        let numbers = |sandbox: &mut Sandbox| {
            sandbox.load(&start).unwrap();
            ["d/f", "d", "."].map(|path| sandbox.dir().join(path).metadata().unwrap().ino())
        };
        let before = numbers(&mut sandbox);
        assert_eq!(numbers(&mut sandbox), before);
        sandbox.renumber();
        assert!(numbers(&mut sandbox).iter().all(|number| !before.contains(number)));
        run_in(&mut sandbox, &shell("echo new >d/f; echo >$TMPDIR/t"));
    }
}

#[test]
fn every_tree_of_a_finished_run_has_the_times_that_the_program_saw() {
    let script = "mkdir a b c d e; echo 1 >a/f; echo 22 >>a/f; echo x >b/g; mv b/g c; ln -s f a/l; : >d/empty; \
                  echo y >same; printf y | dd of=same conv=notrunc; echo abc >cut; truncate -s 1 cut; cp a/f copy; \
                  : >e/gone; rm e/gone; touch -d 2001-01-01 e; sync";
    let times = |tree: &Tree| {
        let all = tree.walk().into_iter().chain([(".".into(), Inode::ROOT)]);
        all.map(|(path, inode)| (path, tree.node(inode).unwrap().mtime_ns)).collect::<Vec<_>>()
    };
    for mut sandbox in on_two_filesystems() {
        let Recorded { trace, left, .. } =
            record_in(&mut sandbox, Program::Exec(&shell(script)), Injector::default()).unwrap();
        assert_eq!(times(&trace.end()), times(&left));
        for model in [Model::Kill, Model::Ext4, Model::Posix] {
            let crashes = Crashes::new(&trace, model, Switches::default());
            assert_eq!(times(&crashes.tree(&crashes.only_forced(trace.events.len())).unwrap()), times(&left));
        }
    }
}

#[test]
fn a_range_is_zeroed_on_any_filesystem() {
    for mut sandbox in on_two_filesystems() {
        let command = disk(&["zero-range"]);
        let recorded = record_in(&mut sandbox, Program::Exec(&command), Injector::default()).unwrap();
        assert_eq!(
            story(&recorded.trace),
            r"create /f; write /f 0 abcdefgh; write /f 1 \x00\x00; write /f 6 \x00\x00; Allocate /f 10; exit true"
        );
        sandbox.load(&Tree::new()).unwrap();
        run_in(&mut sandbox, &command);
        assert_eq!(sandbox.capture().unwrap().read("f").unwrap(), b"a\0\0def\0\0\0\0");
    }
}

#[test]
fn direct_io_works_on_any_filesystem_and_falls_short_by_whole_blocks() {
    for mut sandbox in on_two_filesystems() {
        let command = disk(&["direct"]);
        run_in(&mut sandbox, &command);
        for (skip, written) in (0..).zip(["4096 1536 4096", "12288 512 4096", "12288 1536 4096"]) {
            sandbox.load(&Tree::new()).unwrap();
            let injector = Injector::new(Injection { kind: CallKind::Write, skip, effect: Effect::Short });
            let finished = record_in(&mut sandbox, Program::Exec(&command), injector).unwrap().finished;
            assert_eq!((finished.exit, &*String::from_utf8_lossy(&finished.stderr)), (Exit::Code(0), written));
        }
    }
}

#[test]
fn a_hole_punched_through_a_mapping_is_recorded() {
    let recorded = record(&disk(&["remove"]));
    assert_eq!(recorded.trace.end().read("f").unwrap(), [&[b'x'; 8192][..], &[0; 4096]].concat());
    assert!(story(&recorded.trace).contains("store /f 8192+512; write /f 8192 "));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_a_signal_with_a_handler_interrupts_a_call() {
    run_in(&mut sandbox(), &disk(&["ignored"]));
    record(&disk(&["ignored"]));
    run_in(&mut sandbox(), &disk(&["continued"]));
}

#[test]
fn a_process_names_its_own_entries_alike_on_every_run() {
    let command = shell("echo name >/proc/self/comm && echo name >/proc/$$/task/$$/comm");
    let refused = record_any(&command);
    assert!(refused.finished.obstacles.wrote_own_proc && refused.denied.is_empty(), "{:?}", refused.denied);
    let mut allowed =
        Sandbox::new(Arc::new(Environment { allow_write: vec!["/proc/self".into()], ..environment() })).unwrap();
    run_in(&mut allowed, &command);
    let of_the_test = shell(&format!("exec 3>/proc/{}/comm", std::process::id()));
    assert_ne!(allowed.run(Program::Exec(&of_the_test)).unwrap().exit, Exit::Code(0));
}

#[test]
fn a_system_that_forbids_process_vm_readv_is_no_obstacle() {
    let command = calls("writes");
    let expected = story(&record(&command).trace);
    // The filter holds for this thread and what it starts, and ends with them.
    let forbidden = std::thread::spawn(move || {
        let (refuse, arch) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
        let rules = [(libc::SYS_process_vm_readv, Vec::new())].into();
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, arch).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        story(&record(&command).trace)
    });
    assert_eq!(forbidden.join().unwrap(), expected);
}

#[test]
fn a_refusal_of_io_uring_is_noted() {
    assert!(record(&disk(&["ring"])).finished.obstacles.asked_for_async_io);
    assert!(!record(&shell(":")).finished.obstacles.asked_for_async_io);
}

#[test]
fn other_threads_run_during_a_slow_sync_which_does_not_cover_them() {
    let overlaps = |latency_ms: u64| {
        let sync_latency = Duration::from_millis(latency_ms);
        let options = RecordOptions { sync_latency, ..RecordOptions::default() };
        let events = sandbox().record(Program::Exec(&disk(&["slow-sync"])), options).unwrap().trace.events;
        let sync = events.iter().enumerate().find_map(|(index, event)| match event.op {
            Op::Sync { began, .. } => Some((began, index)),
            _ => None,
        });
        let (began, returned) = sync.unwrap();
        assert!(events[returned].at_ns - events[began - 1].at_ns >= latency_ms * 1_000_000);
        began < returned
    };
    assert!(!overlaps(0));
    assert!([50, 500, 5000].into_iter().any(overlaps));
}

#[test]
fn after_a_reboot_every_other_id_is_a_harmless_process() {
    let mut bystander = Command::new("sleep").arg("1000").spawn().unwrap();
    let (mut sandbox, id) = (sandbox(), bystander.id());
    let look = shell(&format!("cat /proc/{id}/comm /proc/{id}/task/{id}/comm; cd /proc; cat {id}/comm"));
    let boot = shell("cat /proc/sys/kernel/random/boot_id");
    let real_boot = run_in(&mut sandbox, &boot);
    sandbox.reboot().unwrap();
    assert_eq!(run_in(&mut sandbox, &look), "cat\ncat\ncat\n");
    let new_boot = run_in(&mut sandbox, &boot);
    assert!(new_boot != real_boot && new_boot == run_in(&mut sandbox, &boot));
    run_in(&mut sandbox, &shell("true & wait; ! kill -0 $! && kill -0 $$ && [ $(cat /proc/$$/comm) = sh ]"));
    run_in(&mut sandbox, &shell(&format!("kill -9 {id} && while kill -0 {id}; do :; done && ! [ -e /proc/{id} ]")));
    sandbox.reboot().unwrap();
    assert_eq!(run_in(&mut sandbox, &look), "cat\ncat\ncat\n");
    sandbox.load(&Tree::new()).unwrap();
    let (seen, has_ended) = (run_in(&mut sandbox, &look), bystander.try_wait().unwrap());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert_eq!((&*seen, has_ended), ("sleep\nsleep\nsleep\n", None));
}
