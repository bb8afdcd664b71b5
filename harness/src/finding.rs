//! From a broken invariant and its witness to a finding that a person can read.

use lastwrite_reports::Finding;
use twox_hash::XxHash3_128;

use crate::case::Case;
use crate::engine::{Found, Session};
use crate::error::Result;
use crate::settings::Fault;

/// The finding, less where its case is saved, and that case.
pub(crate) fn describe(session: &Session<'_>, fault: Fault, found: Found) -> Result<(Finding, Case)> {
    let job = session.job;
    let mut finding = Finding::default();
    finding.id = short_hash(&[&job.scenario.name, &found.violation.invariant]);
    finding.cause = "unknown".to_owned();
    finding.count = found.states.len() as u64;
    finding.seed = job.settings.seed().to_string();
    finding.story = crate::story::tell(&found.witness, job.settings.switches());
    finding.output = found.output;
    if let Some(describe) = job.closures().and_then(|closures| closures.describe_input.as_ref()) {
        finding.notes.extend(describe(&job.input).map(|input| format!("input: {input}")));
    }
    if found.violation.invariant == crate::judge::HASH && session.baseline.standard.history.is_one_operation() {
        finding.notes.push(
            "with no ACK the workload is one operation; if it commits more than once, print ACK after each".to_owned(),
        );
    }
    let case = Case::new(session, fault, &finding.id, &found.violation, &found.witness);
    (finding.invariant, finding.message) = (found.violation.invariant, found.violation.message);
    Ok((finding, case))
}

/// A name for some words that is the same on every machine.
pub(crate) fn short_hash(words: &[&str]) -> String {
    format!("{:010x}", XxHash3_128::oneshot(words.join("\0").as_bytes()) >> 88)
}
