//! Shrinks a crash, keeping one invariant broken: the fewest lost atoms, and the earliest point.

use std::cell::Cell;

use faultfs::engine::{Crash, Crashes, Fate};
use faultfs::{Model, Tree};

use crate::evidence::{Cut, Invariant, Violation, Witness, first_failure};
use crate::explore::Search;
use crate::states;

/// The recoveries that shrinking may run for one invariant of one fault, on a real disk and in memory.
const RECOVERIES: [u64; 2] = [150, 5_000];
/// The states tried inside the lost calls of one crash, likewise.
const TRIES_WITHIN_CALLS: [usize; 2] = [16, 256];
/// Each state tried is built by a pass over its trace. This bounds the events passed over, once a few states have been.
const EVENTS: usize = 20_000_000;
const LEAST_TRIES: usize = 100;

/// Tells whether a state breaks one invariant, for as long as its allowance lasts.
pub(super) struct Prober<'a> {
    search: &'a dyn Search,
    pub(super) invariant: Invariant,
    recoveries_left: Cell<u64>,
    events_left: Cell<usize>,
    is_spent: Cell<bool>,
}

impl<'a> Prober<'a> {
    pub(super) fn new(search: &'a dyn Search, invariant: Invariant) -> Self {
        let recoveries_left = Cell::new(RECOVERIES[usize::from(search.capabilities().is_cheap)]);
        Self { search, invariant, recoveries_left, events_left: Cell::new(EVENTS), is_spent: Cell::new(false) }
    }

    /// Once it is, every answer since has been "no" for want of trying.
    pub(super) fn is_spent(&self) -> bool {
        self.is_spent.get()
    }

    /// The violation, and what recovery printed.
    pub(super) fn violation(&self, tree: &Tree, witness: &Witness) -> Option<(Violation, String)> {
        let cost = witness.last().0.events.len().min(EVENTS / LEAST_TRIES);
        let left = self.events_left.get().checked_sub(cost);
        self.events_left.set(left.unwrap_or(0));
        let may_try = !self.is_spent() && left.is_some() && self.recoveries_left.get() > 0;
        let before = self.search.recoveries();
        let probed = may_try.then(|| self.search.probe(tree, witness).ok()).flatten();
        let spent = self.search.recoveries() - before;
        self.recoveries_left.set(self.recoveries_left.get().saturating_sub(spent));
        // A new hang costs a whole timeout, so one is enough.
        self.is_spent.set(probed.as_ref().is_none_or(|probed| probed.examination.is_costly && spent > 0));
        let probed = probed?;
        let violation = probed.violations.into_iter().find(|violation| violation.invariant == self.invariant)?;
        Some((violation, probed.examination.output.clone()))
    }

    /// Whether a tree is wrong after `point` events of the witness's last run.
    pub(super) fn fails(&self, tree: &Tree, witness: &Witness, point: usize) -> bool {
        self.violation(tree, &witness.cut_at(Cut::Reads(point))).is_some()
    }
}

/// A crash from which no lost call can be landed, nor the last event taken, with the invariant still broken.
pub(super) struct Shrunk {
    pub(super) model: Model,
    pub(super) crash: Crash,
    pub(super) lost: Vec<(usize, Fate)>,
    /// The lost calls that a failed sync gave up, and that so could not be landed.
    pub(super) given_up: Vec<usize>,
    /// Whether its last event is to blame. If not, the tree was already there, and has only now become wrong.
    pub(super) is_new_tree: bool,
    /// The witness to show, which a rerun's keeps at the point where its fault was judged.
    pub(super) shown: Witness,
    pub(super) shown_tree: Tree,
}

pub(super) fn shrink(prober: &Prober<'_>, witness: &Witness) -> Option<Shrunk> {
    let (trace, cut) = witness.last();
    let (model, (crashes, start)) =
        (cut.model()?, states::as_crash(trace, cut, prober.search.job().settings.switches())?);
    let minimise = |crash: &Crash, tries_within_calls| {
        crashes.minimise_within(crash, tries_within_calls, |crash, tree| prober.fails(tree, witness, crash.point))
    };
    let tries = TRIES_WITHIN_CALLS[usize::from(prober.search.capabilities().is_cheap)];
    let at_first_point = minimise(&start, 0);
    let mut crash = at_first_point.clone();
    loop {
        let earlier = earliest(prober, witness, &crashes, model, &crash);
        crash = minimise(&earlier, tries);
        if crashes.fates(&crash) == crashes.fates(&earlier) || prober.is_spent() {
            break;
        }
    }
    let before = crash.point.checked_sub(1).and_then(|point| crashes.tree(&crashes.rewind(&crash, point)?));
    let is_new_tree = before.is_some_and(|before| !prober.fails(&before, witness, crash.point));
    let is_rerun = first_failure(&trace.events).is_some();
    let (shown, shown_crash) = match cut {
        Cut::Crash(..) if !is_rerun => (witness.cut_at(Cut::Crash(model, crash.clone())), &crash),
        Cut::Crash(..) => (witness.cut_at(Cut::Crash(model, at_first_point.clone())), &at_first_point),
        _ => (witness.clone(), &start),
    };
    let shown_tree = crashes.tree(shown_crash)?;
    let given_up = crashes.fates(&crashes.everything(crash.point)).into_iter().map(|(event, _)| event).collect();
    Some(Shrunk { model, lost: crashes.fates(&crash), given_up, is_new_tree, shown, shown_tree, crash })
}

/// Goes back in growing strides until a state passes, then closes in on the point at which it turns wrong. Starting
/// from the far end could lead to another bug.
fn earliest(prober: &Prober<'_>, witness: &Witness, crashes: &Crashes<'_>, model: Model, crash: &Crash) -> Crash {
    let range = witness.first_point()..=crash.point;
    let points: Vec<_> = match model {
        Model::Kill => crashes.points().iter().copied().filter(|point| range.contains(point)).collect(),
        _ => range.collect(),
    };
    let failing = |index: usize| {
        let earlier = crashes.rewind(crash, points[index])?;
        prober.fails(&crashes.tree(&earlier)?, witness, earlier.point).then_some(earlier)
    };
    // Rewinding to its own point takes a torn write out, so that is tried too.
    let (mut best, mut low, mut high, mut stride) = (crash.clone(), 0, points.len(), Some(1));
    while low < high && !prober.is_spent() {
        let index = stride.map_or((low + high) / 2, |stride| high.saturating_sub(stride));
        match failing(index) {
            Some(earlier) => {
                (best, high, stride) = (earlier, index, stride.map(|stride| stride + (points.len() - index) / 2))
            }
            None => (low, stride) = (index + 1, None),
        }
    }
    best
}
