//! A save store over [`Fs`] that knows nothing of the game. Copy it as the way to do it right.
//!
//! It promises that an operation is applied once or not at all, that what it acknowledges or shows survives a power
//! cut, and that damaged bytes are kept and never loaded. One process uses a store at a time.

mod cloud;
mod commit;
mod envelope;
pub(crate) mod files;
mod journal;
mod load;
mod migrate;
mod outbox;
mod profile;
mod record;
#[cfg(test)]
mod tests;
mod trash;
mod upkeep;

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use faultfs::Fs;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use cloud::{Choice, Relationship};
pub use commit::{Change, NewCampaign, Receipt, STEPS};
pub use journal::Operation;
pub use load::{Recovery, Save, clock_anomaly};
pub use migrate::Migration;
pub use outbox::Outbox;
pub use profile::Profile;
pub use upkeep::Census;

/// Why the store could not do something. None of these loses a byte.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The disk refused. An operation may or may not have been applied, so retry it with the same id.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The slot holds no campaign.
    #[error("the slot is empty")]
    Empty,
    /// The slot holds another campaign.
    #[error("the slot is taken")]
    Taken,
    /// Bytes or a state that fail validation.
    #[error("the save is invalid: {0}")]
    Invalid(String),
    /// Neither the active commit nor any backup is valid.
    #[error("no valid commit is left, and the files are kept as they are: {0}")]
    Unrecoverable(String),
    /// A later build wrote it.
    #[error("the save is from a newer build; update the game")]
    Newer,
    /// It has an older schema, so it can be loaded and exported but not changed.
    #[error("the save must be migrated first")]
    NeedsMigration,
    /// Its migration failed. The original is still active, and can be exported.
    #[error("the migration is blocked: {0}")]
    MigrationBlocked(String),
}

type Result<T> = std::result::Result<T, Error>;

/// One of the three campaign slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Slot {
    First,
    Second,
    Third,
}

impl Slot {
    /// All three.
    pub const ALL: [Self; 3] = [Self::First, Self::Second, Self::Third];

    pub(crate) fn dir(self) -> PathBuf {
        format!("slot-{}", self as usize + 1).into()
    }
}

/// A 128-bit identity, shown as lowercase hexadecimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id([u8; 16]);

impl Id {
    /// The identity of a value: the start of the SHA-256 of its encoding.
    pub fn of(value: &impl Serialize) -> Self {
        let digest = Sha256::digest(encode(value));
        Self(std::array::from_fn(|index| digest[index]))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// Three versions that change for different reasons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    /// The payload's layout. A change needs a migration.
    pub schema: u32,
    /// The game's formulas. An encounter ends under the ruleset that it began with.
    pub ruleset: u32,
    /// The stable content rows.
    pub content: u32,
}

/// What the store needs to know of the game.
pub trait Rules: Send + Sync {
    /// This build's versions.
    fn versions(&self) -> Versions;
    /// Checks a payload of this or an older schema, and says what is wrong with it.
    fn validate(&self, schema: u32, payload: &[u8]) -> std::result::Result<(), String>;
    /// Turns a payload of schema `from` into one of the next. It must be pure.
    fn migrate(&self, from: u32, payload: &[u8]) -> std::result::Result<Vec<u8>, String>;
}

/// What a store is opened with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context {
    /// The game's rules.
    pub rules: Arc<dyn Rules>,
    /// The wall clock, in seconds since 1970. It is shown and logged, and decides nothing.
    pub now_secs: i64,
    /// Hears the name of each commit step as it starts.
    pub step: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Context {
    /// A context in which nobody listens to the steps.
    pub fn new(rules: Arc<dyn Rules>, now_secs: i64) -> Self {
        Self { rules, now_secs, step: Arc::new(|_| {}) }
    }
}

/// Three campaign slots and a profile.
pub struct Store {
    fs: Arc<dyn Fs>,
    context: Context,
    /// The slots whose directory is known to be durable as it reads.
    settled: [bool; 3],
}

impl Store {
    /// Opens the store at the root of `fs`.
    pub fn open(fs: Arc<dyn Fs>, context: Context) -> std::result::Result<Self, Error> {
        // A killed process may have left a rename that is not durable, and what is shown now must not go away later.
        fs.sync_dir(Path::new("."))?;
        Ok(Self { fs, context, settled: [false; 3] })
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data always encodes")
}
