//! Which files the `corrupt` fault damages, and how.

use std::path::PathBuf;

use faultfs::Tree;
use faultfs::engine::Random;
use globset::{Glob, GlobSetBuilder};

use crate::evidence::Damage;
use crate::support::{Result, RunError};

/// Each file that matches one of the globs, or any file if there are none: its place among `paths`, and its size.
pub(crate) fn files(tree: &Tree, paths: &[PathBuf], only: &[String]) -> Result<Vec<(usize, u64)>> {
    let mut globs = GlobSetBuilder::new();
    for glob in only {
        globs.add(Glob::new(glob).map_err(RunError::cannot("read a glob of the files to corrupt"))?);
    }
    let globs = globs.build().map_err(RunError::cannot("read the globs of the files to corrupt"))?;
    let wanted = paths.iter().enumerate().filter(|(_, path)| globs.is_empty() || globs.is_match(path));
    Ok(wanted.filter_map(|(file, path)| Some((file, tree.file(tree.find(path)?)?.len()))).collect())
}

/// All the damage that files can take, or else more than enough of it: each kind and file in turn, the edges first.
/// The flag says which.
pub(crate) fn choose(
    mut files: Vec<(usize, u64)>,
    bytes: u32,
    budget: usize,
    random: &mut Random,
) -> (Vec<Damage>, bool) {
    let sector = u64::from(bytes);
    let ways = |len: u64| [len.saturating_mul(8), len.div_ceil(sector), len, 1];
    let damage = |file, kind, nth| match kind {
        0 => Damage::Flip { file, bit: nth },
        1 => Damage::Zero { file, offset: nth * sector, bytes },
        2 => Damage::Cut { file, len: nth },
        _ => Damage::Remove { file },
    };
    let mut planned = Vec::new();
    if files.iter().flat_map(|(_, len)| ways(*len)).fold(0, u64::saturating_add) <= budget as u64 {
        for (file, len) in files {
            for (kind, count) in ways(len).into_iter().enumerate() {
                planned.extend((0..count).map(|nth| damage(file, kind, nth)));
            }
        }
        return (planned, true);
    }
    random.shuffle(&mut files);
    // Some draws repeat or change nothing, so more are made than will be used.
    let wanted = budget.saturating_mul(4);
    for round in 0..wanted as u64 {
        for turn in 0..4 {
            for (place, (file, len)) in files.iter().enumerate() {
                let kind = (turn + place) % 4;
                let count = ways(*len)[kind];
                let nth = match round {
                    _ if round >= count => continue,
                    0 if kind == 0 => count / 2,
                    0 => 0,
                    1 => count - 1,
                    _ => random.below(count as usize) as u64,
                };
                planned.push(damage(*file, kind, nth));
            }
        }
        if planned.len() >= wanted {
            break;
        }
    }
    (planned, false)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::evidence::sample;

    fn chosen(files: &[(usize, u64)], budget: usize, seed: u64) -> (Vec<Damage>, bool) {
        choose(files.to_vec(), 2, budget, &mut Random::new(seed, "test"))
    }

    #[test]
    fn globs_choose_files_and_a_file_keeps_its_place_among_all_paths() {
        let tree = sample::tree(&[("a.log", "1"), ("b.sav", "123")]);
        let of = |only: &[String]| files(&tree, &tree.paths(), only);
        assert_eq!(of(&[]).unwrap(), [(0, 1), (1, 3)]);
        assert_eq!(of(&["*.sav".into()]).unwrap(), [(1, 3)]);
        assert!(of(&["[".into()]).is_err());
    }

    #[test]
    fn damage_is_called_complete_only_if_all_of_it_fits() {
        // 24 bits, 2 sectors, 3 lengths and the removal.
        let (all, is_complete) = chosen(&[(0, 3)], 30, 0);
        assert_eq!((all.len(), all.iter().collect::<HashSet<_>>().len(), is_complete), (30, 30, true));
        assert!(all.contains(&Damage::Flip { file: 0, bit: 23 }));
        assert!(all.contains(&Damage::Zero { file: 0, offset: 2, bytes: 2 }));
        assert!(!chosen(&[(0, 3)], 29, 0).1);
        assert_eq!(chosen(&[(7, 0)], 1, 0), (vec![Damage::Remove { file: 7 }], true));
    }

    #[test]
    fn a_sample_starts_with_every_kind_on_every_file_and_its_seed_repeats_it() {
        let files = [(0, 1000), (1, 1000)];
        let (planned, _) = chosen(&files, 16, 0);
        let kinds: HashSet<_> = planned[..8].iter().map(|it| (it.file(), std::mem::discriminant(it))).collect();
        assert_eq!(kinds.len(), 8);
        assert!(planned[..16].contains(&Damage::Cut { file: 1, len: 999 }));
        assert_eq!(planned, chosen(&files, 16, 0).0);
        assert_ne!(planned, chosen(&files, 16, 1).0);
    }
}
