//! One bug: what broke, the calls that led to it, and the command that shows it again.

use anstyle::Style;

use super::layout::{BOLD, Cell, DIM, RED, YELLOW, count, headline, labelled, table};
use crate::data::{Finding, StoryLine};

/// A finding, with the names of the faults that show it.
pub fn finding(finding: &Finding, faults: &[&str]) -> String {
    let mut facts = labelled("output", &finding.output);
    facts.extend(finding.notes.iter().flat_map(|note| labelled("note", note)));
    if finding.cause != "unknown" {
        facts.extend(labelled("cause", &finding.cause));
    }
    if finding.count > 1 {
        let fault = faults.first().filter(|_| faults.len() > 1).map(|fault| format!(" on {fault}"));
        facts.extend(labelled("seen", &format!("in {}{}", count(finding.count, "state"), fault.unwrap_or_default())));
    }
    facts.extend(replay(finding));
    let mut parts = vec![title("FAIL", RED, finding, faults), story(&finding.story), table(2, &facts)];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// A finding of an invariant that the user allows.
pub(super) fn waived(finding: &Finding, faults: &[&str]) -> String {
    title("WAIVED", YELLOW, finding, faults) + &table(2, replay(finding).as_slice())
}

fn title(word: &str, style: Style, finding: &Finding, faults: &[&str]) -> String {
    let cells = vec![Cell::styled(word, style), Cell::styled(&finding.invariant, BOLD), Cell::new(&finding.message)];
    headline(cells, faults)
}

/// Always one line, so that what is copied is what was seen.
fn replay(finding: &Finding) -> Option<Vec<Cell>> {
    (!finding.replay.is_empty()).then(|| vec![Cell::styled("replay", BOLD), Cell::new(&finding.replay)])
}

fn story(lines: &[StoryLine]) -> String {
    let digits = lines.iter().filter_map(|line| line.number).max().unwrap_or(0).to_string().len();
    let row = |line: &StoryLine| {
        let number = line.number.map(|number| format!("{number:>digits$}")).unwrap_or_default();
        let number = Cell::styled(number, DIM).at_least(digits);
        if line.number.is_none() && [&line.detail, &line.fate, &line.site].iter().all(|part| part.is_empty()) {
            return vec![number, Cell::styled(&line.what, BOLD)];
        }
        let detail = Cell::new(&line.detail);
        let width = detail.width() + 1;
        let fate = Cell::styled(&line.fate, RED).at_least(if line.fate.is_empty() { 0 } else { 6 });
        vec![number, Cell::new(&line.what), detail.at_least(width), fate, Cell::styled(&line.site, DIM)]
    };
    table(4, &lines.iter().map(row).collect::<Vec<_>>())
}
