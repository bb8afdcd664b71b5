//! What the fault-free run did to each path, so that no state in `files` mode costs a pass over the commits.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use faultfs::engine::{Inode, Node, Op, Reader};
use faultfs::{Trace, Tree};

use super::commits::Commits;
use super::files::tree_of;
use crate::evidence::{History, content_hash, differences, node_at};

#[derive(Default)]
pub(super) struct PathIndex {
    removals: HashMap<PathBuf, Vec<Removal>>,
    /// What a path came to hold inside a span, or in an attempt that failed, by the commit before that.
    inside: HashSet<(usize, PathBuf, Option<u128>)>,
}

pub(super) struct Removal {
    pub(super) commit: usize,
    /// Whether the commit did nothing but remove.
    pub(super) is_all: bool,
    /// The directories that then lead to the path, from the root.
    pub(super) directories: Vec<Inode>,
}

impl PathIndex {
    pub(super) fn new(commits: &Commits, history: &History, trace: &Trace) -> Self {
        let (mut index, mut reader) = (Self::default(), Reader::new(trace));
        for number in 1..=history.commits.len() {
            let (before, last) = commits.span(number);
            if let (Some(old), Some(new)) = (tree_of(commits, number - 1), tree_of(commits, number)) {
                let changed = differences(old, new);
                let is_all = changed.iter().all(|path| node_at(new, path).is_none());
                for path in changed.iter().filter(|path| node_at(new, path).is_none()) {
                    let directories = directories(reader.tree_at(place_of(history, number)), path);
                    index.removals.entry(path.clone()).or_default().push(Removal {
                        commit: number,
                        is_all,
                        directories,
                    });
                }
                if last > before + 1 {
                    index.add_inside(before, old, new);
                }
            }
        }
        index.follow_unknown_operations(commits, history, trace);
        index
    }

    /// Where the state after an operation is not known, a path may hold whatever was synced or put in place.
    fn follow_unknown_operations(&mut self, commits: &Commits, history: &History, trace: &Trace) {
        let mut reader = Reader::new(trace);
        let refusals: HashSet<_> =
            history.attempts.iter().filter(|it| it.is_refused()).map(|it| history.commits_by(it.end).0).collect();
        for number in 1..=history.commits.len() + 1 {
            let (before, last) = commits.span(number);
            if number != before + 1 || (last == number && !refusals.contains(&before)) {
                continue;
            }
            let (first, end) = (place_of(history, before), place_of(history, last));
            let mut earlier = reader.tree_at(first).clone();
            let settles = |place: &usize| {
                matches!(
                    trace.events[*place].op,
                    Op::Sync { .. } | Op::Rename { .. } | Op::Link { .. } | Op::Exchange { .. }
                )
            };
            for place in (first..end).filter(settles) {
                let tree = reader.tree_at(place + 1).clone();
                self.add_inside(before, &std::mem::replace(&mut earlier, tree.clone()), &tree);
            }
        }
    }

    fn add_inside(&mut self, span: usize, earlier: &Tree, tree: &Tree) {
        let entry = |path: PathBuf| (span, path.clone(), node_at(tree, &path).map(content_hash));
        self.inside.extend(differences(earlier, tree).into_iter().map(entry));
    }

    /// Whether a path changed to this inside the span that follows a commit.
    pub(super) fn came_to_hold(&self, before: usize, path: &Path, node: Option<&Node>) -> bool {
        self.inside.contains(&(before, path.to_owned(), node.map(content_hash)))
    }

    /// The last removal of a path up to a commit.
    pub(super) fn removal(&self, path: &Path, up_to: usize) -> Option<&Removal> {
        let all = self.removals.get(path)?;
        all[..all.partition_point(|removal| removal.commit <= up_to)].last()
    }
}

/// The place of a commit, the starting and the final state included.
fn place_of(history: &History, number: usize) -> usize {
    match number {
        0 => 0,
        _ if number > history.commits.len() => history.len(),
        _ => history.commit_place(number),
    }
}

fn directories(tree: &Tree, path: &Path) -> Vec<Inode> {
    let above: Vec<_> = path.ancestors().skip(1).collect();
    above.into_iter().rev().map_while(|directory| tree.find(directory)).collect()
}
