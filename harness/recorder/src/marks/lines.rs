//! Puts lines together from the writes of many threads and processes.
//!
//! Each thread has a line of its own, so nobody else's output splits a mark. But a line may also be finished by
//! another, as in `printf 'ACK '; date +%s`. So a mark that others write into has two readings, its owner's bytes alone
//! and all of them joined, and the one that makes the better mark is taken.

use std::collections::BTreeMap;

use faultfs::engine::Said;

use super::{KEYWORDS, Printed, marks_on};

/// A thread's id.
pub(crate) type Writer = i32;

/// When something was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// How many events the trace had.
    pub(crate) events: usize,
    pub(crate) at_ns: u64,
}

/// A line that its owner has not ended.
struct Open {
    /// None once it has gone.
    owner: Option<Writer>,
    /// The number of the piece that began it.
    began: u64,
    alone: Reading,
    /// With what others have written since, if it starts as a mark does and they have.
    joined: Option<Reading>,
    has_keyword: bool,
    /// Whether any of those others was no child that the owner started since.
    has_stranger: bool,
    /// Whether another has ended a line since, so that on a screen this one would be over.
    is_interrupted: bool,
}

#[derive(Clone, Default)]
struct Reading {
    text: Vec<u8>,
    /// Of its last byte.
    place: Place,
    is_ended: bool,
}

/// How well a line reads as a mark.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    NoMark,
    WithOtherWords,
    Exact,
}

/// Bytes of one write, up to the end of a line at most.
#[derive(Clone, Copy)]
struct Piece<'a> {
    bytes: &'a [u8],
    place: Place,
    ends_line: bool,
}

#[derive(Default)]
pub(crate) struct Lines {
    /// Oldest first.
    open: Vec<Open>,
    pieces: u64,
    /// How many pieces there had been when each live thread started.
    started: BTreeMap<Writer, u64>,
    heard: Vec<(Place, Printed)>,
}

impl Lines {
    pub(crate) fn started(&mut self, writer: Writer) {
        self.started.insert(writer, self.pieces);
    }

    pub(crate) fn ended(&mut self, writer: Writer) {
        self.started.remove(&writer);
        let Some(index) = self.line_of(writer) else { return };
        let line = &mut self.open[index];
        line.owner = None;
        // Otherwise the next to write may finish it.
        if !line.has_keyword || line.is_joined_to_its_end() {
            self.close(index);
        }
    }

    /// Takes one write. `descends_from` says whether the writer's process is a descendant of a thread's.
    pub(crate) fn write(&mut self, writer: Writer, bytes: &[u8], place: Place, descends_from: impl Fn(Writer) -> bool) {
        for bytes in bytes.split_inclusive(|byte| *byte == b'\n') {
            // Within a write, a `\r` may be a byte of an id.
            let piece = Piece { bytes, place, ends_line: matches!(bytes, [.., b'\n' | b'\r']) };
            self.pieces += 1;
            if piece.ends_line && self.open.is_empty() {
                self.hear(bytes, place);
                continue;
            }
            self.close_if_moved_on(writer);
            let is_own_mark = self.line_of(writer).is_some_and(|index| self.open[index].has_keyword);
            if piece.starts_mark() {
                self.close_finished(writer);
            } else if !is_own_mark {
                self.join(writer, piece, &descends_from);
            }
            self.extend(writer, piece);
        }
    }

    /// Ends every line. One that has no end counts only if the program ended by itself: a kill may have cut it short.
    pub(crate) fn finish(&mut self, by_itself: bool) {
        self.open.retain(|line| by_itself || line.is_joined_to_its_end());
        while !self.open.is_empty() {
            self.close(0);
        }
    }

    /// The marks since the last time. Some may have their place in the past.
    pub(crate) fn take(&mut self) -> Vec<(Place, Printed)> {
        std::mem::take(&mut self.heard)
    }

    /// How many lines may yet turn out to be marks.
    pub(crate) fn undecided(&self) -> usize {
        self.open.iter().filter(|line| line.has_keyword).count()
    }

    /// Moves the unfinished lines that were written at one place to a later one.
    pub(crate) fn move_on(&mut self, from: Place, to: Place) {
        let readings = self.open.iter_mut().flat_map(|line| [&mut line.alone].into_iter().chain(&mut line.joined));
        readings.filter(|reading| reading.place == from).for_each(|reading| reading.place = to);
    }

    fn line_of(&self, writer: Writer) -> Option<usize> {
        self.open.iter().position(|line| line.owner == Some(writer))
    }

    /// A new mark shows that some lines will get no more.
    fn close_finished(&mut self, writer: Writer) {
        let is_finished = |line: &Open| match line.owner {
            Some(owner) => owner == writer && line.is_interrupted,
            None => line.joined.as_ref().unwrap_or(&line.alone).fit() > Fit::NoMark,
        };
        while let Some(index) = self.open.iter().position(is_finished) {
            self.close(index);
        }
    }

    /// A task may move to another thread in the middle of a mark, and back in the middle of a later one. Then what this
    /// thread writes belongs to the later one. A number tells the id that the other gave from its chatter.
    fn close_if_moved_on(&mut self, writer: Writer) {
        let Some(index) = self.line_of(writer) else { return };
        let has_later = self.open[index + 1..].iter().any(|line| line.has_keyword && !line.is_joined_to_its_end());
        let is_numbered = |joined: &Reading| joined.ids().iter().any(|id| id.contains(|it: char| it.is_ascii_digit()));
        let is_whole = |joined: &Reading| joined.is_ended && joined.fit() == Fit::Exact && is_numbered(joined);
        let line = &self.open[index];
        if has_later && line.joined.as_ref().is_some_and(is_whole) && line.alone.fit() == Fit::NoMark {
            self.close(index);
        }
    }

    /// Adds a piece to the unfinished mark of another that it most likely belongs to.
    fn join(&mut self, writer: Writer, piece: Piece<'_>, descends_from: impl Fn(Writer) -> bool) {
        let started = self.started.get(&writer).copied().unwrap_or(0);
        let is_heir = |line: &Open| line.owner.is_none_or(|owner| started >= line.began && descends_from(owner));
        let unfinished = self.open.iter().enumerate().filter(|(_, it)| it.has_keyword && !it.is_joined_to_its_end());
        let Some((is_heir, index)) = unfinished.map(|(index, line)| (is_heir(line), index)).max() else { return };
        let line = &mut self.open[index];
        line.has_stranger |= !is_heir;
        let joined = line.joined.get_or_insert_with(|| line.alone.clone());
        joined.add(piece);
        let is_awaited = || joined.fit() == Fit::Exact || line.alone.text.ends_with(b"=");
        if piece.ends_line && (line.owner.is_none() || (!line.has_stranger && is_awaited())) {
            self.close(index);
        }
    }

    /// Adds a piece to its writer's own line.
    fn extend(&mut self, writer: Writer, piece: Piece<'_>) {
        /// More than a keyword and its colours take.
        const LOOK_BACK_BYTES: usize = 64;
        let index = self.line_of(writer).unwrap_or_else(|| {
            self.open.push(Open::new(writer, self.pieces));
            self.open.len() - 1
        });
        let line = &mut self.open[index];
        let unseen = line.alone.text.len().saturating_sub(LOOK_BACK_BYTES);
        line.alone.add(piece);
        line.joined.iter_mut().filter(|joined| !joined.is_ended).for_each(|joined| joined.add(piece));
        if piece.ends_line {
            self.close(index);
            self.open.iter_mut().for_each(|line| line.is_interrupted = true);
        } else {
            line.has_keyword = line.has_keyword || !Said::on(&line.alone.text[unseen..], &KEYWORDS).is_empty();
        }
    }

    fn close(&mut self, index: usize) {
        let Open { alone, joined, has_stranger, .. } = self.open.remove(index);
        let is_better = |joined: &Reading| match (alone.is_ended, joined.is_ended) {
            // The owner went on to end its own line.
            (true, _) if has_stranger => joined.fit() > alone.fit(),
            // It left a place for what came.
            (false, true) if alone.text.ends_with(b"=") => true,
            // A stranger's words do not lengthen an id, though they may supply one.
            (false, _) if has_stranger && alone.fit() > Fit::NoMark => joined.ids() == alone.ids(),
            _ => joined.fit() >= alone.fit(),
        };
        let reading = joined.as_ref().filter(|joined| is_better(joined)).unwrap_or(&alone);
        self.hear(&reading.text, reading.place);
    }

    fn hear(&mut self, line: &[u8], place: Place) {
        self.heard.extend(marks_on(line).into_iter().map(|printed| (place, printed)));
    }
}

impl Open {
    fn new(owner: Writer, began: u64) -> Self {
        Self {
            owner: Some(owner),
            began,
            alone: Reading::default(),
            joined: None,
            has_keyword: false,
            has_stranger: false,
            is_interrupted: false,
        }
    }

    fn is_joined_to_its_end(&self) -> bool {
        self.joined.as_ref().is_some_and(|joined| joined.is_ended)
    }
}

impl Reading {
    fn add(&mut self, piece: Piece<'_>) {
        self.text.extend_from_slice(piece.bytes);
        (self.place, self.is_ended) = (piece.place, piece.ends_line);
    }

    fn fit(&self) -> Fit {
        match marks_on(&self.text).last() {
            None => Fit::NoMark,
            Some(printed) if printed.said.words().skip(1).all(|word| word.contains('=')) => Fit::Exact,
            Some(_) => Fit::WithOtherWords,
        }
    }

    fn ids(&self) -> Vec<String> {
        marks_on(&self.text).into_iter().map(|printed| printed.mark.id).collect()
    }
}

impl Piece<'_> {
    /// A keyword that is all of a line is not the start of a mark, but may be the id of one.
    fn starts_mark(self) -> bool {
        Said::on(self.bytes, &KEYWORDS).iter().any(|said| !self.ends_line || !said.rest.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays steps such as `a:ACK 1`, a write by `a`, and `a.`, its end. `c` and `d` are children of `a` that start
    /// just before they write, and `w` is a child that was there all along. Gives each mark and the step that is its place.
    fn play(steps: &[&str], by_itself: bool) -> String {
        let mut lines = Lines::default();
        for (events, step) in steps.iter().enumerate() {
            let name = step.as_bytes()[0];
            if b"cd".contains(&name) && !lines.started.contains_key(&name.into()) {
                lines.started(name.into());
            }
            let descends_from = |owner| owner == Writer::from(b'a') && b"cdw".contains(&name);
            match step.as_bytes()[1..].strip_prefix(b":") {
                Some(bytes) => lines.write(name.into(), bytes, Place { events, at_ns: 0 }, descends_from),
                None => lines.ended(name.into()),
            }
        }
        lines.finish(by_itself);
        let mut heard = lines.take();
        heard.sort_by_key(|(place, _)| *place);
        let shown = heard.iter().map(|(place, printed)| format!("{}@{}", printed.said.rest, place.events));
        shown.collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    fn hears(steps: &[&str], marks: &str) {
        assert_eq!(play(steps, true), marks);
    }

    #[test]
    fn the_output_of_another_splits_no_mark() {
        hears(&["a:ACK", "c:worker is idle\n", "c.", "a: 1\n"], "1@3");
        hears(&["a:ACK ", "c:worker is idle\n", "a:1\n"], "1@2");
        hears(&["a:ACK 1", "c:worker is idle\n", "a:\n"], "1@2");
        hears(&["a:ACK ", "w:idle\n", "a:1\n"], "1@2");
        hears(&["a:ACK ", "b:.", "a:1\n"], "1@2");
        hears(&["a:ACK", "b:ACK", "a: ", "b: ", "b:2", "a:1", "a:\n", "b:\n"], "1@6, 2@7");
        hears(&["a:ACK ", "c:ACK 2\n", "a:1\n"], "2@1, 1@2");
        hears(&["a:ACK ", "b:saved\n", "b:ACK ", "a:1\n", "b:2\n"], "1@3, 2@4");
        hears(&["b:working", "a:ACK 1\n"], "1@1");
    }

    #[test]
    fn another_may_finish_a_line() {
        hears(&["a:ACK ", "c:1\n", "c.", "a:done\n"], "1@1");
        hears(&["a:ACK ", "c:1 saved\n", "c.", "a:ACK 2\n"], "1 saved@1, 2@3");
        hears(&["a:ACK 1 hash=", "c:9f  file\n", "a:done\n"], "1 hash=9f  file@1");
        hears(&["a:ACK 1 key=k value=", "c:v", "c.", "a:\n"], "1 key=k value=v@3");
        hears(&["a:STEP ", "c:BEGIN\n"], "BEGIN@1");
        hears(&["c:ACK ", "c.", "d:1", "d.", "a:\n"], "1@4");
        hears(&["a:saving ", "c:done\n", "a:ACK 1\n"], "1@2");
        // A task that moves from thread to thread.
        hears(&["a:ACK ", "b:1\n", "b:ACK ", "a:2\n"], "1@1, 2@3");
        hears(&["a:ACK ", "b:1\n", "a:ACK 2", "b:\n", "a:ACK 3\n"], "1@1, 2@3, 3@4");
    }

    #[test]
    fn a_line_with_no_end_has_the_place_of_its_last_byte() {
        hears(&["a:ACK", "a: 1", "b.", "a."], "1@1");
        hears(&["a:ACK 1\nACK 2", "a."], "1@0, 2@0");
        hears(&["a:ACK 1", "b:idle\n"], "1@0");
        hears(&["c:ACK 1", "c.", "d:ACK 2", "d.", "a:all is done\n"], "1@0, 2@2");
        hears(&["a:ACK 1\r", "a:50%\r", "a:ACK 2\r", "a:\n"], "1@0, 2@2");
        assert_eq!(play(&["a:ACK 1\nACK 2"], false), "1@0");
    }
}
