//! Calls run in children of a zygote, which here is this test binary.

use std::io::Write;

use faultfs::engine::{CallKind, Effect, Injection, Mark, MarkKind};

use super::*;
use crate::zygote::{Message, Relaunch, greeting, run, send};

fn handle(request: &[u8], disk: &Path) -> i32 {
    match request {
        b"save" => {
            send(&Message::Clock(7_000_000_000_000));
            std::fs::write(disk.join("a"), "x").unwrap();
            std::thread::spawn(|| send(&Message::Mark(Mark::new(MarkKind::Step, "between")))).join().unwrap();
            std::fs::rename("a", "b").unwrap();
            std::io::stdout().write_all(b"ACK ignored").unwrap();
            send(&Message::Reply(vec![9; 1 << 20]));
            3
        }
        b"inherited" => Command::new("sh").args(["-c", "env; echo >../f"]).status().unwrap().code().unwrap(),
        b"hang" => loop {
            std::thread::park();
        },
        _ => panic!("as asked"),
    }
}

fn with_zygote(greeting: &[u8], timeout: Duration) -> Sandbox {
    let arguments = ["--exact", "tests::zygote::calls_run_traced_and_confined", "--nocapture"];
    let relaunch =
        Relaunch { arguments: arguments.map(OsString::from).into(), variables: vec![], greeting: greeting.into() };
    Sandbox::new(Arc::new(Environment { relaunch: Some(relaunch), timeout, ..environment() })).unwrap()
}

#[test]
fn calls_run_traced_and_confined() {
    match greeting() {
        Some(b"run") => run(&handle),
        Some(_) => panic!("lost on the way"),
        None => {}
    }
    let mut sandbox = with_zygote(b"run", environment().timeout);
    let recorded = record_in(&mut sandbox, Program::Call(b"save"), Injector::default()).unwrap();
    assert_eq!(story(&recorded.trace), "create /a; write /a 0 x; Step between; rename /a /b; exit false");
    assert!(recorded.trace.events.iter().all(|event| event.at_ns == 7_000_000_000_000));
    for finished in [recorded.finished, sandbox.run(Program::Call(b"save")).unwrap()] {
        assert_eq!((finished.exit, &*finished.stdout), (Exit::Code(3), &b"ACK ignored"[..]));
        assert_eq!(finished.marks, [Mark::new(MarkKind::Step, "between")]);
        assert!(finished.reply == Some(vec![9; 1 << 20]));
    }

    sandbox.load(&faultfs::Tree::new()).unwrap();
    let kill = Injector::new(Injection { kind: CallKind::Step, skip: 0, effect: Effect::Kill });
    let killed = record_in(&mut sandbox, Program::Call(b"save"), kill).unwrap();
    assert_eq!((killed.finished.exit, killed.left.paths()), (Exit::Killed, vec!["a".into()]));

    let panicked = sandbox.run(Program::Call(b"panic")).unwrap();
    assert!(panicked.exit == Exit::Code(101) && String::from_utf8_lossy(&panicked.stderr).contains("as asked"));

    let inherited = sandbox.run(Program::Call(b"inherited")).unwrap();
    let variables = String::from_utf8_lossy(&inherited.stdout);
    assert!(variables.contains("LASTWRITE_DIR=") && !variables.contains("LASTWRITE_SERVE"));
    assert!(String::from_utf8_lossy(&inherited.stderr).contains("Permission denied"));
}

#[test]
fn a_call_that_hangs_is_ended_and_the_zygote_goes_on() {
    let mut sandbox = with_zygote(b"run", Duration::from_millis(30));
    for _ in 0..2 {
        assert_eq!(sandbox.run(Program::Call(b"hang")).unwrap().exit, Exit::TimedOut);
    }
}

#[test]
fn a_zygote_that_never_answers_is_reported_with_its_words() {
    let error = usage(with_zygote(b"fail", environment().timeout).run(Program::Call(b"save")));
    assert!(error.contains("before it reached the scenario") && error.contains("lost on the way"), "{error}");
}
