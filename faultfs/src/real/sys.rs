//! The system calls that `std` lacks. They are Linux's own; elsewhere they fail as unsupported.
#![allow(unsafe_code)]

pub(super) use platform::{allocate, exchange, sync_fs};

#[cfg(target_os = "linux")]
mod platform {
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    pub fn exchange(first: &Path, second: &Path) -> io::Result<()> {
        let (first, second) =
            (CString::new(first.as_os_str().as_bytes())?, CString::new(second.as_os_str().as_bytes())?);
        let (here, flags) = (libc::AT_FDCWD, libc::RENAME_EXCHANGE);
        // SAFETY: both strings end in NUL and outlive the call. Not every C library wraps it.
        retry(|| unsafe { libc::syscall(libc::SYS_renameat2, here, first.as_ptr(), here, second.as_ptr(), flags) } == 0)
    }

    pub fn allocate(file: &File, offset: i64, len: i64) -> io::Result<()> {
        // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
        retry(|| unsafe { libc::fallocate64(file.as_raw_fd(), 0, offset, len) } == 0)
    }

    pub fn sync_fs(dir: &File) -> io::Result<()> {
        // SAFETY: the call takes no pointer, and `dir` keeps the descriptor open.
        retry(|| unsafe { libc::syncfs(dir.as_raw_fd()) } == 0)
    }

    /// Repeats a call for as long as a signal interrupts it.
    fn retry(succeeds: impl Fn() -> bool) -> io::Result<()> {
        while !succeeds() {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn exchange(_: &Path, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn allocate(_: &File, _: i64, _: i64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn sync_fs(_: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
