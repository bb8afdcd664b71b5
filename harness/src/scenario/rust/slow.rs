//! An `Fs` whose syncs block for the scenario's sync latency, on the virtual clock, before they take effect.

use std::io;
use std::path::Path;
use std::sync::Arc;

use faultfs::wrap::{FileWrapper, FsWrapper, WrappedFile, WrappedFs};
use faultfs::{File, Fs, OpenOptions};

use super::Ops;

pub(super) fn wrap(fs: &Arc<dyn Fs>, ops: &Ops) -> Arc<dyn Fs> {
    Arc::new(WrappedFs::new(Arc::clone(fs), SlowFs { ops: ops.clone() }))
}

struct SlowFs {
    ops: Ops,
}

struct SlowFile {
    ops: Ops,
    syncs_writes: bool,
}

impl FsWrapper for SlowFs {
    fn open(&self, inner: &dyn Fs, path: &Path, options: OpenOptions) -> io::Result<Box<dyn File>> {
        let slow = SlowFile { ops: self.ops.clone(), syncs_writes: options.sync_writes };
        Ok(Box::new(WrappedFile::new(inner.open(path, options)?, slow)))
    }

    fn sync_dir(&self, inner: &dyn Fs, path: &Path) -> io::Result<()> {
        self.ops.block_for_a_sync();
        inner.sync_dir(path)
    }

    fn sync_fs(&self, inner: &dyn Fs) -> io::Result<()> {
        self.ops.block_for_a_sync();
        inner.sync_fs()
    }
}

impl SlowFile {
    fn before_a_write(&self) {
        if self.syncs_writes {
            self.ops.block_for_a_sync();
        }
    }
}

impl FileWrapper for SlowFile {
    fn write(&mut self, inner: &mut dyn File, data: &[u8]) -> io::Result<usize> {
        self.before_a_write();
        inner.write(data)
    }

    fn write_at(&self, inner: &dyn File, data: &[u8], offset: u64) -> io::Result<usize> {
        self.before_a_write();
        inner.write_at(data, offset)
    }

    fn sync_all(&self, inner: &dyn File) -> io::Result<()> {
        self.ops.block_for_a_sync();
        inner.sync_all()
    }

    fn sync_data(&self, inner: &dyn File) -> io::Result<()> {
        self.ops.block_for_a_sync();
        inner.sync_data()
    }
}
