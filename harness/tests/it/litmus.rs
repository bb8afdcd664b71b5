//! The litmus programs as real system calls: the recorder must give exactly their listed trees.

#[allow(dead_code, reason = "shared with the tests of faultfs, which use the rest")]
#[path = "../../../faultfs/tests/it/notation.rs"]
mod notation;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use lastwrite::faultfs::RealFs;

fn entries(root: &Path, dir: &Path) -> Vec<String> {
    let mut paths: Vec<_> = dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let describe = |path: &std::path::PathBuf| {
        let name = path.strip_prefix(root).unwrap().display();
        match std::fs::read(path) {
            Ok(content) => vec![format!("{name}={}", notation::print_content(&content))],
            Err(_) => [vec![format!("{name}/")], entries(root, path)].concat(),
        }
    };
    paths.iter().flat_map(describe).collect()
}

fn trees(player: &Path, start: &str, calls: &[impl AsRef<OsStr>], model: &str) -> Vec<String> {
    let (from, states) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    notation::build(&RealFs::new(from.path()), start);
    let mut command = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
    command.args(["states", "--fault", model, "--at", "end", "--from"]).arg(from.path());
    let output = command.arg("--output").arg(states.path()).arg("--").arg(player).args(calls).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    let trees = states.path().read_dir().unwrap().map(|tree| tree.unwrap().path());
    let mut trees: Vec<_> = trees.map(|tree| entries(&tree, &tree).join(" ")).collect();
    trees.sort();
    trees
}

#[test]
fn each_program_leaves_exactly_its_listed_trees() {
    let player = crate::check::compile("litmus");
    for program in notation::programs() {
        for (model, expected) in [("ext4", program.ext4), ("posix", program.posix)] {
            let found = trees(&player, &program.start, &program.calls, model);
            assert_eq!(found, Vec::from_iter(expected), "{} under {model}", program.name);
        }
    }
}

#[test]
fn a_write_with_o_sync_keeps_an_earlier_rename_and_one_with_o_dsync_does_not() {
    let player = crate::check::compile("litmus");
    let after = |verb| trees(&player, "t=a1", &["rename t f", &format!("{verb} f 0 b1")], "ext4");
    assert_eq!(["osync", "rwf_sync"].map(after), [["f=b1"]; 2]);
    assert_eq!(["dsync", "rwf_dsync"].map(after), [["f=b1", "t=b1"]; 2]);
}

#[test]
fn btrfs_is_a_fault_of_its_own() {
    let player = crate::check::compile("litmus");
    let under = |model| trees(&player, "f=o9", &["create f", "append f n4"], model);
    assert_eq!(under("posix"), ["f=", "f=_4", "f=n4", "f=o9"]);
    assert_eq!(under("btrfs"), ["f=", "f=_4", "f=n4", "f=o4", "f=o9"]);
}
