//! A directory of named values. Each is replaced whole, and whatever a read shows survives a power cut.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use faultfs::{Fs, FsExt};

use crate::store::files::{self, unless_missing};

const STAGED: &str = ".tmp";

/// It comes into being with its first value. Names must be single path components that do not end in `.tmp`.
#[derive(Clone)]
pub(crate) struct Folder {
    fs: Arc<dyn Fs>,
    path: PathBuf,
}

impl Folder {
    pub(crate) fn root(fs: &Arc<dyn Fs>) -> Self {
        Self { fs: Arc::clone(fs), path: ".".into() }
    }

    pub(crate) fn child(&self, name: impl AsRef<Path>) -> Self {
        Self { fs: Arc::clone(&self.fs), path: self.path.join(name) }
    }

    /// `None` only if there is no such value: one that cannot be read is an error.
    pub(crate) fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        unless_missing(self.settle().and_then(|()| self.fs.read(self.path.join(name))))
    }

    /// The names of the values, sorted.
    pub(crate) fn names(&self) -> io::Result<Vec<String>> {
        unless_missing(self.settle())?;
        Ok(files::names(&self.fs, &self.path)?.into_iter().filter(|name| !name.ends_with(STAGED)).collect())
    }

    /// Replaces a value durably. If the bytes do not read back, the error is `InvalidData` and the old value stays.
    pub(crate) fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.make(&self.path)?;
        let staged = self.path.join(format!("{name}{STAGED}"));
        files::write_new(&self.fs, &staged, bytes)?;
        if self.fs.read(&staged)? != bytes {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("{name} did not read back as it was written")));
        }
        self.fs.rename(&staged, &self.path.join(name))?;
        self.settle()
    }

    /// Removes a value durably, if it is there.
    pub(crate) fn remove(&self, name: &str) -> io::Result<()> {
        unless_missing(self.fs.remove_file(&self.path.join(name)))?;
        unless_missing(self.settle()).map(drop)
    }

    /// Readers call this too, because a killed process may have renamed a value into place and not synced.
    fn settle(&self) -> io::Result<()> {
        self.fs.sync_dir(&self.path)
    }

    fn make(&self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent().filter(|parent| !parent.as_os_str().is_empty()) else { return Ok(()) };
        self.make(parent)?;
        // This syncs even if it was there, since whoever made it may have died first.
        files::ensure_dir(&self.fs, path)
    }
}
