//! Calls that set a file's size, mode or times.

use std::ops::Range;

use faultfs::engine::{CallKind, Inode, Op, PAGE_BYTES, Resize};

use super::space::Space;
use super::times::mtime_ns;
use super::{Change, Decision, Recorder, can_write};
use crate::error::Result;
use crate::kernel::Tracee;
use crate::request::Attribute;
use crate::resolve::{Object, Resolved};

const ZEROING: i32 = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_ZERO_RANGE;

pub(super) struct AttributeChange {
    pub(super) inode: Inode,
    pub(super) object: Object,
    pub(super) what: Changed,
}

/// What may change beside the mode, which the kernel can alter in any of these calls.
pub(super) enum Changed {
    Size,
    /// `inside` is where it ends, if that is inside the file and it was not told to keep the size.
    Space {
        range: Range<u64>,
        is_punched: bool,
        zeroed: Range<u64>,
        inside: Option<u64>,
    },
    Times,
    OnlyMode,
}

impl Recorder<'_> {
    fn target(&self, at: Resolved) -> Option<(Inode, Object)> {
        Some((self.log.inode(at.object.as_ref()?)?, at.object?))
    }

    fn change_attribute(&mut self, kind: Option<CallKind>, change: AttributeChange) -> Result<Decision> {
        self.attempt(kind.map(|kind| self.log.call(kind, change.inode, 0)), Change::Attribute(change))
    }

    pub(super) fn truncate(&mut self, tracee: Tracee, at: Resolved, fd: Option<i32>, size: i64) -> Result<Decision> {
        let Some((inode, object)) = self.target(at) else { return Ok(Decision::Run) };
        let possible = object.format() == libc::S_IFREG && size >= 0 && fd.is_none_or(|fd| is_writable(tracee, fd));
        let kind = (possible && size != object.stat.st_size).then_some(CallKind::Truncate);
        self.change_attribute(kind, AttributeChange { inode, object, what: Changed::Size })
    }

    pub(super) fn allocate(
        &mut self,
        tracee: Tracee,
        at: Resolved,
        fd: i32,
        mode: i32,
        span: (i64, i64),
    ) -> Result<Decision> {
        let Some((inode, object)) = self.target(at) else { return Ok(Decision::Run) };
        let (start @ 0.., length @ 1..) = span else { return Ok(Decision::Run) };
        if !is_writable(tracee, fd) {
            return Ok(Decision::Run);
        }
        let (start, end, size) = (start as u64, start as u64 + length as u64, self.log.size(inode));
        let is_punched = mode & libc::FALLOC_FL_PUNCH_HOLE != 0;
        if !is_punched {
            self.log.afford(end.saturating_sub(size.max(start)))?;
        }
        let zeroed = if mode & ZEROING == 0 { 0..0 } else { start..end.min(size) };
        let grows = mode & libc::FALLOC_FL_KEEP_SIZE == 0 && end > size;
        let reserves = (!is_punched).then_some(CallKind::Reserve);
        let kind = if grows || !zeroed.is_empty() { Some(CallKind::Allocate) } else { reserves };
        let inside = (mode & libc::FALLOC_FL_KEEP_SIZE == 0 && end < size).then_some(end);
        let what = Changed::Space { range: start..end, is_punched, zeroed, inside };
        self.change_attribute(kind, AttributeChange { inode, object, what })
    }

    pub(super) fn set(&mut self, at: Resolved, attribute: Attribute) -> Result<Decision> {
        let Some((inode, object)) = self.target(at) else { return Ok(Decision::Run) };
        let changes = |mode| object.format() != libc::S_IFLNK && mode != self.log.mode(inode);
        let (kind, what) = match attribute {
            Attribute::Mode(mode) => (changes(mode).then_some(CallKind::Chmod), Changed::OnlyMode),
            Attribute::Times => (None, Changed::Times),
            Attribute::Extended { .. } | Attribute::Other => (None, Changed::OnlyMode),
        };
        self.change_attribute(kind, AttributeChange { inode, object, what })
    }

    pub(super) fn attribute_changed(&mut self, change: &AttributeChange, result: Option<i64>) -> Result<()> {
        let (inode, before, now) = (change.inode, &change.object.stat, change.object.stat_now());
        let size = now.st_size as u64;
        let (resized, recorded) = (now.st_size != before.st_size, self.log.events().len());
        match &change.what {
            Changed::Size if resized => self.log.push(Op::Resize { inode, size, by: Resize::Truncate })?,
            Changed::Space { range, is_punched, zeroed, inside } => {
                if result == Some(0) {
                    self.zero(inode, zeroed)?;
                    let change = if *is_punched { Space::free } else { Space::take };
                    change(&mut self.log.space, inode, range.clone(), &self.log.tree);
                }
                if resized {
                    self.log.spend(size.saturating_sub(self.log.size(inode)))?;
                    self.log.push(Op::Resize { inode, size, by: Resize::Allocate })?;
                } else if let (&Some(end), Some(0)) = (inside, result) {
                    self.log.push(Op::Resize { inode, size, by: Resize::AllocateInside { end } })?;
                }
            }
            Changed::Times if (now.st_mtime, now.st_mtime_nsec) != (before.st_mtime, before.st_mtime_nsec) => {
                self.log.push(Op::Touch { inode, mtime_ns: mtime_ns(&now) })?;
            }
            _ => {}
        }
        let dates = matches!(change.what, Changed::Size | Changed::Space { .. }) && result.is_some_and(|it| it >= 0);
        if dates && self.log.events().len() == recorded {
            self.log.touch(inode, &now)?;
        }
        self.log.note_mode(inode, &now)
    }

    /// Records zeros over the pages of a range that hold anything else.
    pub(super) fn zero(&mut self, inode: Inode, range: &Range<u64>) -> Result<()> {
        let Some(content) = self.log.tree.file(inode).filter(|_| !range.is_empty()) else { return Ok(()) };
        let pages = range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
        let mut runs: Vec<Range<u64>> = Vec::new();
        for page in pages.filter(|page| !content.page(*page).is_empty()) {
            let (start, end) = (range.start.max(page * PAGE_BYTES), range.end.min((page + 1) * PAGE_BYTES));
            match runs.last_mut() {
                Some(run) if run.end == start => run.end = end,
                _ => runs.push(start..end),
            }
        }
        runs.into_iter().try_for_each(|run| {
            let data = vec![0; (run.end - run.start) as usize].into();
            self.log.push(Op::Write { inode, offset: run.start, data, mapped: false })
        })
    }
}

fn is_writable(tracee: Tracee, fd: i32) -> bool {
    tracee.position_and_flags(fd).is_some_and(|(_, flags)| can_write(flags))
}
