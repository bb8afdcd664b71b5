//! The litmus programs as real system calls: the recorder must give exactly their listed trees.

#[allow(dead_code, reason = "shared with the tests of faultfs, which use the rest")]
#[path = "../../../faultfs/tests/it/notation.rs"]
mod notation;

use std::collections::BTreeSet;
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

#[test]
fn each_program_leaves_exactly_its_listed_trees() {
    let player = crate::check::compile("litmus");
    for program in notation::programs() {
        let start = tempfile::tempdir().unwrap();
        notation::build(&RealFs::new(start.path()), &program.start);
        for (model, expected) in [("ext4", &program.ext4), ("posix", &program.posix)] {
            let states = tempfile::tempdir().unwrap();
            let mut command = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
            command.args(["states", "--fault", model, "--at", "end", "--from"]).arg(start.path());
            let output =
                command.arg("--output").arg(states.path()).arg("--").arg(&player).args(&program.calls).output();
            assert!(output.as_ref().unwrap().status.success(), "{output:?}");
            let trees = states.path().read_dir().unwrap().map(|tree| tree.unwrap().path());
            let trees: Vec<_> = trees.map(|tree| entries(&tree, &tree).join(" ")).collect();
            assert_eq!(trees.len(), expected.len(), "{} under {model}: {trees:?}", program.name);
            assert_eq!(&BTreeSet::from_iter(trees), expected, "{} under {model}", program.name);
        }
    }
}
