//! The release gate. It goes by each fault's own record and the plan, never by a report's overall verdict alone.

mod policy;
mod rules;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

pub use self::policy::{Commit, Policy, PolicyError};
use crate::data::{Report, Verdict};
use crate::file::{self, FileError};
use crate::text::visible;

/// The decision on one report, and what it rests on.
#[derive(Debug)]
pub struct Signoff {
    pub(crate) report: Report,
    pub(crate) checks: Vec<Check>,
    /// Each file's name and SHA-256, with the report first.
    pub(crate) evidence: Vec<(String, String)>,
    pub(crate) policy: Option<(String, String)>,
    /// Each waiver's subject, reason, last day, and how many findings it covered.
    pub(crate) waivers: Vec<[String; 4]>,
    pub(crate) decided: String,
    page: PathBuf,
}

/// One rule, and whatever breaks it.
#[derive(Debug)]
pub(crate) struct Check {
    pub(crate) rule: String,
    pub(crate) breaches: Vec<String>,
    /// `Fail` if a breach shows something wrong, and `Inconclusive` if it shows too little.
    when_broken: Verdict,
}

impl Signoff {
    /// Judges the report at `path`, a file or its directory, at the time `now`.
    pub fn decide(path: &Path, policy: &Policy, now: SystemTime) -> Result<Self, FileError> {
        let path = file::locate(path);
        // The bytes that are hashed are the bytes that are judged.
        let bytes = file::read(&path)?;
        let report = Report::parse(&bytes, &path)?;
        let mut evidence = vec![(path.file_name().unwrap_or_default().to_string_lossy().into_owned(), sha256(&bytes))];
        let mut unreadable = Vec::new();
        for case in report.cases() {
            match file::read(&file::case_path(&path, case)?) {
                Ok(bytes) => evidence.push((case.to_owned(), sha256(&bytes))),
                Err(error) => unreadable.push(error.to_string()),
            }
        }
        let mut checks = rules::checks(&report, policy, now);
        checks.push(Check::lacking("Every case file that the report names is present", unreadable));
        Ok(Self {
            checks,
            evidence,
            policy: policy.source.clone(),
            waivers: rules::waivers(&report, policy),
            decided: humantime::format_rfc3339_seconds(now).to_string(),
            page: path.with_file_name(file::SIGNOFF_PAGE_NAME),
            report,
        })
    }

    /// `Pass` if it is accepted, `Fail` if something is wrong, and `Inconclusive` if only evidence is lacking.
    pub fn verdict(&self) -> Verdict {
        let broken = self.checks.iter().filter(|check| !check.breaches.is_empty());
        broken.map(|check| check.when_broken).max().unwrap_or(Verdict::Pass)
    }

    /// Writes the page, by default beside the report, and returns its path.
    pub fn write(&self, path: Option<&Path>) -> Result<PathBuf, FileError> {
        let path = path.unwrap_or(&self.page).to_owned();
        file::write(&path, self.html().as_bytes()).map(|()| path)
    }

    /// As a terminal shows it.
    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for Check { rule, breaches, .. } in &self.checks {
            lines.push(format!("{:9}{rule}", if breaches.is_empty() { "met" } else { "NOT MET" }));
            lines.extend(breaches.iter().map(|breach| format!("           {breach}")));
        }
        let waivers = self.waivers.iter();
        lines.extend(
            waivers.map(|[what, why, day, used]| format!("waiver   {what}, until {day}, covers {used}: {why}")),
        );
        lines.extend(self.report.left_out().iter().map(|gap| format!("untested {}", gap.what)));
        let (name, hash) = &self.evidence[0];
        lines.extend([String::new(), format!("{}  {name} has SHA-256 {hash}", self.word().to_uppercase())]);
        lines.iter().map(|line| visible(line) + "\n").collect()
    }

    pub(crate) fn word(&self) -> &'static str {
        let has_findings = self.report.faults().any(|fault| !(fault.findings.is_empty() && fault.waived.is_empty()));
        match self.verdict() {
            Verdict::Pass if has_findings => "Accepted with waivers",
            Verdict::Pass => "Accepted",
            _ => "Refused",
        }
    }
}

impl Check {
    fn wrong(rule: impl Into<String>, breaches: impl IntoIterator<Item = String>) -> Self {
        Self { rule: rule.into(), breaches: breaches.into_iter().collect(), when_broken: Verdict::Fail }
    }

    fn lacking(rule: impl Into<String>, breaches: impl IntoIterator<Item = String>) -> Self {
        Self { when_broken: Verdict::Inconclusive, ..Self::wrong(rule, breaches) }
    }
}

/// The SHA-256 of some bytes, as `sha256sum` prints it.
pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
