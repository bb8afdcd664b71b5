//! The reference store as a [`Backend`].

use std::path::PathBuf;
use std::sync::Arc;

use faultfs::{Fs, FsExt};
use lastwrite::{AnyResult, Builder};

use super::{Backend, Damage, Feature, Saves};
use crate::store::{
    Census, Change, Choice, Context, Error, Id, NewCampaign, Operation, Receipt, Relationship, Save, Slot, Store, files,
};

/// [`Store`], in memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;

impl Backend for Reference {
    type Storage = Arc<dyn Fs>;

    fn scenario(&self, name: String) -> Builder<Self::Storage> {
        // The rows' ledgers follow the first slot, so that is where generic damage can be judged.
        lastwrite::fs_scenario(name).corrupt_only("slot-1/{active,commit-*,snapshot-*}")
    }

    fn open(&self, fs: &Self::Storage, context: Context) -> AnyResult<Box<dyn Saves>> {
        Ok(Box::new(Store::open(Arc::clone(fs), context)?))
    }

    fn lacks(&self, _: Feature) -> Option<&'static str> {
        None
    }

    fn damage(&self, fs: &Self::Storage, damage: Damage) -> AnyResult {
        let named = |slot: Slot, prefix: &str| -> AnyResult<Vec<PathBuf>> {
            let names = files::names(fs, &slot.dir())?.into_iter().filter(|name| name.starts_with(prefix));
            Ok(names.map(|name| slot.dir().join(name)).collect())
        };
        let paths = match damage {
            Damage::ActiveCommit(slot) => Store::active_path(fs, slot)?.into_iter().collect(),
            Damage::EveryCommit(slot) => named(slot, "commit-")?,
            Damage::Snapshots(slot) => named(slot, "snapshot-")?,
            Damage::Profile => vec!["profile".into()],
        };
        for path in paths {
            if !fs.exists(&path)? {
                continue;
            }
            // A snapshot is overwritten unread, so that the search need not tell the forms of a torn one apart.
            let mut bytes = if matches!(damage, Damage::Snapshots(_)) { vec![0; 64] } else { fs.read(&path)? };
            bytes.iter_mut().rev().take(1).for_each(|last| *last ^= 1);
            fs.write(path, bytes)?;
        }
        Ok(())
    }
}

impl Saves for Store {
    fn create(&mut self, slot: Slot, campaign: NewCampaign) -> AnyResult {
        Ok(self.create(slot, campaign)?)
    }

    fn load(&mut self, slot: Slot) -> AnyResult<Option<Save>> {
        Ok(self.load(slot)?)
    }

    fn commit(
        &mut self,
        slot: Slot,
        operation: &Operation,
        build: &dyn Fn(&Save) -> Result<Change, String>,
    ) -> AnyResult<Receipt> {
        Ok(self.commit(slot, operation, build)?)
    }

    fn migrate(&mut self, slot: Slot) -> AnyResult {
        match self.migrate(slot) {
            Err(Error::MigrationBlocked(_)) => Ok(()),
            migrated => Ok(migrated?),
        }
    }

    fn census(&mut self, slot: Slot) -> AnyResult<Census> {
        Ok(self.census(slot)?)
    }

    fn export(&mut self, slot: Slot) -> AnyResult<Vec<u8>> {
        Ok(self.export(slot)?)
    }

    fn compare(&mut self, slot: Slot, copy: &[u8]) -> AnyResult<Relationship> {
        Ok(self.compare(slot, copy)?)
    }

    fn resolve(&mut self, slot: Slot, copy: &[u8], choice: Choice) -> AnyResult {
        Ok(self.resolve(slot, copy, choice)?)
    }

    fn delete(&mut self, slot: Slot, campaign: Id) -> AnyResult {
        Ok(self.delete(slot, campaign)?)
    }

    fn launched(&mut self, launch: Id) -> AnyResult {
        Ok(self.launched(launch)?)
    }

    fn launches_in_trash(&mut self, slot: Slot, campaign: Id) -> AnyResult<Option<usize>> {
        Ok(Store::launches_in_trash(self, slot, campaign)?)
    }

    fn set(&mut self, name: &str, value: &str) -> AnyResult {
        Ok(self.set(name, value)?)
    }

    fn setting(&mut self, name: &str) -> AnyResult<Option<String>> {
        Ok(self.profile()?.settings.remove(name))
    }
}
