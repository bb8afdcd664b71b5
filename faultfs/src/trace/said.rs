//! Reads a line that a program printed. Marks and what recovery prints both go through here, so the same bytes give the
//! same words on both sides, and bytes that differ give words that differ.

use std::borrow::Cow;
use std::fmt::Write;

const ESC: u8 = 0x1b;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A line, or the part of one after a progress bar, that starts with a keyword.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Said {
    /// The keyword's place in the list that was given.
    pub keyword: usize,
    /// What follows it, as [`spell`] writes it, with no blanks at its ends.
    pub rest: String,
}

impl Said {
    /// All that a line says. A `\r` or an erased line starts it afresh, if a keyword follows.
    pub fn on(line: &[u8], keywords: &[&str]) -> Vec<Self> {
        let line = without_styles(line);
        let returns = line.iter().enumerate().filter(|(_, byte)| **byte == b'\r').map(|(at, _)| at + 1);
        let mut said = Vec::new();
        let (mut end, mut piece_end) = (line.len(), line.len());
        for start in returns.rev().chain([0]) {
            if let Some((keyword, rest)) = keyword_of(&line[start..piece_end], keywords) {
                said.push(Self { keyword, rest: spell_words(&line[piece_end - rest.len()..end]) });
                end = start;
            }
            piece_end = start;
        }
        said.reverse();
        said
    }

    /// The words after the keyword.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.rest.split([' ', '\t']).filter(|word| !word.is_empty())
    }
}

/// The keyword that comes first, if nothing that shows is before it, and what follows.
fn keyword_of<'a>(mut text: &'a [u8], keywords: &[&str]) -> Option<(usize, &'a [u8])> {
    loop {
        text = match text {
            [ESC, b'7' | b'8' | b'=' | b'>' | b'M', rest @ ..] | [0..=b' ' | 0x7f, rest @ ..] => rest,
            _ if text.starts_with(BYTE_ORDER_MARK) => &text[BYTE_ORDER_MARK.len()..],
            _ => match after_space(text) {
                Some(rest) => rest,
                None => break,
            },
        };
    }
    keywords.iter().enumerate().find_map(|(index, keyword)| {
        let rest = text.strip_prefix(keyword.as_bytes())?;
        Some((index, if rest.is_empty() { rest } else { after_space(rest)? }))
    })
}

/// What follows a first character that is any kind of space.
fn after_space(text: &[u8]) -> Option<&[u8]> {
    let first = text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next()?;
    first.is_whitespace().then(|| &text[first.len_utf8()..])
}

/// A `\r` at either end of a word is what is left of a line's end, as in `HAVE $(cat file-with-crlf)`.
fn spell_words(text: &[u8]) -> String {
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let mut spelled = String::with_capacity(text.len());
    for run in text.chunk_by(|first, second| is_blank(first) == is_blank(second)) {
        let is_kept = |byte: &u8| !matches!(byte, b'\r' | b'\n');
        if let (Some(first), Some(last)) = (run.iter().position(is_kept), run.iter().rposition(is_kept)) {
            spell_into(&run[first..=last], &mut spelled);
        }
    }
    spelled.trim_matches([' ', '\t']).to_owned()
}

/// Bytes as text that no other bytes give. What is not UTF-8 or would not show is written `\xNN`, and so is a backslash
/// that could be taken for the start of that.
pub fn spell(bytes: &[u8]) -> String {
    let mut spelled = String::with_capacity(bytes.len());
    spell_into(bytes, &mut spelled);
    spelled
}

fn spell_into(bytes: &[u8], spelled: &mut String) {
    let escape =
        |bytes: &[u8], spelled: &mut String| bytes.iter().for_each(|byte| _ = write!(spelled, "\\x{byte:02x}"));
    for chunk in bytes.utf8_chunks() {
        for (at, character) in chunk.valid().char_indices() {
            let from_here = &chunk.valid().as_bytes()[at..];
            let is_plain = match character {
                '\\' => {
                    !matches!(from_here, [_, b'x', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
                }
                ' '..='~' | '\t' => true,
                '\u{200b}' | '\u{feff}' => false,
                _ => !character.is_control() && !character.is_whitespace(),
            };
            if is_plain { spelled.push(character) } else { escape(&from_here[..character.len_utf8()], spelled) }
        }
        escape(chunk.invalid(), spelled);
    }
}

/// A line without the sequences that a program adds when it sees a terminal. One that erases the line, or goes back to
/// its start, becomes `\r`.
pub fn without_styles(line: &[u8]) -> Cow<'_, [u8]> {
    if !line.contains(&ESC) {
        return Cow::Borrowed(line);
    }
    let (mut plain, mut rest, mut after_colour) = (Vec::with_capacity(line.len()), line, false);
    while let [first, others @ ..] = rest {
        let Some(length) = sequence_length(rest) else {
            plain.push(*first);
            (rest, after_colour) = (others, false);
            continue;
        };
        let (sequence, after) = rest.split_at(length);
        match &sequence[1..] {
            // Tools such as grep follow each colour with this, in the middle of a line.
            b"[K" if after_colour => {}
            b"[K" | b"[0K" | b"[1K" | b"[2K" | b"[G" | b"[0G" | b"[1G" => plain.push(b'\r'),
            _ => {}
        }
        after_colour = sequence.ends_with(b"m");
        // Some terminals' way to end a colour has a shift-in after it.
        rest = after.strip_prefix(b"\x0f").filter(|_| after_colour).unwrap_or(after);
    }
    Cow::Owned(plain)
}

/// The length of the whole control sequence, title or link, or choice of character set that `text` starts with.
fn sequence_length(text: &[u8]) -> Option<usize> {
    match text {
        [ESC, b'[', rest @ ..] => {
            let end = rest.iter().position(|byte| !matches!(byte, 0x20..=0x3f))?;
            matches!(rest[end], 0x40..=0x7e).then_some(end + 3)
        }
        [ESC, b']', rest @ ..] => {
            let end = rest.iter().position(u8::is_ascii_control)?;
            match rest[end..] {
                [0x07, ..] => Some(end + 3),
                [ESC, b'\\', ..] => Some(end + 4),
                _ => None,
            }
        }
        [ESC, b'(' | b')', b'B' | b'0', ..] => Some(3),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn said(line: &[u8]) -> Vec<String> {
        Said::on(line, &["ACK"]).into_iter().map(|said| said.rest).collect()
    }

    #[test]
    fn what_does_not_show_hides_no_keyword() {
        let lines: [&[u8]; 10] = [
            b"ACK 1\r\n",
            b"\xef\xbb\xbfACK 1",
            b"\0 \tACK\t1 ",
            b"50%\rACK 1",
            b"50%\x1b[2KACK 1",
            b"50%\r\x1b[KACK 1\x1b[K\n",
            b"\x1b[1;32mACK\x1b(B\x1b[m \x1b[1m1\x1b[m\x0f",
            b"\x1b]0;title\x07\x1b7ACK 1",
            b"\x1b[01;31m\x1b[KACK\x1b[m\x1b[K 1",
            b"ACK\xc2\xa01",
        ];
        for line in lines {
            assert_eq!(said(line), ["1"], "{}", line.escape_ascii());
        }
        assert_eq!(said(b"ACK 1\rACK 2\r"), ["1", "2"]);
        assert_eq!(said(b"ACK 1\r 2\r\n"), ["1 2"]);
        for line in [&b"no ACK 1"[..], b"ACKED 1", b"no \x1b[31m\x1b[KACK 1", b"\xffACK 1"] {
            assert_eq!(said(line), [""; 0], "{}", line.escape_ascii());
        }
    }

    #[test]
    fn words_that_differ_in_any_byte_differ() {
        let parts: [&[u8]; 12] =
            [b"\\", b"x", b"ff", b"\xff", b"\xfe", b"5c", b"\x01", b"\x1b", b"\r", b"\xc2", b"\xa0", b"\xef\xbf\xbd"];
        let digits = |number: usize| [1, 12, 144, 1728].map(|unit| parts[number / unit % 12]).concat();
        let words: BTreeSet<_> = (0..12usize.pow(4)).map(digits).collect();
        let read: BTreeSet<_> = words.iter().map(|word| said(&[b"ACK a", &word[..], b"z"].concat())).collect();
        assert_eq!(read.len(), words.len());
        assert!(read.iter().all(|said| said.len() == 1 && !said[0].contains(char::is_whitespace)));
    }

    #[test]
    fn ordinary_text_is_spelled_as_it_is() {
        assert_eq!(spell("C:\\saves\\xmas é 日本".as_bytes()), "C:\\saves\\xmas é 日本");
        assert_eq!(spell(b"a\xff\x01\xc2\xa0\\xff"), r"a\xff\x01\xc2\xa0\x5cxff");
    }
}
