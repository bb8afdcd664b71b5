//! Trees with damaged files.

use std::path::{Path, PathBuf};

use faultfs::Tree;
use faultfs::engine::{Content, Name, Random};

use crate::evidence::Damage;

/// `None` if the tree has no such file or place, or if the damage is the scenario's own. `paths` are the tree's.
pub(crate) fn damaged(damage: Damage, tree: &Tree, paths: &[PathBuf]) -> Option<Tree> {
    let path = paths.get(damage.file()?)?;
    let inode = tree.find(path)?;
    let (content, mtime_ns) = (tree.file(inode)?, tree.node(inode)?.mtime_ns);
    let mut damaged = tree.clone();
    match damage {
        Damage::Flip { bit, .. } => {
            let mut byte = [0];
            (content.read(bit / 8, &mut byte) == 1).then_some(())?;
            damaged.edit_file(inode, mtime_ns, |content| content.write(bit / 8, &[byte[0] ^ 1 << (bit % 8)]));
        }
        Damage::Zero { offset, bytes, .. } => {
            let zeros = vec![0; content.len().checked_sub(offset)?.min(bytes.min(4096).into()) as usize];
            damaged.edit_file(inode, mtime_ns, |content| content.write(offset, &zeros));
        }
        Damage::Cut { len, .. } => {
            damaged.edit_file(inode, mtime_ns, |content| content.set_len(len.min(content.len())))
        }
        Damage::Remove { .. } => {
            let dir = tree.find(path.parent().unwrap_or(Path::new("")))?;
            damaged.set_entry(dir, &Name::new(path.file_name()?)?, None);
        }
        Damage::Chosen(_) => return None,
    }
    Some(damaged)
}

/// The same paths and sizes, with other bytes wherever there were any.
pub(crate) fn garbled(tree: &Tree) -> Tree {
    let mut random = Random::new(0, "garble");
    let mut garbled = tree.clone();
    for (_, inode) in tree.walk() {
        let Some(content) = tree.file(inode) else { continue };
        garbled.edit_file(inode, 0, |garbage: &mut Content| {
            for (index, page) in content.pages() {
                let mut noise = vec![0; page.len()];
                random.fill(&mut noise);
                noise.iter_mut().zip(page).for_each(|(noise, byte)| *noise = byte ^ (*noise | 1));
                garbage.write(index * faultfs::engine::PAGE_BYTES, &noise);
            }
        });
    }
    garbled
}
