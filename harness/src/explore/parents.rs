//! The states from which the search goes on, into their recovery or into the next cycle, and in which order.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::discriminant;
use std::sync::Arc;

use faultfs::engine::{Crash, Landed, Op, Random};
use faultfs::{Trace, Tree};

use crate::evidence::{CrashedRecovery, Cut, Run, State, Witness};
use crate::plan::take_turns;

/// A state from which recovery came back right.
pub(super) struct Parent {
    pub(super) witness: Witness,
    /// With none, it is built from the witness if its turn comes.
    pub(super) tree: Option<Tree>,
    /// Set if only the process died, after this many events, so that what it had not synced is still at risk.
    pub(super) killed_at: Option<usize>,
    /// What recovery did to the tree, if it is known to have written.
    pub(super) effect: Option<u64>,
}

impl Parent {
    pub(super) fn new(witness: Witness) -> Self {
        Self { witness, tree: None, killed_at: None, effect: None }
    }

    pub(super) fn killed(run: &Arc<Run>, point: usize) -> Self {
        Self { killed_at: Some(point), ..Self::new(Witness::new(run, Cut::Reads(point))) }
    }

    /// The witness of a state that a recovery of this tree leaves.
    pub(super) fn then(&self, trace: &Arc<Trace>, cut: Cut, found: &Option<Arc<State>>) -> Witness {
        let (trace, found) = (Arc::clone(trace), found.clone());
        self.witness.then(CrashedRecovery { trace, carried: self.killed_at, cut, found })
    }

    /// What sets the restart of this parent apart from one that makes the same calls: what is still at risk.
    pub(super) fn context(&self) -> u64 {
        self.killed_at.map_or(0, |_| self.kind_of_crash())
    }

    /// The same for crashes that come after the same kind of call, and tear or drop writes in the same way.
    fn kind_of_crash(&self) -> u64 {
        let (trace, cut) = self.witness.last();
        let last = trace.events[..cut.point(trace)].last().map(|event| &event.op);
        let old_file = last.and_then(|op| match op {
            Op::Write { inode, .. } | Op::Resize { inode, .. } => trace.start.node(*inode).map(|_| *inode),
            _ => None,
        });
        let torn = match cut {
            Cut::Crash(_, Crash { landed: Landed::Atoms { whole, partly }, .. }) => {
                (whole.len().min(2), !partly.is_empty())
            }
            Cut::Crash(_, Crash { landed: Landed::Calls { torn_bytes }, .. }) => (0, *torn_bytes > 0),
            _ => (0, false),
        };
        let failed = self.witness.run.injected.as_ref().map(|(_, call)| call.kind);
        let kind = (last.map(discriminant), old_file, discriminant(cut), torn, failed);
        BuildHasherDefault::<DefaultHasher>::default().hash_one(kind)
    }
}

/// Each state is a parent once, with its latest crash point, at which most has been promised.
#[derive(Default)]
pub(super) struct Parents {
    waiting: Vec<Parent>,
    places: HashMap<u128, usize>,
}

impl Parents {
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn add(&mut self, key: u128, witness: &Witness, parent: impl FnOnce() -> Parent) {
        match self.places.get(&key).map(|index| self.waiting.get_mut(*index)) {
            Some(Some(known)) if witness.point() > known.witness.point() => {
                known.witness = witness.clone();
                known.killed_at = known.killed_at.map(|_| witness.point());
            }
            Some(_) => {}
            None => {
                self.places.insert(key, self.waiting.len());
                self.waiting.push(parent());
            }
        }
    }

    pub(super) fn extend(&mut self, parents: Vec<Parent>) {
        self.waiting.extend(parents);
    }

    /// Those that wait. A whole run comes first if `whole_first`, and then every way of recovering, and within it every
    /// kind of crash, has one turn before any has two.
    pub(super) fn take(&mut self, seed: u64, whole_first: bool) -> Vec<Parent> {
        self.places.values_mut().for_each(|index| *index = usize::MAX);
        let mut parents = std::mem::take(&mut self.waiting);
        Random::new(seed, "parents").shuffle(&mut parents);
        let recovery = |parent: &Parent| (parent.effect, parent.killed_at.is_some());
        let mut parents = take_turns(take_turns(parents, |it| (recovery(it), it.kind_of_crash())), recovery);
        parents.sort_by_key(|parent| !(whole_first && parent.witness.is_fault_free()));
        parents
    }
}
