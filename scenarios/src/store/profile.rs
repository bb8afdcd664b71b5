//! The player's settings, in a file of their own, so that nothing wrong with them can touch a campaign.

use std::collections::BTreeMap;
use std::path::Path;

use faultfs::FsExt;
use serde::{Deserialize, Serialize};

use super::{Error, Result, Store, envelope, files};

const PROFILE: &str = "profile";
const SCHEMA: u32 = 1;

/// Settings that hold for every slot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// How many times they have been changed.
    pub revision: u64,
    /// Those that differ from the defaults, such as the language.
    pub settings: BTreeMap<String, String>,
}

impl Store {
    /// The profile, or the defaults if it is missing or damaged.
    pub fn profile(&self) -> Result<Profile> {
        match files::read_optional::<(u32, Profile)>(&self.fs, Path::new(PROFILE))? {
            Some((schema, _)) if schema > SCHEMA => Err(Error::Newer),
            read => Ok(read.map(|(_, profile)| profile).unwrap_or_default()),
        }
    }

    /// Changes one setting, durably.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let (path, mut profile) = (Path::new(PROFILE), self.profile()?);
        if profile.revision == 0 && self.fs.exists(path)? {
            self.fs.rename(path, &path.with_added_extension("bad"))?;
        }
        if profile.settings.insert(name.to_owned(), value.to_owned()).as_deref() == Some(value) {
            return self.settle_root();
        }
        profile.revision += 1;
        Ok(files::replace(&self.fs, path, &envelope::seal(&(SCHEMA, profile))?)?)
    }
}
