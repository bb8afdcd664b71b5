//! What a tracer does under a schedule: it leaves each thread stopped at its gates until its turn.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::Instant;

use faultfs::engine::{Event, Gate, Kernel, Moment, Scheduler, Watch};

use super::Tracer;
use crate::calls;
use crate::error::Result;
use crate::kernel::{Entered, Stop, Tracee};

#[derive(Default)]
pub(super) struct Pacing {
    /// The threads that are at a gate, and how each goes on.
    parked: HashMap<Tracee, Parked>,
    /// The threads that have had their turn to make the call that they are entering.
    cleared: HashSet<Tracee>,
    /// The threads that were started before their first stop was seen.
    expected: HashSet<Tracee>,
    /// The shape of each thread's latest call.
    shapes: HashMap<Tracee, u64>,
    /// How many events there were before the stop that is being served.
    pub(super) recorded: usize,
}

enum Parked {
    Entering,
    /// With the syncs that count once it has.
    Returning(Vec<Event>),
}

impl Pacing {
    pub(super) fn has(&self, tracee: Tracee) -> bool {
        self.parked.contains_key(&tracee)
    }
}

impl Tracer<'_, '_, '_> {
    /// A server's threads take turns only once it is ready.
    fn scheduler(&mut self) -> Option<&mut Scheduler> {
        let is_ready = self.serving.as_ref().is_none_or(|serving| serving.is_ready());
        self.recorder.as_mut()?.scheduler.as_mut().filter(|_| is_ready)
    }

    /// On a busy machine a new thread may not run until the others are done, and yet it is there beside them.
    pub(super) fn expect(&mut self, child: Tracee) {
        let Some(recorder) = self.recorder.as_mut().filter(|_| !self.live.contains(&child)) else { return };
        if recorder.note_relatives(child) && recorder.scheduler.is_some() {
            self.pacing.expected.insert(child);
        }
    }

    pub(super) fn is_taking_turns(&mut self) -> bool {
        self.scheduler().is_some_and(|scheduler| scheduler.is_active())
    }

    pub(super) fn has_parked(&self) -> bool {
        !self.killing && !self.pacing.parked.is_empty()
    }

    /// Returns whether a thread has to wait before the call that it is entering.
    pub(super) fn park_before(&mut self, tracee: Tracee, call: &Entered) -> bool {
        if self.scheduler().is_none() || self.pacing.cleared.remove(&tracee) {
            return false;
        }
        let request = calls::decode(tracee, call.number, call.arguments).ok();
        let detail = request.zip(self.recorder.as_mut()).and_then(|(it, recorder)| recorder.gate_before(tracee, &it));
        self.pacing.shapes.insert(tracee, (call.number as u64) << 32 | u64::from(detail.unwrap_or(-1) as u32));
        let waits = detail.is_some() && self.arrive(tracee, Moment::Before);
        if waits {
            self.pacing.parked.insert(tracee, Parked::Entering);
        }
        waits
    }

    /// Lets a call return, once it is its thread's turn. One that left nothing in the trace has no gate here.
    pub(super) fn return_in_turn(&mut self, tracee: Tracee, syncs: Vec<Event>) {
        let has_recorded = self.recorder.as_ref().is_some_and(|recorder| recorder.recorded() > self.pacing.recorded);
        let moment = if syncs.is_empty() { has_recorded.then_some(Moment::After) } else { Some(Moment::Inside) };
        match moment.is_some_and(|moment| self.arrive(tracee, moment)) {
            true => _ = self.pacing.parked.insert(tracee, Parked::Returning(syncs)),
            false => self.release(tracee, syncs),
        }
    }

    fn arrive(&mut self, tracee: Tracee, moment: Moment) -> bool {
        let gate = Gate { moment, shape: self.pacing.shapes.get(&tracee).copied().unwrap_or(0) };
        self.scheduler().is_some_and(|scheduler| scheduler.arrive(tracee.0 as u32, gate, Instant::now()))
    }

    pub(super) fn forget_parked(&mut self, tracee: Tracee) {
        self.pacing.expected.remove(&tracee);
        let Some(scheduler) = self.scheduler() else { return };
        scheduler.forget(tracee.0 as u32, Instant::now());
        self.pacing.parked.remove(&tracee);
        self.pacing.cleared.remove(&tracee);
        self.pacing.shapes.remove(&tracee);
    }

    /// Lets the threads go on whose turn it is.
    pub(super) fn give_turns(&mut self) -> Result<()> {
        while self.has_parked() && self.changing.is_none() {
            let Some(scheduler) = self.recorder.as_mut().and_then(|recorder| recorder.scheduler.as_mut()) else {
                break;
            };
            if self.outcome.is_some() {
                scheduler.end();
            }
            let run = Run {
                live: &self.live,
                expected: &self.pacing.expected,
                is_in_slow_sync: &|tracee| self.holds.has(tracee),
            };
            let Some(tracee) = scheduler.next(&run, Instant::now()).map(|thread| Tracee(thread as i32)) else { break };
            self.count_held_time();
            match self.pacing.parked.remove(&tracee) {
                Some(Parked::Returning(syncs)) => self.release(tracee, syncs),
                Some(Parked::Entering) => {
                    self.pacing.cleared.insert(tracee);
                    self.waiting.push_back((tracee, Stop::Entering));
                    self.serve_waiting()?;
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Keeps held time out of the trace's clock and out of the timeout.
    pub(super) fn count_held_time(&mut self) {
        let Some(recorder) = &mut self.recorder else { return };
        let Some(scheduler) = &recorder.scheduler else { return };
        let (held, is_held) = (scheduler.held(Instant::now()), scheduler.waiting().next().is_some());
        recorder.set_held(held, is_held);
        self.activity.held_ns.store(held.as_nanos() as u64, Ordering::Relaxed);
    }
}

struct Run<'a> {
    live: &'a HashSet<Tracee>,
    expected: &'a HashSet<Tracee>,
    is_in_slow_sync: &'a dyn Fn(Tracee) -> bool,
}

impl Watch for Run<'_> {
    fn threads(&self) -> Vec<u32> {
        self.live.union(self.expected).map(|tracee| tracee.0 as u32).collect()
    }

    fn is_busy(&self, thread: u32) -> bool {
        !(self.is_in_slow_sync)(Tracee(thread as i32)) && Kernel::is_busy(thread)
    }

    fn will_wake(&self, thread: u32) -> bool {
        (self.is_in_slow_sync)(Tracee(thread as i32)) || Kernel::will_wake(thread)
    }
}
