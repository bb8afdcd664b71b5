//! Modification times. The trace takes each from the real filesystem, so that recovery sees those that the workload saw.

use std::path::PathBuf;

use faultfs::engine::{Inode, Op};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FileStat, UtimensatFlags, lstat, utimensat};
use nix::sys::time::TimeSpec;

use super::log::Log;

pub(super) fn mtime_ns(real: &FileStat) -> i64 {
    real.st_mtime.saturating_mul(1_000_000_000).saturating_add(real.st_mtime_nsec)
}

impl Log {
    /// Notes the times of the events from `first` on, which one call has just made. `written` is the file whose bytes
    /// they changed, if the caller has it open.
    pub(super) fn date(&mut self, first: usize, written: Option<FileStat>) {
        // A program's own clock gives many events the same time, by which the trace could not tell them apart.
        if self.clock_ns.is_some() {
            return;
        }
        for index in first..self.events().len() {
            let event = &self.events()[index];
            let real = match event.op {
                Op::Write { inode, .. } | Op::Resize { inode, .. } => written.or_else(|| Some(self.real(inode)?.1)),
                Op::Create { inode, .. } => self.level(event.op.changed_dirs().chain([inode])),
                _ => self.level(event.op.changed_dirs()),
            };
            let dated = real.map(|real| (event.at_ns, mtime_ns(&real)));
            self.trace.mtimes.extend(dated);
        }
    }

    /// Gives all that one event changed the time of the first. The kernel reads its clock anew for each.
    fn level(&self, mut changed: impl Iterator<Item = Inode>) -> Option<FileStat> {
        let (_, first) = self.real(changed.next()?)?;
        let time = TimeSpec::new(first.st_mtime, first.st_mtime_nsec);
        for (path, other) in changed.filter_map(|inode| self.real(inode)) {
            if mtime_ns(&other) != mtime_ns(&first) {
                let _ = utimensat(AT_FDCWD, &path, &TimeSpec::UTIME_OMIT, &time, UtimensatFlags::NoFollowSymlink);
            }
        }
        Some(first)
    }

    fn real(&self, inode: Inode) -> Option<(PathBuf, FileStat)> {
        let path = self.disk.join(self.tree.path_of(inode)?);
        lstat(&path).ok().map(|real| (path, real))
    }
}
