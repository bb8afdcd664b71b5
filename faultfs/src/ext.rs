//! Conveniences built from the calls of [`Fs`] and [`File`]. None of them syncs, and each passes its caller's line on.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::fs::{File, Fs, Kind, OpenOptions};

/// The shortcuts of [`std::fs`], for every [`Fs`]. None of them makes anything durable.
pub trait FsExt: Fs {
    /// A whole file.
    #[track_caller]
    fn read(&self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_read(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// A whole file, which must be UTF-8.
    #[track_caller]
    fn read_to_string(&self, path: impl AsRef<Path>) -> io::Result<String> {
        String::from_utf8(self.read(path)?).map_err(|error| io::Error::new(ErrorKind::InvalidData, error.utf8_error()))
    }

    /// Makes or empties a file, then writes all of `data` to it.
    #[track_caller]
    fn write(&self, path: impl AsRef<Path>, data: impl AsRef<[u8]>) -> io::Result<()> {
        self.create(path)?.write_all(data.as_ref())
    }

    /// Makes or empties a file, and opens it to write.
    #[track_caller]
    fn create(&self, path: impl AsRef<Path>) -> io::Result<Box<dyn File>> {
        self.open(path.as_ref(), OpenOptions::new().write(true).create(true).truncate(true))
    }

    /// Opens a file to read.
    #[track_caller]
    fn open_read(&self, path: impl AsRef<Path>) -> io::Result<Box<dyn File>> {
        self.open(path.as_ref(), OpenOptions::new().read(true))
    }

    /// Opens a file to append, and makes it if it is missing.
    #[track_caller]
    fn append(&self, path: impl AsRef<Path>) -> io::Result<Box<dyn File>> {
        self.open(path.as_ref(), OpenOptions::new().append(true).create(true))
    }

    /// Whether a name is taken. A symbolic link that leads nowhere exists.
    fn exists(&self, path: impl AsRef<Path>) -> io::Result<bool> {
        match self.kind(path.as_ref()) {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Makes a directory and each missing one above it.
    #[track_caller]
    fn create_dir_all(&self, path: impl AsRef<Path>) -> io::Result<()> {
        // Only a directory, or a link to one, has a `.` in it.
        let enter = |dir: &Path| self.kind(&dir.join("."));
        match enter(path.as_ref()) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            entered => return entered.map(drop),
        }
        let mut dir = PathBuf::new();
        for component in path.as_ref().components() {
            dir.push(component);
            match self.create_dir(&dir) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && enter(&dir).is_ok() => {}
                made => made?,
            }
        }
        Ok(())
    }

    /// Removes a directory and all that it holds. A symbolic link is removed, and what it leads to is kept.
    #[track_caller]
    fn remove_dir_all(&self, path: impl AsRef<Path>) -> io::Result<()> {
        // A trailing slash would have a link followed.
        let path = path.as_ref().components().as_path();
        if self.kind(path)? == Kind::Symlink {
            return self.remove_file(path);
        }
        for name in self.read_dir(path)? {
            let child = path.join(name);
            match self.kind(&child)? {
                Kind::Dir => self.remove_dir_all(child)?,
                _ => self.remove_file(&child)?,
            }
        }
        self.remove_dir(path)
    }
}

impl<T: Fs + ?Sized> FsExt for T {}

impl dyn File + '_ {
    /// Writes all of `data` at an offset, carrying on after a short write.
    #[track_caller]
    pub fn write_all_at(&self, mut data: &[u8], mut offset: u64) -> io::Result<()> {
        while !data.is_empty() {
            match self.write_at(data, offset) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => (data, offset) = (&data[count..], offset + count as u64),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Fills `buffer` from an offset, or fails with [`ErrorKind::UnexpectedEof`].
    #[track_caller]
    pub fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            match self.read_at(buffer, offset) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => (buffer, offset) = (&mut buffer[count..], offset + count as u64),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
