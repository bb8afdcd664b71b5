//! A recovered state, and how two of them are compared.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use faultfs::Tree;
use faultfs::engine::{Body, Inode, Name, Node};
use serde::{Deserialize, Serialize};

use crate::scenario::{Judge, Observation};

/// A recovered state, as much of it as judging needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    /// Less its text, for which `dump` stands.
    pub(crate) seen: Observation,
    pub(crate) dump: u128,
    /// The tree after recovery, in `files` mode.
    pub(crate) tree: Option<Tree>,
}

impl State {
    pub(crate) fn new(seen: Observation, tree: Option<Tree>) -> Self {
        Self { dump: seen.dump_digest(), seen: Observation { text: Vec::new(), ..seen }, tree }
    }

    /// Whether two recoveries found the same state. What they declare may differ.
    pub(crate) fn is_same(&self, other: &Self, mode: Judge) -> bool {
        match (mode, &self.tree, &other.tree) {
            (Judge::Files, Some(tree), Some(other)) => differences(tree, other).is_empty(),
            (Judge::Ledger, ..) => self.seen.marks_digest() == other.seen.marks_digest(),
            _ => self.dump == other.dump,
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
        if !same_node(nodes[0], nodes[1]) {
            found.push(path);
        }
    }
    found
}

pub(crate) fn node_at<'t>(tree: &'t Tree, path: &Path) -> Option<&'t Node> {
    tree.node(tree.find(path)?)
}

/// Only types and contents count.
pub(crate) fn same_node(first: Option<&Node>, second: Option<&Node>) -> bool {
    match (first.map(|node| &node.body), second.map(|node| &node.body)) {
        (Some(Body::File(first)), Some(Body::File(second))) => first == second,
        (Some(Body::Symlink(first)), Some(Body::Symlink(second))) => first == second,
        (Some(Body::Dir(_)), Some(Body::Dir(_))) | (None, None) => true,
        _ => false,
    }
}
