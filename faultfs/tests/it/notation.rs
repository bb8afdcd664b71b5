//! The notation of `litmus.json`, which that file explains. It needs only `faultfs`, `serde` and `serde_json`, so other
//! crates' tests can include it by path.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use faultfs::{Fs, FsExt, Kind, OpenOptions, SimFs, Trace, Tree};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Program {
    pub name: String,
    pub start: String,
    pub calls: Vec<String>,
    pub ext4: BTreeSet<String>,
    pub posix: BTreeSet<String>,
}

pub fn programs() -> Vec<Program> {
    #[derive(Deserialize)]
    struct Litmus {
        programs: Vec<Program>,
    }
    serde_json::from_str::<Litmus>(include_str!("../litmus.json")).unwrap().programs
}

pub fn parse_content(text: &str) -> Vec<u8> {
    let run = |run: &str| vec![if run.starts_with('_') { 0 } else { run.as_bytes()[0] }; run[1..].parse().unwrap()];
    text.split_terminator('+').flat_map(run).collect()
}

pub fn print_content(bytes: &[u8]) -> String {
    let run = |run: &[u8]| format!("{}{}", if run[0] == 0 { '_' } else { run[0] as char }, run.len());
    bytes.chunk_by(|left, right| left == right).map(run).collect::<Vec<_>>().join("+")
}

/// Makes the entries of a tree on an empty disk.
pub fn build(fs: &dyn Fs, tree: &str) {
    for entry in tree.split_whitespace() {
        match entry.split_once('=') {
            Some((path, content)) => fs.write(path, parse_content(content)).unwrap(),
            None => fs.create_dir(Path::new(entry)).unwrap(),
        }
    }
}

pub fn print_tree(tree: &Tree) -> String {
    let entry = |path: &Path| match tree.kind(path) {
        Some(Kind::Dir) => format!("{}/", path.display()),
        _ => format!("{}={}", path.display(), print_content(&tree.read(path).unwrap_or_default())),
    };
    tree.paths().iter().map(|path| entry(path)).collect::<Vec<_>>().join(" ")
}

/// Makes one call. Beyond those of the file, there are `rmdir P`, `exchange P P`, `symlink TARGET P` and `chmod P OCTAL`.
pub fn call(fs: &dyn Fs, line: &str) -> io::Result<()> {
    let words: Vec<_> = line.split_whitespace().collect();
    let path = |place: usize| Path::new(words[place]);
    let number = |place: usize| words[place].parse::<u64>().unwrap();
    let writing = OpenOptions::new().write(true);
    let open = |options| fs.open(path(1), options);
    match words[0] {
        "create" => open(writing.create(true).truncate(true)).map(drop),
        "write" => open(writing)?.write_at(&parse_content(words[3]), number(2)).map(drop),
        "dsync" => open(writing.sync_writes(true))?.write_at(&parse_content(words[3]), number(2)).map(drop),
        "append" => open(writing.append(true))?.write_all(&parse_content(words[2])),
        "truncate" => open(writing)?.set_len(number(2)),
        "fallocate" => open(writing)?.allocate(number(2), number(3)),
        "fsync" => open(OpenOptions::new().read(true))?.sync_all(),
        "fdatasync" => open(OpenOptions::new().read(true))?.sync_data(),
        "syncfs" => fs.sync_fs(),
        // `Fs` has no such call, and it forces nothing.
        "writeback" => Ok(()),
        "mkdir" => fs.create_dir(path(1)),
        "rmdir" => fs.remove_dir(path(1)),
        "unlink" => fs.remove_file(path(1)),
        "rename" => fs.rename(path(1), path(2)),
        "exchange" => fs.exchange(path(1), path(2)),
        "link" => fs.hard_link(path(1), path(2)),
        "symlink" => fs.symlink(path(1), path(2)),
        "chmod" => fs.set_mode(path(1), u32::from_str_radix(words[2], 8).unwrap()),
        other => panic!("{other} is no call of the notation"),
    }
}

/// A simulated disk that starts as a tree.
pub fn disk(start: &str) -> SimFs {
    let disk = SimFs::new();
    build(&disk, start);
    disk.take_trace();
    disk
}

/// The trace of calls that all succeed.
pub fn trace(start: &str, calls: &[impl AsRef<str>]) -> Trace {
    let disk = disk(start);
    calls.iter().for_each(|line| call(&disk, line.as_ref()).unwrap());
    disk.take_trace()
}
