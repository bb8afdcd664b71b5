//! Judging path by path, for a scenario with no recovery. Only types and contents count.

use std::path::Path;

use faultfs::Tree;
use faultfs::engine::Body;

use super::Hearing;
use crate::evidence::{State, differences, node_at, same_node};

impl Hearing<'_, '_> {
    pub(super) fn files(&mut self, last: usize, next: usize) {
        let commits = &self.standard.commits.states;
        let tree_of = |index: usize| commits[index].as_ref()?.tree.as_ref();
        let (Some(tree), Some(old), Some(new)) = (&self.state.tree, tree_of(last), tree_of(next)) else { return };
        let is_as = |other: &Tree, path: &Path| same_node(node_at(tree, path), node_at(other, path));
        for path in differences(tree, old) {
            if is_as(new, &path) || (node_at(old, &path).is_none() && node_at(new, &path).is_none()) {
                continue;
            }
            match (0..last).rev().find(|index| tree_of(*index).is_some_and(|earlier| is_as(earlier, &path))) {
                Some(found) => self.lost_since(found, last, |earlier, later| !same_in(earlier, later, &path)),
                None => self.never_committed(|| describe(tree, &path)),
            }
        }
        let changed = differences(old, new);
        let removed = changed.iter().find(|path| node_at(new, path).is_none() && !is_as(old, path));
        let created = changed.iter().find(|path| node_at(old, path).is_none() && !is_as(new, path));
        if let (Some(removed), Some(created)) = (removed, created) {
            self.never_committed(|| format!("{} is gone before {} is complete", removed.display(), created.display()));
        }
    }
}

fn same_in(first: &State, second: &State, path: &Path) -> bool {
    first
        .tree
        .as_ref()
        .zip(second.tree.as_ref())
        .is_some_and(|(first, second)| same_node(node_at(first, path), node_at(second, path)))
}

fn describe(tree: &Tree, path: &Path) -> String {
    let state = match node_at(tree, path).map(|node| &node.body) {
        None => "is missing".to_owned(),
        Some(Body::File(content)) if content.is_empty() => "is empty".to_owned(),
        Some(Body::File(content)) if content.pages().next().is_none() => format!("is {} zero bytes", content.len()),
        Some(Body::File(content)) => format!("holds {} bytes that were never committed", content.len()),
        Some(_) => "is something that it never was".to_owned(),
    };
    format!("{} {state}", path.display())
}
