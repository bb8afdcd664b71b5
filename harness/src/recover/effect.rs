//! What a recovery did to a tree, in so few words that recoveries which took the same path say the same.

use std::collections::BTreeSet;

use faultfs::Tree;
use faultfs::engine::Body;

use crate::evidence::{differences, node_at};
use crate::support::digest;
use crate::support::text::without_digits;

/// A hash of the paths that changed, each with whether it came, went, grew or shrank.
pub(super) fn of(before: &Tree, after: &Tree) -> u64 {
    let change = |path: &std::path::PathBuf| {
        let [old, new] = [before, after].map(|tree| {
            node_at(tree, path).map(|node| if let Body::File(content) = &node.body { content.len() } else { 0 })
        });
        (without_digits(&path.to_string_lossy()), old.is_some(), new.is_some(), old.cmp(&new))
    };
    let changes: BTreeSet<_> = differences(before, after).iter().map(change).collect();
    digest(changes)
}
