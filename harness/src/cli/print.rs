//! Printing that drops colour where it is not wanted, and carries on when the reader has gone, as `head` does.

use std::io::Write;

use anstyle::AnsiColor;
use lastwrite_reports::text::visible;

use crate::support::RunError;

/// Results, on standard output.
pub(crate) fn out(text: &str) {
    let mut stdout = anstream::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

/// A line of progress or advice, on standard error.
pub(crate) fn note(line: &str) {
    let _ = anstream::stderr().write_all((visible(line) + "\n").as_bytes());
}

/// An error's text can quote what a program printed.
pub(super) fn error(error: &RunError) {
    let style = AnsiColor::Red.on_default().bold();
    let lines: Vec<_> = error.to_string().lines().map(|line| visible(&line.replace('\t', "    "))).collect();
    let _ = anstream::stderr().write_all(format!("{style}error:{style:#} {}\n", lines.join("\n")).as_bytes());
}
