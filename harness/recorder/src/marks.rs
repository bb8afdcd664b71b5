//! The lines with which a workload says what it has promised.

use faultfs::engine::{Mark, MarkKind};

/// The mark on a line of standard output, if it is one.
pub fn parse_mark(line: &[u8]) -> Option<Mark> {
    // A program adds colours when it sees a terminal.
    let line = anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string();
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
        let words = ["ACK ", "BEGIN ", "key=", "=", " ", "\n", "\x1b["];
        let word = proptest::sample::select(words.map(|word| word.as_bytes().to_vec()).to_vec());
        vec(prop_oneof![word, vec(any::<u8>(), 0..12)], 0..24).prop_map(|parts| parts.concat())
    }

    #[test]
    fn a_mark_may_be_coloured_indented_and_ended_as_on_windows() {
        let mark = parse_mark(b"\x1b[32m  ACK\x1b[0m\t7 class=gold key=a value=b=c other\r").unwrap();
        let attributes = [&mark.class, &mark.hash].map(Option::as_deref);
        assert_eq!((mark.kind, &*mark.id), (MarkKind::Ack, "7"));
        assert_eq!(attributes, [Some("gold"), None]);
        assert_eq!(mark.writes, [("a".to_owned(), Some("b=c".to_owned()))]);
        assert_eq!([parse_mark(b"ACKNOWLEDGED 7"), parse_mark(b"no ACK 7")], [None, None]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]

        /// A byte that is not UTF-8 becomes three, and each stored word has a length before it.
        #[test]
        fn any_bytes_parse_into_no_more_than_their_own_order_of_size(bytes in line_like()) {
            let mark = postcard::to_stdvec(&parse_mark(&bytes)).unwrap();
            prop_assert!(mark.len() <= 3 * bytes.len() + 16);
        }
    }
}
