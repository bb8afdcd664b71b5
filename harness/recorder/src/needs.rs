//! The outside programs that a scenario says it needs. A missing one is named with its package before anything runs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// The `PATH` on which every needed program is found. `needs` gives each program's Debian package.
pub fn search_path(needs: &BTreeMap<String, String>, path: &OsStr) -> Result<OsString> {
    let mut folders: Vec<_> = std::env::split_paths(path).collect();
    for (program, package) in needs {
        let name = Path::new(program).file_name().unwrap_or_default();
        let installed = program.starts_with('/').then(|| matches(Path::new(program)).pop()).flatten();
        match installed.as_deref().and_then(Path::parent) {
            Some(folder) => folders.insert(0, folder.into()),
            None if folders.iter().any(|folder| folder.join(name).is_file()) => {}
            None => return Err(Error::NotInstalled { program: name.into(), package: package.clone() }),
        }
    }
    std::env::join_paths(folders).map_err(Error::cannot("put a needed program on the PATH"))
}

/// The files at a path in which a `*` stands for any one folder, from the lowest version to the highest.
fn matches(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        found = match part == "*" {
            true => found.iter().flat_map(|folder| by_version(folder)).collect(),
            false => found.iter().map(|folder| folder.join(part)).collect(),
        };
    }
    found.retain(|path| path.is_file());
    found
}

fn by_version(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort_by_cached_key(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        (name.split(|it: char| !it.is_ascii_digit()).flat_map(str::parse).collect::<Vec<u64>>(), name)
    });
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_installed_version_goes_first_on_the_path() {
        let root = tempfile::tempdir().unwrap();
        for (version, program) in [("9.6", "db"), ("15", "db"), ("16", "client")] {
            std::fs::create_dir(root.path().join(version)).unwrap();
            std::fs::write(root.path().join(version).join(program), "").unwrap();
        }
        let needs = [(format!("{}/*/db", root.path().display()), "db-server".to_owned())].into();
        let expected = format!("{}/15:/bin", root.path().display());
        assert_eq!(search_path(&needs, "/bin".as_ref()).unwrap(), *expected);
    }

    #[test]
    fn a_program_that_is_not_at_its_path_may_be_on_the_path() {
        let needs = [("/nowhere/*/sh".to_owned(), "dash".to_owned())].into();
        assert_eq!(search_path(&needs, "/bin".as_ref()).unwrap(), "/bin");
        assert!(search_path(&needs, "/nowhere".as_ref()).unwrap_err().to_string().contains(r#"package "dash""#));
    }
}
