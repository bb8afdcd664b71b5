//! Puts what a workload says into the trace: lines on a command's terminal, or the messages of a call.

use faultfs::engine::{Action, Call, CallKind, Mark, MarkKind, Op};

use super::Recorder;
use super::mapped::Scan;
use crate::error::Result;
use crate::marks::parse_mark;
use crate::streams::{Stream, Streams, next_message};
use crate::zygote::Message;

pub(super) struct Listener<'a> {
    stream: Option<&'a Stream>,
    in_lines: bool,
    /// Where the next line or message starts.
    read: usize,
    /// How far that line is known to have no end.
    searched: usize,
}

impl<'a> Listener<'a> {
    pub(super) fn new(streams: &'a Streams, marks_on_stdout: bool) -> Self {
        let stream = streams.messages.as_ref().or(marks_on_stdout.then_some(&streams.stdout));
        Self { stream, in_lines: streams.messages.is_none(), read: 0, searched: 0 }
    }

    pub(super) fn is_listening(&self) -> bool {
        self.stream.is_some()
    }

    pub(super) fn listens_to(&self, identity: (u64, u64)) -> bool {
        self.stream.is_some_and(|stream| stream.identity == identity)
    }

    /// Adds bytes that never went through the stream, after all that did.
    pub(super) fn add(&self, said: &[u8]) -> Result<()> {
        self.stream.map_or(Ok(()), |stream| stream.drain().map(|mut bytes| bytes.extend_from_slice(said)))
    }

    /// What has been said in full since the last time.
    fn news(&mut self) -> Result<Vec<Message>> {
        let mut news = Vec::new();
        let Some(stream) = self.stream else { return Ok(news) };
        let bytes = stream.drain()?;
        if self.in_lines {
            for end in memchr::memchr_iter(b'\n', &bytes[self.searched..]).map(|end| self.searched + end) {
                news.extend(parse_mark(&bytes[self.read..end]).map(Message::Mark));
                self.read = end + 1;
            }
            self.searched = bytes.len();
        } else {
            while let Some(message) = next_message(&bytes, &mut self.read)? {
                news.push(message);
            }
        }
        Ok(news)
    }
}

impl Recorder<'_> {
    pub(super) fn hear(&mut self) -> Result<()> {
        for message in self.listener.news()? {
            match message {
                Message::Mark(mark) => self.mark(mark)?,
                Message::Clock(now_ns) => {
                    self.mappings.scan(&mut self.log, Scan::Small)?;
                    self.log.clock_ns = Some(now_ns);
                }
                Message::Sync(stage) => {
                    self.mappings.scan(&mut self.log, Scan::All)?;
                    let recorded = self.log.events().len();
                    self.log.slow_syncs.reach(stage, recorded);
                }
                Message::Reply(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn hear_unfinished_line(&mut self) -> Result<()> {
        let Some(stream) = self.listener.stream.filter(|_| self.listener.in_lines) else { return Ok(()) };
        let mark = parse_mark(&stream.drain()?[self.listener.read..]);
        mark.map_or(Ok(()), |mark| self.mark(mark))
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
