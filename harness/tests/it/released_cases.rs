//! Cases that release 0.1.0 wrote still replay. Each came from `lastwrite check` and holds its own commands.
//! Never write them again with a later release.

use std::path::Path;

use assert_cmd::Command;

/// Replays a case, which must break `invariant` on a tree in which the file `name` holds `content`.
#[track_caller]
fn replays(case: &str, invariant: &str, (name, content): (&str, &[u8])) -> String {
    let case = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cases/format-1/{case}.case"));
    let folder = tempfile::tempdir().unwrap();
    let mut replay = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
    let replayed = replay.current_dir(&folder).arg("replay").arg(case).args(["--keep", "kept"]).assert().code(1);
    let shown = String::from_utf8_lossy(&replayed.get_output().stdout).into_owned();
    let broken: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("FAIL  ")?.split(' ').next()).collect();
    assert_eq!(broken, [invariant], "{shown}");
    assert_eq!(std::fs::read(folder.path().join("kept").join(name)).unwrap(), content);
    shown
}

#[test]
fn a_crash_replays_under_each_model() {
    replays("kill", "hash", ("f", b""));
    replays("ext4", "hash", ("f", b"old "));
    replays("posix", "hash", ("f", b""));
}

#[test]
fn a_rerun_with_an_injected_error_replays() {
    replays("reads", "hash", ("f", b""));
    replays("evicted", "durability", ("f", b"old"));
}

#[test]
fn damage_at_rest_replays() {
    replays("damaged", "hash", ("f", b"oew"));
}

#[test]
fn marks_are_judged_with_their_attributes() {
    let shown = replays("marks", "durability", ("f", b"old"));
    assert!(shown.contains("its RPO is 3600s"), "{shown}");
}

/// These states are wrong only because of what the first recovery found, which the case stores.
#[test]
fn a_crash_after_a_restart_replays_in_each_judging_mode() {
    replays("restart-ledger", "rollback", ("log", b""));
    replays("restart-files", "rollback", ("f", b"old"));
    replays("restart-dump", "rollback", ("f", b"old"));
}
