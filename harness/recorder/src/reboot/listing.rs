//! A listing of `/proc` after a reboot. It cannot hold every id, so it gains those that a lock may have stored.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;

use faultfs::Tree;
use faultfs::engine::Body;

use super::ID_LIMIT;
use crate::kernel::{Entered, Tracee};

/// A longer file is taken for data, and not searched for ids.
const LONGEST_LOCK_BYTES: u64 = 512;
const MOST_IDS: usize = 64;
/// A `linux_dirent64` with a name of up to 12 bytes.
const ENTRY_BYTES: usize = 32;

pub(super) struct Listing {
    /// The numbers in the tree's names, links and short files.
    ids: BTreeSet<i32>,
    /// The descriptors that have been given those, and whose real entries come next.
    begun: HashSet<(Tracee, i32)>,
    pub(super) was_read: bool,
}

impl Listing {
    pub(super) fn new(tree: &Tree) -> Self {
        let mut texts = Vec::new();
        for (path, inode) in tree.walk() {
            texts.extend(path.file_name().map(|name| name.as_bytes().to_vec()));
            match tree.node(inode).map(|node| &node.body) {
                Some(Body::File(content)) if content.len() <= LONGEST_LOCK_BYTES => texts.push(content.to_vec()),
                Some(Body::Symlink(target)) => texts.push(target.to_vec()),
                _ => {}
            }
        }
        let words = texts.iter().flat_map(|text| text.split(|byte| !byte.is_ascii_digit()));
        let ids = words.filter_map(super::number).filter(|id| (2..ID_LIMIT).contains(id)).collect();
        Self { ids, begun: HashSet::new(), was_read: false }
    }

    /// Answers the first `getdents64` of a listing with the added entries, and gives their length.
    pub(super) fn answer(&mut self, tracee: Tracee, call: &Entered) -> Option<i64> {
        let (fd, buffer, room) = (call.arguments[0] as i32, call.arguments[1], call.arguments[2] as u32 as usize);
        self.was_read = true;
        if self.begun.remove(&(tracee, fd)) || tracee.position_and_flags(fd)?.0 != 0 {
            return None;
        }
        // Counters and versions are small, so the largest numbers are the likeliest ids.
        let unlisted = self.ids.iter().rev().filter(|id| !std::fs::exists(format!("/proc/{id}")).unwrap_or(true));
        let entries: Vec<_> = unlisted.take(MOST_IDS.min(room / ENTRY_BYTES)).flat_map(|id| entry(*id)).collect();
        if entries.is_empty() {
            return None;
        }
        for (address, word) in (buffer..).step_by(8).zip(entries.as_chunks().0) {
            tracee.poke(address, u64::from_ne_bytes(*word));
        }
        self.begun.insert((tracee, fd));
        Some(entries.len() as i64)
    }
}

fn entry(id: i32) -> Vec<u8> {
    let (inode, next, length) = ((id as u64).to_ne_bytes(), [0; 8], (ENTRY_BYTES as u16).to_ne_bytes());
    let mut entry = [&inode[..], &next, &length, &[libc::DT_DIR], id.to_string().as_bytes()].concat();
    entry.resize(ENTRY_BYTES, 0);
    entry
}
