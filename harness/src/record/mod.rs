//! Runs the setup and the workload, and gives back recordings.

use std::collections::BTreeSet;

use faultfs::Tree;
use faultfs::engine::Injector;

use crate::evidence::Recording;
use crate::scenario::{Fault, Job, Phase};
use crate::subject::Subject;
use crate::support::{Result, cancel};

/// Makes the starting tree, and records the workload on it with no fault. Where a fault reruns the workload, the
/// recording also lists the calls at which it can strike.
pub(crate) fn fault_free(job: &Job, subject: &dyn Subject, faults: &[Fault]) -> Result<Recording> {
    let lists_calls = faults.iter().any(|fault| fault.reruns());
    let injector = if lists_calls { job.settings.listing(faults) } else { Injector::default() };
    successful(subject, &starting_tree(job, subject)?, injector)
}

/// Records the workload with no fault once more.
pub(crate) fn again(subject: &dyn Subject, start: &Tree) -> Result<Recording> {
    successful(subject, start, Injector::default())
}

/// Records the workload, however it ends. `lines` are the events whose source lines are wanted.
pub(crate) fn workload(
    subject: &dyn Subject,
    start: &Tree,
    injector: Injector,
    lines: BTreeSet<usize>,
) -> Result<Recording> {
    cancel::check()?;
    subject.mount(start)?.record(Phase::Workload, injector, lines)
}

fn successful(subject: &dyn Subject, start: &Tree, injector: Injector) -> Result<Recording> {
    let recording = workload(subject, start, injector, BTreeSet::new())?;
    recording.ran.must_succeed("the workload", "", &recording.warnings)?;
    Ok(recording)
}

fn starting_tree(job: &Job, subject: &dyn Subject) -> Result<Tree> {
    let tree = subject.given_tree()?;
    if !job.has(Phase::Setup) {
        return Ok(tree);
    }
    let mut mount = subject.mount(&tree)?;
    mount.run(Phase::Setup)?.must_succeed("the setup", "", &[])?;
    mount.tree()
}
