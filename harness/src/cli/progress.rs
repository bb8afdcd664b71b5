//! Progress on standard error: a bar on a terminal, and a plain line now and then elsewhere.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use lastwrite_reports::ScenarioReport;
use lastwrite_reports::text::{count, visible};

use super::print;
use crate::support::{Progress, cancel};

const BAR_EVERY_MS: u64 = 100;
const LINE_EVERY_MS: u64 = 10_000;

pub(super) struct Meter {
    bar: ProgressBar,
    every_ms: u64,
    started: Instant,
    due_ms: AtomicU64,
    states: AtomicU64,
    scenarios: AtomicU64,
    finished: AtomicU64,
}

impl Meter {
    pub(super) fn new(scenarios: usize) -> Self {
        // How many states there are is known only once they have all been found.
        let template = match scenarios {
            1 => "{spinner} {elapsed:>3} {wide_msg}",
            _ => "{spinner} {elapsed:>3} [{bar:24}] {pos}/{len} {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is constant").progress_chars("=> ");
        let bar = ProgressBar::new(scenarios as u64).with_style(style);
        let (every_ms, due_ms) = if bar.is_hidden() { (LINE_EVERY_MS, LINE_EVERY_MS) } else { (BAR_EVERY_MS, 0) };
        if !bar.is_hidden() {
            bar.set_message("recording");
            bar.enable_steady_tick(Duration::from_millis(BAR_EVERY_MS));
        }
        let (due_ms, states, finished) = (due_ms.into(), 0.into(), 0.into());
        Self { bar, every_ms, started: Instant::now(), due_ms, states, scenarios: (scenarios as u64).into(), finished }
    }

    /// Makes way for the report.
    pub(super) fn clear(&self) {
        // With no bar to clear, its lock is left alone: a thread may hold it while it waits on a full pipe.
        if self.every_ms == BAR_EVERY_MS {
            self.bar.finish_and_clear();
        }
    }
}

impl Progress for Meter {
    fn planned(&self, scenarios: usize) {
        self.scenarios.store(scenarios as u64, Relaxed);
        self.bar.set_length(scenarios as u64);
    }

    /// In memory a state takes microseconds, so this takes no lock until something is due.
    fn state(&self, scenario: &str, fault: &str) {
        let states = self.states.fetch_add(1, Relaxed) + 1;
        let now_ms = self.started.elapsed().as_millis() as u64;
        if self.due_ms.fetch_update(Relaxed, Relaxed, |due| (now_ms >= due).then_some(now_ms + self.every_ms)).is_ok() {
            let message = format!("{} judged, now {scenario} under {fault}", count(states, "state"));
            if self.bar.is_hidden() { print::note(&message) } else { self.bar.set_message(visible(&message)) }
        }
    }

    fn finished(&self, report: &ScenarioReport) {
        let finished = self.finished.fetch_add(1, Relaxed) + 1;
        self.bar.inc(1);
        if self.scenarios.load(Relaxed) > 1 && !cancel::is_requested() {
            let line =
                format!("[{finished}/{}] {}: {}", self.scenarios.load(Relaxed), report.name, report.verdict.name());
            self.bar.suspend(|| print::note(&line));
        }
    }
}
