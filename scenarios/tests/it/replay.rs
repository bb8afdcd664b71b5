//! The replay command that `lastwrite-matrix` prints works as printed.

use std::path::Path;
use std::process::Command;

#[track_caller]
fn exits(status: i32, folder: &Path, line: &str) -> String {
    let output = Command::new("sh").args(["-c", line]).current_dir(folder).output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_scenario_file_replays_and_is_read_again_for_a_rerun() {
    let folder = tempfile::tempdir().unwrap();
    let write = |ending: &str| {
        let text = format!("setup = 'echo old >f'\nworkload = 'echo new >t && sync t && mv t f{ending}'\n");
        std::fs::write(folder.path().join("save.toml"), text).unwrap();
    };
    write("");
    let failure = exits(1, folder.path(), &format!("{:?} run save.toml", env!("CARGO_BIN_EXE_lastwrite-matrix")));
    let replay = failure.lines().find_map(|line| line.strip_prefix("  replay  ")).unwrap();
    assert!(replay.contains("lastwrite-matrix"), "{replay}");
    exits(1, folder.path(), replay);
    exits(1, folder.path(), &format!("{replay} --rerun"));
    write(" && sync .");
    exits(0, folder.path(), &format!("{replay} --rerun"));
}
