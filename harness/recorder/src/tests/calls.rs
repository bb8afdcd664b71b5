//! Each family of calls gives exactly its operations, and the injector hears only of those that change something.

use std::fmt::Write;

use super::*;

#[track_caller]
fn check(case: &str, expected: &str, asked: &str) {
    let recorded = record(&calls(case));
    assert_eq!(story(&recorded.trace), format!("{expected}; exit true"));
    let kinds = recorded.injector.calls().iter().fold(String::new(), |mut kinds, call| {
        write!(kinds, "{:?} ", call.kind).unwrap();
        kinds
    });
    assert_eq!(kinds.trim_end(), asked);
}

#[test]
fn opens() {
    check(
        "opens",
        "create /a; write /a 0 one; Truncate /a 0; touch /a; mkdir /d; symlink /d/dangling; create /b; create /d/c; \
         create ?; write ? 0 late; link ? /named; create /d/e",
        "Create Write Truncate Create Create Create Create Create Write Link Create",
    );
}

#[test]
fn writes() {
    check(
        "writes",
        "create /f; write /f 0 12; write /f 2 34; write /f 1 x; write /f 4 abcdefgh; write /f 20 ab; write /f 22 y; \
         write /f 23 ab; write /f 12 ab; sync /f 12..14; write /f 0 s; sync /f",
        "Create Write Write Overwrite Write Write Write Write Overwrite Overwrite",
    );
}

#[test]
fn copies_are_read_back_and_a_waiting_splice_holds_nobody_up() {
    check(
        "copies",
        "create /from; create /to; write /from 0 abcdef; write /to 10 bc; write /to 0 abcdef; write /from 6 !; \
         write /to 6 piped",
        "Create Create Write Write Overwrite Write Write",
    );
}

#[test]
fn sizes() {
    check(
        "sizes",
        "create /f; write /f 0 abcdefgh; Truncate /f 6; touch /f; Truncate /f 7; touch /f; Allocate /f 5000; \
         write /f 1 \\x00\\x00",
        "Create Write Truncate Truncate Reserve Allocate Allocate",
    );
}

#[test]
fn names() {
    check(
        "names",
        "mkdir /d; create /d/a; link /d/a /b; create /c; exchange /d /c; rename /d over /b; unlink /c/a; unlink /c",
        "Create Create Link Create Replace Replace Remove Remove",
    );
}

#[test]
fn attributes() {
    check(
        "attributes",
        "create /f; symlink /l; chmod /f 600; chmod /f 4755; chmod /f 755; touch /f 2000000000; touch /f 3000000004",
        "Create Create Chmod Chmod",
    );
}

#[test]
fn syncs() {
    check(
        "syncs",
        "create /f; sync /f; sync data /; sync all; sync all; sync_file_range /f",
        "Create Sync Sync Sync Flush",
    );
}

#[test]
fn pipes_and_sockets_are_no_part_of_the_tree() {
    check(
        "specials",
        "touch /; touch /; create /a; create /b; unlink /a; rename /b /socket; touch /",
        "Create Create Replace Replace",
    );
}

#[test]
fn a_removed_file_is_not_confused_with_one_that_gets_its_number() {
    check(
        "reuse",
        "create /gone; unlink /gone; create /kept; unlink /kept; write ? 0 y",
        "Create Remove Create Remove Write",
    );
}

#[test]
fn stores_keep_their_order_against_marks_and_syncs() {
    check(
        "mappings",
        "create /f; Truncate /f 5000; store /f 512+512; Ack 1; store /f 0+1024; msync(MS_ASYNC) /f; sync /f 0..5000; store /f 4608+392",
        "Create Truncate Store Sync Store",
    );
}

#[test]
fn a_large_mapping_is_compared_at_syncs_and_at_the_end() {
    check(
        "large-mapping",
        "create /f; Truncate /f 1073741824; create /g; store /f 1048576+512; sync data /f; store /f 1049600+512",
        "Create Truncate Create Sync Store",
    );
}

#[test]
fn a_mapping_is_followed_while_hundreds_of_others_come_and_go() {
    assert_eq!(record(&calls("many-mappings")).left.read("kept").unwrap(), [43]);
}

#[test]
fn a_mark_takes_its_place_when_its_line_ends() {
    check(
        "marks",
        "create /f; Begin 1; write /f 0 a; Ack 1; Step s; write /f 1 b; Ack 2; Ack 3; write /f 2 c; Ack 4",
        "Create Write Step Write Write",
    );
}

#[test]
fn output_is_passed_through_unchanged_with_or_without_a_terminal() {
    let command = shell("test -t 1 && printf terminal; printf 'a\\nACK 1\\r\\n'; cat; echo b >&2");
    assert_eq!(record(&command).finished.stdout, b"terminala\nACK 1\r\n");
    let plain = sandbox().record(Program::Exec(&command), RecordOptions::default()).unwrap();
    assert_eq!((&*plain.finished.stdout, &*plain.finished.stderr), (&b"a\nACK 1\r\n"[..], &b"b\n"[..]));
    assert_eq!(story(&plain.trace), "exit true");
}

#[test]
fn a_recording_starts_from_the_loaded_tree() {
    let start = record(&shell("mkdir d; echo old >d/f; ln d/f g")).left;
    let mut sandbox = sandbox();
    sandbox.load(&start).unwrap();
    let recorded = record_in(&mut sandbox, Program::Exec(&shell("printf x >>g; rm g")), Injector::default()).unwrap();
    assert_eq!(recorded.trace.start, start);
    assert_eq!(recorded.left.read("d/f").unwrap(), b"old\nx");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_of_a_foreign_abi_is_never_passed_over() {
    let mut sandbox = sandbox();
    match record_in(&mut sandbox, Program::Exec(&calls("foreign")), Injector::default()) {
        Ok(recorded) => assert!(recorded.unmodelled[0].contains("32-bit")),
        refused => assert!(usage(refused).contains("32-bit")),
    }
    sandbox.use_landlock = false;
    assert!(usage(sandbox.run(Program::Exec(&calls("foreign")))).contains("32-bit"));
}

#[test]
#[ignore = "needs sqlite3, git, node, python3 and gzip"]
fn real_programs_leave_what_their_traces_say() {
    for script in [
        "sqlite3 db 'create table t(x); insert into t values(1); vacuum'",
        "sqlite3 db 'pragma journal_mode=wal; pragma mmap_size=1000000; create table t(x); insert into t values(1)'",
        "git init -q . && seq 9999 >f && git add f && git -c user.name=a -c user.email=a@b commit -qm m && git gc -q",
        "node -e 'fs.promises.writeFile(\"a\", \"x\").then(() => fs.copyFileSync(\"a\", \"b\"))'",
        "python3 -c 'import multiprocessing as m, shutil; m.Lock(); open(\"a\", \"w\").write(\"x\"); shutil.copy2(\"a\", \"b\")'",
        "seq 99999 >f && cp -a f g && gzip f && sed -i s/1/2/ g && cat g >h && cp h $TMPDIR && mv $TMPDIR/h i",
    ] {
        let recorded = record(&shell(script));
        assert!(!recorded.left.paths().is_empty(), "{script}");
        assert!(recorded.denied.is_empty(), "{script}: {:?}", recorded.denied);
    }
}
