//! The store's directory, which is the current one. Most of its files are named `KIND.NUMBER`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::bugs::{Bug, has};

/// Whether a name may have been added since the last sync.
static IS_DIRTY: AtomicBool = AtomicBool::new(true);

pub fn sync() -> io::Result<()> {
    if has(Bug::DirFlagClearedAfterSync) && !IS_DIRTY.load(Ordering::SeqCst) {
        return Ok(());
    }
    File::open(".")?.sync_all()?;
    IS_DIRTY.store(false, Ordering::SeqCst);
    Ok(())
}

/// Makes or empties a file, and writes to it. Nothing is synced.
pub fn create(name: &str, bytes: &[u8]) -> io::Result<File> {
    let mut file = File::create(name)?;
    IS_DIRTY.store(true, Ordering::SeqCst);
    file.write_all(bytes)?;
    Ok(file)
}

pub fn rename(from: &str, to: &str) -> io::Result<()> {
    fs::rename(from, to).inspect(|()| IS_DIRTY.store(true, Ordering::SeqCst))
}

/// The numbers of the files of one kind, in order.
pub fn numbers(kind: &str) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(".")? {
        let name = entry?.file_name();
        numbers.extend(name.to_str().and_then(|name| name.strip_prefix(kind)?.strip_prefix('.')?.parse::<u64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// The names of those that are `wanted`.
pub fn names(kind: &str, wanted: impl Fn(&u64) -> bool) -> io::Result<Vec<String>> {
    Ok(numbers(kind)?.into_iter().filter(wanted).map(|number| format!("{kind}.{number}")).collect())
}

/// Removes a file, unless another thread has.
pub fn remove(name: &str) -> io::Result<()> {
    fs::remove_file(name).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
