//! `report.json` on disk. A crash while it is written leaves the old report or the new one.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::data::{FORMAT, Report};

/// The name of the report in an output directory.
pub const FILE_NAME: &str = "report.json";

/// Why a report could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum FileError {
    #[error("cannot read {path:?}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {path:?}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{path:?} is cut short; copy it again, or repeat the run")]
    Truncated { path: PathBuf },
    #[error("{path:?} is not a lastwrite report: {cause}")]
    Foreign { path: PathBuf, cause: String },
    #[error("{path:?} has format {format}, and this version reads up to {FORMAT}; upgrade lastwrite")]
    Newer { path: PathBuf, format: u32 },
}

impl Report {
    /// Reads a report, from the file itself or from the directory that holds it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let path = path.as_ref();
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let bytes = fs::read(&path).map_err(|cause| FileError::Read { path: path.clone(), cause })?;
        let refuse = |error: serde_json::Error| match error.is_eof() {
            true => FileError::Truncated { path: path.clone() },
            false => FileError::Foreign { path: path.clone(), cause: error.to_string() },
        };
        match serde_json::from_slice(&bytes).map_err(refuse)? {
            Header { format } if format > FORMAT => Err(FileError::Newer { path, format }),
            _ => serde_json::from_slice(&bytes).map_err(refuse),
        }
    }

    /// Writes `report.json` in `dir`, atomically and durably, and returns its path.
    pub fn write(&self, dir: impl AsRef<Path>) -> Result<PathBuf, FileError> {
        let path = dir.as_ref().join(FILE_NAME);
        let json = serde_json::to_string_pretty(self).map_err(io::Error::from);
        match json.and_then(|json| write_durably(&path, (json + "\n").as_bytes())) {
            Ok(()) => Ok(path),
            Err(cause) => Err(FileError::Write { path, cause }),
        }
    }
}

/// Replaces a file all at once, making its directory if need be. On return a power cut can no longer undo it.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let dir = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let missing = dir.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(dir)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    dir.ancestors().take(missing + 1).try_for_each(|changed| File::open(changed)?.sync_all())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reason, ScenarioReport, Verdict};

    fn scenario(verdict: Verdict) -> ScenarioReport {
        ScenarioReport { name: "save".into(), verdict, ..Default::default() }
    }

    #[test]
    fn a_report_replaces_the_last_and_reads_back() {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().join("a/b");
        Report::new(1, vec![], vec![]).write(&dir).unwrap();
        let report = Report::new(u64::MAX, vec![scenario(Verdict::Fail)], vec![]);
        let path = report.write(&dir).unwrap();
        assert_eq!(Report::read(&dir).unwrap(), report);
        assert_eq!(Report::read(&path).unwrap().seed, "18446744073709551615");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }

    #[test]
    fn a_bad_report_is_refused_with_its_cause() {
        let temp = tempfile::tempdir().unwrap();
        for (json, cause) in [
            (r#"{"format": 1, "verd"#, "cut short"),
            ("", "cut short"),
            (r#"{"tests": 3}"#, "not a lastwrite report"),
            (r#"{"format": 1}"#, "not a lastwrite report"),
            (r#"{"format": 2, "verdict": {}}"#, "upgrade lastwrite"),
        ] {
            fs::write(temp.path().join(FILE_NAME), json).unwrap();
            let message = Report::read(temp.path()).unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains(FILE_NAME), "{json}: {message}");
        }
    }

    #[test]
    fn the_verdict_is_the_worst() {
        use Verdict::*;
        let verdict = |verdicts: &[Verdict], reasons: usize| {
            Report::new(0, verdicts.iter().copied().map(scenario).collect(), vec![Reason::default(); reasons]).verdict
        };
        assert_eq!(verdict(&[], 0), Inconclusive);
        assert_eq!(verdict(&[NotApplicable], 0), NotApplicable);
        assert_eq!(verdict(&[NotApplicable, Pass], 0), Pass);
        assert_eq!(verdict(&[Pass], 1), Inconclusive);
        assert_eq!(verdict(&[Inconclusive, Fail, Pass], 1), Fail);
    }
}
