//! The states that broke each invariant, kept cheaply and in bounded number until they are diagnosed.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use faultfs::engine::Op;

use super::{Cut, Violation, Witness, is_failure};
use crate::support::text::without_digits;

/// Suspects of one invariant that each hold a trace of their own.
const MOST_WITH_OWN_TRACE: usize = 48;

/// A way to break an invariant, and the states that look like it.
#[derive(Clone)]
pub(crate) struct Suspect {
    pub(crate) violation: Violation,
    pub(crate) witness: Witness,
    pub(crate) output: String,
    pub(crate) states: HashSet<u128>,
}

/// All that broke one invariant.
#[derive(Default)]
pub(crate) struct Suspects {
    pub(crate) states: HashSet<u128>,
    suspects: Vec<Suspect>,
    by_signature: HashMap<Signature, usize>,
    with_own_trace: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Signature {
    NoFault,
    State(u128),
    Run(u64),
    Rest,
}

impl Suspects {
    pub(crate) fn add(&mut self, violation: &Violation, state: u128, witness: &Witness, output: &str) {
        self.states.insert(state);
        let mut signature = signature(state, witness, violation.is_conduct());
        if matches!(signature, Signature::Run(_)) && !self.by_signature.contains_key(&signature) {
            self.with_own_trace += 1;
            if self.with_own_trace > MOST_WITH_OWN_TRACE {
                signature = Signature::Rest;
            }
        }
        let new = |states| Suspect {
            violation: violation.clone(),
            witness: witness.clone(),
            output: output.to_owned(),
            states,
        };
        let index = *self.by_signature.entry(signature).or_insert(self.suspects.len());
        if index == self.suspects.len() {
            self.suspects.push(new(HashSet::new()));
        }
        let known = &mut self.suspects[index];
        if length(witness) < length(&known.witness) {
            *known = new(std::mem::take(&mut known.states));
        }
        known.states.insert(state);
    }

    /// The shortest first, but for one that needs no fault, which comes before all. There is at least one.
    pub(crate) fn into_suspects(mut self) -> Vec<Suspect> {
        self.suspects.iter_mut().for_each(|suspect| suspect.states.retain(|state| self.states.contains(state)));
        self.suspects.sort_by_key(|suspect| (!suspect.witness.is_fault_free(), length(&suspect.witness)));
        self.suspects
    }
}

fn length(witness: &Witness) -> (u32, usize, usize, usize) {
    let (trace, cut) = witness.last();
    (witness.run.number(), witness.recoveries.len(), witness.point(), cut.point(trace))
}

/// States of the fault-free recording cost little to keep, so each is its own suspect. Those of another run are told
/// apart by the call that went wrong, or else by the last one made.
fn signature(state: u128, witness: &Witness, is_conduct: bool) -> Signature {
    if witness.is_fault_free() && !is_conduct {
        return Signature::NoFault;
    }
    if witness.is_first_crash() && witness.run.injected.is_none() && !is_conduct {
        return Signature::State(state);
    }
    let (trace, cut) = witness.last();
    let events = &trace.events[witness.run.first_point()..cut.point(trace)];
    let failed = events.iter().find(|event| is_failure(event));
    let mut hasher = DefaultHasher::new();
    (witness.run.number(), witness.recoveries.len(), is_conduct, std::mem::discriminant(cut)).hash(&mut hasher);
    if let Some(event) = failed.or(events.last()) {
        (std::mem::discriminant(&event.op), event.site.to_string()).hash(&mut hasher);
        if let Op::Refused { call, errno } = &event.op {
            (call.kind, errno.is_some(), without_digits(&call.path)).hash(&mut hasher);
        }
    }
    match (witness.recoveries.last(), &witness.run.injected) {
        (None, Some((_, call))) => without_digits(&call.path).hash(&mut hasher),
        (Some(restart), _) if !matches!(cut, Cut::Damaged(_)) => {
            (restart.carried.is_some(), events.len().saturating_sub(restart.carried.unwrap_or(0))).hash(&mut hasher);
        }
        (None, None) if let Some(cycle) = &witness.run.cycle => (cycle.is_carried, events.len()).hash(&mut hasher),
        _ => {}
    }
    Signature::Run(hasher.finish())
}
