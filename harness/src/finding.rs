//! Findings as a report lists them: one for each bug, with an id that is the same under every fault and on every run.

use lastwrite_reports::Finding;
use twox_hash::XxHash3_128;

use crate::case::Case;
use crate::diagnose::cause::NOT_ATOMIC;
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

pub(crate) fn is_same_bug(first: &Finding, second: &Finding) -> bool {
    (&first.invariant, &first.cause) == (&second.invariant, &second.cause)
        && is_one_spot(&first.cause, [first, second].map(|finding| (&*finding.place, &*finding.site)))
}

/// Whether two places, each with its source line if that is known, are one spot in a program. Lines decide where
/// there are any, but a change that is not atomic spans several.
pub(crate) fn is_one_spot(cause: &str, [(place, site), (other_place, other_site)]: [(&str, &str); 2]) -> bool {
    if site.is_empty() || other_site.is_empty() {
        return place == other_place;
    }
    // The compiler and the debug information may start one path from different folders.
    let is_one_line =
        std::path::Path::new(site).ends_with(other_site) || std::path::Path::new(other_site).ends_with(site);
    is_one_line || (cause == NOT_ATOMIC && place == other_place)
}

/// Gives out the ids of one scenario. They hold no line number, so an edit elsewhere in a file leaves them alone.
#[derive(Default)]
pub(crate) struct Ids(Vec<Finding>);

impl Ids {
    pub(crate) fn assign(&mut self, scenario: &str, finding: &mut Finding) {
        if let Some(known) = self.0.iter().find(|known| is_same_bug(known, finding)) {
            return finding.id.clone_from(&known.id);
        }
        let words =
            |finding: &Finding| [finding.invariant.clone(), finding.cause.clone(), finding.place.clone()].join("\0");
        let namesakes = self.0.iter().filter(|known| words(known) == words(finding)).count();
        finding.id = short_hash(&[scenario, &words(finding), &namesakes.to_string()]);
        self.0.push(finding.clone());
    }
}

/// A name for some words that is the same on every machine.
pub(crate) fn short_hash(words: &[&str]) -> String {
    format!("{:010x}", XxHash3_128::oneshot(words.join("\0").as_bytes()) >> 88)
}
