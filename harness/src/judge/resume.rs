//! Judges the state after a resume, which has to end as the uninterrupted run does.

use super::hearing::Hearing;
use super::{Standard, ledger};
use crate::evidence::{Breach, History, Invariant, Moment, State, Violation};
use crate::scenario::Judge;
use crate::support::text::brief;

impl Standard {
    /// `history` has the resume's marks, and `first` is the state that it started from.
    pub(crate) fn judge_resumed(&self, state: &State, first: &State, history: &History) -> Vec<Violation> {
        let mut hearing = Hearing::new(self, state, Moment::at(history, history.len()));
        hearing.conserved();
        if self.mode == Judge::Ledger {
            ids(&mut hearing, first);
        }
        if !hearing.is_failing() && self.differs_beyond(state, &hearing.ruling.violations) {
            let message = "the state is not the one on which the uninterrupted run ends".to_owned();
            hearing.broke(Invariant::Hash, || (message, state.contrast(&self.end, self.mode)));
        }
        let after = |violation: Violation| Violation {
            message: format!("after the resume, {}", violation.message),
            ..violation.by(Breach::AfterResume)
        };
        hearing.ruling.violations.into_iter().map(after).collect()
    }

    /// Whether a state that went back to operation `id` still has all of the starting tree.
    pub(crate) fn reaches(&self, id: &str, state: &State) -> bool {
        self.history.find(id).is_some() || state.is_same(&self.start, self.mode)
    }

    /// Whether a state differs from the final one in a part of which these violations say nothing.
    fn differs_beyond(&self, state: &State, violations: &[Violation]) -> bool {
        let (mut rest, end) = (state.clone(), &self.end.seen);
        for violation in violations {
            match violation.invariant {
                Invariant::Conservation => rest.seen.totals.clone_from(&end.totals),
                Invariant::Placement => rest.seen.places.clone_from(&end.places),
                Invariant::Duplication => rest.seen.have.dedup(),
                _ => rest.seen.have.clone_from(&end.have),
            }
        }
        !rest.is_same(&self.end, self.mode)
    }
}

fn ids(hearing: &mut Hearing<'_, '_>, first: &State) {
    ledger::duplicates(hearing);
    let (seen, end) = (&hearing.state.seen, &hearing.standard.end.seen);
    if let Some(id) = first.seen.have.iter().find(|id| !seen.has(id)) {
        let message = format!("operation {}, which the first recovery had, is gone", brief(id));
        hearing.broke(Invariant::Rollback, || (message, ledger::ids(seen, "among them", id)));
    }
    let mut acknowledged = hearing.moment.history.acknowledged();
    if let Some(lost) = acknowledged.find(|operation| end.has(&operation.id) && !seen.has(&operation.id)) {
        let message = format!("{} was acknowledged, then lost", lost.name());
        hearing.broke(Invariant::Durability, || (message, ledger::ids(seen, "among them", &lost.id)));
    }
}
