//! Numbers that stand for values in comparisons.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// The same for equal values in one build, and so not fit to store.
pub(crate) fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
