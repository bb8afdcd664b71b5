//! A small threaded log-and-snapshot store in the current directory, with one of its [`bugs`] planted or none. The
//! `planted` benchmark crashes it.

mod bugs;
mod commit;
mod dir;
mod log;
mod record;
mod snapshot;
mod store;
mod workloads;

use std::io::{self, Write};

use store::Store;

const USAGE: &str =
    "usage: bugs | create | BUG recover | BUG short | BUG threads | BUG threads-in-turn | BUG long COMMITS";

fn main() -> io::Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bugs"] => {
            bugs::ALL.iter().try_for_each(|(group, bug, what)| writeln!(io::stdout(), "{group} {bug:?} {what}"))
        }
        ["create"] => Store::create(),
        [bug, ..] if !bugs::plant(bug) => Err(io::Error::other(format!("{bug} is no bug of this store"))),
        [_, "recover"] => recover(),
        [_, "short"] => workloads::short(),
        [_, "threads"] => workloads::threads(true),
        [_, "threads-in-turn"] => workloads::threads(false),
        [_, "long", commits] => workloads::long(commits.parse().map_err(io::Error::other)?),
        _ => Err(io::Error::other(USAGE)),
    }
}

fn recover() -> io::Result<()> {
    let line = |(key, value): (String, io::Result<Vec<u8>>)| {
        format!(
            "VALUE {key} {}\n",
            value.as_deref().map_or("unreadable", |it| workloads::name_of(it).unwrap_or("damaged"))
        )
    };
    io::stdout().write_all(Store::open(u64::MAX)?.entries().into_iter().map(line).collect::<String>().as_bytes())
}
