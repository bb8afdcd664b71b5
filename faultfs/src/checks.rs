//! The refusals that do not depend on what a disk holds, so that every implementation makes them alike.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::fs::OpenOptions;

/// Linux's limit on a path, which counts the closing NUL.
const PATH_MAX_BYTES: usize = 4096;

pub(crate) fn errno(code: i32) -> io::Error {
    io::Error::from_raw_os_error(code)
}

pub(crate) fn outside_root() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the path leaves the root: give a relative path that stays inside it")
}

/// The bytes of a path or a link's target, if the kernel would take them.
pub(crate) fn path_bytes(path: &Path) -> io::Result<&[u8]> {
    match path.as_os_str().as_bytes() {
        [] => Err(errno(libc::ENOENT)),
        bytes if bytes.contains(&0) => Err(io::Error::new(io::ErrorKind::InvalidInput, "the path holds a NUL byte")),
        bytes if bytes.len() >= PATH_MAX_BYTES => Err(errno(libc::ENAMETOOLONG)),
        bytes => Ok(bytes),
    }
}

/// The bytes of a path that, as it is written, stays inside the root.
pub(crate) fn inside_root(path: &Path) -> io::Result<&[u8]> {
    let bytes = path_bytes(path)?;
    let depth = bytes.split(|byte| *byte == b'/').try_fold(0usize, |depth, part| match part {
        b"" | b"." => Some(depth),
        b".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    if bytes.starts_with(b"/") || depth.is_none() { Err(outside_root()) } else { Ok(bytes) }
}

/// An offset or a length as the kernel takes it.
pub(crate) fn signed(number: u64) -> io::Result<i64> {
    i64::try_from(number).map_err(|_| errno(libc::EINVAL))
}

impl OpenOptions {
    pub(crate) fn writes(self) -> bool {
        self.write || self.append
    }

    /// Refuses the sets of flags that `std` does.
    pub(crate) fn check(self) -> io::Result<()> {
        let valid = if self.writes() {
            !(self.append && self.truncate) || self.create_new
        } else {
            self.read && !(self.truncate || self.create || self.create_new)
        };
        if valid { Ok(()) } else { Err(errno(libc::EINVAL)) }
    }
}
