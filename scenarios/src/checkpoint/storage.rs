//! One tool's storage in one playthrough. It takes no playthrough, shows no path, and no key leads out of it.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use crate::folder::Folder;

const KEY_BYTES: usize = 100;

pub(super) struct ToolStorage(Folder);

impl ToolStorage {
    /// Writes nothing.
    pub(super) fn bind(playthrough: &Folder, tool: &str) -> Result<Self> {
        Ok(Self(playthrough.child(format!("tool+{}", file_name(tool)?))))
    }

    pub(super) fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(read_json(&self.0, &file_name(key)?)?)
    }

    pub(super) fn write(&self, key: &str, value: &impl Serialize) -> Result {
        Ok(write_json(&self.0, &file_name(key)?, value)?)
    }

    pub(super) fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let keys = self.0.names()?.into_iter().map(|name| name.replace('+', "/"));
        Ok(keys.filter(|key| key.starts_with(prefix)).collect())
    }

    pub(super) fn delete(&self, key: &str) -> Result {
        Ok(self.0.remove(&file_name(key)?)?)
    }
}

/// No two keys share a name, even where the filesystem ignores case, and no name has a dot or a slash.
fn file_name(key: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    let is_valid = key.len() <= KEY_BYTES && key.split('/').all(|part| !part.is_empty() && part.bytes().all(is_plain));
    is_valid.then(|| key.replace('/', "+")).ok_or(Error::InvalidKey)
}

pub(super) fn read_json<T: DeserializeOwned>(folder: &Folder, name: &str) -> io::Result<Option<T>> {
    Ok(folder.read(name)?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
}

pub(super) fn write_json(folder: &Folder, name: &str, value: &impl Serialize) -> io::Result<()> {
    folder.replace(name, &serde_json::to_vec(value)?)
}
