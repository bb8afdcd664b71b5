//! A save slot whose every operation is applied exactly once or not at all. It knows nothing of the game.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use faultfs::{Fs, FsExt};
use lastwrite::AnyResult;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const POINTER: &str = "active";
const BACKUPS: u64 = 3;

/// The whole state at one commit, with the result of every operation applied so far.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Commit<S> {
    sequence: u64,
    pub(crate) state: S,
    pub(crate) results: BTreeMap<String, String>,
}

pub(crate) struct Slot<S> {
    fs: Arc<dyn Fs>,
    pub(crate) active: Commit<S>,
}

impl<S: Clone + Serialize + DeserializeOwned> Slot<S> {
    pub(crate) fn create(fs: &Arc<dyn Fs>, state: S) -> AnyResult {
        let slot = Self { fs: Arc::clone(fs), active: Commit { sequence: 0, state, results: BTreeMap::new() } };
        slot.write(&slot.active)?;
        slot.point_at(0)
    }

    pub(crate) fn open(fs: &Arc<dyn Fs>) -> AnyResult<Self> {
        // A killed process may have switched the pointer without syncing it, and what is shown must stay.
        fs.sync_dir(Path::new("."))?;
        let sequence = unseal(&fs.read(POINTER)?)?;
        Ok(Self { fs: Arc::clone(fs), active: unseal(&fs.read(file_name(sequence))?)? })
    }

    /// Applies an operation unless it has been applied, and returns its result. `step` hears each of the eight steps.
    pub(crate) fn commit(
        &mut self,
        id: &str,
        step: impl Fn(&str),
        apply: impl FnOnce(&mut S) -> Result<String, String>,
    ) -> AnyResult<String> {
        step("validate");
        if unseal::<u64>(&self.fs.read(POINTER)?)? != self.active.sequence {
            return Err("the slot has moved on; open it again".into());
        }
        step("deduplicate");
        if let Some(result) = self.active.results.get(id) {
            return Ok(result.clone());
        }
        step("build");
        let mut next = Commit { sequence: self.active.sequence + 1, ..self.active.clone() };
        let result = apply(&mut next.state)?;
        step("journal");
        next.results.insert(id.to_owned(), result.clone());
        step("write");
        self.write(&next)?;
        step("read-back");
        unseal::<Commit<S>>(&self.fs.read(file_name(next.sequence))?)?;
        step("switch");
        self.point_at(next.sequence)?;
        self.active = next;
        step("rotate");
        if let Some(oldest) = self.active.sequence.checked_sub(BACKUPS + 1) {
            // The commit is durable, so a backup that stays too long is no failure.
            let _ = self.fs.remove_file(file_name(oldest).as_ref());
        }
        Ok(result)
    }

    fn write(&self, commit: &Commit<S>) -> AnyResult {
        self.write_synced(&file_name(commit.sequence), &seal(commit)?)?;
        Ok(self.fs.sync_dir(Path::new("."))?)
    }

    fn point_at(&self, sequence: u64) -> AnyResult {
        self.write_synced("active.tmp", &seal(&sequence)?)?;
        self.fs.rename(Path::new("active.tmp"), Path::new(POINTER))?;
        Ok(self.fs.sync_dir(Path::new("."))?)
    }

    fn write_synced(&self, name: &str, bytes: &[u8]) -> AnyResult {
        let mut file = self.fs.create(name)?;
        file.write_all(bytes)?;
        Ok(file.sync_all()?)
    }
}

fn file_name(sequence: u64) -> String {
    format!("commit-{sequence}")
}

fn checks(payload: &[u8]) -> Vec<u8> {
    [&crc32fast::hash(payload).to_le_bytes()[..], &Sha256::digest(payload)].concat()
}

fn seal(value: &impl Serialize) -> AnyResult<Vec<u8>> {
    let payload = postcard::to_stdvec(value)?;
    Ok([checks(&payload), payload].concat())
}

fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> AnyResult<T> {
    match bytes.split_at_checked(36) {
        Some((stored, payload)) if stored == checks(payload) => Ok(postcard::from_bytes(payload)?),
        _ => Err("a checksum is wrong".into()),
    }
}
