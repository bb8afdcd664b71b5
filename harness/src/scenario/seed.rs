//! Seeds as people give them. The number that a text stands for never changes between releases.

const HASH_DIGITS: std::ops::RangeInclusive<usize> = 7..=64;

/// A decimal `u64`, or else a commit hash, which stands for the value of its first 16 hexadecimal digits.
pub(crate) fn parse(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let hash = || {
        let is_hash = HASH_DIGITS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| u64::from_str_radix(&text[..text.len().min(16)], 16).ok())?
    };
    text.parse().ok().or_else(hash).ok_or_else(|| {
        format!("a seed is a whole number from 0 to {}, or a commit hash of 7 to 64 hexadecimal digits", u64::MAX)
    })
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn seeds_are_pinned() {
        assert_eq!(parse("0"), Ok(0));
        assert_eq!(parse("1234567"), Ok(1_234_567));
        assert_eq!(parse("18446744073709551615"), Ok(u64::MAX));
        assert_eq!(parse("59FD037\n"), Ok(0x59f_d037));
        assert_eq!(parse("da39a3ee5e6b4b0d3255bfef95601890afd80709"), Ok(0xda39_a3ee_5e6b_4b0d));
        assert_eq!(parse(&"12".repeat(32)), Ok(0x1212_1212_1212_1212));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "-1", "abc", "1.5", "0x1234567", "+abcdefa", "main", "ééééééééé", &"a".repeat(65)] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
