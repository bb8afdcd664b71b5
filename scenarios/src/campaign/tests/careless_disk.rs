//! Bugs planted between the store and its disk.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use faultfs::{File, Fs, FsExt, Kind, Metadata, OpenOptions, SimFs};
use sha2::{Digest, Sha256};

use super::Bug;

pub(super) fn wrap(fs: &Arc<dyn Fs>, bug: Bug) -> Arc<dyn Fs> {
    Arc::new(Careless { inner: Arc::clone(fs), bug, has_renamed: false.into() })
}

struct Careless {
    inner: Arc<dyn Fs>,
    bug: Bug,
    has_renamed: AtomicBool,
}

struct NeverSynced {
    inner: Box<dyn File>,
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> io::Result<$result> { self.inner.$name($($argument),*) })*
    };
}

/// The commit file that is `age` generations older than the one at `path`.
fn older(path: &Path, age: u64) -> Option<PathBuf> {
    let generation: u64 = path.file_stem()?.to_str()?.strip_prefix("commit-")?.parse().ok()?;
    Some(path.with_file_name(format!("commit-{}.sav", generation.checked_sub(age)?)))
}

/// The file with its checksums made to fit, which is what not checking them comes to.
fn resealed(mut bytes: Vec<u8>) -> io::Result<Box<dyn File>> {
    if let Some(covered) = bytes.get(40..) {
        let checks = [&crc32fast::hash(covered).to_le_bytes()[..], &Sha256::digest(covered)].concat();
        bytes[4..40].copy_from_slice(&checks);
    }
    let copy = SimFs::new();
    copy.write("copy", bytes)?;
    copy.open_read("copy")
}

impl Fs for Careless {
    fn open(&self, path: &Path, options: OpenOptions) -> io::Result<Box<dyn File>> {
        let fs = &self.inner;
        match (self.bug, options.write) {
            (Bug::NoFileSync, true) => return Ok(Box::new(NeverSynced { inner: fs.open(path, options)? })),
            (Bug::NoChecksumCheck, false) => return resealed(fs.read(path)?),
            (Bug::PointerRewrittenInPlace, true) if path.ends_with("active.tmp") => {
                return fs.create(path.with_extension(""));
            }
            (Bug::RotationBeforeReadBack, true) => _ = older(path, 4).map(|oldest| fs.remove_file(&oldest)),
            (Bug::MigrationInPlace, true) if path.ends_with("commit-1.sav") => {
                fs.hard_link(&path.with_file_name("commit-0.sav"), path)?;
                return fs.create(path);
            }
            _ => {}
        }
        fs.open(path, options)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.has_renamed.store(true, Ordering::Relaxed);
        if self.bug == Bug::PointerRewrittenInPlace && to.ends_with("active") {
            Ok(())
        } else {
            self.inner.rename(from, to)
        }
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        match (self.bug, self.has_renamed.swap(false, Ordering::Relaxed)) {
            (Bug::NoDirectorySync, _) | (Bug::NoSyncAfterTheSwitch, true) => Ok(()),
            _ => self.inner.sync_dir(path),
        }
    }

    forward! {
        create_dir(path: &Path) -> ();
        remove_file(path: &Path) -> ();
        remove_dir(path: &Path) -> ();
        exchange(first: &Path, second: &Path) -> ();
        hard_link(existing: &Path, new: &Path) -> ();
        symlink(target: &Path, link: &Path) -> ();
        set_mode(path: &Path, mode: u32) -> ();
        sync_fs() -> ();
        kind(path: &Path) -> Kind;
        metadata(path: &Path) -> Metadata;
        read_dir(path: &Path) -> Vec<OsString>;
        read_link(path: &Path) -> PathBuf;
    }
}

impl File for NeverSynced {
    fn sync_all(&self) -> io::Result<()> {
        Ok(())
    }

    forward! {
        read_at(buffer: &mut [u8], offset: u64) -> usize;
        write_at(data: &[u8], offset: u64) -> usize;
        set_len(len: u64) -> ();
        allocate(offset: u64, len: u64) -> ();
        sync_data() -> ();
        metadata() -> Metadata;
    }
}

impl Read for NeverSynced {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer)
    }
}

impl Write for NeverSynced {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.inner.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Seek for NeverSynced {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
