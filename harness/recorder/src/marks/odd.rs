//! Marks that cannot mean what they say.

use faultfs::engine::MarkKind;

use super::{KEYWORDS, Printed};

const ATTRIBUTES: [&str; 4] = ["class", "hash", "key", "value"];

impl Printed {
    /// The line, what is wrong with it and how to write it, if anything is.
    pub(crate) fn oddity(&self) -> Option<String> {
        let problem = (self.mark.kind != MarkKind::Step).then(|| self.problem())??;
        Some(format!("the mark `{} {}` {problem}", KEYWORDS[self.said.keyword], short(&self.said.rest)))
    }

    fn problem(&self) -> Option<String> {
        if let Some((name, _)) = self.mark.id.split_once('=').filter(|(name, _)| ATTRIBUTES.contains(name)) {
            let keyword = KEYWORDS[self.said.keyword];
            return Some(format!("has `{name}=` where its id should be; write `{keyword} ID {name}=...`"));
        }
        let (mut keys, mut has_value, mut previous) = (0, false, "");
        for word in self.said.words().skip(1) {
            let Some((name, value)) = word.split_once('=') else {
                if matches!(previous, "key" | "value") {
                    return Some(format!(
                        "has the stray word `{}`, because a {previous} ends at the first space; print it as one word, \
                         such as its hash or hex, here and in recovery's VALUE line",
                        short(word)
                    ));
                }
                previous = "";
                continue;
            };
            match name {
                "key" if value.is_empty() => return Some("has an empty `key=`; write `key=K value=V`".into()),
                "key" => (keys, has_value) = (keys + 1, has_value && keys == 0),
                "value" if has_value => {
                    return Some("has two values for one key; write each pair as `key=K value=V`".into());
                }
                "value" => has_value = true,
                "class" | "hash" => {}
                _ => {
                    if let Some(meant) = ATTRIBUTES.iter().find(|known| is_slip(name, known)) {
                        return Some(format!("has `{name}=`, which is ignored; write `{meant}=`"));
                    }
                }
            }
            previous = name;
        }
        (has_value && keys == 0).then(|| "has a value and no key; write `key=K value=V`".into())
    }
}

/// Whether a name is a known one in other case, cut short, or with one slip after its first letter.
fn is_slip(name: &str, known: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let same = name.bytes().zip(known.bytes()).take_while(|(first, second)| first == second).count();
    let (name, known) = (&name.as_bytes()[same..], &known.as_bytes()[same..]);
    let is_swap = matches!((name, known), ([a, b, rest @ ..], [c, d, other @ ..]) if (a, b, rest) == (d, c, other));
    let is_one_edit = name.get(1..) == Some(known) || known.get(1..) == Some(name) || name.get(1..) == known.get(1..);
    (same >= 3 && name.is_empty()) || (same >= 1 && (is_swap || is_one_edit))
}

fn short(text: &str) -> String {
    const SHOWN_CHARS: usize = 100;
    text.char_indices().nth(SHOWN_CHARS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

#[cfg(test)]
mod tests {
    use crate::marks::marks_on;

    fn oddity(line: &str) -> Option<String> {
        marks_on(line.as_bytes())[0].oddity()
    }

    #[test]
    fn each_mistake_is_named_beside_its_line() {
        for (line, words) in [
            ("ACK 1 key=k value=hello world", "stray word `world`"),
            ("BEGIN 1 key=my file value=v", "stray word `file`"),
            ("ACK 1 value=v", "no key"),
            ("ACK 1 key= value=v", "empty `key=`"),
            ("ACK 1 key=k value=1 value=2", "two values"),
            ("ACK 1 value=1 key=a value=2 key=b", "two values"),
            ("ACK 1 key=k vaule=v", "write `value=`"),
            ("ACK 1 key=k val=v", "write `value=`"),
            ("ACK 1 Key=k value=v", "write `key=`"),
            ("ACK 1 clas=gold", "write `class=`"),
            ("ACK 1 hsh=0", "write `hash=`"),
            ("ACK key=k value=v", "where its id should be"),
        ] {
            let message = oddity(line).unwrap_or_default();
            assert!(message.contains(line) && message.contains(words), "{line}: {message}");
        }
    }

    #[test]
    fn other_words_and_attributes_are_no_mistake() {
        for line in [
            "ACK 1 saved in 3 ms",
            "ACK id=1 cash=5 took=3ms k=1",
            "ACK 1 value=v key=k",
            "ACK 1 key=a value= key=b key=c value=x=y class=gold at last",
            "FAIL 1 no space left",
            "STEP key=1",
        ] {
            assert_eq!(oddity(line), None);
        }
    }
}
