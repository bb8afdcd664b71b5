//! The commands that the benchmarks crash. Each works in the current directory.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use faultfs::RealFs;
use lastwrite_benches::{content, load, save};
use nix::sys::signal::{Signal, raise};

/// The pages of the file `data` that `patch` changes.
const PAGE_OFFSETS: [u64; 3] = [0, 1 << 19, 1 << 20];

fn main() -> io::Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let number = |word: &str| word.parse().map_err(io::Error::other);
    let here = RealFs::new(".");
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["start"] => save(&here, 0, || ()),
        ["save", commits] => save_all(&here, number(commits)?, None),
        ["save", commits, fatal_step] => save_all(&here, number(commits)?, Some(number(fatal_step)?)),
        ["load"] => load(&here).map(|commit| println!("VALUE slot {commit}")),
        ["patch"] => patch(),
        ["peek", log] => peek(log),
        _ => Err(io::Error::other("usage: start | save COMMITS [FATAL-STEP] | load | patch | peek LOG")),
    }
}

fn save_all(here: &RealFs, commits: u64, fatal_step: Option<u64>) -> io::Result<()> {
    let mut steps = 0..;
    for commit in 1..=commits {
        save(here, commit, || {
            if steps.next() == fatal_step {
                raise(Signal::SIGKILL).expect("a process may kill itself");
            }
        })?;
        println!("ACK {commit} key=slot value={commit}");
    }
    Ok(())
}

/// Overwrites a few pages, and then one byte that says so.
fn patch() -> io::Result<()> {
    let data = File::options().write(true).open("data")?;
    PAGE_OFFSETS.iter().try_for_each(|offset| data.write_all_at(&content(1), offset + 4096))?;
    data.sync_all()?;
    data.write_all_at(&[1], 0)?;
    data.sync_all()
}

/// Reads that byte, and logs the time in nanoseconds.
fn peek(log: &str) -> io::Result<()> {
    let mut flag = [0];
    File::open("data")?.read_exact_at(&mut flag, 0)?;
    println!("{flag:?}");
    let now = SystemTime::UNIX_EPOCH.elapsed().map_err(io::Error::other)?;
    File::options().append(true).open(log)?.write_all(format!("{}\n", now.as_nanos()).as_bytes())
}
