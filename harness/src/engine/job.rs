//! One scenario with its settings and input settled, and the subject that runs it.

use std::ffi::OsString;
use std::sync::Arc;

use lastwrite_recorder::Environment;
use lastwrite_recorder::zygote::Relaunch;

use super::Services;
use crate::error::{Error, Result};
use crate::rust::child::Greeting;
use crate::rust::{Closures, Input};
use crate::scenario::{Body, Scenario};
use crate::settings::{Fault, Judge, Settings};
use crate::subject::{Code, InMemory, Phase, Processes, Subject, guard};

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
    pub(super) fn all(scenario: &Scenario, settings: &Settings, host: &Host) -> Result<Vec<Self>> {
        settings.validate()?;
        let job = |index| {
            let input = Input { seed: settings.seed(), index, steps: Vec::new() };
            Self { scenario: scenario.clone(), settings: settings.clone(), input, host: host.clone() }
        };
        let first = job(0);
        if !first.has(Phase::Workload) {
            return Err(Error::Usage("the scenario has no workload; give it one".to_owned()));
        }
        if !first.has(Phase::Recover) && settings.judge.is_some_and(|judge| judge != Judge::Files) {
            return Err(Error::Usage("`dump` and `ledger` judge what recovery says; add a recovery".to_owned()));
        }
        Ok((0..first.inputs()).map(job).collect())
    }

    pub(crate) fn closures(&self) -> Option<&Closures> {
        match &self.scenario.body {
            Body::Rust(closures) => Some(closures),
            _ => None,
        }
    }

    pub(super) fn has(&self, phase: Phase) -> bool {
        match &self.scenario.body {
            Body::Rust(closures) => closures.closure(phase).is_some(),
            Body::Commands(commands) if phase == Phase::Workload => !commands.workload.is_empty(),
            Body::Commands(commands) => commands.script(phase).is_some(),
            Body::NotApplicable(_) => false,
        }
    }

    /// Whether a fault needs real processes on a real directory.
    pub(crate) fn is_real(&self, fault: Fault) -> bool {
        fault == Fault::Sigkill || !self.closures().is_some_and(|closures| closures.over_fs)
    }

    /// Why its input, which comes from a file, cannot be drawn.
    pub(super) fn input_error(&self) -> Option<String> {
        self.closures()?.describe_input.as_ref()?(&self.input).err()
    }

    fn inputs(&self) -> u32 {
        let draws = self.closures().is_some_and(|closures| closures.describe_input.is_some());
        if draws { self.settings.inputs.unwrap_or(INPUTS) } else { 1 }
    }

    /// This input's share of a fault's states.
    pub(super) fn max_states(&self, fault: Fault) -> usize {
        let default = if self.is_real(fault) { STATES_ON_DISK } else { STATES_IN_MEMORY };
        (self.settings.max_states.unwrap_or(default) / self.inputs() as usize).max(1)
    }

    /// Does some work with the scenario's subject. In memory the work may be started over, so it has no side effects.
    pub(crate) fn with_subject<T: Send + 'static>(
        self: &Arc<Self>,
        real: bool,
        services: Services<'_>,
        work: impl Fn(&Self, &dyn Subject, Services<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let timeout = self.settings.timeout();
        match &self.scenario.body {
            Body::Rust(closures) if !real => {
                let (job, closures) = (Arc::clone(self), Arc::clone(closures));
                guard::supervise(timeout, move |guard| {
                    work(&job, &InMemory { closures: &closures, input: &job.input, guard }, Services::ALONE)
                })
            }
            Body::Rust(_) => {
                let environment = Environment { timeout, relaunch: Some(self.relaunch()), ..Environment::default() };
                work(self, &Processes::new(Code::Closures(&self.input), environment), services)
            }
            Body::Commands(commands) => {
                let mut variables = vec![("LASTWRITE_ROOT".into(), commands.root.clone().into())];
                variables.extend(commands.env.iter().map(|(name, value)| (name.into(), value.into())));
                let (allow_write, home) = (commands.allow_write.clone(), commands.home);
                let environment = Environment { variables, allow_write, home, timeout, ..Environment::default() };
                work(self, &Processes::new(Code::Commands(commands), commands.provide(environment)?), services)
            }
            Body::NotApplicable(reason) => Err(Error::Usage(format!("the scenario is not applicable: {reason}"))),
        }
    }

    fn relaunch(&self) -> Relaunch {
        let own_arguments = || std::env::args_os().skip(1).collect();
        let (arguments, greeting) = match &self.host {
            Host::Binary => (own_arguments(), Greeting::Suite(self.scenario.name.clone())),
            Host::Test { name: None, earlier } => (own_arguments(), Greeting::Test(earlier.clone())),
            Host::Test { name: Some(name), earlier } => {
                let arguments = [name, "--exact", "--include-ignored", "--nocapture", "--test-threads=1"];
                (arguments.map(OsString::from).into(), Greeting::Test(earlier.clone()))
            }
        };
        Relaunch { arguments, variables: Vec::new(), greeting: greeting.encode() }
    }
}
