//! One odd commit among thousands is found by a small sample, whatever the seed.

use std::io;
use std::sync::Arc;

use lastwrite::faultfs::{Fs, FsExt};
use lastwrite::reports::{Coverage, ScenarioReport, Verdict};
use lastwrite::{Fault, Observation, Ops, fs_scenario};

use crate::check::broken;

/// Each commit writes its number to one of two slots, and then to a head that says which. `late` syncs the slot too late.
fn slots(commits: u64, late: u64, seed: u64) -> ScenarioReport {
    let workload = move |fs: &Arc<dyn Fs>, ops: &Ops| {
        let (slots, head) = (fs.create("slots")?, fs.create("head")?);
        for commit in 1..=commits {
            let operation = ops.op(commit).put("last", commit).begin();
            slots.write_at(&commit.to_le_bytes(), commit % 2 * 8)?;
            let barrier = |is_due: bool| if is_due { slots.sync_all() } else { Ok(()) };
            barrier(commit != late)?;
            head.write_at(&commit.to_le_bytes(), 0)?;
            barrier(commit == late)?;
            head.sync_all()?;
            operation.ack();
        }
        io::Result::Ok(())
    };
    let recover = |fs: &Arc<dyn Fs>| {
        let number = |path, offset: u64| {
            let bytes = fs.read(path)?;
            let word = bytes.get(offset as usize..).and_then(<[u8]>::first_chunk);
            io::Result::Ok(word.copied().map_or(0, u64::from_le_bytes))
        };
        match number("head", 0)? {
            0 => Ok(Observation::new()),
            last if number("slots", last % 2 * 8)? == last => Ok(Observation::new().value("last", last)),
            _ => Err(io::Error::other("the head points at a stale slot")),
        }
    };
    let setup = |fs: &Arc<dyn Fs>| fs.write("slots", "").and_then(|()| fs.write("head", ""));
    let scenario = fs_scenario("slots").setup(setup).workload(workload).recover(recover);
    scenario.faults([Fault::Posix]).max_states(100).seed(seed).run().unwrap()
}

#[test]
fn one_late_barrier_is_found_by_every_seed() {
    for seed in 0..3 {
        assert_eq!(Vec::from_iter(broken(&slots(2000, 1234, seed))), ["recovery"], "seed {seed}");
    }
}

#[test]
fn the_same_commits_with_none_late_pass_as_a_sample() {
    let report = slots(2000, 0, 0);
    assert_eq!((report.verdict, report.faults[0].coverage), (Verdict::Pass, Coverage::Sampled));
}
