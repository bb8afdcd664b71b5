//! One scenario with its settings and its input settled: what one recording is made from.

use std::sync::Arc;

use super::{Body, Closures, Fault, Input, Judge, Phase, Scenario, Settings, Timing};
use crate::support::{Result, RunError};

/// The default for `--max-states`, where a state costs microseconds and where it costs a process.
pub(crate) const STATES_IN_MEMORY: usize = 5_000;
pub(crate) const STATES_ON_DISK: usize = 500;
const INPUTS: u32 = 8;

/// What kind of executable this is, which says how to start it again.
#[derive(Clone, Debug)]
pub(crate) enum Host {
    /// One whose `main` is [`crate::main`].
    Binary,
    /// A test of this name or, with none, a program that runs scenarios from its main thread.
    Test { name: Option<String>, earlier: Arc<Vec<String>> },
}

pub(crate) struct Job {
    pub(crate) scenario: Scenario,
    pub(crate) settings: Settings,
    pub(crate) input: Input,
    pub(crate) host: Host,
}

impl Job {
    /// One job for each input that the scenario draws.
    pub(crate) fn all(scenario: &Scenario, settings: &Settings, host: &Host) -> Result<Vec<Self>> {
        settings.validate()?;
        let job = |index| {
            let input = Input { seed: settings.seed(), index, steps: Vec::new() };
            Self { scenario: scenario.clone(), settings: settings.clone(), input, host: host.clone() }
        };
        let first = job(0);
        if !first.has(Phase::Workload) {
            return Err(RunError::Invalid("the scenario has no workload; give it one".to_owned()));
        }
        if !first.has(Phase::Recover) && settings.judge.is_some_and(Judge::needs_recovery) {
            return Err(RunError::Invalid("`dump` and `ledger` judge what recovery says; add a recovery".to_owned()));
        }
        Ok((0..first.inputs()).map(job).collect())
    }

    pub(crate) fn closures(&self) -> Option<&Closures> {
        match &self.scenario.body {
            Body::Rust(closures) => Some(closures),
            _ => None,
        }
    }

    pub(crate) fn timing(&self) -> Timing {
        Timing { sync_latency: self.settings.sync_latency.unwrap_or_default(), clock_back_secs: 0, next_cycle: 2 }
    }

    pub(crate) fn has(&self, phase: Phase) -> bool {
        match &self.scenario.body {
            Body::Rust(closures) => closures.closure(phase).is_some(),
            Body::Commands(commands) if matches!(phase, Phase::Workload | Phase::Repeat) => {
                !commands.workload.is_empty()
            }
            Body::Commands(commands) => commands.script(phase).is_some(),
            Body::NotApplicable(_) => false,
        }
    }

    /// The work that follows a crash.
    pub(crate) fn later_work(&self) -> Phase {
        if self.has(Phase::Resume) { Phase::Resume } else { Phase::Repeat }
    }

    /// Whether a later cycle opens with a recovery.
    pub(crate) fn recovers_before_later_work(&self) -> bool {
        self.has(Phase::Recover) && self.has(Phase::Resume)
    }

    /// Whether the crash of a cycle is followed by the workload again.
    pub(crate) fn repeats_after(&self, cycle: u32) -> bool {
        cycle < self.settings.cycles() && self.later_work() == Phase::Repeat
    }

    /// Whether a fault needs real processes on a real directory.
    pub(crate) fn is_real(&self, fault: Fault) -> bool {
        fault == Fault::Sigkill || !self.closures().is_some_and(|closures| closures.over_fs)
    }

    /// Why its input, which comes from a file, cannot be drawn.
    pub(crate) fn input_error(&self) -> Option<String> {
        self.closures()?.describe_input.as_ref()?(&self.input).err()
    }

    fn inputs(&self) -> u32 {
        let draws = self.closures().is_some_and(|closures| closures.describe_input.is_some());
        if draws { self.settings.inputs.unwrap_or(INPUTS) } else { 1 }
    }

    /// This input's share of a fault's states.
    pub(crate) fn max_states(&self, fault: Fault) -> usize {
        let default = if self.is_real(fault) { STATES_ON_DISK } else { STATES_IN_MEMORY };
        self.share_of_schedule(fault, self.settings.max_states.unwrap_or(default) / self.inputs() as usize).max(1)
    }
}
