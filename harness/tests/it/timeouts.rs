//! For tests that need a short timeout to see a hang. All others keep the default, which a busy machine does not reach.

use std::time::Duration;

use lastwrite::reports::ScenarioReport;

const FIRST: Duration = Duration::from_secs(1);
const LAST: Duration = Duration::from_secs(64);

/// Doubles the timeout for as long as `attempt` gives `None`, to say that a healthy step ran out of time.
#[track_caller]
pub fn with_short_timeout<T>(attempt: impl Fn(Duration) -> Option<T>) -> T {
    let timeouts = std::iter::successors(Some(FIRST), |timeout| Some(*timeout * 2));
    timeouts.take_while(|timeout| *timeout <= LAST).find_map(attempt).expect("a healthy step ran out of every timeout")
}

/// Whether lastwrite stopped because a step with no fault ran out of time.
pub fn is_fault_free_timeout(said: &str) -> bool {
    said.contains("with no fault") && said.contains("raise --timeout")
}

/// The report of a Rust scenario that is meant to hang after a fault.
#[track_caller]
pub fn report_of_hanging(run: impl Fn(Duration) -> Result<ScenarioReport, lastwrite::Error>) -> ScenarioReport {
    let is_too_short = |error: &lastwrite::Error| is_fault_free_timeout(&error.to_string());
    with_short_timeout(|timeout| Some(run(timeout)).filter(|ran| !ran.as_ref().is_err_and(is_too_short))).unwrap()
}
