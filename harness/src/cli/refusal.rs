//! Why a value was refused. The command line says it in one line, and a scenario file shows the remedy apart.

use std::fmt;

#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) cause: String,
    /// Left out where the cause already says what would be accepted.
    pub(crate) remedy: Option<String>,
}

impl Refusal {
    pub(crate) fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: Some(remedy.into()) }
    }

    /// One sentence that says what would be accepted.
    pub(crate) fn rule(rule: impl Into<String>) -> Self {
        Self { cause: rule.into(), remedy: None }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.remedy.iter().try_for_each(|remedy| write!(out, "; {remedy}"))
    }
}

impl std::error::Error for Refusal {}
