//! The cloud only carries whole commits. Nothing is merged, and the copy that is not chosen is kept.

use super::record::Commit;
use super::{Error, Id, Result, Slot, Store, envelope, files};

/// How a cloud copy stands to a slot. Only lineage decides; the wall clock never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relationship {
    /// They are one commit, and there is nothing to do.
    Same,
    /// The slot is an ancestor of the copy, which can be offered as newer.
    CloudIsNewer,
    /// The copy is an ancestor of the slot, which should be uploaded.
    LocalIsNewer,
    /// The copy is another campaign or lineage, and can be offered for an empty slot.
    Unrelated,
    /// Both have moved on from a shared ancestor, and the player must choose.
    Divergent,
}

/// What the player chose to do with a cloud copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// Stay with the slot, and keep the copy beside it.
    KeepLocal,
    /// Make the copy active, and keep the slot's commit beside it.
    KeepCloud,
    /// Put the copy in this empty slot.
    Duplicate(Slot),
}

impl Store {
    /// The slot's active commit, whole and sealed, for the cloud or for the player to keep.
    pub fn export(&mut self, slot: Slot) -> Result<Vec<u8>> {
        envelope::seal(&self.active(slot)?.ok_or(Error::Empty)?.0.commit)
    }

    /// Validates an exported copy and says how it stands to a slot. It changes nothing.
    pub fn compare(&mut self, slot: Slot, copy: &[u8]) -> Result<Relationship> {
        let cloud = self.validated(copy)?;
        Ok(self.active(slot)?.map_or(Relationship::Unrelated, |(local, _)| relate(&local.commit, &cloud)))
    }

    /// Carries out the player's choice. Asking again does nothing more.
    pub fn resolve(&mut self, slot: Slot, copy: &[u8], choice: Choice) -> Result<()> {
        let cloud = self.validated(copy)?;
        if let Choice::Duplicate(target) = choice {
            return match self.active(target)? {
                None => self.fill(target, cloud),
                Some((there, _)) if there.commit.id == cloud.id => self.settle_root(),
                Some(_) => Err(Error::Taken),
            };
        }
        let (local, _) = self.active(slot)?.ok_or(Error::Empty)?;
        match (relate(&local.commit, &cloud), choice) {
            (Relationship::Same, _) => Ok(()),
            (Relationship::Unrelated, _) => Err(Error::Taken),
            (_, Choice::KeepCloud) => {
                self.keep_aside(slot, local.commit.id, &envelope::seal(&local.commit)?)?;
                self.install(&local.followed_by(cloud), None)
            }
            _ => self.keep_aside(slot, cloud.id, copy),
        }
    }

    fn validated(&self, copy: &[u8]) -> Result<Commit> {
        let commit = envelope::unseal(copy)?;
        self.validate(&commit).map(|()| commit)
    }

    /// Keeps an export where rotation does not reach it.
    fn keep_aside(&self, slot: Slot, commit: Id, export: &[u8]) -> Result<()> {
        Ok(files::replace(&self.fs, &slot.dir().join(format!("unchosen-{commit}.sav")), export)?)
    }
}

fn relate(local: &Commit, cloud: &Commit) -> Relationship {
    if (local.campaign, local.lineage) != (cloud.campaign, cloud.lineage) {
        Relationship::Unrelated
    } else if local.id == cloud.id {
        Relationship::Same
    } else if cloud.ancestors.contains(&local.id) {
        Relationship::CloudIsNewer
    } else if local.ancestors.contains(&cloud.id) {
        Relationship::LocalIsNewer
    } else {
        Relationship::Divergent
    }
}
