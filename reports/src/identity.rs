//! When two findings are one bug, and that bug's id. The harness and `merge` must agree, so the rule lives here.

use twox_hash::XxHash3_128;

use crate::data::Finding;

/// The cause whose place spans several calls.
pub const NOT_ATOMIC: &str = "not-atomic";

/// The cause of a finding that diagnosis could not explain.
pub const UNKNOWN: &str = "unknown";

/// Whether two findings of one scenario are one bug.
pub fn is_same_bug(first: &Finding, second: &Finding) -> bool {
    (&first.invariant, &first.cause) == (&second.invariant, &second.cause)
        && is_one_spot(&first.cause, [first, second].map(|finding| (&*finding.place, &*finding.site)))
}

/// Whether two findings, of any invariants, come from one mistake: they have one cause at one spot, and one remedy.
///
/// The reader is told of them together. Each keeps its own id, so that allowing one invariant changes no other finding.
pub fn is_same_mistake(first: &Finding, second: &Finding) -> bool {
    let remedies = [first, second].map(|finding| finding.fix.as_ref().map(|fix| &fix.remedy));
    first.cause == second.cause
        && first.cause != UNKNOWN
        && !first.place.is_empty()
        && remedies[0] == remedies[1]
        && is_one_spot(&first.cause, [first, second].map(|finding| (&*finding.place, &*finding.site)))
}

/// Whether two places, each with its source line if that is known, are one spot in a program. Lines decide where
/// there are any, but a change that is not atomic spans several.
pub fn is_one_spot(cause: &str, [(place, site), (other_place, other_site)]: [(&str, &str); 2]) -> bool {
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
pub struct Ids(Vec<Finding>);

impl Ids {
    /// Gives a finding the id of the same bug if there was one, and otherwise a new one.
    pub fn assign(&mut self, scenario: &str, finding: &mut Finding) {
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
pub fn short_hash(words: &[&str]) -> String {
    format!("{:010x}", XxHash3_128::oneshot(words.join("\0").as_bytes()) >> 88)
}
