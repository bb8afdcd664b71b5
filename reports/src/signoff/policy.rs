//! Policy files: what a release asks of a report beyond a pass. A key that is not understood is an error.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use globset::{Glob, GlobMatcher};
use serde::Deserialize;

use crate::data::Finding;
use crate::text::unseen_character_remedy;

const MOST_BYTES: u64 = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// The keys of [`Policy`] that are no tables.
const WHOLE_POLICY_KEYS: [&str; 6] = ["scenarios", "faults", "min-states", "min-seeds", "commit", "max-age"];

/// Why a policy cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the policy {path:?}: {cause}")]
pub struct PolicyError {
    path: PathBuf,
    cause: String,
}

/// What a release requires. The default requires only a complete pass.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Policy {
    pub(super) scenarios: Vec<Pattern>,
    pub(super) faults: Vec<FaultName>,
    pub(super) min_states: Option<u64>,
    pub(super) min_seeds: Option<u64>,
    pub(super) require: Vec<Requirement>,
    pub(super) rpo: BTreeMap<String, RpoLimit>,
    pub(super) commit: Option<Commit>,
    pub(super) max_age: Option<Span>,
    pub(super) waiver: Vec<Waiver>,
    /// The file's name and SHA-256.
    #[serde(skip)]
    pub(super) source: Option<(String, String)>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Requirement {
    pub(super) scenario: Pattern,
    #[serde(default)]
    pub(super) faults: Vec<FaultName>,
    pub(super) min_states: Option<u64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Waiver {
    pub(super) scenario: Pattern,
    pub(super) invariant: Words,
    pub(super) fault: Option<FaultName>,
    pub(super) id: Option<Words>,
    pub(super) reason: Words,
    pub(super) expires: Day,
}

impl Policy {
    /// Reads a TOML file.
    pub fn read(path: &Path) -> Result<Self, PolicyError> {
        let refuse = |cause: &dyn std::fmt::Display| PolicyError { path: path.to_owned(), cause: cause.to_string() };
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| refuse(&error))? as u64 > MOST_BYTES {
            return Err(refuse(&"it is over the limit of 1 MiB"));
        }
        let text = str::from_utf8(&bytes).map_err(|_| refuse(&"it is not UTF-8 text; save it as UTF-8"))?;
        // More likely a failed copy than a wish to require nothing.
        if text.trim().is_empty() {
            return Err(refuse(&"it is empty; add a rule, or leave out --policy"));
        }
        let policy: Self = toml::from_str(text).map_err(|error| refuse(&explain(&error, text)))?;
        // Below `[rpo]` this would pass for a class, and the rule that was meant would be lost.
        if policy.rpo.contains_key("max-age") {
            return Err(refuse(&"max-age is under [rpo]; move it above the first [table]"));
        }
        Ok(Self { source: Some((path.to_string_lossy().into_owned(), super::sha256(&bytes))), ..policy })
    }

    /// Requires this commit, in place of the file's. A file cannot name the commit that holds it.
    pub fn require_commit(&mut self, commit: Commit) {
        self.commit = Some(commit);
    }
}

/// The parser's own text does not explain a character that cannot be seen, or a key that a table has swallowed.
fn explain(error: &toml::de::Error, text: &str) -> String {
    let span = error.span().unwrap_or_default();
    let is_misplaced = text.get(span.clone()).is_some_and(|key| WHOLE_POLICY_KEYS.contains(&key));
    let misplaced = || is_misplaced.then(|| "keys of the whole policy go above the first [table]".to_owned());
    let hint = unseen_character_remedy(text, span.start).or_else(misplaced).unwrap_or_default();
    format!("{error}{hint}").trim_end().to_owned()
}

impl Waiver {
    pub(super) fn covers(&self, scenario: &str, fault: &str, finding: &Finding) -> bool {
        self.scenario.matches(scenario)
            && self.invariant.0 == finding.invariant
            && self.fault.as_ref().is_none_or(|only| only.0 == fault)
            && self.id.as_ref().is_none_or(|only| only.0 == finding.id)
    }
}

/// A scenario's name, or a glob of names.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(GlobMatcher);

impl Pattern {
    pub(super) fn text(&self) -> &str {
        self.0.glob().glob()
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        self.text() == name || self.0.is_match(name)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let glob = Glob::new(&text).map_err(|error| format!("{error}; write it like \"campaign/*\""))?;
        Ok(Self(glob.compile_matcher()))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct FaultName(pub(super) String);

impl TryFrom<String> for FaultName {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match crate::ALL_FAULTS.contains(&&*text) {
            true => Ok(Self(text)),
            false => Err(format!("unknown fault {text:?}; use one of: {}", crate::ALL_FAULTS.join(", "))),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Words(pub(super) String);

impl TryFrom<String> for Words {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("this cannot be empty") } else { Ok(Self(text.trim().to_owned())) }
    }
}

/// A commit's hash, or its first 7 or more digits.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Commit(pub(super) String);

impl TryFrom<String> for Commit {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().to_ascii_lowercase();
        let is_hash = (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then_some(Self(text)).ok_or("a commit is 7 to 64 hexadecimal digits, as `git rev-parse HEAD` prints")
    }
}

impl From<Commit> for String {
    fn from(commit: Commit) -> Self {
        commit.0
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Span(pub(super) Duration);

impl TryFrom<String> for Span {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let refuse =
            |_| format!("{text:?} is not a duration; give a number with its unit, such as \"500ms\" or \"7d\"");
        humantime::parse_duration(text.trim()).map(Self).map_err(refuse)
    }
}

/// The most that a class may lose or, with none, that it must not survive.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct RpoLimit(pub(super) Option<Duration>);

impl TryFrom<String> for RpoLimit {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        if text.trim() == "ephemeral" { Ok(Self(None)) } else { Span::try_from(text).map(|span| Self(Some(span.0))) }
    }
}

/// A day in UTC, as a TOML date or as text.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Day {
    pub(super) text: String,
    pub(super) end: SystemTime,
}

impl TryFrom<toml::Value> for Day {
    type Error = &'static str;
    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let text = match value {
            toml::Value::Datetime(date) => date.to_string(),
            other => other.as_str().unwrap_or_default().trim().to_owned(),
        };
        let start = humantime::parse_rfc3339(&format!("{text}T00:00:00Z"));
        Ok(Self {
            end: start.map_err(|_| "write a day as year-month-day with no time, such as 2030-01-31")? + DAY,
            text,
        })
    }
}
