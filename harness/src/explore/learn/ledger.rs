//! What the marks leave open, and only the fault-free run's trees can settle.

use std::collections::{BTreeMap, btree_map};

use faultfs::Trace;
use faultfs::engine::Op;
use lastwrite_reports::text::count;

use super::{Learner, evenly};
use crate::judge::Standard;
use crate::scenario::Judge;
use crate::support::Result;
use crate::support::text::brief;

/// How many places in a run are recovered to settle one doubt about its marks.
const MOST_LOOKS: usize = 16;

impl Learner<'_> {
    /// A total that the workload brings in keeps the amount that it has at the first `ACK` to show it.
    pub(super) fn learn_totals(&self, trace: &Trace, standard: &mut Standard) -> Result<()> {
        let acks: Vec<_> = standard.history.acknowledged().filter_map(|operation| operation.acked).collect();
        let late = standard.totals.keys().filter(|name| !standard.start.seen.totals.contains_key(*name));
        let mut known = BTreeMap::new();
        for name in Vec::from_iter(late.cloned()) {
            let (mut low, mut high, mut first) = (0, acks.len(), None);
            while low < high {
                // It may vanish again, so the early `ACK`s are looked at first, ever further apart.
                let middle = if first.is_some() { low.midpoint(high) } else { (2 * low).min(high - 1) };
                if let btree_map::Entry::Vacant(slot) = known.entry(middle) {
                    slot.insert(self.state_at(trace, acks[middle], standard.mode)?);
                }
                match known[&middle].as_ref().and_then(|state| state.seen.totals.get(&name)) {
                    Some(amount) => (high, first) = (middle, Some(amount.clone())),
                    None => low = middle + 1,
                }
            }
            if let Some(amount) = first {
                standard.bring_in_total(name, amount, acks[high]);
            }
        }
        Ok(())
    }

    /// A key that neither end of the run shows may be one that recovery never shows, or one that is gone by the end.
    pub(super) fn learn_shown_keys(
        &self,
        trace: &Trace,
        standard: &mut Standard,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let (deleted, kept) = standard.points_where_unshown_keys_are_set();
        let mut points = [deleted, kept].map(|points| evenly(&points, MOST_LOOKS)).concat().concat();
        points.sort_unstable();
        let states = self.reference.states_at(trace, &points, Judge::Ledger, self.pool)?;
        standard.shown_keys.extend(states.into_iter().flatten().flat_map(|state| state.seen.values.into_keys()));
        if let unseen @ [first, ..] = &standard.keys_left_out()[..] {
            let (keys, first) = (count(unseen.len() as u64, "key"), brief(first));
            notes.push(format!(
                "recovery gives no VALUE for {keys}, such as {first}, so only their operations' ids are judged"
            ));
        }
        Ok(())
    }

    /// `ACK`s that come together keep their order, unless the run's own trees show that they took effect in another.
    pub(super) fn learn_order(&self, trace: &Trace, standard: &mut Standard, notes: &mut Vec<String>) -> Result<()> {
        let is_sync = |place: &usize| matches!(trace.events[*place].op, Op::Sync { .. });
        let opens = standard.history.opens;
        for point in evenly(&standard.points_where_order_shows(), MOST_LOOKS) {
            let state = self.state_at(trace, point - opens, standard.mode)?;
            let Some(state) = state.filter(|state| standard.objects(state, point)) else { continue };
            standard.keeps_ack_order = false;
            let mut is_reordered = !standard.objects(&state, point);
            standard.keeps_ack_order = true;
            // If the last one's value turns up later, it was acknowledged before it was written.
            let later = (point - opens..trace.events.len()).filter(is_sync).chain([trace.events.len()]);
            for later in later.take(MOST_LOOKS) {
                is_reordered = is_reordered
                    && self.state_at(trace, later, standard.mode)?.is_none_or(|state| standard.objects(&state, point));
            }
            if is_reordered {
                standard.keeps_ack_order = false;
                notes.push(
                    "ACKs that came together did not take effect in their order, so any order is accepted, and one whose \
                     write was never made would pass; if they do not overlap, print BEGIN"
                        .to_owned(),
                );
                break;
            }
        }
        Ok(())
    }
}
