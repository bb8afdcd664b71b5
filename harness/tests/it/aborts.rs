//! Aborts in memory: a few end a fault, and one outside a closure is left to the program's own handler.
#![allow(unsafe_code, reason = "signal handlers are installed and raised through libc")]

use std::ffi::c_void;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, abort};
use std::sync::atomic::{AtomicUsize, Ordering};

use lastwrite::faultfs::FsExt;
use lastwrite::reports::{Coverage, Verdict};
use lastwrite::{Fault, fs_scenario};

use crate::rust_scenarios::save;

/// Names the action that the subject installs for `SIGABRT` before its first scenario.
const EARLIER: &str = "EARLIER_ABORT_ACTION";
const SUBJECT: &str = "aborts::a_test_that_raises_sigabrt_outside_a_closure";

fn abort_counted<T>(aborts: &AtomicUsize) -> T {
    aborts.fetch_add(1, Ordering::Relaxed);
    abort()
}

#[test]
fn a_recovery_that_aborts_on_many_states_is_run_on_few() {
    static ABORTS: AtomicUsize = AtomicUsize::new(0);
    let report = fs_scenario("grows")
        .setup(|fs| fs.write("log", ""))
        .workload(|fs, _| {
            let mut log = fs.create("log")?;
            (0..40).try_for_each(|_| log.write_all(b"x"))
        })
        .recover(|fs| fs.read("log").map(|log| if log.len() % 40 == 0 { log } else { abort_counted(&ABORTS) }))
        .faults([Fault::Kill])
        .run()
        .unwrap();
    let kill = &report.faults[0];
    assert_eq!((&*kill.findings[0].message, kill.coverage), ("recovery aborted", Coverage::Sampled));
    assert!(ABORTS.load(Ordering::Relaxed) <= 10, "{ABORTS:?} of 39 states");
}

#[test]
fn a_workload_that_aborts_on_every_error_is_cut_short_and_proves_nothing() {
    static ABORTS: AtomicUsize = AtomicUsize::new(0);
    let report = fs_scenario("gives up")
        .setup(|fs| save(fs, "old", true))
        .workload(|fs, ops| {
            (0..12).try_for_each(|id| ops.run(id, || save(fs, [id], true))).unwrap_or_else(|_| abort_counted(&ABORTS));
            io::Result::Ok(())
        })
        .recover(|fs| fs.read("slot.sav"))
        .faults([Fault::Errno])
        .run()
        .unwrap();
    let errno = &report.faults[0];
    assert_eq!((errno.verdict, &*errno.reasons[0].code), (Verdict::Inconclusive, "workload-aborts"));
    assert_eq!(ABORTS.load(Ordering::Relaxed), 64 + 3);
}

#[test]
fn a_recovery_that_aborts_on_an_error_crashed_and_is_not_stuck() {
    let report = fs_scenario("gives up")
        .setup(|fs| save(fs, "old", true))
        .workload(|fs, _| save(fs, "new", true))
        .recover(|fs| io::Result::Ok(fs.read("slot.sav").unwrap_or_else(|_| abort())))
        .faults([Fault::Errno])
        .depth(2)
        .run()
        .unwrap();
    assert_eq!(report.faults[0].findings[0].message, "recovery aborted after a call on slot.sav failed");
}

#[test]
fn what_a_workload_left_before_it_aborted_is_judged() {
    let run = |fault, destroys: bool| {
        let scenario = fs_scenario("gives up").setup(|fs| save(fs, "old", true)).workload(move |fs, _| {
            if save(fs, "new", true).is_err() {
                if destroys {
                    fs.write("slot.sav", "junk")?;
                }
                abort();
            }
            io::Result::Ok(())
        });
        let report = scenario.recover(|fs| fs.read("slot.sav")).faults([fault]).run().unwrap();
        (report.verdict, report.faults[0].coverage)
    };
    assert_eq!(run(Fault::Errno, false), (Verdict::Pass, Coverage::Exhaustive));
    assert_eq!(run(Fault::Fsync, true), (Verdict::Fail, Coverage::Exhaustive));
}

fn say(words: &str) {
    // SAFETY: the pointer and the length are those of one string.
    unsafe { libc::write(libc::STDERR_FILENO, words.as_ptr().cast(), words.len()) };
}

fn raise() {
    // SAFETY: it takes no pointer.
    unsafe { libc::raise(libc::SIGABRT) };
}

extern "C" fn plain(signal: i32) {
    say(if signal == libc::SIGABRT { "handled;" } else { "wrong signal;" });
}

extern "C" fn with_info(_: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: a handler installed with `SA_SIGINFO` is given a valid pointer.
    plain(unsafe { (*info).si_signo });
}

/// The test below runs this one in a process of its own, since a process has one action for each signal.
#[test]
fn a_test_that_raises_sigabrt_outside_a_closure() {
    let Ok(earlier) = std::env::var(EARLIER) else { return };
    let (handler, flags) = match &*earlier {
        "plain" => (plain as *const () as usize, 0),
        "with info" => (with_info as *const () as usize, libc::SA_SIGINFO),
        "once" => (plain as *const () as usize, libc::SA_RESETHAND),
        "ignore" => (libc::SIG_IGN, 0),
        _ => (libc::SIG_DFL, 0),
    };
    // SAFETY: each handler has the type that its flags say, and only writes. All zeros is a valid action.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGABRT, &action, std::ptr::null_mut());
    }
    let torn = || {
        fs_scenario("torn")
            .setup(|fs| fs.write("f", "old"))
            .workload(|fs, _| fs.write("f", "new"))
            .recover(|fs| fs.read("f").map(|text| if text.is_empty() { abort() } else { text }))
            .faults([Fault::Kill])
    };
    for _ in 0..2 {
        assert_eq!(torn().run().unwrap().verdict, Verdict::Fail);
        say("guarded;");
        raise();
    }
    say("lived;");
    abort();
}

#[test]
fn sigabrt_outside_a_closure_does_what_it_did_before() {
    let handled = "guarded;handled;guarded;handled;lived;handled;";
    for (earlier, said) in [
        ("plain", handled),
        ("with info", handled),
        ("once", "guarded;handled;guarded;"),
        ("ignore", "guarded;guarded;lived;"),
        ("default", "guarded;"),
    ] {
        let mut subject = Command::new(std::env::current_exe().unwrap());
        let output = subject.args(["--exact", SUBJECT]).env(EARLIER, earlier).output().unwrap();
        let ended = (output.status.signal(), &*String::from_utf8_lossy(&output.stderr));
        assert_eq!(ended, (Some(libc::SIGABRT), said), "{earlier}");
    }
}
