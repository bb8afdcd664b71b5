//! Snapshots, `snap.N`, and the file `CURRENT`, which says which one counts and where the log goes on from it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};

use crate::bugs::{Bug, has};
use crate::dir;
use crate::record::{self, Stored};

pub type Table = BTreeMap<String, Stored>;

#[derive(Clone, Copy, Default)]
pub struct Current {
    pub snapshot: u64,
    pub keys: u64,
    /// The last record that the snapshot holds.
    pub sequence: u64,
    pub first_segment: u64,
}

impl Current {
    pub fn read() -> io::Result<Self> {
        let text = fs::read_to_string("CURRENT")?;
        match text.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[snapshot, keys, sequence, first_segment]) => Ok(Self { snapshot, keys, sequence, first_segment }),
            _ => Err(io::Error::other("CURRENT is damaged")),
        }
    }

    /// Replaces `CURRENT`. The caller syncs the directory.
    pub fn write(self) -> io::Result<()> {
        let text = format!("{} {} {} {}\n", self.snapshot, self.keys, self.sequence, self.first_segment);
        let appends = has(Bug::LeftoverTemporaryKept);
        let mut file =
            File::options().create(true).write(true).append(appends).truncate(!appends).open("CURRENT.tmp")?;
        file.write_all(text.as_bytes())?;
        if has(Bug::CurrentRenamedEarly) {
            dir::rename("CURRENT.tmp", "CURRENT")?;
            return file.sync_all();
        }
        file.sync_all()?;
        dir::rename("CURRENT.tmp", "CURRENT")
    }

    pub fn load(self) -> io::Result<Table> {
        let (records, _) = record::decode(&fs::read(format!("snap.{}", self.snapshot))?)?;
        if records.len() as u64 != self.keys {
            return Err(io::Error::other("the snapshot is damaged"));
        }
        Ok(records.into_iter().map(|record| (record.key, record.value)).collect())
    }

    /// Writes the snapshot that this will name.
    pub fn save(self, table: &Table) -> io::Result<File> {
        let bytes: Vec<_> = table.iter().flat_map(|(key, value)| record::encode(self.sequence, key, value)).collect();
        let file = dir::create(&format!("snap.{}", self.snapshot), &bytes)?;
        if !has(Bug::SnapshotSyncedLate) {
            file.sync_all()?;
        }
        dir::sync().map(|()| file)
    }
}
