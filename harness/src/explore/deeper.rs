//! Depth: recovery is recorded too, and meets the same fault.

use std::sync::Arc;

use faultfs::engine::{Call, Random};
use faultfs::{Trace, Tree};

use super::{Driver, Explorer, Tally, baseline};
use crate::evidence::{CrashedRecovery, Cut, Ending, Recording, State, Witness};
use crate::recover::Turn;
use crate::scenario::Phase;
use crate::support::{Result, RunError, turns};

/// With less than this of the budget, a recovery would be tried too thinly to show anything.
const LEAST_SHARE: usize = 16;
/// Recoveries whose traces are held at once.
const BATCH: usize = 8;

/// A tree whose recovery is to meet the fault.
pub(super) struct Parent {
    pub(super) tree: Tree,
    pub(super) witness: Witness,
    /// Set if only the process died, after this many events of the fault-free run.
    pub(super) killed_at: Option<usize>,
}

impl Parent {
    /// The witness of a state that a recovery of this tree leaves.
    pub(super) fn then(&self, trace: &Arc<Trace>, cut: Cut, found: &Option<Arc<State>>) -> Witness {
        let (trace, found) = (Arc::clone(trace), found.clone());
        self.witness.then(CrashedRecovery { trace, carried: self.killed_at, cut, found })
    }
}

/// A fault-free recovery of a parent.
pub(super) struct Recovery {
    pub(super) trace: Trace,
    pub(super) calls: Vec<Call>,
    pub(super) found: Option<Arc<State>>,
}

pub(super) fn strike_recoveries(explorer: &Explorer<'_>, driver: &dyn Driver, tally: &mut Tally) -> Result<()> {
    let mut more = if tally.has_deeper_level() { driver.more_parents(explorer) } else { Vec::new() };
    while tally.has_deeper_level() && explorer.job.has(Phase::Recover) {
        let limit = tally.spent() + tally.start_level();
        let mut parents = tally.take_parents();
        parents.append(&mut more);
        // The first is the uncrashed tree of a fault that reruns, which is too plain a case to leave to chance.
        let kept = usize::from(tally.fault.reruns()).min(parents.len());
        Random::new(explorer.job.sample_seed(), "parents").shuffle(&mut parents[kept..]);
        strike_level(explorer, driver, tally, &parents, limit)?;
    }
    Ok(())
}

fn strike_level(
    explorer: &Explorer<'_>,
    driver: &dyn Driver,
    tally: &mut Tally,
    parents: &[Parent],
    limit: usize,
) -> Result<()> {
    let (mut left, listing) = (parents.len(), explorer.job.settings.listing(&[tally.fault]));
    for batch in parents.chunks(explorer.batch(tally, BATCH)) {
        if tally.must_stop() {
            break;
        }
        if tally.spent() >= limit {
            tally.sampled();
            break;
        }
        let recordings = explorer.services.pool.map(batch, |Parent { tree, witness, .. }| {
            let tree = explorer.with_own_times(tree, witness)?;
            let recording = explorer.recoverer.record(&tree, Turn::after(witness), listing.clone())?;
            Ok((recording.ran.ending != Ending::Success && turns::last_was_crowded(), recording))
        })?;
        for (parent, (failed_beside_others, Recording { trace, injector, doubts, ran, .. })) in
            batch.iter().zip(recordings)
        {
            // Recovery opened this tree before.
            if failed_beside_others && parent.killed_at.is_none() && !parent.witness.is_fault_free() {
                return Err(RunError::Disturbed);
            }
            let budget = limit.saturating_sub(tally.spent());
            // The uncrashed tree may take half, since every start of the program recovers such a tree.
            let sharers = if tally.fault.reruns() && left == parents.len() { left.min(2) } else { left };
            match doubts.first() {
                Some(doubt) => tally.give_up(baseline::unmodelled(doubt)),
                None if budget == 0 => tally.sampled(),
                None => {
                    let found = explorer.recoverer.found(&trace, &ran);
                    let recovery = Recovery { trace, calls: injector.calls().to_vec(), found };
                    let share = (budget / sharers).max(LEAST_SHARE).min(budget);
                    driver.strike_recovery(explorer, tally, parent, recovery, share)?;
                }
            }
            left -= 1;
        }
    }
    Ok(())
}
