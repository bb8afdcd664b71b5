//! What the scenarios of the continuity, schema and checkpoint suites have in common.

use lastwrite::{Builder, Fault, Restart, Storage};

/// Every fault but `corrupt`, and each of them again during recovery.
pub(crate) fn under_every_fault<S: Storage + ?Sized>(scenario: Builder<S>, max_states: usize) -> Builder<S> {
    let faults = [Fault::Kill, Fault::Ext4, Fault::Posix, Fault::Sigkill, Fault::Errno, Fault::Fsync];
    scenario.faults(faults).depth(2).max_states(max_states)
}

/// An invariant: after every restart, recovery gives one of these values for a fact.
pub(crate) fn fact_is<const N: usize>(
    name: &'static str,
    allowed: [&'static str; N],
) -> impl Fn(&Restart<'_>) -> Result<(), String> + Send + Sync {
    move |restart| match restart.observation().get_fact(name) {
        Some(found) if allowed.contains(&found) => Ok(()),
        found => Err(format!("{name} is {}, not {}", found.unwrap_or("missing"), allowed.join(" or "))),
    }
}

/// An invariant: recovery leaves the disk as it found it.
pub(crate) fn wrote_nothing(restart: &Restart<'_>) -> Result<(), String> {
    if restart.wrote() { Err("recovery wrote to the disk".to_owned()) } else { Ok(()) }
}

/// Asserts that a scenario with a planted bug breaks this invariant under this fault.
#[cfg(test)]
#[track_caller]
pub(crate) fn assert_caught<S: Storage + ?Sized>(scenario: Builder<S>, fault: Fault, invariant: &str) {
    let report = scenario.faults([fault]).run().unwrap();
    let broken: Vec<_> = report.faults.iter().flat_map(|fault| &fault.findings).map(|found| &found.invariant).collect();
    assert!(broken.iter().any(|name| *name == invariant), "{invariant} held, and these broke: {broken:?}");
}
