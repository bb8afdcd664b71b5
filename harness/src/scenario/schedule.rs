//! Which of a workload's schedules a job records, and its part of the budget.

use faultfs::engine::{Random, Schedule};
use serde::{Deserialize, Serialize};

use super::{Fault, Job, STATES_ON_DISK};

/// One of several schedules. Number 0 holds no thread, so only it shows the workload's own timing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ChosenSchedule {
    #[serde(flatten)]
    pub(crate) schedule: Schedule,
    /// How many share the budget.
    pub(crate) of: u32,
}

impl ChosenSchedule {
    /// The same, with the holds that its seed draws.
    pub(crate) fn drawn(self) -> Self {
        Self { schedule: Schedule { holds: None, ..self.schedule }, ..self }
    }
}

impl Job {
    /// Where the workload's threads are held, if anywhere.
    pub(crate) fn schedule(&self) -> Option<&Schedule> {
        self.settings.schedule.as_ref().map(|chosen| &chosen.schedule).filter(|schedule| schedule.number > 0)
    }

    /// What samples are drawn from. Schedules that come out alike then still try different states.
    pub(crate) fn sample_seed(&self) -> u64 {
        let (seed, purpose) = (self.settings.seed(), |it: &Schedule| format!("samples of schedule {}", it.number));
        self.schedule().map_or(seed, |schedule| Random::new(seed, &purpose(schedule)).word())
    }

    /// This schedule's part of an input's `states`.
    pub(super) fn share_of_schedule(&self, fault: Fault, states: usize) -> usize {
        let Some(ChosenSchedule { schedule, of: of @ 2.. }) = &self.settings.schedule else { return states };
        let (number, of) = (schedule.number as usize, *of as usize);
        let part = |states: usize, index: usize, parts: usize| states / parts + usize::from(index < states % parts);
        let (is_asked, is_capped) = (self.settings.schedules.is_some(), self.settings.max_states.is_some());
        if is_asked && !fault.reruns() {
            return part(states, number, of);
        }
        // Most bugs need no race, and only one recording can try each of its states or calls. Even in memory, a rerun
        // that takes turns costs about as much as a process.
        let held = match (is_capped, fault.reruns()) {
            (true, _) => states / 2,
            (false, true) => states.min(STATES_ON_DISK) / 2,
            (false, false) => states,
        };
        match number {
            0 if is_asked || is_capped => states - held,
            0 => states,
            _ => part(held, number - 1, of - 1),
        }
    }
}
