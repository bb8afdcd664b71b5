//! Threads that share a disk under a schedule. Each waits at its gates, and one of those that wait looks out for the
//! next turn.

use std::collections::{BTreeSet, HashSet};
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::SimFs;
use super::state::SimState;
use crate::schedule::{Gate, Interleaving, Kernel, Moment, Schedule, Scheduler, Watch, name_of, own_id, own_threads};
use crate::trace::Op;

const POLL: Duration = Duration::from_micros(20);

/// What a disk keeps while it has a schedule.
pub(super) struct Pacing {
    pacer: Arc<Pacer>,
    /// The syncs of the call in progress, which join the trace when their thread goes on.
    pub(super) syncs: Vec<Op>,
    /// The program's clock, and how much of it has passed while a thread was held.
    clock_ns: u64,
    held_ns: u64,
}

impl Pacing {
    /// A time on the program's clock, less what it let pass while a thread could not run.
    pub(super) fn unheld_ns(&mut self, now_ns: u64) -> u64 {
        if self.pacer.lock().scheduler.waiting().next().is_some() {
            self.held_ns += now_ns.saturating_sub(self.clock_ns);
        }
        self.clock_ns = self.clock_ns.max(now_ns);
        self.clock_ns - self.held_ns
    }
}

struct Pacer {
    gates: Mutex<Gates>,
    changed: Condvar,
    /// The threads on their way into or out of a gate.
    in_transit: AtomicUsize,
    /// The threads that were there before the program began.
    earlier: HashSet<u32>,
    /// The name of the thread that runs the program. A thread that is given no name has that of its parent.
    name: String,
}

struct Gates {
    scheduler: Scheduler,
    /// The threads that have made a call.
    known: BTreeSet<u32>,
}

impl Pacer {
    fn lock(&self) -> MutexGuard<'_, Gates> {
        self.gates.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass(&self, moment: Moment, caller: &Location<'_>) {
        let (own, shape) = (own_id(), u64::from(caller.line()) << 32 | u64::from(caller.column()));
        self.in_transit.fetch_add(1, Ordering::SeqCst);
        let mut gates = self.lock();
        gates.known.insert(own);
        if gates.scheduler.arrive(own, Gate { moment, shape }, Instant::now()) {
            self.in_transit.fetch_sub(1, Ordering::SeqCst);
        }
        while gates.scheduler.waiting().any(|thread| thread == own) {
            let Gates { scheduler, known } = &mut *gates;
            if scheduler.next(&Program { pacer: self, known }, Instant::now()).is_some() {
                self.in_transit.fetch_add(1, Ordering::SeqCst);
                self.changed.notify_all();
            } else if scheduler.waiting().next() == Some(own) {
                gates = self.changed.wait_timeout(gates, POLL).unwrap_or_else(PoisonError::into_inner).0;
            } else {
                gates = self.changed.wait(gates).unwrap_or_else(PoisonError::into_inner);
            }
        }
        drop(gates);
        self.in_transit.fetch_sub(1, Ordering::SeqCst);
    }
}

/// The program's part of this process, which may be running other programs too.
struct Program<'a> {
    pacer: &'a Pacer,
    known: &'a BTreeSet<u32>,
}

impl Watch for Program<'_> {
    fn threads(&self) -> Vec<u32> {
        let Pacer { earlier, name, .. } = self.pacer;
        let is_another_programs = |thread| {
            let (other, stem) = (name_of(thread), |name| str::trim_end_matches(name, char::is_numeric).to_owned());
            other != *name && stem(&other) == stem(name)
        };
        let mut threads = own_threads();
        threads.retain(|it| self.known.contains(it) || !(earlier.contains(it) || is_another_programs(*it)));
        threads
    }

    fn is_busy(&self, thread: u32) -> bool {
        Kernel::is_busy(thread)
    }

    fn will_wake(&self, thread: u32) -> bool {
        Kernel::will_wake(thread)
    }

    fn is_surely_its_own(&self, thread: u32) -> bool {
        self.known.contains(&thread) || name_of(thread) == self.pacer.name
    }

    fn has_arrivals(&self) -> bool {
        self.pacer.in_transit.load(Ordering::SeqCst) > 0
    }
}

#[doc(hidden)]
impl SimFs {
    /// From here on the calling thread, and those that it starts, take turns on this disk. Threads that run other
    /// programs meanwhile are told apart by their names, which are this one's with another number at the end.
    pub fn follow(&self, schedule: &Schedule, lingers: bool) {
        let pacer = Pacer {
            gates: Mutex::new(Gates { scheduler: Scheduler::new(schedule, lingers), known: [own_id()].into() }),
            changed: Condvar::new(),
            in_transit: AtomicUsize::new(0),
            earlier: own_threads().into_iter().collect(),
            name: name_of(own_id()),
        };
        self.lock().pacing = Some(Pacing { pacer: Arc::new(pacer), syncs: Vec::new(), clock_ns: 0, held_ns: 0 });
    }

    /// Lets every thread run freely, and says what came of the schedule.
    pub fn stop_following(&self) -> Interleaving {
        let (pacing, had_company) = {
            let mut disk = self.lock();
            (disk.pacing.take(), disk.had_guest)
        };
        let Some(Pacing { pacer, .. }) = pacing else { return Interleaving { had_company, ..Interleaving::default() } };
        let mut gates = pacer.lock();
        gates.scheduler.end();
        Interleaving { had_company, ..gates.scheduler.interleaving() }
    }

    /// For how long the schedule has held a thread.
    pub fn held(&self) -> Duration {
        // A thread that aborted in a call keeps the lock for ever.
        let disk = (0..1_000).find_map(|_| self.disk.try_lock().inspect_err(|_| std::thread::sleep(POLL)).ok());
        let pacer = disk.and_then(|disk| Some(Arc::clone(&disk.pacing.as_ref()?.pacer)));
        pacer.map_or(Duration::ZERO, |pacer| pacer.lock().scheduler.held(Instant::now()))
    }

    /// The time of the next event.
    pub fn clock_ns(&self) -> u64 {
        self.lock().clock_ns
    }
}

impl SimFs {
    /// Locks the disk, once it is this thread's turn.
    pub(super) fn before_call(&self, caller: &Location<'_>) -> MutexGuard<'_, SimState> {
        self.wait(self.lock(), Moment::Before, caller)
    }

    /// Waits inside a sync, or after any other call that has added to the `recorded` events.
    pub(super) fn after_call<'a>(
        &'a self,
        mut disk: MutexGuard<'a, SimState>,
        caller: &'static Location<'static>,
        recorded: usize,
    ) -> MutexGuard<'a, SimState> {
        let Some(syncs) = disk.pacing.as_mut().map(|pacing| std::mem::take(&mut pacing.syncs)) else { return disk };
        if syncs.is_empty() {
            return if disk.recorded() > recorded { self.wait(disk, Moment::After, caller) } else { disk };
        }
        let mut disk = self.wait(disk, Moment::Inside, caller);
        // A sync in which its program was killed has promised nothing.
        if !disk.killed {
            disk.caller = caller;
            syncs.into_iter().for_each(|sync| disk.push(sync));
        }
        disk
    }

    fn wait<'a>(
        &'a self,
        disk: MutexGuard<'a, SimState>,
        moment: Moment,
        caller: &Location<'_>,
    ) -> MutexGuard<'a, SimState> {
        let Some(pacer) = disk.pacing.as_ref().filter(|_| !disk.killed).map(|it| Arc::clone(&it.pacer)) else {
            return disk;
        };
        drop(disk);
        pacer.pass(moment, caller);
        self.lock()
    }
}
