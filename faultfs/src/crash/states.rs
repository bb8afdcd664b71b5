//! Every crash state if there are few enough, and otherwise a sample.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::{Crashes, Model, Sample, Switches};
use crate::trace::Trace;
use crate::tree::Tree;

/// How many (tree, crash point) pairs a full search may visit, for each tree of its budget and each point.
pub const VISITS_EACH: usize = 64;

/// How often [`Trace::crash_states`] may meet each tree at each crash point. It recovers nothing, so it searches longer.
const VISITS_PER_TREE: usize = 16;

/// Distinct trees that a crash can leave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrashStates {
    /// The trees, in an order that is the same on every run.
    pub trees: Vec<Tree>,
    /// Whether these are all that there are. If not, they are a sample spread over the whole run.
    pub complete: bool,
}

impl Trace {
    /// The trees that a crash at any moment of the run can leave: all of them, or a sample if there are over `limit`.
    pub fn crash_states(&self, model: Model, limit: usize) -> CrashStates {
        self.states_from(0, model, limit)
    }

    /// The trees that a crash after the last call can leave: all of them, or a sample if there are over `limit`.
    pub fn crash_states_at_end(&self, model: Model, limit: usize) -> CrashStates {
        self.states_from(self.events.len(), model, limit)
    }

    fn states_from(&self, from: usize, model: Model, limit: usize) -> CrashStates {
        let crashes = Crashes::new(self, model, Switches::default());
        let visits = limit.saturating_mul(crashes.points().len() * VISITS_PER_TREE).max(1 << 16);
        let all = crashes.enumerate_within(from, limit, visits, &|| false);
        let (states, complete) = crashes.or_sample(all, from, 0, limit);
        CrashStates { trees: states.into_iter().take(limit).map(|state| state.tree).collect(), complete }
    }
}

impl Crashes<'_> {
    /// Every distinct tree from the point `from` on, with a crash for each point that leaves it. Gives nothing if there
    /// are more than `budget`, if the search runs out of visits (see [`VISITS_EACH`]) or if it is cancelled.
    pub fn enumerate(&self, from: usize, budget: usize, is_cancelled: &dyn Fn() -> bool) -> Option<Vec<Sample>> {
        let visits = budget.saturating_add(self.points().len()).saturating_mul(VISITS_EACH);
        self.enumerate_within(from, budget, visits, is_cancelled)
    }

    /// What [`Self::enumerate`] gives and `true`, or else what [`Self::sample`] gives and `false`.
    pub fn all_or_sample(
        &self,
        from: usize,
        seed: u64,
        budget: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> (Vec<Sample>, bool) {
        self.or_sample(self.enumerate(from, budget, is_cancelled), from, seed, budget)
    }

    fn or_sample(&self, all: Option<Vec<Sample>>, from: usize, seed: u64, budget: usize) -> (Vec<Sample>, bool) {
        all.map_or_else(|| (self.sample(from, seed, budget), false), |all| (all, true))
    }

    fn enumerate_within(
        &self,
        from: usize,
        budget: usize,
        mut visits_left: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Option<Vec<Sample>> {
        let mut states: Vec<Sample> = Vec::new();
        let mut index_of = FxHashMap::default();
        let search = self.each(from, |crash, tree| {
            let index = *index_of.entry(tree.hash()).or_insert(states.len());
            if index == budget || visits_left == 0 || is_cancelled() {
                return ControlFlow::Break(());
            }
            visits_left -= 1;
            match states.get_mut(index) {
                Some(known) if known.crashes.last().is_some_and(|last| last.point == crash.point) => {}
                Some(known) => known.crashes.push(crash.clone()),
                None => states.push(Sample { tree: tree.clone(), crashes: vec![crash.clone()] }),
            }
            ControlFlow::Continue(())
        });
        search.is_continue().then_some(states)
    }
}
