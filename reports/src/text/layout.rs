//! Styles, numbers and columns. Text enters a [`Cell`] only through [`visible`].

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::data::Verdict;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default().bold();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// A wider cell pushes its own row along, and not the whole column.
const WIDEST_COLUMN: usize = 60;

pub(super) fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Fail => RED,
        Verdict::Inconclusive => YELLOW,
        Verdict::Pass => AnsiColor::Green.on_default().bold(),
        Verdict::NotApplicable => DIM,
    }
}

/// One line of text, with whatever would move the cursor, restyle or reorder it spelled out as an escape.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// As [`visible`], but it keeps lines and tabs. The result has only characters that XML allows.
pub(crate) fn visible_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(visible).collect::<Vec<_>>().join("\t");
    text.split('\n').map(line).collect::<Vec<_>>().join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// A number of things, such as `1 state` or `20,000 states`.
pub fn count(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A number with commas, such as `20,000`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

#[derive(Clone, Default)]
pub(super) struct Cell {
    text: String,
    style: Style,
    least_width: usize,
}

impl Cell {
    pub(super) fn new(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new())
    }

    pub(super) fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: visible(text.as_ref()), style, least_width: 0 }
    }

    pub(super) fn verdict(verdict: Verdict) -> Self {
        Self::styled(verdict.name(), style_of(verdict))
    }

    pub(super) fn at_least(self, least_width: usize) -> Self {
        Self { least_width, ..self }
    }

    pub(super) fn width(&self) -> usize {
        self.text.width().max(self.least_width)
    }
}

/// Rows in columns two spaces apart. A row's last cell runs on, and a column that is empty throughout is left out.
pub(super) fn table(indent: usize, rows: &[Vec<Cell>]) -> String {
    let filled = |row: &[Cell]| row.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |last| last + 1);
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(&row[..row.len().saturating_sub(1)]) {
            *width = cell.width().min(WIDEST_COLUMN).max(*width);
        }
    }
    let mut out = String::new();
    for row in rows {
        let mut gap = indent;
        for (Cell { text, style, .. }, width) in row[..filled(row)].iter().zip(&widths) {
            if !text.is_empty() {
                out += &format!("{}{style}{text}{style:#}", " ".repeat(std::mem::take(&mut gap)));
            }
            if *width > 0 {
                gap += width.saturating_sub(text.width()) + 2;
            }
        }
        out.push('\n');
    }
    out
}

/// Rows for a label and its text, which may have several lines or none.
pub(super) fn labelled(label: &str, text: &str) -> Vec<Vec<Cell>> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    let row = |(label, line): (&str, &str)| vec![Cell::styled(label, BOLD), Cell::new(line.replace('\t', "    "))];
    labels.zip(text.trim_end().lines()).map(row).collect()
}

/// A list after a label, on as many lines as it takes. No item is split, so that an option can be copied.
pub(super) fn wrapped(label: &str, items: &[String]) -> Vec<String> {
    /// With the verdict before it, a line fits in 100 columns.
    const WIDTH: usize = 94;
    let mut lines = Vec::<String>::new();
    for (index, item) in items.iter().enumerate() {
        let item = format!("{item}{}", if index + 1 < items.len() { "," } else { "" });
        match lines.last_mut() {
            Some(line) if line.width() + 1 + item.width() <= WIDTH => *line += &format!(" {item}"),
            Some(_) => lines.push(" ".repeat(label.width()) + &item),
            None => lines.push(format!("{label}{item}")),
        }
    }
    lines
}

/// A line such as `FAIL  durability  it was lost      on ext4, posix`.
pub(super) fn headline(mut cells: Vec<Cell>, faults: &[&str]) -> String {
    const FAULTS_COLUMN: usize = 64;
    if !faults.is_empty() {
        let used = cells.iter().rev().skip(1).map(|cell| cell.width() + 2).sum::<usize>() + 2;
        let last = cells.pop().unwrap_or_default().at_least(FAULTS_COLUMN.saturating_sub(used));
        cells.extend([last, Cell::new(format!("on {}", faults.join(", ")))]);
    }
    table(0, &[cells])
}
