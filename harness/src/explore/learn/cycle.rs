//! Learns what is right in a later cycle, from its own fault-free run.

use faultfs::Trace;

use super::{Learner, evenly};
use crate::evidence::{History, State};
use crate::judge::{Past, SecondRun, Standard, Terms};
use crate::scenario::Judge;
use crate::support::Result;

/// How many of a cycle's repeated operations are looked at, to learn whether the store applies them again.
const MOST_LOOKS: usize = 4;

impl Learner<'_> {
    /// `shown` is what recovery found before the cycle. Also gives whether recovery can open the tree that it ends on.
    pub(in crate::explore) fn of_cycle(
        &self,
        past: Past,
        shown: &State,
        own: &Trace,
        work_from: usize,
        second_run: SecondRun,
    ) -> Result<(Standard, bool)> {
        let mode = past.mode();
        let end = self.reference.state(&own.end(), mode)?;
        let opens = end.is_some();
        let ends = [shown.clone(), end.unwrap_or_else(|| shown.clone())].map(|state| past.tidy(state));
        let history = History::new(&own.events, mode == Judge::Ledger);
        let mut standard = Standard::new(mode, Terms::of(self.job), ends, history);
        self.learn_commits(own, &mut standard, &|state| past.tidy(state))?;
        let points = evenly(&past.doubtful_repeats(&standard.history), MOST_LOOKS);
        let states = self.reference.states_at(own, &points, mode, self.pool)?;
        let looks: Vec<_> = points.into_iter().zip(states).filter_map(|(point, state)| Some((point, state?))).collect();
        standard.follow(past, work_from, &looks, second_run);
        // A state that these leave in doubt says so itself, so their notes are dropped.
        match mode {
            // One thread keeps the order that the workload's own run has shown.
            Judge::Ledger if standard.keeps_ack_order && !own.threads.is_empty() => {
                self.learn_order(own, &mut standard, &mut Vec::new())?
            }
            Judge::Ledger => {}
            _ => self.learn_rejects(own, &mut standard, &mut Vec::new())?,
        }
        Ok((standard, opens))
    }
}
