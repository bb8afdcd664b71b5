//! The harness as its users meet it.

mod check;
mod classes;
mod disk_faults;
mod inconclusive;
mod invariants;
mod litmus;
mod modes;
mod paused;
mod places;
mod rust_scenarios;
mod servers;
mod usage;
