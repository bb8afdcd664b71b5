//! Proves that a large file was not written, so that it need not be read again.
//!
//! Timestamps cannot: they are coarse, programs reset them, and a store through a shared mapping on tmpfs moves
//! none. But a writer must open the file, and inotify tells of that on the inode, under whatever name. Whenever
//! proof is lacking (no inotify, no watch left, lost events) the answer is "perhaps written".

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags as Events, InitFlags, Inotify, WatchDescriptor};

use super::dir::Key;

/// A smaller file is as cheap to compare as to watch, and watches come from a quota that all the user's programs share.
pub(super) const WATCHED_BYTES: u64 = 16 << 10;
const F_SETSIG: libc::c_int = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    Opened,
    Written,
}

#[derive(Default)]
pub(super) struct Watcher {
    /// Made on first need, because closing one takes milliseconds.
    inotify: Option<Inotify>,
    watches: HashMap<Key, WatchDescriptor>,
    seen: HashMap<WatchDescriptor, Seen>,
    lost_events: bool,
}

impl Watcher {
    /// Watches a file whose bytes are known now, if it is large.
    pub(super) fn watch(&mut self, key: Key, file: &File, len: u64) {
        let old = self.watches.remove(&key);
        if len >= WATCHED_BYTES && self.inotify.is_none() {
            self.inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok();
        }
        let Some(inotify) = &self.inotify else { return };
        if len >= WATCHED_BYTES {
            let path = format!("/proc/self/fd/{}", file.as_raw_fd());
            let events = Events::IN_OPEN | Events::IN_MODIFY | Events::IN_CLOSE_WRITE;
            self.watches.extend(inotify.add_watch(path.as_str(), events).map(|watch| (key, watch)));
        } else if let Some(old) = old {
            let _ = inotify.rm_watch(old);
        }
    }

    /// Takes in what has happened so far.
    pub(super) fn listen(&mut self) {
        while let Some(inotify) = &self.inotify {
            let events = match inotify.read_events() {
                Ok(events) => events,
                Err(errno) => return self.lost_events |= errno != Errno::EAGAIN,
            };
            for event in events {
                self.lost_events |= event.mask.contains(Events::IN_Q_OVERFLOW);
                let now = if event.mask == Events::IN_OPEN { Seen::Opened } else { Seen::Written };
                self.seen.entry(event.wd).and_modify(|seen| *seen = now.max(*seen)).or_insert(now);
            }
        }
    }

    /// Whether a file is sure not to have been written between [`Watcher::settle`] and [`Watcher::listen`].
    pub(super) fn is_unwritten(&mut self, key: Key, open: impl FnOnce() -> io::Result<File>) -> bool {
        let Some(watch) = self.watches.get(&key).copied() else { return false };
        if self.seen.get(&watch) == Some(&Seen::Opened) {
            // A writer shows only at its last close, and a copy of its descriptor can outlive the program.
            if open().and_then(|file| has_writer(&file)).unwrap_or(true) {
                return false;
            }
            self.listen();
        }
        !self.lost_events && self.seen.get(&watch) != Some(&Seen::Written)
    }

    /// Starts afresh from files that are all known, dropping the watches of those that are gone.
    pub(super) fn settle(&mut self, exists: impl Fn(&Key) -> bool) {
        let Some(inotify) = &self.inotify else { return };
        for (_, watch) in self.watches.extract_if(|key, _| !exists(key)) {
            // The system has already dropped the watch of a deleted file.
            let _ = inotify.rm_watch(watch);
        }
        self.listen();
        self.seen.clear();
        self.lost_events = false;
    }
}

/// Whether any descriptor or mapping can write to a file that is open here to read: just then is a read lease refused.
pub(super) fn has_writer(file: &File) -> io::Result<bool> {
    // SAFETY: the descriptor is open, and each of these commands takes an integer.
    let fcntl = |command, value: libc::c_int| Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) });
    // Should the lease be broken in the instant that it is held, the usual SIGIO would end this process.
    fcntl(F_SETSIG, libc::SIGURG)?;
    match fcntl(libc::F_SETLEASE, libc::F_RDLCK) {
        Err(Errno::EAGAIN) => Ok(true),
        leased => Ok(leased.and_then(|_| fcntl(libc::F_SETLEASE, libc::F_UNLCK)).map(|_| false)?),
    }
}
