//! Each finding is one bug, shrunk, with its cause, its source line and its fix.

use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use lastwrite::faultfs::{Fs, FsExt};
use lastwrite::proptest::collection::vec;
use lastwrite::reports::{Coverage, Finding, Proof, ScenarioReport};
use lastwrite::{Fault, Ops, done, fs_scenario, scenario};

use crate::check::{Check, check};
use crate::rust_scenarios::save;

fn replacing(faults: &str) -> Check {
    check(faults).setup("printf old >f").recover("cat f")
}

fn findings(report: &ScenarioReport) -> Vec<&Finding> {
    report.faults.iter().flat_map(|fault| &fault.findings).collect()
}

/// Each finding as `invariant cause place`.
fn causes(report: &ScenarioReport) -> Vec<String> {
    findings(report).iter().map(|it| format!("{} {} {}", it.invariant, it.cause, it.place).trim().to_owned()).collect()
}

#[track_caller]
fn proven(finding: &Finding) -> (&str, &Proof) {
    let fix = finding.fix.as_ref().unwrap();
    (&fix.remedy, fix.proof.as_ref().unwrap_or_else(|| panic!("{finding:#?}")))
}

/// `file:line` of the line of a source that ends with a comment.
fn line_with(file: &str, source: &str, comment: &str) -> String {
    format!("{file}:{}", source.lines().position(|line| line.ends_with(comment)).unwrap() + 1)
}

#[test]
fn a_rename_that_is_not_synced_gets_a_proven_directory_sync() {
    let checked = replacing("ext4,posix").run("printf new >t && sync t && mv t f").says("all 5 states pass");
    assert_eq!(causes(&checked.report), ["durability missing-dir-sync rename f"; 2]);
    let [ext4, posix] = findings(&checked.report)[..] else { unreachable!() };
    let (remedy, proof) = proven(posix);
    assert_eq!(
        (remedy, proof.coverage, proof.still_failing),
        (r#"fsync the directory "." after 4"#, Coverage::Exhaustive, 0)
    );
    assert_eq!(ext4.id, posix.id);
    // The proof is of the same states that the mended program has.
    let mended = replacing("posix").run("printf new >t && sync t && mv t f && sync .").passes();
    assert_eq!(proof.states, mended.report.faults[0].states);
}

#[test]
fn a_file_that_is_not_synced_is_told_at_the_earliest_point_with_the_least_lost() {
    let report = replacing("posix").run("printf new >t && printf x >other && mv t f && sync .").report;
    assert_eq!(causes(&report), ["hash missing-file-sync write t"]);
    let finding = findings(&report)[0];
    assert_eq!((proven(finding).0, proven(finding).1.still_failing), (r#"fsync "t" after 2"#, 0));
    let story: Vec<_> = finding.story.iter().map(|line| (&*line.what, !line.fate.is_empty())).collect();
    let calls = ["create", "write", "create", "write", "rename", "power cut"];
    assert_eq!(story, [0, 1, 2, 3, 4, 5].map(|index| (calls[index], index == 1)));
}

#[test]
fn no_sync_is_offered_for_what_is_not_atomic() {
    let report = replacing("kill,posix,sigkill,errno").run("printf new >f && sync f").report;
    assert_eq!(causes(&report), ["hash not-atomic f"; 4]);
    let fix = findings(&report)[0].fix.clone().unwrap();
    assert!(fix.remedy.contains("rename") && fix.proof.is_none());
    let torn = replacing("posix").run("printf new >>f && sync f").says("torn tail");
    assert_eq!(causes(&torn.report), ["hash not-atomic f"]);
}

#[test]
fn two_mistakes_are_two_findings_even_of_one_invariant() {
    let report = check("posix")
        .setup("mkdir d e; printf 0 >d/f; printf 0 >e/f")
        .run("for d in d e; do printf 1 >$d/t; sync $d/t; mv $d/t $d/f; done")
        .report;
    let mut found = causes(&report);
    found.sort();
    assert_eq!(found, ["durability missing-dir-sync rename d/f", "durability missing-dir-sync rename e/f"]);
    let [first, second] = findings(&report)[..] else { unreachable!() };
    assert_ne!(first.id, second.id);
    assert_eq!((proven(first).1.other_fixes, proven(first).1.still_failing), (1, 0));
}

#[test]
fn a_missing_sync_that_another_hides_is_found_by_the_proof() {
    let report = check("posix").run("mkdir d; echo 1 >d/t; sync d/t; mv d/t d/f").report;
    assert_eq!(causes(&report), ["durability missing-dir-sync mkdir d", "durability missing-dir-sync rename d/f"]);
    assert!(findings(&report).into_iter().all(|finding| proven(finding).1.still_failing == 0));
    check("posix").run("mkdir d; sync .; echo 1 >d/t; sync d/t; mv d/t d/f; sync d").passes();
}

#[test]
fn a_fix_is_proven_beside_a_bug_that_no_sync_cures() {
    let checked =
        check("posix").setup("printf 0 >f; printf 0 >g").run("printf 1 >g; sync g; printf 1 >t; mv t f; sync .");
    assert_eq!(causes(&checked.report), ["hash not-atomic g", "hash missing-file-sync write t"]);
    assert!(proven(findings(&checked.report)[1]).1.still_failing > 0);
    checked.says("other findings remain");
}

#[test]
fn a_hundred_commits_with_one_mistake_are_one_finding() {
    let report = fs_scenario("commits")
        .faults([Fault::Posix])
        .setup(|fs| save(fs, "start", true))
        .workload(|fs, ops| (0..100).try_for_each(|id| ops.run(id, || save(fs, id.to_string(), false))))
        .recover(|fs| fs.read_to_string("slot.sav"))
        .run()
        .unwrap();
    assert_eq!(causes(&report), ["durability missing-dir-sync rename slot.sav"]);
    let finding = findings(&report)[0];
    assert!(finding.count >= 100 && finding.site.contains("rust_scenarios.rs:"), "{finding:#?}");
    assert!(proven(finding).0.ends_with("(100 times in all)") && proven(finding).1.still_failing == 0);
    assert_eq!(finding.story.len(), 7, "{:#?}", finding.story);
}

#[test]
fn random_names_change_no_id() {
    let run = || {
        replacing("posix")
            .run("for i in 1 2; do t=$(mktemp -p .); echo $i >$t; mv $t f; sync .; echo ACK $i; done")
            .report
    };
    let (first, second) = (run(), run());
    assert_eq!(causes(&first), ["hash missing-file-sync write (new) f"]);
    assert_eq!(findings(&first)[0].id, findings(&second)[0].id);
}

#[test]
fn mishandled_errors_are_named() {
    let ignored = replacing("errno").run("printf new >t; sync t && mv t f && sync .").report;
    assert_eq!(causes(&ignored), ["hash ignored-error write t"]);
    let late = replacing("errno").run("printf new >t; ok=$?; sync t && mv t f && sync . && exit $ok").report;
    assert_eq!(causes(&late), ["hash unsafe-error-path rename f"]);
    let retried = replacing("fsync").run("printf new >t && { sync t || sync t; } && mv t f && sync .").report;
    assert_eq!(causes(&retried), ["hash retried-sync fsync t"]);
    let unchecked = replacing("fsync").run("printf new >t && sync t && mv t f; sync .; true").report;
    assert!(causes(&unchecked).contains(&"durability ignored-error fsync .".to_owned()), "{:?}", causes(&unchecked));
}

#[test]
fn a_short_write_and_an_endless_retry_are_named() {
    let saving = |write: fn(&dyn Fs) -> io::Result<()>| {
        let workload =
            move |fs: &Arc<dyn Fs>, _: &Ops| write(fs).and_then(|()| fs.rename("t".as_ref(), "slot.sav".as_ref()));
        let scenario = fs_scenario("errors").faults([Fault::Errno]).setup(|fs| save(fs, "old", true));
        causes(&scenario.workload(workload).recover(|fs| fs.read("slot.sav")).run().unwrap())
    };
    assert_eq!(saving(|fs| fs.create("t")?.write(b"newer").map(drop)), ["hash short-write write t"]);
    let stubborn = |fs: &dyn Fs| {
        while fs.create("t").is_err() {}
        Ok(())
    };
    assert_eq!(saving(stubborn), ["recovery endless-retry write t"]);
}

#[test]
fn damage_early_promises_and_faults_in_recovery_are_named() {
    let damaged = replacing("corrupt").with(&["--max-states", "12"]).run("save f new").report;
    assert_eq!(causes(&damaged), ["hash undetected-damage f"]);
    let ledger = |faults| check(faults).setup("save log 0");
    let early = ledger("kill").recover("echo HAVE $(cat log)").run("echo ACK 1; log 1").report;
    assert_eq!(causes(&early), ["durability early-ack"]);
    let shown = ledger("posix").with(&["--depth", "2"]).recover("echo HAVE $(cat log)").run("log 1; echo ACK 1").report;
    assert_eq!(causes(&shown), ["rollback missing-dir-sync rename log, in recovery"]);
    assert!(proven(findings(&shown)[0]).0.contains("in recovery"));
}

#[test]
fn a_bug_planted_in_two_hundred_operations_shrinks_to_at_most_three() {
    const HURRY: u8 = 9;
    // It draws the longest input that the strategy has.
    const SEED: u64 = 287;
    let report = fs_scenario("planted")
        .faults([Fault::Posix])
        .inputs(1)
        .seed(SEED)
        .setup(|fs| save(fs, "start", true))
        .workload_with(
            || vec(0..=HURRY, 0..=200),
            |fs, ops, steps| {
                // A save is not synced if it comes straight after one in a hurry.
                let hurried = |index: usize| index > 0 && steps[index - 1] == HURRY;
                (0..steps.len()).try_for_each(|index| ops.run(index, || save(fs, index.to_string(), !hurried(index))))
            },
        )
        .recover(|fs| fs.read_to_string("slot.sav"))
        .run()
        .unwrap();
    assert_eq!(causes(&report), ["durability missing-dir-sync rename slot.sav"]);
    assert!(report.faults[0].states > 200, "the input was not of 200 operations");
    assert_eq!(findings(&report)[0].notes[0], "input: [9, 0]");
}

#[test]
fn a_c_program_gets_its_line_whether_or_not_it_is_position_independent() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/forgetful.c");
    let line = line_with("forgetful.c", include_str!("../programs/forgetful.c"), "/* the line at fault */");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let site = |flags: &str| {
        let program = folder.path().join("forgetful");
        assert!(
            Command::new("cc").args(flags.split(' ')).arg(source).arg("-o").arg(&program).status().unwrap().success()
        );
        findings(&replacing("posix").exec(&[program.to_str().unwrap()]).report)[0].site.clone()
    };
    for flags in ["-g -O2 -fPIE -pie", "-g -O0 -no-pie"] {
        let site = site(flags);
        assert!(site.ends_with(&line), "{site:?} with {flags}");
    }
    assert_eq!(site("-O2"), "");
}

#[test]
fn rust_over_a_path_gets_its_own_line_and_not_that_of_std() {
    let report = scenario("line")
        .faults([Fault::Posix])
        .setup(|dir| std::fs::write(dir.join("f"), "old"))
        .workload(|dir: &Path, _| {
            std::fs::write(dir.join("t"), "new")?; // is never synced
            std::fs::rename(dir.join("t"), dir.join("f"))?;
            std::fs::File::open(dir)?.sync_all()?;
            done()
        })
        .run()
        .unwrap();
    let line = line_with("diagnosis.rs", include_str!("diagnosis.rs"), "// is never synced");
    let site = &findings(&report)[0].site;
    assert!(site.ends_with(&line), "{site:?}");
}

#[test]
fn an_audit_tells_needed_syncs_from_those_never_missed() {
    let audited = |script| replacing("posix").with(&["--audit-syncs"]).run(script);
    let checked = audited("printf new >t && sync t && mv t f && sync . && sync f").passes().says("never missed");
    let syncs = checked.report.sync_audits[0].syncs.iter().map(|sync| (&*sync.call, sync.needed_for.as_deref()));
    assert_eq!(
        syncs.collect::<Vec<_>>(),
        [("fsync t", Some("hash")), ("fsync .", Some("durability")), ("fsync f", None)]
    );
    assert!(audited("printf new >t && mv t f && sync .").says("only once it passes").report.sync_audits.is_empty());
}

#[test]
#[ignore = "needs sqlite3"]
fn sqlite_is_offered_the_sync_that_extra_adds() {
    let run = |pragma: &str| {
        let update = format!("sqlite3 db 'pragma synchronous={pragma}; update a set g=2'");
        let table = check("posix")
            .with(&["--max-states", "60"])
            .setup("sqlite3 db 'create table a(g); insert into a values(1)'");
        table.recover("sqlite3 db 'select g from a'").run(&update)
    };
    let report = run("full").report;
    assert_eq!(causes(&report), ["durability missing-dir-sync unlink db-journal"]);
    assert_eq!(proven(findings(&report)[0]).1.still_failing, 0);
    run("extra").passes();
}

#[test]
#[ignore = "needs python3 with atomicwrites 1.0.0 on the PYTHONPATH"]
fn atomicwrites_is_offered_the_sync_that_its_later_releases_make() {
    let program = "import atomicwrites\nwith atomicwrites.atomic_write('./f', overwrite=True) as f: f.write('new')";
    let report = replacing("posix").exec(&["python3", "-B", "-c", program]).report;
    assert_eq!(causes(&report), ["durability missing-dir-sync rename f"]);
    assert!(proven(findings(&report)[0]).0.starts_with(r#"fsync the directory ".""#));
}

#[test]
fn a_call_that_is_no_sync_is_told_and_named_in_the_cause() {
    let program = crate::check::compile("write_back");
    let checked = check("ext4").setup("printf old >f").exec(&[program.to_str().unwrap()]).breaks(&["hash"]);
    let why = "the write at 2 was not synced before the rename at 4, and the sync_file_range at 3 is no sync";
    let checked = checked.says(why).says("makes nothing durable");
    let mut replay = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
    let replayed = replay.arg("replay").arg(checked.folder.path().join(&findings(&checked.report)[0].case));
    assert!(String::from_utf8_lossy(&replayed.output().unwrap().stdout).contains("makes nothing durable"));
}

#[test]
fn acks_that_are_all_early_are_one_finding_and_recovery_is_not_blamed() {
    let store = check("kill,ext4,errno").setup(": >log").recover("echo HAVE $(tr -d '\\0' <log)");
    let report = store.run("set -e; for i in 1 2 3; do echo ACK $i; echo $i >>log; sync log; done").report;
    assert_eq!(causes(&report), ["durability early-ack"; 3]);
}

#[test]
fn a_recovery_that_drops_a_synced_change_is_blamed_and_its_calls_are_told() {
    let recovery = "test ! -e dirty || { sed -i '$d' log; rm dirty; }; echo HAVE $(cat log)";
    let store = check("kill").setup(": >log").recover(recovery);
    let checked = store.run(": >dirty; echo 1 >>log; sync log; echo ACK 1; rm dirty");
    assert_eq!(causes(&checked.report), ["durability lost-in-recovery log"]);
    let calls = &findings(&checked.report)[0].recovery;
    assert!(calls.iter().any(|call| (&*call.what, &*call.detail) == ("unlink", "dirty")), "{}", checked.text());
}

#[test]
fn a_torn_tail_is_told_with_its_lost_bytes_and_no_word_of_checksums() {
    let store =
        check("ext4").setup(": >log").recover("test ! -s log || grep -qx '0*1' log && echo HAVE $(cut -c600 log)");
    let checked = store.run("printf '%0600d\\n' 1 >>log; sync log; echo ACK 1").breaks(&["recovery"]);
    let checked = checked.says("recovery fails on the torn tail");
    assert!(findings(&checked.report)[0].story.iter().any(|line| line.lost.starts_with("bytes ")));
    assert!(!checked.text().contains("checksum"), "{}", checked.text());
}

#[test]
fn a_bug_of_another_invariant_that_only_a_proof_meets_is_reported() {
    let sample = check("posix").with(&["--max-states", "3"]).setup("printf old >f").recover("cat f");
    let report = sample.run("printf new >t && mv t f").report;
    for finding in findings(&report) {
        assert_eq!(proven(finding).1.still_failing, 0, "{finding:#?}");
    }
    assert_eq!(causes(&report), ["durability missing-dir-sync rename f", "hash missing-file-sync write t"]);
}

#[test]
fn a_cause_tells_of_calls_in_the_order_of_its_story() {
    let report = check("fsync,errno").setup("printf old >f").recover("cat f").run("printf new >f && sync f").report;
    assert!(causes(&report).iter().all(|cause| cause == "hash not-atomic f"), "{:?}", causes(&report));
    assert!(findings(&report).iter().all(|finding| !finding.why.contains("went on")));
}
