//! Puts what a workload says into the trace: lines on a command's terminal, or the messages of a call.

use faultfs::Trace;
use faultfs::engine::{Action, Call, CallKind, Event, Mark, MarkKind, Op, Site};

use super::Recorder;
use super::mapped::Scan;
use crate::error::Result;
use crate::kernel::Tracee;
use crate::marks::Printed;
use crate::marks::lines::{Lines, Place};
use crate::streams::{Stream, Streams, next_message};
use crate::zygote::Message;

const MOST_ODD_MARKS: usize = 8;

pub(super) struct Listener<'a> {
    stream: Option<&'a Stream>,
    in_lines: bool,
    /// How much of the stream has been heard.
    read: usize,
    /// Who last wrote to the stream itself, and so is taken to have written what is found there.
    pub(super) writer: Tracee,
    pub(super) lines: Lines,
    /// Marks that were known to be whole only after later events had been recorded.
    late: Vec<(Place, Printed)>,
    /// Events that are marks which cannot mean what they say, and why.
    odd: Vec<(usize, String)>,
}

impl<'a> Listener<'a> {
    pub(super) fn new(streams: &'a Streams, marks_on_stdout: bool) -> Self {
        Self {
            stream: streams.messages.as_ref().or(marks_on_stdout.then_some(&streams.stdout)),
            in_lines: streams.messages.is_none(),
            read: 0,
            writer: Tracee(0),
            lines: Lines::default(),
            late: Vec::new(),
            odd: Vec::new(),
        }
    }

    pub(super) fn is_listening(&self) -> bool {
        self.stream.is_some()
    }

    pub(super) fn listens_to(&self, identity: (u64, u64)) -> bool {
        self.stream.is_some_and(|stream| stream.identity == identity)
    }

    /// By how much an event's index may yet grow, at least and at most, as marks are put in before it.
    pub(super) fn shift(&self) -> (usize, usize) {
        (self.late.len(), self.late.len() + self.lines.undecided())
    }

    /// Puts the late marks in their places, and gives the odd ones among all marks.
    pub(super) fn complete(mut self, trace: &mut Trace) -> Vec<(usize, String)> {
        if self.late.is_empty() {
            return self.odd;
        }
        self.late.sort_by_key(|(place, _)| *place);
        let places: Vec<_> = self.late.iter().map(|(place, _)| place.events).collect();
        for (event, _) in &mut self.odd {
            *event += places.partition_point(|place| place <= event);
        }
        let (events, mut late) = (&mut trace.events, self.late.into_iter().peekable());
        let threads = std::mem::take(&mut trace.threads);
        for (index, mut event) in std::mem::take(events).into_iter().enumerate() {
            while let Some((place, printed)) = late.next_if(|(place, _)| place.events == index) {
                self.odd.extend(printed.oddity().map(|message| (events.len(), message)));
                let at_ns = place.at_ns.min(event.at_ns).max(events.last().map_or(0, |before| before.at_ns));
                events.push(Event { at_ns, op: Op::Mark(Box::new(printed.mark)), site: Site::Unknown });
                trace.threads.extend(threads.first().map(|_| 0));
            }
            if let Op::Sync { began, .. } | Op::SyncFailed { began, .. } = &mut event.op {
                *began += places.partition_point(|place| place <= began);
            }
            events.push(event);
            trace.threads.extend(threads.get(index));
        }
        self.odd.sort();
        self.odd.truncate(MOST_ODD_MARKS);
        self.odd
    }
}

impl Recorder<'_> {
    /// Hears what has come through the stream.
    pub(super) fn hear(&mut self) -> Result<()> {
        self.hear_also(self.listener.writer, &[])
    }

    /// The same, and then bytes that never went through it.
    pub(super) fn hear_also(&mut self, tracee: Tracee, said: &[u8]) -> Result<()> {
        let Some(stream) = self.listener.stream else { return Ok(()) };
        let mut bytes = stream.drain()?;
        let added = bytes.len();
        bytes.extend_from_slice(said);
        if !self.listener.in_lines {
            let messages = std::iter::from_fn(|| next_message(&bytes, &mut self.listener.read).transpose());
            let messages = messages.collect::<Result<Vec<_>>>()?;
            drop(bytes);
            return messages.into_iter().try_for_each(|message| self.message(message));
        }
        let (now, unheard) = (self.now(), std::mem::replace(&mut self.listener.read, bytes.len()));
        for (writer, said) in [(self.listener.writer, &bytes[unheard..added]), (tracee, said)] {
            self.listener.lines.write(writer.0, said, now, |owner| writer.descends_from(Tracee(owner)));
        }
        drop(bytes);
        self.place_marks()?;
        if self.listener.lines.undecided() > 0 {
            // If a line gets no more, its place is here, after the stores that came before it.
            self.mappings.scan(&mut self.log, Scan::All)?;
            let after_stores = self.now();
            self.listener.lines.move_on(now, after_stores);
        }
        Ok(())
    }

    /// No more will be said.
    pub(super) fn hear_unfinished_lines(&mut self, ended_by_itself: bool) -> Result<()> {
        self.listener.lines.finish(ended_by_itself);
        self.place_marks()
    }

    fn now(&self) -> Place {
        Place { events: self.log.events().len(), at_ns: self.log.now_ns() }
    }

    fn place_marks(&mut self) -> Result<()> {
        let (mut heard, recorded) = (self.listener.lines.take(), self.log.events().len());
        heard.sort_by_key(|(place, _)| *place);
        for (place, printed) in heard {
            if place.events < recorded {
                self.listener.late.push((place, printed));
                continue;
            }
            let oddity = (self.listener.odd.len() < MOST_ODD_MARKS).then(|| printed.oddity()).flatten();
            self.mark(printed.mark)?;
            self.listener.odd.extend(oddity.map(|message| (self.log.events().len() - 1, message)));
        }
        Ok(())
    }

    fn message(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Mark(mark) => self.mark(mark)?,
            Message::Clock(now_ns) => {
                self.mappings.scan(&mut self.log, Scan::Small)?;
                self.log.clock_ns = Some(self.log.held.unheld_ns(now_ns));
            }
            Message::Sync(stage) => {
                self.mappings.scan(&mut self.log, Scan::All)?;
                let recorded = self.log.events().len();
                self.log.slow_syncs.reach(stage, recorded);
            }
            Message::Reply(_) => {}
        }
        Ok(())
    }

    fn mark(&mut self, mark: Mark) -> Result<()> {
        // A store that was noticed only after its acknowledgement would seem lost to a kill between the two.
        self.mappings.scan(&mut self.log, if mark.kind == MarkKind::Ack { Scan::All } else { Scan::Small })?;
        let step = (mark.kind == MarkKind::Step).then(|| Call::new(CallKind::Step, &mark.id, 0));
        self.log.push(Op::Mark(Box::new(mark)))?;
        if let Some(step) = step.filter(|_| !self.wants_kill) {
            self.wants_kill = self.injector.decide(&step) == Action::Kill;
        }
        Ok(())
    }
}
