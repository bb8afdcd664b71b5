use faultfs::engine::{Call, CallKind, Effect, Injection, Random};

use super::injections;
use crate::scenario::Fault;

fn calls(kinds: &[(CallKind, &str, usize)]) -> Vec<Call> {
    kinds.iter().flat_map(|(kind, path, count)| vec![Call::new(*kind, path, 1); *count]).collect()
}

#[test]
fn each_fault_strikes_its_own_calls_and_counts_them_kind_by_kind() {
    use CallKind::{Read, Remove, Step, Sync};
    let calls = calls(&[(Sync, "f", 1), (Read, "f", 1), (Remove, "f", 1), (Step, "s", 1), (Sync, "f", 1)]);
    let of = |fault| -> Vec<_> {
        injections::all(fault, &calls).into_iter().map(|(it, _)| (it.kind, it.skip, it.effect)).collect()
    };
    let (eio, full, eintr, kill) = (Effect::Eio, Effect::Enospc, Effect::Eintr, Effect::Kill);
    assert_eq!(of(Fault::Fsync), [(Sync, 0, eio), (Sync, 0, full), (Sync, 1, eio), (Sync, 1, full)]);
    assert_eq!(of(Fault::Netfs), [(Sync, 0, eintr), (Read, 0, eintr), (Sync, 1, eintr)]);
    assert_eq!(of(Fault::Errno), [(Read, 0, eio), (Remove, 0, eio)]);
    assert_eq!(of(Fault::Sigkill), [(Sync, 0, kill), (Remove, 0, kill), (Step, 0, kill), (Sync, 1, kill)]);
    assert_eq!(of(Fault::Posix), []);
}

#[test]
fn a_sample_of_injections_has_each_step_and_each_rare_call_whatever_the_seed() {
    use CallKind::{Rename, Step, Write};
    let calls = calls(&[(Write, "log", 200), (Write, "index", 1), (Rename, "f", 1), (Step, "a", 1), (Step, "b", 1)]);
    let sample = |seed| {
        injections::spread(&calls, injections::all(Fault::Sigkill, &calls), 5, &mut Random::new(seed, "test"), false)
    };
    let injections = |seed| -> Vec<Injection> { sample(seed).into_iter().map(|(injection, _)| injection).collect() };
    for seed in 0..8 {
        let paths: Vec<_> = sample(seed).into_iter().map(|(_, call)| &*call.path).collect();
        assert_eq!(paths, ["log", "index", "f", "a", "b"]);
        assert_eq!(injections(seed), injections(seed));
    }
    assert!((1..8).any(|seed| injections(seed) != injections(0)));
}

#[test]
fn a_sample_of_injections_strikes_the_one_odd_commit_and_spreads_over_the_rest() {
    use CallKind::{Sync, Write};
    let commit = |number: usize| {
        let log = format!("log.{}", number / 10);
        let mut commit = calls(&[(Write, "data", 1), (Sync, "data", 1), (Write, &log, 1), (Sync, &log, 1)]);
        match number {
            300 => commit.swap(1, 2),
            700 => commit[2].bytes = 5000,
            _ => {}
        }
        commit
    };
    let calls: Vec<_> = (0..1000).flat_map(commit).collect();
    for seed in 0..8 {
        let sample = injections::spread(
            &calls,
            injections::all(Fault::Sigkill, &calls),
            60,
            &mut Random::new(seed, "test"),
            false,
        );
        let struck: Vec<_> = sample.into_iter().map(|(_, call)| calls.element_offset(call).unwrap()).collect();
        assert!([1200, 1201, 1202, 1203, 2802].iter().all(|odd| struck.contains(odd)), "{struck:?}");
        assert!((0..4).all(|quarter| struck.iter().any(|call| call / 1000 == quarter)), "{struck:?}");
    }
}
