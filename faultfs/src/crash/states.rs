//! Crash states for a plain unit test, with no harness.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::{Crashes, Model, Switches};
use crate::trace::Trace;
use crate::tree::Tree;

/// How many times over the search may meet trees that it already has, for each tree and crash point, before it stops.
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
        let mut visits_left = limit.saturating_mul(crashes.points().len() * VISITS_PER_TREE).max(1 << 16);
        let (mut trees, mut seen) = (Vec::new(), FxHashSet::default());
        let search = crashes.each(from, |_, tree| {
            if seen.insert(tree.hash()) {
                trees.push(tree.clone());
            }
            visits_left -= 1;
            if trees.len() > limit || visits_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if search.is_break() {
            trees = crashes.sample(from, 0, limit).into_iter().take(limit).map(|sample| sample.tree).collect();
        }
        CrashStates { trees, complete: search.is_continue() }
    }
}
