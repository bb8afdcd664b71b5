//! Which thread made each event of a trace that is being recorded.

use std::collections::HashMap;
use std::hash::Hash;

/// Numbers threads from 1, in the order of their first events.
#[derive(Debug)]
pub struct Threads<Id> {
    numbers: HashMap<Id, u32>,
    /// Most events are by the thread of the one before.
    last: Option<(Id, u32)>,
    of_events: Vec<u32>,
}

impl<Id> Default for Threads<Id> {
    fn default() -> Self {
        Self { numbers: HashMap::new(), last: None, of_events: Vec::new() }
    }
}

impl<Id: Copy + Eq + Hash> Threads<Id> {
    /// Notes the thread of the next event, if it is known.
    pub fn push(&mut self, thread: Option<Id>) {
        if let Some(thread) = thread.filter(|thread| self.last.is_none_or(|(last, _)| last != *thread)) {
            let next = self.numbers.len() as u32 + 1;
            self.last = Some((thread, *self.numbers.entry(thread).or_insert(next)));
        }
        self.of_events.push(thread.and(self.last).map_or(0, |(_, number)| number));
    }

    /// What [`super::Trace::threads`] holds.
    pub fn of_events(&self) -> Vec<u32> {
        if self.numbers.len() > 1 { self.of_events.clone() } else { Vec::new() }
    }
}
