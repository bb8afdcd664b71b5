//! What works with `--no-default-features`. `.ci/features` runs it that way.

use std::io;

use lastwrite::faultfs::{Fs, FsExt};
use lastwrite::reports::Verdict;

fn save(fs: &dyn Fs, text: &str, syncs: bool) -> io::Result<()> {
    let mut file = fs.create("slot.tmp")?;
    file.write_all(text.as_bytes())?;
    if syncs {
        file.sync_all()?;
    }
    fs.rename("slot.tmp".as_ref(), "slot.sav".as_ref())?;
    fs.sync_dir(".".as_ref())
}

#[test]
fn a_scenario_in_memory_is_judged() {
    let verdict = |syncs| {
        let scenario = lastwrite::fs_scenario("no features")
            .setup(|fs| save(fs, "old", true))
            .workload(move |fs, _| save(fs, "new", syncs))
            .recover(|fs| fs.read("slot.sav"));
        scenario.run().unwrap().verdict
    };
    assert_eq!([verdict(true), verdict(false)], [Verdict::Pass, Verdict::Fail]);
}

#[cfg(not(feature = "process"))]
#[test]
fn a_scenario_over_a_path_names_the_feature_that_it_needs() {
    let error = lastwrite::scenario("path").workload(|dir, _| std::fs::write(dir.join("f"), "new")).run().unwrap_err();
    assert!(error.to_string().contains("`process` feature"), "{error}");
}
