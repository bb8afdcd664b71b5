//! A deleted campaign waits in the trash for seven launches. Each move in or out is one rename.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use faultfs::FsExt;

use super::{Error, Id, Result, Slot, Store, envelope, files};

const LAUNCHES_KEPT: usize = 7;
const LAUNCHES: &str = "launches";
const TRASH: &str = "trash-";
/// What is being removed for good is renamed first, so that half a campaign is never offered for restoring.
const PURGED: &str = "purged-";

impl Store {
    /// Moves a campaign to the trash. A repeat finds it gone, and leaves alone whatever is in the slot by then.
    pub fn delete(&mut self, slot: Slot, campaign: Id) -> Result<()> {
        if self.active(slot)?.is_some_and(|(active, _)| active.commit.campaign == campaign) {
            let trashed = trash_path(slot, campaign);
            if self.fs.exists(&trashed)? {
                self.purge(&trashed)?;
            }
            files::unless_missing(self.fs.remove_file(&slot.dir().join(LAUNCHES)))?;
            self.fs.sync_dir(&slot.dir())?;
            self.fs.rename(&slot.dir(), &trashed)?;
        }
        self.settle_root()
    }

    /// Brings a campaign back from the trash to its slot, which must be empty.
    pub fn restore(&mut self, slot: Slot, campaign: Id) -> Result<()> {
        match self.active(slot)? {
            Some((active, _)) if active.commit.campaign == campaign => {}
            Some(_) => return Err(Error::Taken),
            None => {
                files::unless_missing(self.fs.rename(&trash_path(slot, campaign), &slot.dir()))?.ok_or(Error::Empty)?
            }
        }
        self.settle_root()
    }

    /// How many launches a campaign has spent in the trash, if it is there.
    pub fn launches_in_trash(&self, slot: Slot, campaign: Id) -> Result<Option<usize>> {
        let trashed = trash_path(slot, campaign);
        self.fs.exists(&trashed)?.then(|| self.launches(&trashed).map(|launches| launches.len())).transpose()
    }

    /// Counts a successful launch, once however often it is reported, and purges what has had its seven.
    pub fn launched(&mut self, launch: Id) -> Result<()> {
        for trashed in self.named(TRASH)? {
            let mut launches = self.launches(&trashed)?;
            if !launches.insert(launch) {
                continue;
            }
            if launches.len() > LAUNCHES_KEPT {
                self.purge(&trashed)?;
            } else {
                files::replace(&self.fs, &trashed.join(LAUNCHES), &envelope::seal(&launches)?)?;
            }
        }
        self.finish_purges()
    }

    /// Removes everything in the trash now.
    pub fn empty_trash(&mut self) -> Result<()> {
        self.named(TRASH)?.iter().try_for_each(|trashed| self.purge(trashed))
    }

    /// A damaged count starts again, which only keeps the campaign longer.
    fn launches(&self, trashed: &Path) -> Result<BTreeSet<Id>> {
        self.fs.sync_dir(trashed)?;
        Ok(files::read_optional(&self.fs, &trashed.join(LAUNCHES))?.unwrap_or_default())
    }

    fn purge(&self, trashed: &Path) -> Result<()> {
        self.finish_purges()?;
        self.fs.rename(trashed, Path::new(&format!("{PURGED}{}", trashed.display())))?;
        self.settle_root()?;
        self.finish_purges()
    }

    fn finish_purges(&self) -> Result<()> {
        self.named(PURGED)?.iter().try_for_each(|purged| Ok(self.fs.remove_dir_all(purged)?))
    }

    fn named(&self, prefix: &str) -> Result<Vec<PathBuf>> {
        let names = files::names(&self.fs, Path::new("."))?;
        Ok(names.into_iter().filter(|name| name.starts_with(prefix)).map(PathBuf::from).collect())
    }
}

fn trash_path(slot: Slot, campaign: Id) -> PathBuf {
    format!("{TRASH}{}-{campaign}", slot.dir().display()).into()
}
