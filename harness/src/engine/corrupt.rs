//! The `corrupt` fault: damage to a tree at rest.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use faultfs::Tree;
use faultfs::engine::{Name, Random};
use globset::{Glob, GlobSetBuilder};
use lastwrite_reports::{Reason, Verdict};
use serde::{Deserialize, Serialize};

use super::session::Candidate;
use super::tally::Tally;
use super::{Cut, Session, Witness, baseline};
use crate::error::{Error, Result};
use crate::subject::Phase;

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

    /// `None` if the tree has no such file or place.
    fn apply(self, tree: &Tree, paths: &[PathBuf]) -> Option<Tree> {
        let path = paths.get(self.file()?)?;
        let inode = tree.find(path)?;
        let (content, mtime_ns) = (tree.file(inode)?, tree.node(inode)?.mtime_ns);
        let mut damaged = tree.clone();
        match self {
            Self::Flip { bit, .. } => {
                let mut byte = [0];
                (content.read(bit / 8, &mut byte) == 1).then_some(())?;
                damaged.edit_file(inode, mtime_ns, |content| content.write(bit / 8, &[byte[0] ^ 1 << (bit % 8)]));
            }
            Self::Zero { offset, bytes, .. } => {
                let zeros = vec![0; content.len().checked_sub(offset)?.min(bytes.min(4096).into()) as usize];
                damaged.edit_file(inode, mtime_ns, |content| content.write(offset, &zeros));
            }
            Self::Cut { len, .. } => {
                damaged.edit_file(inode, mtime_ns, |content| content.set_len(len.min(content.len())))
            }
            Self::Remove { .. } => {
                let dir = tree.find(path.parent().unwrap_or(Path::new("")))?;
                damaged.set_entry(dir, &Name::new(path.file_name()?)?, None);
            }
            Self::Chosen(_) => return None,
        }
        Some(damaged)
    }
}

impl Session<'_> {
    pub(super) fn corrupt_workload(&self, tally: &mut Tally, budget: usize) -> Result<()> {
        if !self.job.has(Phase::Recover) {
            let message = "with no recovery, nothing could notice or repair damage";
            tally.report.reasons.push(Reason::new("no-recovery", message, "add --recover"));
            tally.report.verdict = Verdict::NotApplicable;
            return Ok(());
        }
        let run = &self.baseline.run;
        self.corrupt(tally, &run.trace.end(), &|cut| Witness::new(run, cut), budget)?;
        if tally.states.is_empty() && !self.job.settings.corrupt_only.is_empty() {
            let message = "no file of the final tree is among those to corrupt";
            tally.give_up(Reason::new(
                "nothing-to-corrupt",
                message,
                "check the globs, which start at the disk's root",
            ));
        }
        Ok(())
    }

    pub(super) fn corrupt(
        &self,
        tally: &mut Tally,
        tree: &Tree,
        witness: &dyn Fn(Cut) -> Witness,
        budget: usize,
    ) -> Result<()> {
        let paths = tree.paths();
        let chosen = (0..).take_while(|index| self.job.has(Phase::Damage(*index))).map(Damage::Chosen);
        let mut planned: Vec<_> = chosen.collect();
        let mut complete = planned.len() <= budget;
        if planned.is_empty() {
            let files = self.files_to_corrupt(tree, &paths)?;
            let mut random = Random::new(self.job.settings.seed(), &format!("corrupt {}", tally.states.len()));
            (planned, complete) = plan(files, self.job.settings.switches().sector_bytes, budget, &mut random);
        }
        if !complete {
            tally.sampled();
        }
        let mut distinct = HashSet::from([tree.hash()]);
        let mut candidates = Vec::new();
        for damage in planned {
            let damaged = self.damaged(tree, &paths, damage)?;
            if let Some(tree) = damaged.filter(|damaged| candidates.len() < budget && distinct.insert(damaged.hash())) {
                candidates.push(Candidate { tree, witnesses: vec![witness(Cut::Damaged(damage))] });
            }
        }
        self.judge_all(tally, &candidates)
    }

    /// `paths` are the tree's own.
    pub(crate) fn damaged(&self, tree: &Tree, paths: &[PathBuf], damage: Damage) -> Result<Option<Tree>> {
        match damage {
            Damage::Chosen(index) if self.job.has(Phase::Damage(index)) => {
                let mut disk = self.subject.mount(tree)?;
                baseline::succeeded(&disk.run(Phase::Damage(index))?, "the scenario's damage", " in it", &[])?;
                disk.tree().map(Some)
            }
            _ => Ok(damage.apply(tree, paths)),
        }
    }

    /// Each file's place among the paths, and its size.
    fn files_to_corrupt(&self, tree: &Tree, paths: &[PathBuf]) -> Result<Vec<(usize, u64)>> {
        let mut globs = GlobSetBuilder::new();
        for glob in &self.job.settings.corrupt_only {
            globs.add(Glob::new(glob).map_err(Error::cannot("read a glob of the files to corrupt"))?);
        }
        let globs = globs.build().map_err(Error::cannot("read the globs of the files to corrupt"))?;
        let wanted = paths.iter().enumerate().filter(|(_, path)| globs.is_empty() || globs.is_match(path));
        Ok(wanted.filter_map(|(file, path)| Some((file, tree.file(tree.find(path)?)?.len()))).collect())
    }
}

/// All the damage that files can take, or else more than enough of it: each kind and file in turn, the edges first.
fn plan(mut files: Vec<(usize, u64)>, bytes: u32, budget: usize, random: &mut Random) -> (Vec<Damage>, bool) {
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
