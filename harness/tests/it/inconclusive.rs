//! A pass must mean something: each reason to withhold one, beside a twin that earns it.

use crate::check::check;

#[test]
fn a_workload_that_changes_nothing() {
    check("posix").setup("save f 1").run("cat f").withholds_for("no-atoms");
    check("posix").with(&["--read-only"]).setup("save f 1").run("cat f").passes();
}

#[test]
fn a_recovery_that_looks_at_nothing() {
    check("posix").recover("echo fine").run("save f 1").withholds_for("blind-recovery");
    check("posix").setup("save f 0").recover("cat f").run("save f 1").passes();
}

#[test]
fn a_recovery_that_says_the_same_before_and_after() {
    let store = || check("posix").setup("save f old").recover("grep -qx -e old -e new f");
    store().run("save f new").withholds_for("nothing-tested");
    store().with(&["--allow", "durability"]).run("save f new").passes();
    check("posix").setup("save f old").recover("cat f").run("save f new").passes();
}

#[test]
fn acks_that_come_before_anything_changes() {
    let store = || check("posix").setup("save f 0").recover("cat f");
    store().run("echo ACK 1; echo ACK 2; save f 2; echo ACK close").withholds_for("acks-before-changes");
    store().run("save f 1; echo ACK 1; save f 2; echo ACK 2; echo ACK close").passes();
}

#[test]
fn a_timed_class_whose_promise_comes_before_its_write() {
    let store = |recover| check("posix").with(&["--class", "batch=1h"]).setup("save log 0").recover(recover);
    let workload = "log 1; echo ACK 1; echo ACK 2 class=batch; log 2 3; echo ACK 3";
    store("cat log").run(workload).withholds_for("class-unseen");
    store("echo HAVE $(cat log)").run(workload).passes();
}

#[test]
fn a_recovery_that_never_says_the_same_twice() {
    check("posix").setup("save f 0").recover("cat f; date +%N").run("save f 1").withholds_for("unstable-recovery");
}

#[test]
fn a_state_that_changes_after_the_last_ack() {
    let store = || check("posix").setup("save f 0").recover("cat f");
    store().run("save f 1; echo ACK 1; save f 2").withholds_for("changed-after-last-ack");
    store().run("save f 1; echo ACK 1; save f 2; echo ACK 2").passes();
}

#[test]
fn a_violation_outranks_a_reason() {
    check("posix").setup("save f 0").recover("cat f").run("echo 1 >f; sync f; echo ACK 1; save f 2").breaks(&["hash"]);
}

#[test]
fn a_timed_class_with_no_operation() {
    let store = || check("posix").with(&["--class", "batch=1s"]).setup("save log 0").recover("echo HAVE $(cat log)");
    store().run("log 1; echo ACK 1").withholds_for("class-not-exercised");
    store().run("log 1; echo ACK 1 class=batch").passes();
}

#[test]
fn reruns_of_a_workload_that_does_not_repeat() {
    let store = |faults| check(faults).setup("save f 0").recover("cat f");
    store("sigkill").run("save f $(date +%N)").withholds_for("not-repeatable");
    store("posix").run("save f $(date +%N)").passes();
    store("sigkill").run("save f 1").passes();
}

#[test]
fn a_change_that_the_recorder_did_not_see() {
    // The test itself writes to the scratch directory while the workload waits, as no traced process can unseen.
    let meddled = |meddle: bool| {
        let post = tempfile::tempdir().unwrap();
        let (asked, answered) = (post.path().join("asked"), post.path().join("answered"));
        let script = format!(
            "save f 1; pwd >{0}.tmp; mv {0}.tmp {0}; until test -e {1}; do sleep 0.01; done",
            asked.display(),
            answered.display()
        );
        let meddler = std::thread::spawn(move || {
            let dir = std::iter::repeat_with(|| {
                std::fs::read_to_string(&asked)
                    .inspect_err(|_| std::thread::sleep(std::time::Duration::from_millis(10)))
            });
            let dir = dir.take(6000).find_map(Result::ok).unwrap();
            if meddle {
                std::fs::write(format!("{}/f", dir.trim()), "unseen").unwrap();
            }
            std::fs::write(answered, "").unwrap();
        });
        let checked = check("posix").with(&["--allow-write", post.path().to_str().unwrap()]).run(&script);
        meddler.join().unwrap();
        checked
    };
    meddled(true).withholds_for("recording-in-doubt").says("differs from the real directory at f");
    meddled(false).passes();
}
