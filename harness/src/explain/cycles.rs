//! Shrinks the way to a failure in a later cycle: fewer cycles, and a plainer crash before the last.

use faultfs::Model;
use faultfs::engine::{Crashes, Variation};

use crate::evidence::{Cut, Suspect, Witness};
use crate::explore::{Crashed, Search};
use crate::scenario::Fault;
use crate::states;

/// How many cycles are recorded for one bug, and the states that each gets, on a real disk and in memory.
const MOST_TRIES: usize = 12;
const STATES: [usize; 2] = [32, 512];

/// The same invariant broken by a simpler way, for which `is_same_bug` holds, if one is found.
pub(super) fn shrink<T>(
    search: &dyn Search,
    fault: Fault,
    suspect: &Suspect,
    is_same_bug: impl Fn(Suspect) -> Option<(Witness, T)>,
) -> Option<T> {
    let (budget, variation) = (STATES[usize::from(search.capabilities().is_cheap)], search.job().settings.variation());
    let (mut witness, mut best, mut tries) = (suspect.witness.clone(), None, 0..MOST_TRIES);
    loop {
        let shows =
            |crash: Crashed| is_same_bug(search.after(&crash, fault, &suspect.violation.invariant, budget).ok()??);
        let mut starts = simpler_starts(search, &witness, variation).into_iter().zip(&mut tries);
        let Some((simpler, found)) = starts.find_map(|(crash, _)| shows(crash)) else { return best };
        (witness, best) = (simpler, Some(found));
    }
}

/// What the last cycle might start from instead, the simplest first.
fn simpler_starts(search: &dyn Search, witness: &Witness, variation: Variation) -> Vec<Crashed> {
    let Some(last) = witness.run.cycle.as_ref().filter(|cycle| !cycle.parent.is_fault_free()) else {
        return Vec::new();
    };
    let (parent, is_carried) = (&last.parent, last.is_carried);
    let mut starts = vec![Crashed { witness: Witness::whole(search.run()), is_carried: false }];
    let mut earlier: Vec<_> = parent.run.cycles().collect();
    earlier.reverse();
    // Halving the distance each time reaches both ends of a long chain in few tries.
    let is_tried = |index: &usize| *index == 0 || (earlier.len() - index).is_power_of_two();
    for cycle in (0..earlier.len()).filter(is_tried).map(|index| earlier[index]) {
        // A cycle that makes the same calls can take the same crash.
        let same_crash = Witness::new(&cycle.parent.run, parent.cut.clone());
        let (trace, cut) = same_crash.last();
        let fits = (same_crash.first_point()..=trace.events.len()).contains(&same_crash.point());
        if fits && states::tree(trace, cut, variation).is_some() {
            starts.push(Crashed { witness: same_crash, is_carried });
        }
        starts.push(Crashed { witness: cycle.parent.clone(), is_carried: cycle.is_carried });
    }
    if let (trace, Cut::Crash(model, crash)) = parent.last()
        && *model != Model::Kill
    {
        let crashes = Crashes::new(trace, *model, variation);
        let nothing_lost = crashes.everything(crash.point);
        if crashes.fates(crash) != crashes.fates(&nothing_lost) {
            starts.push(Crashed { witness: parent.cut_at(Cut::Crash(*model, nothing_lost)), is_carried });
        }
    }
    starts
}
