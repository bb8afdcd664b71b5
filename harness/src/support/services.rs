//! What the scenarios of a run share: the worker pool, and whoever shows progress.

use lastwrite_reports::ScenarioReport;

use super::Pool;

/// Hears how a run is going, from any thread.
pub(crate) trait Progress: Sync {
    /// How many scenarios this process has a part of.
    fn planned(&self, _scenarios: usize) {}
    /// One more state has been judged.
    fn state(&self, _scenario: &str, _fault: &str) {}
    /// A scenario is done.
    fn finished(&self, _report: &ScenarioReport) {}
}

pub(crate) struct Silent;

impl Progress for Silent {}

#[derive(Clone, Copy)]
pub(crate) struct Services<'a> {
    pub(crate) pool: &'a Pool,
    pub(crate) progress: &'a dyn Progress,
}

impl Services<'_> {
    /// One thread, and nobody listening.
    pub(crate) const ALONE: Services<'static> = Services { pool: &super::pool::ONE, progress: &Silent };
}
