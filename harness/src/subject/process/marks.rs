//! What a command's output and trace show about its marks, beyond the marks themselves.

use std::collections::BTreeSet;

use faultfs::engine::{Event, MarkKind, Op, spell, without_styles};
use lastwrite_recorder::parse_marks;
use memchr::memmem;

const SHOWN_CHARS: usize = 80;
/// A decorated mark has its `ACK` and its id within this much of its line.
const READ_BYTES: usize = 400;
const LOG_LEVELS: [&str; 7] = ["trace", "debug", "info", "notice", "warn", "warning", "log"];

fn is_ack(event: &Event) -> bool {
    matches!(&event.op, Op::Mark(mark) if mark.kind == MarkKind::Ack)
}

/// If no `ACK` was heard, the first line that was nearly one, and its stream. Only an `ACK` is looked for: without one
/// the other marks promise nothing, and their words are common in ordinary output.
pub(super) fn near_mark(events: &[Event], stdout: &[u8], stderr: &[u8]) -> Option<String> {
    if events.iter().any(is_ack) {
        return None;
    }
    near_acks(stdout, stderr, |_| true).next().map(|(_, told)| told)
}

/// A note, if a line was nearly the `ACK` of an operation for which none was heard, though others were.
pub(super) fn missed_ack(events: &[Event], stdout: &[u8], stderr: &[u8]) -> Option<String> {
    let id = |event: &'_ Event| match &event.op {
        Op::Mark(mark) if mark.kind == MarkKind::Ack => Some(mark.id.clone()),
        _ => None,
    };
    let heard: BTreeSet<_> = events.iter().filter_map(id).collect();
    // Threads that print together garble the stream, though each one's marks are heard.
    let is_no_mark = |line: &[u8]| memmem::find_iter(line, b"ACK").count() < 2 && parse_marks(line).is_empty();
    let mut near = (!heard.is_empty()).then(|| near_acks(stdout, stderr, is_no_mark))?;
    let is_unheard = |line: &str| {
        let mut words = line.split(|it: char| it.is_whitespace() || ":=,\"'()[]".contains(it));
        line.contains(|it: char| it.is_ascii_digit()) && !words.any(|word| heard.contains(word))
    };
    let (_, told) = near.find(|(line, _)| is_unheard(line))?;
    Some(format!("{told} is nearly a mark, and was not judged; print `ACK id` on a line of its own on standard output"))
}

/// Each line that is nearly an `ACK`, alone and with its stream. `is_eligible` picks the lines of standard output.
fn near_acks<'a>(
    stdout: &'a [u8],
    stderr: &'a [u8],
    is_eligible: fn(&[u8]) -> bool,
) -> impl Iterator<Item = (String, String)> + 'a {
    let lines = |output: &'a [u8]| {
        let lines = output.split(|byte| matches!(byte, b'\n' | b'\r'));
        lines.filter(|line| memchr::memchr2(b'K', b'k', line).is_some())
    };
    let out = lines(stdout).filter(move |line| is_eligible(line)).map(|line| (line, "standard output"));
    out.chain(lines(stderr).map(|line| (line, "standard error"))).filter_map(|(line, stream)| {
        let line = without_styles(&line[..line.len().min(READ_BYTES)]);
        let is_wide = [b"A\0C\0K", b"a\0c\0k"].iter().any(|word| memmem::find(&line, *word).is_some());
        let narrow: Vec<u8> =
            line.iter().copied().filter(|byte| !is_wide || !matches!(byte, 0 | 0xfe | 0xff)).collect();
        let text = spell(narrow.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&narrow).trim_ascii());
        let encoding = if is_wide { ", in UTF-16 or UTF-32," } else { "" };
        let told = is_nearly_an_ack(&text).then(|| format!("`{}`{encoding} on {stream}", short(&text)))?;
        Some((text, told))
    })
}

fn short(text: &str) -> String {
    text.char_indices().nth(SHOWN_CHARS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

/// A wrong yes withholds a pass, so the further a line is from `ACK id` in one way, the closer it must be in the others.
fn is_nearly_an_ack(line: &str) -> bool {
    let starts = line.to_ascii_lowercase().match_indices("ack").map(|(at, _)| at).collect::<Vec<_>>();
    starts.into_iter().any(|at| {
        let (before, word, after) = (&line[..at], &line[at..at + 3], &line[at + 3..]);
        let is_first = before.trim_start_matches('b').chars().all(|it| "\"'([<".contains(it)) && before != "b";
        let after = after.strip_prefix("ED").unwrap_or(after);
        let rest = after.trim_start_matches(|it| " \t:=,#-_\"'()[]>".contains(it));
        let (gap, mut words) = (&after[..after.len() - rest.len()], rest.split_whitespace());
        let Some(id) = words.next() else { return is_first && word == "ACK" };
        let others: Vec<_> = words.collect();
        let is_attribute = |word: &&str| ["class=", "hash=", "key=", "value="].iter().any(|it| word.starts_with(it));
        let (is_bare, has_digit) = (others.iter().all(is_attribute), id.contains(|it: char| it.is_ascii_digit()));
        let is_spaced = !gap.is_empty() && gap.trim().is_empty();
        let is_apart = is_spaced || gap.trim_end() == ":";
        match (word, is_first) {
            ("ACK", true) if is_apart => (is_spaced && before.is_empty()) || is_bare || has_digit,
            ("ACK", true) => is_bare && id.starts_with(|it: char| it.is_ascii_digit()),
            ("ACK", false) => is_apart && is_bare && (has_digit || is_spaced) && is_decoration(before),
            (_, true) => before.is_empty() && is_apart && is_bare && (has_digit || id.len() == 1 || !others.is_empty()),
            (_, false) => false,
        }
    })
}

/// Whether text is what a logger, a progress bar or an `echo` that knows no options puts before a message.
fn is_decoration(text: &str) -> bool {
    let is_part = |word: &str| {
        let is_level = LOG_LEVELS.iter().any(|level| word.eq_ignore_ascii_case(level));
        let is_stamp = word.starts_with(|it: char| it.is_ascii_digit()) || !word.contains(char::is_alphabetic);
        is_level || is_stamp || word.starts_with('[') || word.ends_with([':', ']']) || matches!(word, "-e" | "-n")
    };
    let is_progress = text.trim_end().ends_with("...") || text.trim_end().ends_with('%');
    // A word with no newline after it, or a spinner's backspace.
    let is_unfinished = text.ends_with(char::is_lowercase) || text.ends_with(r"\x08");
    is_progress
        || is_unfinished
        || (!text.ends_with(|it: char| it.is_alphanumeric() || "_-/".contains(it))
            && text.split_whitespace().all(is_part))
}

/// A note, if several `ACK`s all came when the disk had been left for good. Then none could have been seen to be early.
pub(super) fn acks_came_together(events: &[Event]) -> Option<String> {
    let uses_disk = |event: &Event| match &event.op {
        Op::Mark(_) | Op::Exit { .. } | Op::ClientExit { .. } => false,
        // The copy that `tee` keeps.
        Op::Write { data, .. } => memmem::find(data, b"ACK ").is_none(),
        _ => true,
    };
    let (before, after) = events.split_at(events.iter().position(is_ack)?);
    let acks = after.iter().filter(|event| is_ack(event)).count();
    (acks > 1 && !after.iter().any(uses_disk) && before.iter().any(uses_disk)).then(|| {
        format!(
            "all {acks} ACKs arrived together, after the last change, so one that was printed too early would not show; \
             unless they are one batch, flush each as it is printed, and keep pipes such as `| tee` off standard output"
        )
    })
}

/// Writes one text for another in every mark.
pub(super) fn replace_in_marks(events: &mut [Event], old: &[u8], new: &[u8]) {
    let (old, new) = (spell(old), spell(new));
    for event in events {
        let Op::Mark(mark) = &mut event.op else { continue };
        let writes = mark.writes.iter_mut().flat_map(|(key, value)| [key].into_iter().chain(value));
        for text in [&mut mark.id].into_iter().chain(&mut mark.hash).chain(writes).filter(|text| text.contains(&old)) {
            *text = text.replace(&old, &new);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_nearly_an_ack_is_shown() {
        for line in [
            "ack 1",
            "Ack op-1",
            "ack a",
            "ack save key=k value=v",
            "ack: 1",
            "ACK: 1",
            "ACK: save",
            "ACK:1",
            "ACK=1",
            "ACK1",
            "ACK",
            "ACKED 1",
            "[ACK] 1",
            "\"ACK 1\"",
            "b'ACK 1'",
            "('ACK', 1)",
            "-e ACK 1",
            "[INFO] ACK 1",
            "INFO:root:ACK 1 key=k",
            "2024-05-01T10:00:00Z  INFO store: ACK save",
            "saving...ACK 1",
            "doneACK 1",
        ] {
            let found = near_mark(&[], format!("backing up\n{line}\nack 2\n").as_bytes(), b"");
            assert_eq!(found, Some(format!("`{line}` on standard output")));
        }
        let on_stderr = near_mark(&[], b"", b"\x1b[1mACK save is done\x1b[m\r\n");
        assert_eq!(on_stderr.unwrap(), "`ACK save is done` on standard error");
        let wide: Vec<_> = "\u{feff}ACK 1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(near_mark(&[], &wide, b"").unwrap().starts_with("`ACK 1`, in UTF-16"));
        assert!(near_mark(&[], format!("ack 1 value={}", "é".repeat(9000)).as_bytes(), b"").unwrap().len() < 200);
    }

    #[test]
    fn ordinary_output_is_not_nearly_an_ack() {
        for line in [
            "BEGIN TRANSACTION;",
            "begin backup",
            "fail: no such table",
            "FAIL test_one",
            "STEP 1/3: FROM scratch",
            "acknowledged",
            "acknowledged 3",
            "ACKNOWLEDGEMENTS",
            "ack",
            "ack received",
            "ack 5 of the messages",
            "acks=1",
            "ack=1",
            "acked 100",
            "back 1",
            "pack 1",
            "ROLLBACK 1",
            "1 NACK 2",
            "ACK_TIMEOUT=5",
            "ACK-based flow control is on",
            "waiting for an ack from 2",
            "received ACK 1",
            "[INFO] ACK 5 from the peer",
            "[INFO] ack 1",
            "+ echo ACK 1",
            "{\"ack\": 1}",
            "10:00:01.5 IP a.1 > b.2: Flags [.], ack 1, win 512, length 0",
            "1 0.01 10.0.0.1 TCP 80 [SYN, ACK] Seq=0 Ack=1",
            "1 0.01 [ACK] Seq=1",
        ] {
            assert_eq!(near_mark(&[], line.as_bytes(), line.as_bytes()), None);
        }
    }
}
