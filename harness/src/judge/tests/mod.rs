//! Histories and states written as text, for the judge's tests.

mod definition;
mod ledger;
mod whole_states;

use faultfs::engine::{Event, Inode, Mark, MarkKind, Op, Site, SyncTarget};
use faultfs::{FsExt, SimFs, Trace, Tree};

use super::*;
use crate::scenario::Observation;

/// Events a second apart, between semicolons: `write`, `sync`, `error`, `exit`, or a mark such as `ACK 1 a=2 b=`,
/// in which `b=` deletes, `#h` is a hash and `@c` a class.
fn events(script: &str) -> Vec<Event> {
    let op = |text: &str| match *Vec::from_iter(text.split_whitespace()) {
        ["write"] => Op::Chmod { inode: Inode::ROOT, mode: 0o700 },
        ["sync"] => Op::Sync { target: SyncTarget::Everything, began: 0 },
        ["error"] => Op::SyncFailed { target: SyncTarget::Everything, began: 0 },
        ["exit"] => Op::Exit { success: true },
        [word, id, ref attributes @ ..] => {
            let kinds = [("BEGIN", MarkKind::Begin), ("ACK", MarkKind::Ack), ("FAIL", MarkKind::Fail)];
            let mut mark = Mark::new(kinds.iter().find(|it| it.0 == word).map_or(MarkKind::Reject, |it| it.1), id);
            for attribute in attributes {
                match (attribute.split_at(1), attribute.split_once('=')) {
                    (("#", hash), _) => mark.hash = Some(hash.into()),
                    (("@", class), _) => mark.class = Some(class.into()),
                    (_, write) => mark.writes.extend(write.map(|(k, v)| (k.into(), (!v.is_empty()).then(|| v.into())))),
                }
            }
            Op::Mark(Box::new(mark))
        }
        _ => panic!("{text:?} is no event"),
    };
    let event =
        |(second, text): (u64, &str)| Event { at_ns: second * 1_000_000_000, op: op(text), site: Site::Unknown };
    (0..).zip(script.split(';').filter(|text| !text.trim().is_empty() && text.trim() != "|")).map(event).collect()
}

/// The crash point that a `|` marks, or else the end.
fn point(script: &str) -> usize {
    events(script.split('|').next().unwrap()).len()
}

/// Words such as `1 2 a=x #h $gold=9`: ids, values, a hash and totals. In `files` mode the values are files.
fn state(words: &str, mode: Judge) -> State {
    let (mut seen, disk) = (Observation::new().have([""; 0]), SimFs::new());
    for word in words.split_whitespace() {
        seen = match (word.split_at(1), word.split_once('=')) {
            (("#", hash), _) => seen.hash(hash),
            (("$", _), Some((name, amount))) => seen.total(&name[1..], amount),
            (_, Some((key, value))) if mode == Judge::Files => disk.write(key, value).map(|()| seen).unwrap(),
            (_, Some((key, value))) => seen.value(key, value),
            _ => seen.have([word]),
        };
    }
    State::new(seen.sorted(), (mode == Judge::Files).then(|| disk.tree()))
}

/// The class `slow` may lose 3 s, and `brief` is ephemeral.
fn terms() -> Terms {
    let classes = [("slow".into(), Rpo::Within(std::time::Duration::from_secs(3))), ("brief".into(), Rpo::Ephemeral)];
    Terms { classes: classes.into(), ..Terms::default() }
}

/// `states` are the first, the last and, but for a ledger, one at each `ACK` and `FAIL` between them.
fn standard(mode: Judge, script: &str, states: &[&str]) -> Standard {
    let trace = Trace::new(Tree::new(), events(script), 0);
    let states: Vec<_> = states.iter().map(|words| state(words, mode)).collect();
    let ends = [states[0].clone(), states[states.len() - 1].clone()];
    let mut standard = Standard::new(mode, terms(), ends, History::new(&trace.events, mode == Judge::Ledger));
    if mode != Judge::Ledger {
        assert_eq!(states.len(), standard.history.commits.len() + 2, "{script}");
        standard.commits = Commits::new(states.into_iter().map(Some).collect(), &standard.history, &trace, mode);
    }
    standard
}

/// `right`, `undecided`, or the broken invariants in order.
fn verdict(standard: &Standard, found: &str, moment: Moment<'_>) -> String {
    let ruling = standard.judge(&state(found, standard.mode), moment);
    let broken: BTreeSet<_> = ruling.violations.iter().map(|violation| violation.invariant.name()).collect();
    match (broken.is_empty(), ruling.undecided) {
        (true, None) => "right".to_owned(),
        (true, Some(_)) => "undecided".to_owned(),
        _ => Vec::from_iter(broken).join(" "),
    }
}

/// Checks states at the `|` of a fault-free run.
#[track_caller]
fn judged(mode: Judge, script: &str, states: &[&str], expected: &[(&str, &str)]) {
    let standard = standard(mode, script, states);
    for (found, expected) in expected {
        assert_eq!(verdict(&standard, found, Moment::at(&standard.history, point(script))), *expected, "{found:?}");
    }
}

/// The same for a rerun.
#[track_caller]
fn rerun(standard: &Standard, script: &str, expected: &[(&str, &str)]) {
    let history = History::of_rerun(&events(script), &standard.history, true);
    for (found, expected) in expected {
        assert_eq!(verdict(standard, found, Moment::at(&history, point(script))), *expected, "{found:?}");
    }
}
