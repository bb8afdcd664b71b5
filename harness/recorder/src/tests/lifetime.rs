//! Threads, forks and signals are followed; runs end, and say why.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;
use crate::limits::Limits;

#[test]
fn racing_threads_and_processes_are_traced_in_their_real_order() {
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(record(&processes(&["race"])).left.read("log").unwrap().len(), 400));
        }
    });
}

#[test]
fn a_call_whose_thread_dies_in_it_is_still_recorded() {
    for delay_us in (1..=30).map(|step| step * 400) {
        record(&processes(&["exit-mid-call", &delay_us.to_string()]));
    }
}

#[test]
fn vfork_and_exec_from_a_thread_are_followed() {
    assert_eq!(
        story(&record(&processes(&["exec-from-thread"])).trace),
        "mkdir /from-vfork; create /touched; exit true"
    );
}

#[test]
fn signals_and_stops_pass_through() {
    let recorded = record_any(&processes(&["signals"]));
    assert_eq!(story(&recorded.trace), "create /first; create /second; exit false");
    assert_eq!(recorded.finished.exit, Exit::Signal(libc::SIGABRT));
}

#[test]
fn a_daemon_does_not_outlive_the_run() {
    let command = processes(&["daemon"]);
    for finished in [sandbox().run(Program::Exec(&command)).unwrap(), record(&command).finished] {
        let id: u32 = str::from_utf8(&finished.stdout).unwrap().parse().unwrap();
        let status = std::fs::read_to_string(format!("/proc/{id}/status"));
        assert!(status.is_err() || status.unwrap().contains("zombie"));
    }
}

#[test]
fn work_left_running_puts_the_recording_in_doubt() {
    assert!(record_any(&processes(&["daemon", "that writes"])).unmodelled[0].contains("still running"));
    // The recording ends with its last process, so a long grace costs nothing.
    let mut patient = Sandbox { limits: Limits { grace: environment().timeout, ..Limits::default() }, ..sandbox() };
    let command = shell("(while kill -0 $$; do :; done; echo late >f) 2>/dev/null &");
    let late = record_in(&mut patient, Program::Exec(&command), Injector::default()).unwrap();
    assert!(late.unmodelled[0].contains("in the background"));
    record(&shell("echo early >f & wait"));
}

#[test]
fn a_run_that_takes_too_long_is_ended() {
    let mut sandbox =
        Sandbox::new(Arc::new(Environment { timeout: Duration::from_millis(50), ..environment() })).unwrap();
    let command = shell("sleep 1000 & kill -STOP $$");
    assert_eq!(sandbox.run(Program::Exec(&command)).unwrap().exit, Exit::TimedOut);
    let recorded = record_in(&mut sandbox, Program::Exec(&command), Injector::default()).unwrap();
    assert_eq!((recorded.finished.exit, story(&recorded.trace)), (Exit::TimedOut, String::new()));
}

#[test]
fn cancelling_ends_a_run_and_refuses_the_next() {
    let environment = Arc::new(environment());
    let mut sandbox = Sandbox::new(Arc::clone(&environment)).unwrap();
    let started = sandbox.dir().join("started");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| sandbox.run(Program::Exec(&shell(": >started; sleep 1000"))));
        while !started.exists() && !run.is_finished() {
            std::thread::sleep(Duration::from_millis(5));
        }
        environment.cancel.store(true, std::sync::atomic::Ordering::Relaxed);
        assert!(matches!(run.join().unwrap(), Err(Error::Cancelled)));
    });
    assert!(matches!(sandbox.run(Program::Exec(&shell(":"))), Err(Error::Cancelled)));
}

#[test]
fn a_passed_limit_stops_the_run_and_is_named() {
    let limits = Limits { recorded_bytes: 1 << 20, recorded_calls: 100, output_bytes: 1 << 16, ..Limits::default() };
    let stopped = |script| {
        usage(record_in(&mut Sandbox { limits, ..sandbox() }, Program::Exec(&shell(script)), Injector::default()))
    };
    assert!(stopped("yes").contains("64.00 KiB of standard output"));
    assert!(stopped("yes >&2").contains("64.00 KiB of standard error"));
    assert!(stopped("while :; do echo >>f; done").contains("100 recorded calls"));
    assert!(stopped("dd if=/dev/zero of=f bs=65536").contains("1.00 MiB of recorded bytes"));
    assert!(usage(Sandbox { limits, ..sandbox() }.run(Program::Exec(&shell("yes")))).contains("standard output"));
}

#[test]
fn a_command_that_cannot_run_gets_its_cause_and_remedy() {
    let mut sandbox = sandbox();
    let scripts = shell("echo : >plain; echo : >bare; echo '#!/no/shell' >orphan; chmod +x bare orphan");
    sandbox.run(Program::Exec(&scripts)).unwrap();
    for (command, remedy) in [
        ("no-such-command", "on the PATH"),
        ("/no/such/file", "no such file"),
        ("./save.sh", "\"$LASTWRITE_ROOT/save.sh\""),
        ("./plain", "chmod +x"),
        ("./bare", "start it with a #! line"),
        ("./orphan", "interpreter that it names is missing"),
        ("nul\0/byte", "NUL"),
    ] {
        let error = usage(sandbox.run(Program::Exec(&[command.into()])));
        assert!(error.contains(remedy), "{error}");
    }
    assert!(usage(sandbox.run(Program::Exec(&[]))).contains("empty"));
}

#[test]
fn a_system_that_forbids_tracing_is_named() {
    for (number, name) in [(libc::SYS_ptrace, "ptrace"), (libc::SYS_seccomp, "seccomp")] {
        let mut sandbox = sandbox();
        // The filter holds for this thread and what it starts, and ends with them.
        let forbidden = std::thread::spawn(move || {
            let (refuse, arch) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
            let filter = SeccompFilter::new([(number, Vec::new())].into(), SeccompAction::Allow, refuse, arch).unwrap();
            seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
            (usage(sandbox.run(Program::Exec(&shell("echo >ran")))), sandbox.capture().unwrap())
        });
        let (error, left) = forbidden.join().unwrap();
        assert!(error.contains(&format!("forbids {name}")) && error.contains("SYS_PTRACE"), "{error}");
        assert!(left.paths().is_empty());
    }
}
