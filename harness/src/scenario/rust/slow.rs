//! An `Fs` whose syncs block for the scenario's sync latency, on the virtual clock, before they take effect.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use faultfs::{File, Fs, Kind, Metadata, OpenOptions};

use super::Ops;

pub(super) struct SlowFs {
    pub(super) inner: Arc<dyn Fs>,
    pub(super) ops: Ops,
}

struct SlowFile {
    inner: Box<dyn File>,
    ops: Ops,
    syncs_writes: bool,
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*) -> $output:ty $(, after $wait:ident)?;)*) => {$(
        fn $method(&self, $($argument: $type),*) -> io::Result<$output> {
            $(self.ops.$wait();)?
            self.inner.$method($($argument),*)
        }
    )*};
}

impl Fs for SlowFs {
    fn open(&self, path: &Path, options: OpenOptions) -> io::Result<Box<dyn File>> {
        let inner = self.inner.open(path, options)?;
        Ok(Box::new(SlowFile { inner, ops: self.ops.clone(), syncs_writes: options.sync_writes }))
    }

    forward! {
        sync_dir(path: &Path) -> (), after block_for_a_sync;
        sync_fs() -> (), after block_for_a_sync;
        create_dir(path: &Path) -> ();
        remove_file(path: &Path) -> ();
        remove_dir(path: &Path) -> ();
        rename(from: &Path, to: &Path) -> ();
        exchange(first: &Path, second: &Path) -> ();
        hard_link(existing: &Path, new: &Path) -> ();
        symlink(target: &Path, link: &Path) -> ();
        set_mode(path: &Path, mode: u32) -> ();
        kind(path: &Path) -> Kind;
        metadata(path: &Path) -> Metadata;
        read_dir(path: &Path) -> Vec<OsString>;
        read_link(path: &Path) -> PathBuf;
    }
}

impl SlowFile {
    fn before_a_write(&self) {
        if self.syncs_writes {
            self.ops.block_for_a_sync();
        }
    }
}

impl File for SlowFile {
    fn write_at(&self, data: &[u8], offset: u64) -> io::Result<usize> {
        self.before_a_write();
        self.inner.write_at(data, offset)
    }

    forward! {
        sync_all() -> (), after block_for_a_sync;
        sync_data() -> (), after block_for_a_sync;
        read_at(buffer: &mut [u8], offset: u64) -> usize;
        set_len(len: u64) -> ();
        allocate(offset: u64, len: u64) -> ();
        metadata() -> Metadata;
    }
}

impl Write for SlowFile {
    #[track_caller]
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.before_a_write();
        self.inner.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Read for SlowFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer)
    }
}

impl Seek for SlowFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
