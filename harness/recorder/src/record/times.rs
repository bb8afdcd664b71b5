//! Modification times. The trace takes each from the real filesystem, so that recovery sees those that the workload saw.

use std::path::PathBuf;

use faultfs::engine::{Inode, Op};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FileStat, UtimensatFlags, lstat, utimensat};
use nix::sys::time::TimeSpec;

use super::log::Log;
use crate::error::Result;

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
            if let (
                Op::Write { inode, .. } | Op::Resize { inode, .. } | Op::Create { inode, .. },
                Some((_, mtime_ns)),
            ) = (&self.trace.events[index].op, dated)
            {
                self.tree.set_mtime(*inode, mtime_ns);
            }
            self.trace.mtimes.extend(dated);
        }
    }

    /// Records the time of something that a call has dated, and changed in no other way that a tree shows. It does so
    /// even if the clock has not ticked since, so that two runs give the same events.
    pub(super) fn touch(&mut self, inode: Inode, real: &FileStat) -> Result<()> {
        if self.clock_ns.is_some() { Ok(()) } else { self.push(Op::Touch { inode, mtime_ns: mtime_ns(real) }) }
    }

    /// The same for a directory, which is looked up.
    pub(super) fn touch_dir(&mut self, dir: Inode) -> Result<()> {
        self.real(dir).map_or(Ok(()), |(_, real)| self.touch(dir, &real))
    }

    /// Whether a real file's time is not the one in the tree.
    pub(super) fn is_redated(&self, inode: Inode, real: &FileStat) -> bool {
        self.tree.node(inode).is_some_and(|node| node.mtime_ns != mtime_ns(real))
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
