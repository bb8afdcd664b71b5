//! Judging operation by operation, from what recovery says that it has.

use super::Hearing;
use crate::evidence::{Invariant, Moment, Promise, State};
use crate::scenario::Rpo;

impl<'a> Hearing<'a, '_> {
    pub(super) fn ledger(&mut self) {
        self.duplicates();
        self.present_operations();
        self.earlier_operations();
        self.lost_operations();
        self.keys();
        self.hash();
    }

    pub(super) fn resumed_ledger(&mut self, first: &State) {
        self.duplicates();
        let seen = &self.state.seen;
        if let Some(id) = first.seen.have.iter().find(|id| !seen.has(id)) {
            self.ruling.broke(Invariant::Rollback, || format!("operation {id}, which the first recovery had, is gone"));
        }
        let kept = |operation: &&Promise| self.standard.end.seen.has(&operation.id);
        if let Some(lost) = self.moment.history.acknowledged().filter(kept).find(|operation| !seen.has(&operation.id)) {
            self.ruling.broke(Invariant::Durability, || format!("{} was acknowledged, then lost", lost.name()));
        }
    }

    fn duplicates(&mut self) {
        if let Some(pair) = self.state.seen.have.windows(2).find(|pair| pair[0] == pair[1]) {
            self.ruling.broke(Invariant::Duplication, || format!("operation {} was applied twice", pair[0]));
        }
    }

    fn present_operations(&mut self) {
        let history = self.moment.history;
        for id in self.state.seen.have.iter().filter(|id| !self.standard.start.seen.has(id)) {
            match history.find(id) {
                Some(operation) => self.present(operation),
                // Damage can bring back anything that the starting tree's backups hold.
                None if history.uses_begin && self.declared().is_none() => {
                    self.ruling.broke(Invariant::Phantom, || format!("operation {id} is present, but was never begun"));
                }
                None => {}
            }
        }
    }

    /// Rules on an operation of this run whose effect is there.
    pub(super) fn present(&mut self, operation: &'a Promise) {
        if let Some(why) = self.why_impossible(operation) {
            self.ruling.broke(Invariant::Phantom, || format!("{} is present, but {why}", operation.name()));
        } else if self.standard.rpo(operation) == Some(Rpo::Ephemeral) {
            self.ruling.survivors.push(operation);
            self.ruling.broke(Invariant::Ephemeral, || format!("{} is ephemeral, but survived", operation.name()));
        }
    }

    /// Why an operation cannot have taken effect by the crash, if it cannot.
    pub(super) fn why_impossible(&self, operation: &Promise) -> Option<&'static str> {
        let point = self.moment.point;
        let before = |places: &[usize]| places.partition_point(|place| *place < point);
        let (begins, rejects) = (before(&operation.begins), before(&operation.rejects));
        let planned = self.standard.history.find(&operation.id);
        if operation.end() < point {
            None
        } else if !operation.begins.is_empty() || planned.is_some_and(|planned| !planned.begins.is_empty()) {
            match (begins, rejects) {
                (0, 0) => Some("was never begun"),
                _ if begins <= rejects => Some("was only ever rejected"),
                _ => None,
            }
        } else {
            // With no `BEGIN`, an attempt that will end well may already be under way.
            let ends_well = |operation: &Promise| operation.end() != usize::MAX;
            let is_refused = rejects > 0 && !ends_well(operation) && !planned.is_some_and(ends_well);
            is_refused.then_some("was only ever rejected")
        }
    }

    fn earlier_operations(&mut self) {
        let seen = &self.state.seen;
        if let Some(boundary) = self.declared() {
            // Going back into the starting tree may drop any of it, since its order is not known, but not the boundary.
            if self.moment.history.find(boundary).is_none() {
                if self.standard.start.seen.has(boundary) && !seen.has(boundary) {
                    let message = format!("recovery went back to operation {boundary}, which it does not have");
                    self.ruling.broke(Invariant::Rollback, || message);
                }
                return;
            }
        }
        if let Some(id) = self.standard.start.seen.have.iter().find(|id| !seen.has(id)) {
            self.ruling.broke(Invariant::Rollback, || format!("operation {id}, which the starting tree had, is gone"));
        }
        let shown = self.moment.shown.filter(|_| self.declared().is_none());
        if let Some(id) = shown.and_then(|shown| shown.seen.have.iter().find(|id| !seen.has(id))) {
            self.ruling
                .broke(Invariant::Rollback, || format!("operation {id}, which an earlier recovery showed, is gone"));
        }
    }

    fn lost_operations(&mut self) {
        let Moment { history, point, .. } = self.moment;
        if !self.standard.end.seen.is_ledger
            && !self.standard.start.seen.is_ledger
            && self.standard.end.seen.hash.is_some()
        {
            return; // Only the hash tells what is there.
        }
        let acks = if self.uses_values() { &history.keyless_acks[..] } else { history.acked_by(point) };
        let acknowledged = acks.iter().map(|index| &history.operations[*index]);
        for operation in acknowledged.take_while(|operation| operation.is_acked_by(point)) {
            if !operation.unnamed && !self.state.seen.has(&operation.id) {
                self.lost(operation);
            }
        }
    }

    fn hash(&mut self) {
        let Moment { history, point, .. } = self.moment;
        let (standard, seen) = (self.standard, &self.state.seen);
        let Some(hash) = &seen.hash else {
            if standard.start.seen.hash.is_some() && standard.end.seen.hash.is_some() {
                self.never_committed(|| "recovery gave no hash".to_owned());
            }
            return;
        };
        let is_start = standard.start.seen.hash.as_ref() == Some(hash);
        let announced = history.hashes.get(hash).map_or(&[][..], Vec::as_slice);
        if announced.is_empty() && !is_start {
            let planned = standard.history.hashes.contains_key(hash) || standard.commits.has_hash(hash);
            if !planned && !self.hash_may_be_unannounced() {
                self.never_committed(|| format!("the state's hash, {hash}, was never committed"));
            }
            return;
        }
        // The hash dates the state: what began after its last commit had ended, and changed the hash, is not in it.
        if !history.uses_begin && seen.is_ledger {
            return;
        }
        let commits = announced.iter().map(|index| &history.operations[*index]);
        let newest = commits.filter(|commit| self.may_have_begun(commit)).map(Promise::end).max();
        if newest.is_none() && !is_start {
            return;
        }
        let acknowledged = history.acked_by(point).iter().rev().map(|index| &history.operations[*index]);
        let later = acknowledged.take_while(|operation| Some(operation.end()) > newest);
        let missing = later.filter(|operation| Some(operation.start()) > newest && operation.hash.is_some());
        for operation in missing.collect::<Vec<_>>().into_iter().rev() {
            let ruled_on = self.ruling.losses.iter().any(|loss| std::ptr::eq(loss.operation, operation));
            if operation.hash.as_ref() != Some(hash) && !ruled_on {
                self.lost(operation);
            }
        }
    }

    /// Whether an operation could have reached the disk by the crash.
    pub(super) fn may_have_begun(&self, operation: &Promise) -> bool {
        let is_near =
            !operation.begins.is_empty() || operation.end() == usize::MAX || operation.worked <= self.moment.point;
        self.why_impossible(operation).is_none() && (is_near || self.is_next_acknowledged(operation))
    }

    fn is_next_acknowledged(&self, operation: &Promise) -> bool {
        let history = self.moment.history;
        let next = history.next_acknowledged(self.moment.point);
        next.is_some_and(|next| next.worked >= operation.worked)
    }

    /// Whether this state may be a true commit whose hash nobody could have known.
    fn hash_may_be_unannounced(&self) -> bool {
        let Moment { history, point, .. } = self.moment;
        let before_the_start = self.declared().is_some_and(|id| history.find(id).is_none())
            && self.standard.start.seen.have.iter().any(|id| !self.state.seen.has(id));
        let is_unsettled = |operation: &Promise| !operation.is_acked_by(point) || operation.hash.is_none();
        let is_there = |operation: &Promise| self.state.seen.has(&operation.id) || self.state.seen.have.is_empty();
        let unsettled =
            |operation: &Promise| is_unsettled(operation) && is_there(operation) && self.may_have_begun(operation);
        before_the_start || (history.has_diverged(point) && history.operations.iter().any(unsettled))
    }
}
