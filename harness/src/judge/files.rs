//! Judging path by path, for a scenario with no recovery. Only types and contents count.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use faultfs::Tree;
use faultfs::engine::{Body, Inode, Name, Node};

use super::{Hearing, State};

impl Hearing<'_, '_> {
    pub(super) fn files(&mut self, last: usize, next: usize) {
        let commits = &self.standard.commits.states;
        let tree_of = |index: usize| commits[index].as_ref()?.tree.as_ref();
        let (Some(tree), Some(old), Some(new)) = (&self.state.tree, tree_of(last), tree_of(next)) else { return };
        let is_as = |other: &Tree, path: &Path| same(at(tree, path), at(other, path));
        for path in differences(tree, old) {
            if is_as(new, &path) || (at(old, &path).is_none() && at(new, &path).is_none()) {
                continue;
            }
            match (0..last).rev().find(|index| tree_of(*index).is_some_and(|earlier| is_as(earlier, &path))) {
                Some(found) => self.lost_since(found, last, |earlier, later| !same_in(earlier, later, &path)),
                None => self.never_committed(|| describe(tree, &path)),
            }
        }
        let changed = differences(old, new);
        let removed = changed.iter().find(|path| at(new, path).is_none() && !is_as(old, path));
        let created = changed.iter().find(|path| at(old, path).is_none() && !is_as(new, path));
        if let (Some(removed), Some(created)) = (removed, created) {
            self.never_committed(|| format!("{} is gone before {} is complete", removed.display(), created.display()));
        }
    }
}

/// The paths whose type or content differs, sorted. Directories that are equal are not entered.
pub(crate) fn differences(first: &Tree, second: &Tree) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![(PathBuf::new(), [Some(Inode::ROOT); 2])];
    let trees = [first, second];
    while let Some((path, inodes)) = pending.pop() {
        let nodes = [0, 1].map(|side| trees[side].node(inodes[side]?));
        if nodes[0].map(Node::hash) == nodes[1].map(Node::hash) {
            continue;
        }
        let dirs = [0, 1].map(|side| trees[side].dir(inodes[side]?));
        let names: BTreeSet<&Name> = dirs.iter().flatten().flat_map(|dir| dir.iter().map(|(name, _)| name)).collect();
        for name in names.into_iter().rev().map(Name::as_os_str) {
            pending.push((path.join(name), dirs.map(|dir| dir?.get(name))));
        }
        if !same(nodes[0], nodes[1]) {
            found.push(path);
        }
    }
    found
}

fn at<'t>(tree: &'t Tree, path: &Path) -> Option<&'t Node> {
    tree.node(tree.find(path)?)
}

fn same(first: Option<&Node>, second: Option<&Node>) -> bool {
    match (first.map(|node| &node.body), second.map(|node| &node.body)) {
        (Some(Body::File(first)), Some(Body::File(second))) => first == second,
        (Some(Body::Symlink(first)), Some(Body::Symlink(second))) => first == second,
        (Some(Body::Dir(_)), Some(Body::Dir(_))) | (None, None) => true,
        _ => false,
    }
}

fn same_in(first: &State, second: &State, path: &Path) -> bool {
    first.tree.as_ref().zip(second.tree.as_ref()).is_some_and(|(first, second)| same(at(first, path), at(second, path)))
}

fn describe(tree: &Tree, path: &Path) -> String {
    let state = match at(tree, path).map(|node| &node.body) {
        None => "is missing".to_owned(),
        Some(Body::File(content)) if content.is_empty() => "is empty".to_owned(),
        Some(Body::File(content)) if content.pages().next().is_none() => format!("is {} zero bytes", content.len()),
        Some(Body::File(content)) => format!("holds {} bytes that were never committed", content.len()),
        Some(_) => "is something that it never was".to_owned(),
    };
    format!("{} {state}", path.display())
}
