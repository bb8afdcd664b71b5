//! The harness as its users meet it.

mod check;
mod disk_faults;
mod inconclusive;
mod invariants;
mod litmus;
mod modes;
mod places;
mod rust_scenarios;
mod servers;
mod usage;
