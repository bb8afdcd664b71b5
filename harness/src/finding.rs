//! Findings as a report lists them: one for each bug, with an id that is the same under every fault and on every run.

use lastwrite_reports::Finding;
pub(crate) use lastwrite_reports::identity::{Ids, is_one_spot, is_same_bug, short_hash};

use crate::case::Case;
use crate::engine::{Session, Suspect};

/// The longest input that a finding shows, in characters.
const INPUT_SHOWN: usize = 2_000;

/// What can be said of a violation before any diagnosis.
pub(crate) fn plain(session: &Session<'_>, suspect: &Suspect) -> Finding {
    let job = session.job;
    let mut finding = Finding::default();
    (finding.invariant, finding.message) = (suspect.violation.invariant.clone(), suspect.violation.message.clone());
    finding.count = suspect.states.len().max(1) as u64;
    finding.seed = job.settings.seed().to_string();
    finding.output.clone_from(&suspect.output);
    if let Some(Ok(input)) = job.closures().and_then(|closures| Some(closures.describe_input.as_ref()?(&job.input))) {
        let more = if input.chars().count() > INPUT_SHOWN { "..." } else { "" };
        finding.notes.push(format!("input: {input:.INPUT_SHOWN$}{more}"));
    }
    if finding.invariant == crate::judge::HASH && session.baseline.standard.history.is_one_operation() {
        finding.notes.push(
            "with no ACK the workload is one operation; if it commits more than once, print ACK after each".to_owned(),
        );
    }
    finding
}

/// Adds a finding to those of one fault, or its count to that of the same bug.
pub(crate) fn add(findings: &mut Vec<(Finding, Case)>, finding: Finding, case: Case) {
    match findings.iter_mut().find(|(known, _)| is_same_bug(known, &finding)) {
        Some((known, _)) => known.count += finding.count,
        None => findings.push((finding, case)),
    }
}
