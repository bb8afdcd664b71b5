//! The lines with which a workload says what it has promised.

use faultfs::engine::{Mark, MarkKind};

/// The mark on a line of standard output, if it is one.
pub(crate) fn parse(line: &[u8]) -> Option<Mark> {
    let line = plain_text(line);
    let mut words = line.split_whitespace();
    let kind = match words.next()? {
        "BEGIN" => MarkKind::Begin,
        "ACK" => MarkKind::Ack,
        "FAIL" => MarkKind::Fail,
        "REJECT" => MarkKind::Reject,
        "STEP" => MarkKind::Step,
        _ => return None,
    };
    let mut mark = Mark::new(kind, words.next()?);
    for (name, value) in words.filter_map(|word| word.split_once('=')) {
        let attribute = match name {
            "class" => &mut mark.class,
            "hash" => &mut mark.hash,
            "key" => &mut mark.key,
            "value" => &mut mark.value,
            _ => continue,
        };
        *attribute = Some(value.to_owned());
    }
    Some(mark)
}

/// A line less the colours that a program adds when it sees a terminal.
pub(crate) fn plain_text(line: &[u8]) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string()
}
