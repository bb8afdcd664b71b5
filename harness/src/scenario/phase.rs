//! The parts of a scenario that can be run.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Phase {
    Setup,
    Workload,
    /// Recovery of a tree of the fault-free run, to learn what is right.
    Reference,
    /// Recovery after a fault.
    Recover,
    Resume,
    /// What the scenario does to the disk between a crash and the restart.
    BeforeRestart,
    /// One kind of damage that the scenario chose for `corrupt`.
    Damage(usize),
}
