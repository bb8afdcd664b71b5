//! Cuts a program's output to a size that leaves the rest of a finding on the screen.

/// The lines kept at each end. A traceback has its point at the end, and a panic at the start.
const LINES_AT_EACH_END: usize = 6;
/// The characters kept at each end of a line.
const CHARS_AT_EACH_END: usize = 100;

pub(super) fn brief(text: &str) -> String {
    let line = |line: &str| {
        let characters = line.chars().map(String::from).collect();
        without_middle(characters, CHARS_AT_EACH_END, |_| "...".to_owned()).concat()
    };
    without_middle(text.lines().map(line).collect(), LINES_AT_EACH_END, |lines| format!("... {lines} more")).join("\n")
}

fn without_middle(mut parts: Vec<String>, kept: usize, gap: fn(usize) -> String) -> Vec<String> {
    if let left_out @ 4.. = parts.len().saturating_sub(2 * kept) {
        parts.splice(kept..kept + left_out, [gap(left_out)]);
    }
    parts
}
