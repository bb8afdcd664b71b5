//! The results, as a table of the manual.

use std::fs;

use crate::release::COMMIT;

/// One group of bugs.
pub struct Row {
    pub title: &'static str,
    pub bugs: usize,
    /// For today's build and then the earlier one, the states that each bug and seed took, if it was found.
    pub states: Vec<Vec<Option<u64>>>,
}

/// The states that each seed took.
pub fn each(states: &[Option<u64>]) -> String {
    states.iter().map(|states| format!("{:>5}", states.map_or("-".to_owned(), |it| it.to_string()))).collect()
}

pub fn render(rows: &[Row]) -> String {
    let tools = rows.first().map_or(0, |row| row.states.len());
    let of_tool = |tool: usize| rows.iter().flat_map(|row| row.states[tool].clone()).collect();
    let all =
        Row { title: "All", bugs: rows.iter().map(|row| row.bugs).sum(), states: (0..tools).map(of_tool).collect() };
    let line = |row: &Row| {
        let cells: String = (0..2).map(|tool| row.states.get(tool).map_or(" | |".to_owned(), |it| cells(it))).collect();
        format!("| {} | {} |{cells}\n", row.title, row.bugs)
    };
    let head = format!("| Needs | Bugs | Found | Median states | Found by {COMMIT} | Its median states |\n");
    head + "|---|---|---|---|---|---|\n" + &rows.iter().chain([&all]).map(line).collect::<String>()
}

/// The share found, and the median, in which a miss counts as more than any number of states.
fn cells(states: &[Option<u64>]) -> String {
    let mut found: Vec<_> = states.iter().flatten().collect();
    found.sort_unstable();
    let median = found.get(states.len() / 2).map_or("not found".to_owned(), ToString::to_string);
    format!(" {} of {}, {}% | {median} |", found.len(), states.len(), found.len() * 100 / states.len())
}

/// Replaces the table of a page.
pub fn update(page: &str, table: &str) {
    let mut text = fs::read_to_string(page).unwrap();
    let start = text.find("| Needs | Bugs |").expect("the page has the table");
    text.replace_range(start..=start + text[start..].find("\n\n").expect("text follows the table"), table);
    fs::write(page, text).unwrap();
}
