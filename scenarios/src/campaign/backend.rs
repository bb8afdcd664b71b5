//! What a store implements in order to run the matrix.

use lastwrite::{AnyResult, Builder, Storage};

use crate::store::{Census, Change, Choice, Context, Id, NewCampaign, Operation, Receipt, Relationship, Save, Slot};

/// A kind of store.
pub trait Backend: Send + Sync + 'static {
    /// What it is opened on: `Path`, or `Arc<dyn Fs>`.
    type Storage: Storage + ?Sized;

    /// Starts a row with [`lastwrite::scenario`] or [`lastwrite::fs_scenario`], and any settings of its own.
    fn scenario(&self, name: String) -> Builder<Self::Storage>;

    /// Opens the store, as a launch of the game would.
    fn open(&self, storage: &Self::Storage, context: Context) -> AnyResult<Box<dyn Saves>>;

    /// Why it lacks a feature, or `None` if it has it.
    fn lacks(&self, _feature: Feature) -> Option<&'static str> {
        Some("the store does not implement it")
    }

    /// Damages what is stored, for the features that say so.
    fn damage(&self, _storage: &Self::Storage, _damage: Damage) -> AnyResult {
        unsupported()
    }
}

/// An open store. Three methods run most rows; each of the others belongs to a [`Feature`].
pub trait Saves {
    /// Starts a campaign in an empty slot.
    fn create(&mut self, slot: Slot, campaign: NewCampaign) -> AnyResult;

    /// The slot's campaign, if it has one. Fields of [`Save`] that the store has no use for stay at their defaults.
    fn load(&mut self, slot: Slot) -> AnyResult<Option<Save>>;

    /// Applies an operation durably and exactly once. `build` gives the change, or a reason to refuse.
    fn commit(
        &mut self,
        slot: Slot,
        operation: &Operation,
        build: &dyn Fn(&Save) -> Result<Change, String>,
    ) -> AnyResult<Receipt>;

    /// Brings a slot to the current schema, or marks it as blocked. Either is a success.
    fn migrate(&mut self, _slot: Slot) -> AnyResult {
        unsupported()
    }

    /// What the slot keeps beside its active commit.
    fn census(&mut self, _slot: Slot) -> AnyResult<Census> {
        unsupported()
    }

    /// The slot's active commit, as bytes to carry away.
    fn export(&mut self, _slot: Slot) -> AnyResult<Vec<u8>> {
        unsupported()
    }

    /// How an exported copy stands to a slot.
    fn compare(&mut self, _slot: Slot, _copy: &[u8]) -> AnyResult<Relationship> {
        unsupported()
    }

    /// Carries out a choice between a slot and an exported copy.
    fn resolve(&mut self, _slot: Slot, _copy: &[u8], _choice: Choice) -> AnyResult {
        unsupported()
    }

    /// Moves a campaign to the trash.
    fn delete(&mut self, _slot: Slot, _campaign: Id) -> AnyResult {
        unsupported()
    }

    /// Counts a successful launch against the trash.
    fn launched(&mut self, _launch: Id) -> AnyResult {
        unsupported()
    }

    /// How many launches a campaign has spent in the trash, if it is there.
    fn launches_in_trash(&mut self, _slot: Slot, _campaign: Id) -> AnyResult<Option<usize>> {
        unsupported()
    }

    /// Changes a setting of the profile.
    fn set(&mut self, _name: &str, _value: &str) -> AnyResult {
        unsupported()
    }

    /// A setting of the profile, unless it is at its default.
    fn setting(&mut self, _name: &str) -> AnyResult<Option<String>> {
        unsupported()
    }
}

/// Something that only some rows need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// Three rotating backups, an anchor checkpoint and a quarantine: [`Saves::census`] and [`Damage::ActiveCommit`].
    Backups,
    /// Snapshots that can be damaged apart from the campaign: [`Damage::Snapshots`].
    Snapshots,
    /// [`Saves::migrate`], [`Saves::export`] and [`Census::pre_migration`].
    Migration,
    /// Old results leave the journal while their ids stay: [`Census::compacted`].
    Compaction,
    /// [`Saves::export`], [`Saves::compare`] and [`Saves::resolve`].
    Cloud,
    /// [`Saves::delete`], [`Saves::launched`] and [`Saves::launches_in_trash`].
    Trash,
    /// A profile and slots that are damaged one by one: [`Saves::set`], [`Damage::Profile`], [`Damage::EveryCommit`].
    Isolation,
}

/// Damage that a row asks for. Each breaks a checksum and leaves the rest alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Damage {
    /// The slot's active commit.
    ActiveCommit(Slot),
    /// That and all its backups.
    EveryCommit(Slot),
    /// All the slot's snapshots.
    Snapshots(Slot),
    /// The profile.
    Profile,
}

fn unsupported<T>() -> AnyResult<T> {
    Err("the store claims a feature, but does not implement all of its methods".into())
}
