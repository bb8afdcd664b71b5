//! Random programs of 3 to 8 calls that all succeed. They draw on few names, so that their calls meet.

use std::path::Path;
use std::{fmt, io};

use faultfs::engine::Random;
use faultfs::{Fs, FsExt, OpenOptions, SimFs, Trace};

const FILES: [&str; 6] = ["a", "b", "c", "d/a", "d/b", "e/a"];
const DIRS: [&str; 4] = ["d", "e", "d/e", "."];
/// On each side of a sector and a page.
const SIZES: [u64; 9] = [0, 1, 100, 512, 700, 4096, 5000, 8192, 9000];

type Name = &'static str;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    /// Creates or empties a file, then writes to it.
    Put {
        file: Name,
        len: u64,
    },
    Write {
        file: Name,
        offset: u64,
        len: u64,
        dsync: bool,
    },
    Append {
        file: Name,
        len: u64,
        dsync: bool,
    },
    Truncate {
        file: Name,
        len: u64,
    },
    Allocate {
        file: Name,
        len: u64,
    },
    Chmod(Name),
    Rename(Name, Name),
    Exchange(Name, Name),
    Link(Name, Name),
    Symlink(Name),
    Unlink(Name),
    Mkdir(Name),
    Rmdir(Name),
    Fsync(Name),
    Fdatasync(Name),
    SyncDir(Name),
    /// Another program syncs a file of its own. That may commit the journal early, and the model gives it no credit.
    Bystander,
}

#[derive(Clone)]
pub struct Program(pub Vec<Call>);

/// Makes the starting tree.
pub fn set_up(fs: &dyn Fs) -> io::Result<()> {
    fs.create_dir(Path::new("d"))?;
    fs.write("a", [b'x'; 5000])?;
    fs.write("b", [b'y'; 100])?;
    fs.write("d/a", [b'z'; 8192])
}

fn starting_disk() -> SimFs {
    let disk = SimFs::new();
    set_up(&disk).expect("the starting tree fits an empty disk");
    SimFs::from(disk.tree())
}

impl Program {
    pub fn random(seed: u64) -> Self {
        let mut random = Random::new(seed, "real filesystems");
        let (disk, mut calls) = (starting_disk(), Vec::new());
        let length = 3 + random.below(6);
        let mut last = FILES[0];
        while calls.len() < length {
            // Most calls carry on with the file in hand, as real programs do.
            let file = if random.below(3) == 0 { FILES[random.below(FILES.len())] } else { last };
            let call = Call::random(file, &mut random);
            if call.run(calls.len(), &disk, &SimFs::new()).is_ok() {
                calls.push(call);
                last = if let Call::Rename(from, to) = call
                    && from == file
                {
                    to
                } else {
                    file
                };
            }
        }
        Self(calls)
    }

    pub fn run(&self, fs: &dyn Fs, elsewhere: &dyn Fs) -> io::Result<()> {
        self.0.iter().enumerate().try_for_each(|(index, call)| call.run(index, fs, elsewhere))
    }

    /// The program's run on the simulated disk.
    pub fn trace(&self) -> Trace {
        let disk = starting_disk();
        self.run(&disk, &SimFs::new()).expect("a program holds only calls that succeed");
        disk.trace()
    }
}

impl Call {
    fn random(file: Name, random: &mut Random) -> Self {
        let (other, dir) = (FILES[random.below(FILES.len())], DIRS[random.below(DIRS.len())]);
        let (offset, len) = (SIZES[random.below(SIZES.len())], SIZES[1 + random.below(SIZES.len() - 1)]);
        let dsync = random.below(5) == 0;
        match random.below(34) {
            0..3 => Self::Put { file, len },
            3..6 => Self::Write { file, offset, len, dsync },
            6..9 => Self::Append { file, len, dsync },
            9..11 => Self::Truncate { file, len: offset },
            11 => Self::Allocate { file, len },
            12 => Self::Chmod(file),
            13..16 => Self::Rename(file, other),
            16 => Self::Rename(dir, DIRS[random.below(DIRS.len())]),
            17 => Self::Exchange(file, other),
            18..20 => Self::Link(file, other),
            20 => Self::Symlink(other),
            21..23 => Self::Unlink(file),
            23 => Self::Mkdir(dir),
            24 => Self::Rmdir(dir),
            25..28 => Self::Fsync(file),
            28..30 => Self::Fdatasync(file),
            30..32 => Self::SyncDir(dir),
            _ => Self::Bystander,
        }
    }

    /// Each call writes a letter of its own, so that a byte shows where it came from.
    fn run(self, index: usize, fs: &dyn Fs, elsewhere: &dyn Fs) -> io::Result<()> {
        let data = |len| vec![b'A' + index as u8; len as usize];
        let (writing, path) = (OpenOptions::new().write(true), Path::new);
        match self {
            Self::Put { file, len } => fs.write(file, data(len)),
            Self::Write { file, offset, len, dsync } => {
                fs.open(path(file), writing.sync_writes(dsync))?.write_all_at(&data(len), offset)
            }
            Self::Append { file, len, dsync } => {
                fs.open(path(file), writing.append(true).create(true).sync_writes(dsync))?.write_all(&data(len))
            }
            Self::Truncate { file, len } => fs.open(path(file), writing)?.set_len(len),
            Self::Allocate { file, len } => fs.open(path(file), writing)?.allocate(0, len),
            Self::Chmod(file) => fs.set_mode(path(file), 0o701 + index as u32),
            Self::Rename(from, to) => fs.rename(path(from), path(to)),
            Self::Exchange(first, second) => fs.exchange(path(first), path(second)),
            Self::Link(existing, new) => fs.hard_link(path(existing), path(new)),
            Self::Symlink(link) => fs.symlink(path("missing/target"), path(link)),
            Self::Unlink(file) => fs.remove_file(path(file)),
            Self::Mkdir(dir) => fs.create_dir(path(dir)),
            Self::Rmdir(dir) => fs.remove_dir(path(dir)),
            Self::Fsync(file) => fs.open_read(file)?.sync_all(),
            Self::Fdatasync(file) => fs.open_read(file)?.sync_data(),
            Self::SyncDir(dir) => fs.sync_dir(path(dir)),
            Self::Bystander => elsewhere.create(format!("bystander-{index}"))?.sync_all(),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        ('A'..).zip(&self.0).try_for_each(|(letter, call)| writeln!(out, "  {letter}  {call:?}"))
    }
}
