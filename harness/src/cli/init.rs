//! `init`: a scenario file to start from. It never replaces a file.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::Args;
use lastwrite_reports::text::visible;
use lastwrite_reports::{Verdict, shell};

use super::print;
use crate::support::{Result, RunError};

#[derive(Args)]
pub(super) struct Init {
    /// The file to write
    #[arg(value_name = "FILE.toml", default_value = "lastwrite.toml")]
    file: PathBuf,
}

impl Init {
    pub(super) fn run(self) -> Result<Verdict> {
        let path = &self.file;
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return Err(RunError::Invalid(format!("`run` would not take {path:?} for a file; end its name in .toml")));
        }
        let mut file = std::fs::File::create_new(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => RunError::Invalid(format!("{path:?} exists already; give another name")),
            _ => RunError::cannot(format_args!("create {path:?}"))(error),
        })?;
        file.write_all(include_bytes!("init.toml")).map_err(RunError::cannot(format_args!("write {path:?}")))?;
        let name = shell::path(path);
        print::out(&format!("wrote {name}; try it with: {} run {name}\n", visible(&super::program_name())));
        Ok(Verdict::Pass)
    }
}
