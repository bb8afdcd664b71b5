//! The lines with which a workload says what it has promised.

pub(crate) mod lines;
mod odd;

use faultfs::engine::{Mark, MarkKind, Said};

const KEYWORDS: [&str; 5] = ["BEGIN", "ACK", "FAIL", "REJECT", "STEP"];
const KINDS: [MarkKind; 5] = [MarkKind::Begin, MarkKind::Ack, MarkKind::Fail, MarkKind::Reject, MarkKind::Step];

/// A mark as it was printed.
#[derive(Debug)]
pub(crate) struct Printed {
    pub(crate) mark: Mark,
    said: Said,
}

/// The marks in output whose writers are not known.
pub fn parse_marks(output: &[u8]) -> Vec<Mark> {
    output.split(|byte| *byte == b'\n').flat_map(marks_on).map(|printed| printed.mark).collect()
}

fn marks_on(line: &[u8]) -> Vec<Printed> {
    Said::on(line, &KEYWORDS).into_iter().filter_map(|said| Some(Printed { mark: mark_of(&said)?, said })).collect()
}

fn mark_of(said: &Said) -> Option<Mark> {
    let mut words = said.words();
    let mut mark = Mark::new(KINDS[said.keyword], words.next()?);
    // A value that comes before every key belongs to the first.
    let mut early_value = None;
    for (name, value) in words.filter_map(|word| word.split_once('=')) {
        let value = value.to_owned();
        match name {
            "class" => mark.class = Some(value),
            "hash" => mark.hash = Some(value),
            "key" => mark.writes.push((value, early_value.take())),
            "value" => *mark.writes.last_mut().map_or(&mut early_value, |write| &mut write.1) = Some(value),
            _ => {}
        }
    }
    Some(mark.with_last_writes())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn line_like() -> impl Strategy<Value = Vec<u8>> {
        let words = ["ACK ", "BEGIN ", "key=", "value=", "=", " ", "\n", "\r", "\x1b[", "\x1b]"];
        let word = proptest::sample::select(words.map(|word| word.as_bytes().to_vec()).to_vec());
        vec(prop_oneof![word, vec(any::<u8>(), 0..12)], 0..24).prop_map(|parts| parts.concat())
    }

    fn writes(attributes: &str) -> String {
        let writes = parse_marks(format!("ACK 1 {attributes}").as_bytes()).remove(0).writes;
        let shown = writes.into_iter().map(|(key, value)| value.map_or(format!("-{key}"), |it| format!("{key}:{it}")));
        shown.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_mark_may_be_coloured_indented_and_ended_as_on_windows() {
        let mark = parse_marks(b"\x1b[32m  ACK\x1b[0m\t7 class=gold key=a value=b=c other\r").remove(0);
        assert_eq!((mark.kind, &*mark.id), (MarkKind::Ack, "7"));
        assert_eq!([&mark.class, &mark.hash].map(Option::as_deref), [Some("gold"), None]);
        assert_eq!(mark.writes, [("a".to_owned(), Some("b=c".to_owned()))]);
        assert_eq!(parse_marks(b"ACKNOWLEDGED 7\nno ACK 7\nACK\n"), []);
    }

    #[test]
    fn each_key_starts_a_pair_and_the_last_write_to_it_counts() {
        assert_eq!(writes("key=a value=1 key=b key=c class=gold value="), "a:1 -b c:");
        assert_eq!(writes("key=a value=1 key=b value=2 key=a"), "-a b:2");
        assert_eq!(writes("value=1 key=a"), "a:1");
        assert_eq!(writes("value=1"), "");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]

        /// A byte that is not UTF-8 becomes four, and each stored word has a length before it.
        #[test]
        fn any_bytes_parse_into_no_more_than_their_own_order_of_size(bytes in line_like()) {
            let marks = postcard::to_stdvec(&parse_marks(&bytes)).unwrap();
            prop_assert!(marks.len() <= 4 * bytes.len() + 16);
            prop_assert!(marks_on(&bytes).iter().filter_map(Printed::oddity).all(|message| message.len() < 1000));
        }
    }
}
