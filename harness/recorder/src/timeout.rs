//! The time that a run has had, and whether it was still working when that ran out.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::kernel::Tracee;

/// How often a wait looks at the clock and the cancel flag.
pub(crate) const TICK: Duration = Duration::from_millis(20);
/// A longer gap between two looks at the clock means that this process was stopped.
const LONGEST_STEP: Duration = Duration::from_millis(100);
/// For at most this long before its timeout, a run's threads are watched.
const WATCHED: Duration = Duration::from_secs(2);

/// Counts the time for which this process has been running. It has to be read at least every [`TICK`].
pub(crate) struct Stopwatch {
    last: Instant,
    counted: Duration,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self { last: Instant::now(), counted: Duration::ZERO }
    }

    pub(crate) fn elapsed(&mut self) -> Duration {
        let before = std::mem::replace(&mut self.last, Instant::now());
        self.counted += (self.last - before).min(LONGEST_STEP);
        self.counted
    }
}

/// What the tracing thread tells the one that keeps the time.
#[derive(Default)]
pub(crate) struct Activity {
    threads: Mutex<HashSet<Tracee>>,
    pub(crate) stops: AtomicU64,
    /// How many changes and marks have been recorded.
    pub(crate) progress: AtomicU64,
    /// Grows while the tracer keeps a sync from returning.
    pub(crate) holds: AtomicU64,
    /// For how long a schedule has held a thread, which does not count.
    pub(crate) held_ns: AtomicU64,
}

impl Activity {
    pub(crate) fn threads(&self) -> MutexGuard<'_, HashSet<Tracee>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn saving(&self) -> u64 {
        self.progress.load(Ordering::Relaxed) + self.holds.load(Ordering::Relaxed)
    }
}

/// Each path under a directory, with the size and time of all but directories. A lock that comes and goes leaves no trace.
type Listing = BTreeMap<PathBuf, Option<(u64, SystemTime)>>;

fn list(root: &Path) -> Listing {
    let (mut listing, mut dirs) = (Listing::new(), vec![root.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            let Ok(real) = entry.metadata() else { continue };
            dirs.extend(real.is_dir().then(|| entry.path()));
            listing
                .insert(entry.path(), real.modified().ok().filter(|_| !real.is_dir()).map(|time| (real.len(), time)));
        }
    }
    listing
}

/// One run's time.
pub(crate) struct Timer<'a> {
    activity: &'a Activity,
    timeout: Duration,
    stopwatch: Stopwatch,
    /// The progress at half time.
    progress: u64,
    /// The disk of a run that is not recorded, and what it held at half time.
    disk: Option<&'a Path>,
    listing: Option<Listing>,
    /// The time of the last look at the threads, and the stops up to it.
    last_look: (Duration, u64),
    /// The looks that found work, less those that found none.
    busy_looks: i64,
}

impl<'a> Timer<'a> {
    pub(crate) fn start(activity: &'a Activity, timeout: Duration, disk: Option<&'a Path>) -> Self {
        let stopwatch = Stopwatch::start();
        Self {
            activity,
            timeout,
            stopwatch,
            progress: 0,
            disk,
            listing: None,
            last_look: (Duration::ZERO, 0),
            busy_looks: 0,
        }
    }

    pub(crate) fn has_run_out(&mut self) -> bool {
        let held = Duration::from_nanos(self.activity.held_ns.load(Ordering::Relaxed));
        let (elapsed, stops) =
            (self.stopwatch.elapsed().saturating_sub(held), self.activity.stops.load(Ordering::Relaxed));
        if elapsed < self.timeout / 2 {
            self.progress = self.activity.saving();
        } else if self.listing.is_none() {
            self.listing = self.disk.map(list);
        }
        if elapsed < self.timeout - WATCHED.min(self.timeout / 2) {
            self.last_look = (elapsed, stops);
        } else if elapsed >= self.last_look.0 + TICK / 2 {
            let is_running = |thread: &Tracee| matches!(thread.state(), Some(b'R' | b'D'));
            let is_busy = stops > self.last_look.1 || self.activity.threads().iter().any(is_running);
            self.busy_looks += if is_busy { 1 } else { -1 };
            self.last_look = (elapsed, stops);
        }
        elapsed >= self.timeout
    }

    /// Whether it saved something, or was held in a sync, in the second half of its time.
    pub(crate) fn was_saving(&self) -> bool {
        let has_changed = self.listing.as_ref().zip(self.disk).is_some_and(|(before, disk)| *before != list(disk));
        has_changed || self.activity.saving() > self.progress
    }

    /// Whether it was saving, or was mostly running towards the end.
    pub(crate) fn was_working(&self) -> bool {
        self.busy_looks > 0 || self.was_saving()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_gap_counts_as_one_step() {
        let mut stopwatch = Stopwatch::start();
        stopwatch.last -= Duration::from_secs(5);
        assert_eq!(stopwatch.elapsed(), LONGEST_STEP);
    }

    #[test]
    fn held_time_does_not_count() {
        let activity = Activity::default();
        let mut timer = Timer::start(&activity, Duration::from_secs(10), None);
        timer.stopwatch.counted = Duration::from_secs(12);
        assert!(timer.has_run_out());
        activity.held_ns.store(8_000_000_000, Ordering::Relaxed);
        assert!(!timer.has_run_out());
    }
}
