//! Damage to a file at rest, as the `corrupt` fault does it.

use faultfs::Tree;
use serde::{Deserialize, Serialize};

/// One piece of damage. A file is named by its place among the tree's paths, which holds for any name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Damage {
    Flip {
        file: usize,
        bit: u64,
    },
    Zero {
        file: usize,
        offset: u64,
        bytes: u32,
    },
    Cut {
        file: usize,
        len: u64,
    },
    Remove {
        file: usize,
    },
    /// What the scenario chose.
    Chosen(usize),
}

impl Damage {
    pub(crate) fn file(self) -> Option<usize> {
        match self {
            Self::Flip { file, .. } | Self::Zero { file, .. } | Self::Cut { file, .. } | Self::Remove { file } => {
                Some(file)
            }
            Self::Chosen(_) => None,
        }
    }

    /// What it does to a tree, in words.
    pub(crate) fn describe(self, tree: &Tree) -> String {
        let path = self.file().and_then(|file| tree.paths().into_iter().nth(file)).unwrap_or_default();
        let path = path.display();
        match self {
            Self::Flip { bit, .. } => format!("bit {} of byte {} of {path} flips", bit % 8, bit / 8),
            Self::Zero { offset, .. } => format!("the sector at byte {offset} of {path} is zeroed"),
            Self::Cut { len, .. } => format!("{path} is cut to {len} bytes"),
            Self::Remove { .. } => format!("{path} is removed"),
            Self::Chosen(index) => format!("the scenario's damage number {} is done", index + 1),
        }
    }
}
