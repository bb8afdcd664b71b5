//! Migration works on a copy, one schema at a time. The original is never rewritten.

use serde::{Deserialize, Serialize};

use super::record::BLOCKED;
use super::{Error, Id, Result, Rules, Slot, Store, Versions, envelope, files};

/// One step from a schema to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Migration {
    /// The schema that it started from.
    pub from: u32,
    /// The hash of the payload before it.
    pub old: Id,
    /// The hash of the payload after it.
    pub new: Id,
}

impl Migration {
    /// Takes a payload through every step up to this build's schema, validating after each.
    pub fn all(rules: &dyn Rules, schema: u32, payload: &[u8]) -> std::result::Result<(Vec<u8>, Vec<Self>), String> {
        let (mut payload, mut steps) = (payload.to_vec(), Vec::new());
        for from in schema..rules.versions().schema {
            let next = rules.migrate(from, &payload).and_then(|next| rules.validate(from + 1, &next).map(|()| next));
            let next = next.map_err(|why| format!("from schema {from}: {why}"))?;
            steps.push(Self { from, old: Id::of(&payload), new: Id::of(&next) });
            payload = next;
        }
        Ok((payload, steps))
    }
}

impl Store {
    /// Brings a slot to this build's schema, if it is older. Call it at start-up, before any play.
    ///
    /// If a step fails the slot is marked as blocked, and stays loadable and exportable. A later build may try again.
    pub fn migrate(&mut self, slot: Slot) -> Result<()> {
        let (original, _) = self.active(slot)?.ok_or(Error::Empty)?;
        let (old, versions) = (&original.commit, self.context.rules.versions());
        if old.versions.schema == versions.schema {
            return Ok(());
        }
        let (payload, steps) = match Migration::all(&*self.context.rules, old.versions.schema, &old.payload) {
            Ok(migrated) => migrated,
            Err(why) => {
                files::replace(&self.fs, &slot.dir().join(BLOCKED), &envelope::seal(&why)?)?;
                return Err(Error::MigrationBlocked(why));
            }
        };
        let mut commit = old.child(Id::of(&steps), payload, self.context.now_secs);
        commit.versions = Versions { ruleset: old.versions.ruleset, ..versions };
        commit.migrations.extend(steps);
        self.validate(&commit)?;
        let mut next = original.followed_by(commit);
        next.pre_migration = Some((original.generation, 0));
        files::unless_missing(self.fs.remove_file(&slot.dir().join(BLOCKED)))?;
        self.install(&next, None)
    }

    pub(super) fn blocked(&self, slot: Slot) -> Result<Option<String>> {
        files::read_optional(&self.fs, &slot.dir().join(BLOCKED))
    }
}
