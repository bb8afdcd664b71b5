//! Which atoms have landed in the state being built. The set is always closed under "depends on", and every choice can
//! be taken back.
//!
//! An atom that is neither landed nor held is still open, and the state in which all open atoms are lost is legal. So
//! holding one back never fails, and landing one fails only if it needs one that is held.

use std::ops::Range;
use std::sync::Arc;

use super::Landed;
use super::atoms::{AtomId, Atoms};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Open,
    /// No more of it may land.
    Held,
    /// A failed sync left it never written, and nothing waits for it any longer.
    GivenUp,
}

#[derive(Clone)]
enum Choice {
    Landed { atom: AtomId, steps_before: u64 },
    Held { atom: AtomId, journal_before: AtomId },
}

#[derive(Clone)]
pub struct Landing<'a> {
    atoms: &'a Atoms<'a>,
    /// How many atoms the calls so far have made.
    pub issued: AtomId,
    /// How many events have happened.
    pub point: usize,
    steps: Vec<u64>,
    status: Vec<Status>,
    /// The first held atom of the journal, which rules out the rest without a walk along it.
    journal_held: AtomId,
    choices: Vec<Choice>,
    to_land: Vec<(AtomId, u64)>,
}

impl<'a> Landing<'a> {
    pub fn new(atoms: &'a Atoms<'a>) -> Self {
        let count = atoms.list.len();
        let (steps, status) = (vec![0; count], vec![Status::Open; count]);
        let (choices, to_land) = (Vec::new(), Vec::new());
        Self { atoms, issued: 0, point: 0, steps, status, journal_held: AtomId::MAX, choices, to_land }
    }

    pub fn steps(&self, id: AtomId) -> u64 {
        self.steps[id as usize]
    }

    pub fn is_whole(&self, id: AtomId) -> bool {
        self.steps(id) == self.atoms[id].steps
    }

    pub fn is_given_up(&self, id: AtomId) -> bool {
        self.status[id as usize] == Status::GivenUp
    }

    /// Whether nothing more of an atom is left to land.
    pub fn is_done(&self, id: AtomId) -> bool {
        self.is_whole(id) || self.is_given_up(id)
    }

    pub fn is_held(&self, id: AtomId) -> bool {
        self.status[id as usize] == Status::Held || self.atoms[id].journal.is_some_and(|id| id >= self.journal_held)
    }

    /// Whether an atom could land with no other.
    pub fn is_ready(&self, id: AtomId) -> bool {
        self.atoms.depends_on(id).iter().all(|id| self.is_done(*id))
    }

    /// Whether an atom's bytes reached the disk: with it or, if it was given up, with the atom that carried them.
    pub fn is_written(&self, id: AtomId) -> bool {
        let may_carry = |later: &AtomId| !self.is_given_up(*later) && (*later == id || !self.atoms.is_loose(*later));
        self.atoms.sector_from(id).find(may_carry).is_some_and(|id| self.is_whole(id))
    }

    /// Whether an atom can end after some steps. It cannot at a stop whose call is yet to come.
    pub fn can_stop(&self, id: AtomId, steps: u64) -> bool {
        self.atoms.stop_at(&self.atoms[id], steps).is_none_or(|stop| (stop.event as usize) < self.point)
    }

    /// Applies a sync's ruling, which is never taken back.
    pub fn rule(&mut self, id: AtomId, steps: u64) {
        self.steps[id as usize] = steps;
        if steps == 0 {
            self.status[id as usize] = Status::GivenUp;
        }
    }

    /// Lands at least the first steps of an atom, and all that it depends on. Changes nothing if one of those is held.
    pub fn land(&mut self, id: AtomId, mut steps: u64) -> bool {
        while !self.can_stop(id, steps) {
            steps += 1;
        }
        let mark = self.mark();
        self.to_land.push((id, steps));
        while let Some((atom, steps)) = self.to_land.pop() {
            let steps_before = self.steps(atom);
            if steps_before >= steps || self.is_given_up(atom) {
                continue;
            }
            if self.is_held(atom) {
                self.to_land.clear();
                self.undo(mark);
                return false;
            }
            self.steps[atom as usize] = steps;
            self.choices.push(Choice::Landed { atom, steps_before });
            self.to_land.extend(self.atoms.depends_on(atom).iter().map(|id| (*id, self.atoms[*id].steps)));
        }
        true
    }

    /// Keeps any more of an atom, and so all that depends on it, from landing.
    pub fn hold(&mut self, atom: AtomId) {
        if self.status[atom as usize] == Status::Open {
            self.status[atom as usize] = Status::Held;
            self.choices.push(Choice::Held { atom, journal_before: self.journal_held });
            if self.atoms[atom].journal == Some(atom) {
                self.journal_held = self.journal_held.min(atom);
            }
        }
    }

    /// A place in the choices to come back to. At 0, only the forced atoms have landed.
    pub fn mark(&self) -> usize {
        self.choices.len()
    }

    pub fn undo(&mut self, mark: usize) {
        for choice in self.choices.drain(mark..).rev() {
            match choice {
                Choice::Landed { atom, steps_before } => self.steps[atom as usize] = steps_before,
                Choice::Held { atom, journal_before } => {
                    self.status[atom as usize] = Status::Open;
                    self.journal_held = journal_before;
                }
            }
        }
    }

    /// The atoms of which more has landed since a mark, in order.
    pub fn landed_since(&self, mark: usize) -> Vec<AtomId> {
        let landed = self.choices[mark..].iter().filter_map(|choice| match choice {
            Choice::Landed { atom, .. } => Some(*atom),
            Choice::Held { .. } => None,
        });
        let mut landed: Vec<_> = landed.collect();
        landed.sort_unstable();
        landed.dedup();
        landed
    }

    /// The unforced atoms that have landed, as a case file stores them.
    pub fn encode(&self) -> Landed {
        let (mut whole, mut partly) = (Vec::<Range<AtomId>>::new(), Vec::new());
        for id in self.landed_since(0) {
            match whole.last_mut() {
                _ if !self.is_whole(id) => partly.push((id, self.steps(id))),
                Some(run) if run.end == id => run.end += 1,
                _ => whole.push(id..id + 1),
            }
        }
        Landed::Atoms { whole: shared(whole), partly: shared(partly) }
    }
}

/// An empty list takes no allocation.
fn shared<T>(items: Vec<T>) -> Arc<[T]> {
    if items.is_empty() { Arc::default() } else { items.into() }
}
