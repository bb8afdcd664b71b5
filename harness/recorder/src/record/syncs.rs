//! Calls that force changes to the disk. They are recorded and never run: a scratch directory need not be durable.

use faultfs::engine::{Action, CallKind, Inode, Op, SyncTarget};
use nix::unistd::{SysconfVar, sysconf};

use super::mapped::Scan;
use super::{Decision, Recorder};
use crate::error::Result;
use crate::kernel::Tracee;

impl Recorder<'_> {
    pub(super) fn sync_file(&mut self, tracee: Tracee, fd: i32, data_only: bool) -> Result<Decision> {
        let Some(opened) = self.opened(tracee, fd) else { return Ok(Decision::Run) };
        let inode = self.log.identify(&opened.real, || tracee.descriptor(fd));
        let Some(inode) = inode.filter(|_| is_open(opened.position_and_flags())) else { return Ok(Decision::Run) };
        self.sync(CallKind::Sync, inode, &[if data_only { SyncTarget::Data(inode) } else { SyncTarget::Full(inode) }])
    }

    pub(super) fn sync_all(&mut self, tracee: Tracee, fd: Option<i32>) -> Result<Decision> {
        match fd {
            Some(fd) if !is_open(tracee.position_and_flags(fd)) => Ok(Decision::fail(libc::EBADF)),
            Some(fd) if self.inode(tracee, fd).is_none() => Ok(Decision::Return(0)),
            Some(_) => self.sync(CallKind::Sync, Inode::ROOT, &[SyncTarget::Everything]),
            None => self.sync(CallKind::Flush, Inode::ROOT, &[SyncTarget::Everything]),
        }
    }

    pub(super) fn sync_mapping(&mut self, tracee: Tracee, address: u64, length: u64, flags: i32) -> Result<Decision> {
        let page_bytes = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64;
        let end = length.checked_next_multiple_of(page_bytes).and_then(|length| address.checked_add(length));
        let kind = flags & !libc::MS_INVALIDATE;
        let valid = address.is_multiple_of(page_bytes) && matches!(kind, libc::MS_SYNC | libc::MS_ASYNC);
        let Some(end) = end.filter(|_| valid) else { return Ok(Decision::Run) };
        let (mut targets, mut reached, mut first) = (Vec::new(), address, None);
        for region in tracee.regions().iter().filter(|region| region.start < end && address < region.end) {
            if region.start > reached {
                break;
            }
            if let Some(inode) = self.mappings.inode(&self.log, region) {
                let start = region.offset + (reached - region.start);
                let end = (region.offset + (end.min(region.end) - region.start)).min(self.log.size(inode));
                if start < end {
                    first.get_or_insert(inode);
                    targets.push(SyncTarget::Range { inode, start, end });
                }
            }
            reached = region.end;
        }
        // Over a gap in memory the call fails, and earns nothing.
        match first.filter(|_| reached >= end) {
            None => Ok(Decision::Run),
            Some(inode) if kind == libc::MS_ASYNC => self.uncredited(inode, "msync(MS_ASYNC)"),
            Some(inode) => self.sync(CallKind::Sync, inode, &targets),
        }
    }

    pub(super) fn write_back(&mut self, tracee: Tracee, fd: i32) -> Result<Decision> {
        self.inode(tracee, fd).map_or(Ok(Decision::Run), |inode| self.uncredited(inode, "sync_file_range"))
    }

    /// Its author may have taken it for a sync, so a story has to show it, after the stores that came before it.
    fn uncredited(&mut self, inode: Inode, call: &str) -> Result<Decision> {
        self.mappings.scan(&mut self.log, Scan::All)?;
        self.log.push(Op::Uncredited { inode, call: call.to_owned() })?;
        Ok(Decision::Run)
    }

    fn sync(&mut self, kind: CallKind, named: Inode, targets: &[SyncTarget]) -> Result<Decision> {
        self.mappings.scan(&mut self.log, Scan::All)?;
        let call = self.log.call(kind, named, targets.iter().map(|target| self.log.unsynced.to_sync(*target)).sum());
        let failure = match self.injector.decide(&call) {
            // An interrupted sync gives up nothing.
            action @ (Action::Kill | Action::Fail(libc::EINTR)) => {
                return Ok(self.obey(&call, action)?.unwrap_or(Decision::Run));
            }
            Action::Fail(errno) => Some(errno),
            _ if kind == CallKind::Flush => None,
            _ => self.log.unsynced.take_sync_error(targets[0]),
        };
        targets.iter().filter(|_| failure.is_some()).for_each(|target| self.give_up(*target));
        let began = self.log.events().len();
        let mut ops = targets.iter().flat_map(|target| Op::of_sync(*target, began, failure, false));
        ops.try_for_each(|op| self.log.push(op))?;
        Ok(failure.map_or(Decision::Return(0), Decision::fail))
    }
}

/// Whether a descriptor is more than a path.
fn is_open(position_and_flags: Option<(u64, i32)>) -> bool {
    position_and_flags.is_some_and(|(_, flags)| flags & libc::O_PATH == 0)
}
