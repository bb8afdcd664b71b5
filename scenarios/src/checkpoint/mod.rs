//! A tool's checkpoints: storage bound to one playthrough, one anchor that is written once, and resume from the title.

mod engine;
mod error;
mod isolation;
mod journey;
mod refusals;
mod state;
mod storage;
#[cfg(test)]
mod tests;
mod tool;

use std::path::Path;
use std::sync::Arc;

use faultfs::{Fs, RealFs};
use lastwrite::{Builder, Storage, Suite};

use self::engine::Engine;
use self::journey::{ANCHOR, Record, STOPS, Stop};
use crate::contract::{fact_is, under_every_fault, wrote_nothing};

type Scenario = Builder<Arc<dyn Fs>>;

/// The scenarios of a checkpoint tool and its engine.
pub fn suite() -> Suite {
    Suite::new()
        .with(one_anchor(tool::record))
        .with(refusals::refused_anchor("vetoed-anchor", "save_vetoed", tool::record))
        .with(refusals::refused_anchor("stale-anchor", "stale_checkpoint", tool::record))
        .with(refusals::refused_anchor("unreadable-anchor", "readback_failed", tool::record))
        .with(second_process("overworld", &STOPS[..1]))
        .with(second_process("battle", STOPS))
        .with(refusals::resume_errors(Engine::resume))
        .with(refusals::empty_title(|engine| engine.selected(tool::NAME).map(drop)))
        .with(isolation::namespaces())
        .with(isolation::new_game(Engine::new_game))
        .with(isolation::no_rewind())
}

fn with_invariants<S: Storage + ?Sized>(scenario: Builder<S>, max_states: usize) -> Builder<S> {
    under_every_fault(scenario, max_states)
        .invariant("title-writes-nothing", wrote_nothing)
        .invariant("anchor-written-once", fact_is("anchor", ["none", ANCHOR]))
        .invariant("resumes-exactly", journey::resumes_exactly)
}

fn scenario(name: &str) -> Scenario {
    with_invariants(lastwrite::fs_scenario(format!("checkpoint/{name}")), 200)
        .recover(|fs| journey::cold_start(fs, Engine::resume))
}

fn one_anchor(record: Record) -> Scenario {
    scenario("one-anchor")
        .about("three checkpoints of a game that was never saved leave one anchor, at the first")
        .workload(move |fs, ops| journey::travel(fs, ops, STOPS, record))
        .resume_with_workload()
        .expect_fact("anchor", ANCHOR)
        .expect_fact("playthrough", 1)
}

/// Over a path, every closure runs in a process of its own, whatever the fault.
fn second_process(name: &str, stops: &'static [Stop]) -> Builder<Path> {
    let real = |dir: &Path| -> Arc<dyn Fs> { Arc::new(RealFs::new(dir)) };
    let (last, earlier) = stops.split_last().expect("a journey has a stop");
    with_invariants(lastwrite::scenario(format!("checkpoint/second-process-{name}")), 50)
        .about(format!("another process resumes the {name} exactly, with the options that were set after it"))
        .setup(move |dir| journey::travelled(&real(dir), earlier))
        .workload(move |dir, ops| journey::travel(&real(dir), ops, stops, tool::record))
        .recover(move |dir| journey::cold_start(&real(dir), Engine::resume))
        .resume_with_workload()
        .expect_fact("newest", last.name)
        .expect_fact("anchor", ANCHOR)
}
