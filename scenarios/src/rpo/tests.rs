//! Servers with one bug each, which the suite must catch, and the engine's counters.

use std::collections::BTreeSet;
use std::time::Duration;

use faultfs::SimFs;
use lastwrite::reports::{ClassReport, ScenarioReport, Verdict};
use tokio::time::sleep;

use super::engine::Scope;
use super::*;

#[derive(Clone, Copy)]
enum Planted {
    AcksBeforeTheFlush,
    AcksAfterATimeout,
    DoesNotReMark,
    UsesTwoTransactions,
    BatchesLate,
    SavesParties,
}

impl GameServer for Planted {
    async fn execute(self, engine: &Engine, id: &str, change: &Change) -> Result<(), Error> {
        match (self, change.class.mechanism()) {
            (Self::AcksBeforeTheFlush, Mechanism::Critical(limit)) => {
                engine.mark_and_mutate(id, change)?;
                let (engine, class) = (engine.clone(), change.class);
                tokio::spawn(async move { engine.flush_now(class, limit).await });
                Ok(())
            }
            (Self::AcksAfterATimeout, _) => match engine.execute(id, change).await {
                Err(Error::TimedOut) => Ok(()),
                ended => ended,
            },
            (Self::DoesNotReMark, Mechanism::Critical(_)) => {
                engine.mark_and_mutate(id, change)?;
                engine.flush(&mut *engine.drain().await, Scope::Critical).await.map(drop)
            }
            (Self::UsesTwoTransactions, Mechanism::Critical(_)) => {
                let (first, rest) = change.edits.split_at(1);
                let part = |edits: &[_]| Change { class: change.class, edits: edits.to_vec() };
                engine.update(&part(first))?;
                engine.save().await?;
                engine.execute(id, &part(rest)).await
            }
            (Self::SavesParties, Mechanism::Never) => engine.update(change),
            _ => engine.execute(id, change).await,
        }
    }

    async fn run_batches(self, engine: &Engine, schedule: Schedule) -> Error {
        let late = Schedule { flush_allowance: Duration::ZERO, ..schedule };
        engine.run_batches(if matches!(self, Self::BatchesLate) { late } else { schedule }).await
    }
}

fn crashed(draft: Draft) -> ScenarioReport {
    draft.faults([Fault::Ext4]).max_states(100).run().unwrap()
}

fn alone(bug: Planted, class: Class) -> ScenarioReport {
    crashed(of_class(bug, Schedule::default(), class))
}

fn broken(report: &ScenarioReport) -> BTreeSet<&str> {
    report.faults.iter().flat_map(|fault| &fault.findings).map(|finding| finding.invariant.as_str()).collect()
}

fn failed(report: &ScenarioReport) -> Vec<&ClassReport> {
    report.classes.iter().filter(|class| class.verdict == Verdict::Fail).collect()
}

#[test]
fn acknowledging_before_the_flush_is_caught() {
    let report = alone(Planted::AcksBeforeTheFlush, Class::Currency);
    assert_eq!(broken(&report), ["durability"].into());
    assert_eq!((failed(&report)[0].lost, failed(&report)[0].p50_ms), (12, 40));
}

#[test]
fn acknowledging_after_a_timeout_is_caught() {
    for class in [Class::QuestCompletion, Class::BuilderCommit] {
        let report = alone(Planted::AcksAfterATimeout, class);
        assert_eq!(broken(&report), ["durability"].into());
        assert_eq!(failed(&report)[0].lost, 1);
    }
}

#[test]
fn not_re_marking_after_the_drain_is_caught() {
    let report = crashed(mixed(Planted::DoesNotReMark, Schedule::default()));
    assert!(broken(&report).contains("durability"));
    assert!(failed(&report).iter().any(|class| class.name == "combat" && class.unbounded));
}

#[test]
fn a_transfer_in_two_transactions_is_caught() {
    assert!(
        broken(&alone(Planted::UsesTwoTransactions, Class::InventoryTransfer))
            .is_superset(&["conservation", "ledger-agrees"].into())
    );
}

#[test]
fn a_quest_and_its_reward_in_two_transactions_are_caught() {
    assert!(broken(&alone(Planted::UsesTwoTransactions, Class::QuestCompletion)).contains("quest-with-reward"));
}

#[test]
fn a_batch_that_starts_only_when_the_interval_is_over_is_caught() {
    let report = alone(Planted::BatchesLate, Class::Combat);
    assert_eq!(broken(&report), ["durability"].into());
    assert!((300_001..=300_040).contains(&failed(&report)[0].worst_ms));
}

#[test]
fn party_state_that_persists_is_caught() {
    let report = alone(Planted::SavesParties, Class::Ephemeral);
    assert_eq!(broken(&report), ["ephemeral"].into());
    assert_eq!(failed(&report).iter().map(|class| class.name.as_str()).collect::<Vec<_>>(), ["ephemeral"]);
}

#[test]
fn a_shorter_save_interval_shortens_the_loss() {
    let schedule = Schedule { save_interval: Duration::from_secs(62), ..Schedule::default() };
    let report = crashed(of_class(Reference, schedule, Class::Memory));
    assert_eq!(report.verdict, Verdict::Pass);
    assert!((59_500..=60_100).contains(&report.classes[0].worst_ms), "{}", report.classes[0].worst_ms);
}

#[test]
fn a_seed_repeats_its_run_exactly_and_another_does_not() {
    let measured = |seed| {
        let mut classes = crashed(mixed(Reference, Schedule::default()).seed(seed)).classes;
        classes.iter_mut().for_each(|class| (class.case, class.replay) = Default::default());
        classes
    };
    let first = measured(7);
    assert_eq!(first, measured(7));
    assert_ne!(first, measured(8));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_counted_and_not_acknowledged_but_its_flush_goes_on() {
    let fs = SimFs::new();
    Engine::create(&fs, script::starting_world()).unwrap();
    let slow: Syncer = Arc::new(|file| {
        Box::pin(async move {
            sleep(Duration::from_millis(1_500)).await;
            file.sync_data()
        })
    });
    let (engine, _) = Engine::open(&fs, Arc::clone(&slow)).unwrap();
    engine.execute("dig", &script::command(Class::BuilderCommit, 0)).await.unwrap();
    let paid = engine.execute("pay", &script::command(Class::Currency, 0)).await;
    assert!(matches!(paid, Err(Error::TimedOut)));
    assert_eq!(engine.counters(Class::BuilderCommit), Counters { flushed: 1, timeout: 0 });
    assert_eq!(engine.counters(Class::Currency), Counters { flushed: 0, timeout: 1 });

    engine.save().await.unwrap();
    let (reopened, ledger) = Engine::open(&fs, slow).unwrap();
    let rows: Vec<_> = ledger.iter().map(|row| (row.id.as_str(), row.at_ms)).collect();
    assert_eq!((rows, reopened.get("ann", "gold")), (vec![("dig", 0), ("pay", 1_500)], 990));
}
