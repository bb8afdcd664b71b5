//! The harness as its users meet it.

mod aborts;
mod check;
mod classes;
mod diagnosis;
mod disk_faults;
mod drawn_inputs;
mod inconclusive;
mod invariants;
mod layers;
mod litmus;
mod marks;
mod modes;
mod paused;
mod places;
mod random_programs;
mod readme;
mod readme_example;
mod released_cases;
mod replay;
mod reports;
mod rust_scenarios;
mod seeds;
mod servers;
mod timeouts;
mod usage;
mod verdicts;
