//! Shrinks a crash, keeping one invariant broken: the fewest lost atoms, and the earliest point.

use std::cell::Cell;
use std::sync::Arc;

use faultfs::engine::{Crash, Crashes, Fate};
use faultfs::{Model, Tree};

use crate::evidence::{Cut, Examination, Invariant, Violation, Witness, first_failure};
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
    pub(super) search: &'a dyn Search,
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

    /// The violation, and what running recovery showed.
    pub(super) fn violation(&self, tree: &Tree, witness: &Witness) -> Option<(Violation, Arc<Examination>)> {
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
        Some((violation, probed.examination))
    }

    /// Whether a tree is wrong at a witness's moment.
    pub(super) fn fails(&self, tree: &Tree, witness: &Witness) -> bool {
        self.violation(tree, witness).is_some()
    }
}

/// A crash from which no lost call can be landed, nor the last event taken, with the invariant still broken.
pub(super) struct Shrunk {
    pub(super) model: Model,
    pub(super) crash: Crash,
    pub(super) lost: Vec<(usize, Fate)>,
    /// The lost calls that a failed sync gave up, and that so could not be landed.
    pub(super) given_up: Vec<usize>,
    /// The event with which the state turned wrong.
    pub(super) last: Option<usize>,
    /// Whether its last event is to blame. If not, the tree was already there, and has only now become wrong.
    pub(super) is_new_tree: bool,
    /// The witness to show, which a rerun's keeps at the point where its fault was judged.
    pub(super) shown: Witness,
    pub(super) shown_tree: Tree,
}

pub(super) fn shrink(prober: &Prober<'_>, witness: &Witness) -> Option<Shrunk> {
    let (trace, cut) = witness.last();
    let (model, (crashes, start)) =
        (cut.model()?, states::as_crash(trace, cut, prober.search.job().settings.variation())?);
    let shrinker = Shrinker { prober, witness, crashes: &crashes, model };
    let tries = TRIES_WITHIN_CALLS[usize::from(prober.search.capabilities().is_cheap)];
    let at_first_point = shrinker.minimise(&start, 0);
    let mut crash = at_first_point.clone();
    loop {
        let earlier = shrinker.earliest(&crash);
        crash = shrinker.minimise(&earlier, tries);
        if crashes.fates(&crash) == crashes.fates(&earlier) || prober.is_spent() {
            break;
        }
    }
    let last = crash.point.checked_sub(1);
    let before = last.and_then(|last| shrinker.points(0, last).pop());
    let before = before.and_then(|point| crashes.tree(&crashes.rewind(&crash, point)?));
    let is_new_tree = before.is_some_and(|before| !shrinker.fails(&crash, &before));
    let is_rerun = first_failure(&trace.events).is_some();
    let (shown, shown_crash) = match cut {
        Cut::Crash(..) if !is_rerun => (witness.cut_at(Cut::Crash(model, crash.clone())), &crash),
        Cut::Crash(..) => (witness.cut_at(Cut::Crash(model, at_first_point.clone())), &at_first_point),
        _ => (witness.clone(), &start),
    };
    let shown_tree = crashes.tree(shown_crash)?;
    let given_up = crashes.fates(&crashes.everything(crash.point)).into_iter().map(|(event, _)| event).collect();
    Some(Shrunk { model, lost: crashes.fates(&crash), given_up, last, is_new_tree, shown, shown_tree, crash })
}

impl Shrunk {
    /// The same state without its last restart, if that restart had done nothing yet: the bug is the earlier run's.
    pub(super) fn without_restart(&self, witness: &Witness) -> Option<Witness> {
        let first = witness.first_point();
        let mut shorter = witness.clone();
        let (is_carried, restart) = match (shorter.recoveries.pop(), &witness.run.cycle) {
            (Some(restart), _) => (restart.carried.is_some(), restart.trace),
            (None, cycle) => {
                let cycle = cycle.as_ref()?;
                shorter = cycle.parent.clone();
                (cycle.is_carried, Arc::clone(&cycle.own))
            }
        };
        if is_carried {
            shorter.cut = Cut::Crash(self.model, self.crash.clone());
        }
        let has_failed = first_failure(&restart.events).is_some();
        (self.crash.point == first && !has_failed && self.lost.iter().all(|(event, _)| *event < first))
            .then_some(shorter)
    }
}

/// The crashes of a witness's last run.
struct Shrinker<'a> {
    prober: &'a Prober<'a>,
    witness: &'a Witness,
    crashes: &'a Crashes<'a>,
    model: Model,
}

impl Shrinker<'_> {
    /// The judge gets the whole crash, since a write that a kill tore has begun its operation.
    fn fails(&self, crash: &Crash, tree: &Tree) -> bool {
        self.prober.fails(tree, &self.witness.cut_at(Cut::Crash(self.model, crash.clone())))
    }

    fn minimise(&self, crash: &Crash, tries_within_calls: usize) -> Crash {
        self.crashes.minimise_within(crash, tries_within_calls, |crash, tree| self.fails(crash, tree))
    }

    /// The points from `first` to `last` at which a crash is legal.
    fn points(&self, first: usize, last: usize) -> Vec<usize> {
        match self.model {
            Model::Kill => {
                self.crashes.points().iter().copied().filter(|point| (first..=last).contains(point)).collect()
            }
            _ => (first..=last).collect(),
        }
    }

    /// Goes back in growing strides until a state passes, then closes in on a point at which it turns wrong.
    ///
    /// A state can be wrong at one point and right at the next, so an earlier failure may be another bug's. That is why
    /// the search starts at the near end, and strides past the first lost call only if the state is wrong right there.
    fn earliest(&self, crash: &Crash) -> Crash {
        let points = self.points(self.witness.first_point(), crash.point);
        let failing = |index: usize| {
            let earlier = self.crashes.rewind(crash, points[index])?;
            self.fails(&earlier, &self.crashes.tree(&earlier)?).then_some(earlier)
        };
        let first_lost = self.crashes.fates(crash).first().map(|(event, _)| *event);
        let floor = first_lost.map_or(0, |lost| points.partition_point(|point| *point <= lost));
        // Rewinding to its own point takes a torn write out, so that is tried too.
        let (mut best, mut low, mut high, mut stride) = (crash.clone(), 0, points.len(), Some(1));
        while low < high && !self.prober.is_spent() {
            let least = if high > floor { floor } else { 0 };
            let index = stride.map_or((low + high) / 2, |stride| high.saturating_sub(stride).max(least));
            match failing(index) {
                Some(earlier) => {
                    let longer = |stride| if index == floor { 1 } else { stride + (points.len() - index) / 2 };
                    (best, high, stride) = (earlier, index, stride.map(longer));
                }
                None => (low, stride) = (index + 1, None),
            }
        }
        best
    }
}
