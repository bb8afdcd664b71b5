//! Loading: validation in a fixed order, and a declared fall back to the newest valid backup.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use faultfs::FsExt;
use serde::{Deserialize, Serialize};

use super::record::{self, Commit, LOGS, POINTER, Pointer, QUARANTINE, Stored};
use super::{Error, Id, Migration, Outbox, Result, Slot, Store, Versions, files};

const CLOCK_BACK_SECS: i64 = 300;
const CLOCK_AHEAD_SECS: i64 = 180 * 24 * 60 * 60;

/// A loaded campaign.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Save {
    /// Its identity.
    pub campaign: Id,
    /// How many commits came before this one.
    pub sequence: u64,
    /// The versions of the payload.
    pub versions: Versions,
    /// The game's state.
    pub payload: Vec<u8>,
    /// Those of its snapshots that are whole, by name.
    pub snapshots: BTreeMap<String, Vec<u8>>,
    /// The platform events that wait.
    pub outbox: Outbox,
    /// The migrations that it has been through.
    pub migrations: Vec<Migration>,
    /// Why it could not be migrated.
    pub blocked: Option<String>,
    /// Set from a recovery until the next commit. The player must be shown it.
    pub recovery: Option<Recovery>,
    /// How far the wall clock has jumped since the last commit, if that is odd. It changes nothing else.
    pub clock_anomaly_secs: Option<i64>,
}

/// What a recovery did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recovery {
    /// What was wrong.
    pub cause: String,
    /// Where the player now is.
    pub boundary: String,
    /// The kinds of the later operations that could not be verified, or `None` if even that is not known.
    pub discarded: Option<Vec<String>>,
    /// The slot's damaged files, which are kept in its `quarantine` directory beside a manifest each.
    pub quarantined: Vec<String>,
}

/// The jump from `last_seen_secs` to `now_secs`, if it is more than five minutes back or 180 days ahead.
pub fn clock_anomaly(last_seen_secs: i64, now_secs: i64) -> Option<i64> {
    Some(now_secs.saturating_sub(last_seen_secs)).filter(|jump| !(-CLOCK_BACK_SECS..=CLOCK_AHEAD_SECS).contains(jump))
}

impl Store {
    /// The slot's campaign, if it has one. It writes only to recover from damage, or to log a clock anomaly.
    pub fn load(&mut self, slot: Slot) -> Result<Option<Save>> {
        let Some((active, recovery)) = self.active(slot)? else { return Ok(None) };
        let save = self.save(&active, recovery)?;
        if let Some(jump) = save.clock_anomaly_secs {
            // A diagnostic must never keep anyone from playing.
            let _ = self.log(slot, &format!("clock-{}", save.sequence), &format!("the clock moved by {jump} s\n"));
        }
        Ok(Some(save))
    }

    pub(super) fn save(&self, Stored { slot, commit, .. }: &Stored, recovery: Option<Recovery>) -> Result<Save> {
        let mut snapshots = BTreeMap::new();
        for name in &commit.snapshots {
            let bytes = files::read_optional(&self.fs, &slot.dir().join(record::snapshot_name(name)))?;
            snapshots.extend(bytes.map(|bytes| (name.clone(), bytes)));
        }
        let is_old = commit.versions.schema < self.context.rules.versions().schema;
        Ok(Save {
            campaign: commit.campaign,
            sequence: commit.sequence,
            versions: commit.versions,
            payload: commit.payload.clone(),
            snapshots,
            outbox: commit.outbox.clone(),
            migrations: commit.migrations.clone(),
            blocked: if is_old { self.blocked(*slot)? } else { None },
            recovery,
            clock_anomaly_secs: clock_anomaly(commit.last_seen_secs, self.context.now_secs),
        })
    }

    /// The valid active commit, after a recovery if one is needed.
    pub(super) fn active(&mut self, slot: Slot) -> Result<Option<(Stored, Option<Recovery>)>> {
        let dir = slot.dir();
        if !self.fs.exists(&dir)? {
            return Ok(None);
        }
        if !self.settled[slot as usize] {
            self.fs.sync_dir(&dir)?;
            self.settled[slot as usize] = true;
        }
        let (pointer, damaged) = match files::read::<Pointer>(&self.fs, &dir.join(POINTER)) {
            Ok(pointer) => match self.read_commit(slot, pointer.generation, Some(&pointer)) {
                Ok(active) => return Ok(Some((active, pointer.recovery))),
                Err(Error::Invalid(why)) => {
                    (Some(pointer.clone()), (record::commit_path(&dir, pointer.generation), why))
                }
                Err(other) => return Err(other),
            },
            Err(Error::Invalid(why)) => (None, (dir.join(POINTER), why)),
            Err(other) => return Err(other),
        };
        self.recover(slot, pointer.as_ref(), damaged).map(Some)
    }

    /// The file that a slot's pointer names, unvalidated, for tests that damage it.
    pub(crate) fn active_path(fs: &dyn faultfs::Fs, slot: Slot) -> Result<Option<PathBuf>> {
        let pointer: Option<Pointer> = files::read_optional(fs, &slot.dir().join(POINTER))?;
        Ok(pointer.map(|pointer| record::commit_path(&slot.dir(), pointer.generation)))
    }

    pub(super) fn read_commit(&self, slot: Slot, generation: u64, pointer: Option<&Pointer>) -> Result<Stored> {
        let stored: Stored = files::read(&self.fs, &record::commit_path(&slot.dir(), generation))?;
        self.validate(&stored.commit)?;
        let is_named = |pointer: &Pointer| {
            pointer.campaign == stored.commit.campaign
                && (pointer.generation != generation || pointer.commit == stored.commit.id)
        };
        if (stored.slot, stored.generation) != (slot, generation) || !pointer.is_none_or(is_named) {
            return Err(Error::Invalid("it belongs to another slot, campaign or commit".to_owned()));
        }
        Ok(stored)
    }

    /// What follows the envelope's checks: the schema, the lineage, the game's own rules, and the journal.
    pub(super) fn validate(&self, commit: &Commit) -> Result<()> {
        let (theirs, ours) = (commit.versions, self.context.rules.versions());
        if theirs.schema > ours.schema || theirs.ruleset > ours.ruleset || theirs.content > ours.content {
            return Err(Error::Newer);
        }
        if !commit.has_sound_lineage() {
            return Err(Error::Invalid("its lineage is broken".to_owned()));
        }
        self.context.rules.validate(theirs.schema, &commit.payload).map_err(Error::Invalid)?;
        commit.journal.is_consistent().then_some(()).ok_or_else(|| Error::Invalid("its journal is broken".to_owned()))
    }

    /// Nothing is moved until a valid commit has been found, and a crash on the way only makes it happen again.
    fn recover(
        &mut self,
        slot: Slot,
        pointer: Option<&Pointer>,
        first: (PathBuf, String),
    ) -> Result<(Stored, Option<Recovery>)> {
        let dir = slot.dir();
        let cause = format!("{}: {}", first.0.display(), first.1);
        let mut damaged = vec![first];
        let mut older = self.generations(slot)?;
        older.retain(|generation| pointer.is_none_or(|pointer| *generation < pointer.generation));
        let found = loop {
            let generation = older.pop().ok_or_else(|| Error::Unrecoverable(cause.clone()))?;
            match self.read_commit(slot, generation, pointer) {
                Err(Error::Invalid(why)) => damaged.push((record::commit_path(&dir, generation), why)),
                read => break read?,
            }
        };
        for (path, why) in &damaged {
            self.quarantine(&dir, path, why)?;
        }
        let discarded = pointer.filter(|pointer| pointer.recovery.is_none()).and_then(|pointer| {
            let count = usize::try_from(pointer.sequence.checked_sub(found.commit.sequence)?).ok()?;
            Some(pointer.latest[pointer.latest.len().checked_sub(count)?..].to_vec())
        });
        let boundary = found.commit.boundary.clone();
        let recovery = Recovery { cause, boundary, discarded, quarantined: self.quarantined(slot)? };
        self.point(&dir, &Pointer::to(&found, Some(recovery.clone())), slot)?;
        Ok((found, Some(recovery)))
    }

    fn quarantine(&self, dir: &Path, path: &Path, why: &str) -> Result<()> {
        if !self.fs.exists(path)? {
            return Ok(());
        }
        let quarantine = dir.join(QUARANTINE);
        files::ensure_dir(&self.fs, &quarantine)?;
        let taken = files::names(&self.fs, &quarantine)?;
        let free = (1..).map(|number| format!("{number}.bad")).find(|name| !taken.contains(name));
        let kept = quarantine.join(free.unwrap_or_default());
        let manifest = serde_json::json!({ "file": path, "problem": why, "found_secs": self.context.now_secs });
        files::replace(&self.fs, &kept.with_extension("json"), manifest.to_string().as_bytes())?;
        self.fs.rename(path, &kept)?;
        Ok(self.fs.sync_dir(&quarantine)?)
    }

    pub(super) fn quarantined(&self, slot: Slot) -> Result<Vec<String>> {
        let mut names = files::names(&self.fs, &slot.dir().join(QUARANTINE))?;
        names.retain(|name| name.ends_with(".bad"));
        Ok(names)
    }

    fn log(&self, slot: Slot, name: &str, text: &str) -> std::io::Result<()> {
        let logs = slot.dir().join(LOGS);
        self.fs.create_dir_all(&logs)?;
        self.fs.write(logs.join(name), text)
    }
}
