//! All the states of a trace, or else a sample.

use faultfs::engine::{Crashes, Sample, Switches};
use faultfs::{FsExt, Model, SimFs};

#[test]
fn a_search_is_complete_up_to_its_budget_unless_cancelled() {
    let disk = SimFs::new();
    disk.create("f").unwrap().sync_all().unwrap();
    disk.write("g", "data").unwrap();
    let trace = disk.trace();
    let crashes = Crashes::new(&trace, Model::Posix, Switches::default());
    let trees = |states: Vec<Sample>| Vec::from_iter(states.into_iter().map(|state| state.tree));

    let all = crashes.enumerate(0, usize::MAX, &|| false).unwrap();
    assert_eq!(Vec::from_iter(all[0].crashes.iter().map(|crash| crash.point)), crashes.points());
    let all = trees(all);
    assert_eq!(all.len(), 8);
    assert_eq!(all, trace.crash_states(Model::Posix, 8).trees);

    let found = |budget, is_cancelled| {
        let (states, complete) = crashes.all_or_sample(0, 3, budget, &|| is_cancelled);
        (trees(states), complete)
    };
    assert_eq!(found(8, false), (all, true));
    assert_eq!(found(7, false), (trees(crashes.sample(0, 3, 7)), false));
    assert!(!found(8, true).1);
}
