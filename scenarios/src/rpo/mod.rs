//! A game server with eight classes of event, and the suite that measures how much of each a crash can cost.
//!
//! | Class | Target | Saved |
//! |---|---|---|
//! | currency, inventory transfer, quest completion | 1 s | before it is acknowledged |
//! | builder commit | 2 s | before it is acknowledged |
//! | combat, NPC autonomy, memory | the save interval | by the periodic batch |
//! | ephemeral | must be gone | never |

mod audit;
mod engine;
mod log;
mod play;
mod script;
#[cfg(test)]
mod tests;
mod world;

use std::sync::Arc;
use std::time::Duration;

use faultfs::Fs;
use lastwrite::{Builder, Fault, Rpo, Suite, fs_scenario};
use proptest::collection::vec;

pub use engine::{Counters, Engine, Error, Schedule};
pub use log::Syncer;
pub use world::{Change, Class, Entity, LedgerRow, World};

use play::{GameServer, Reference};
use script::Script;
use world::Mechanism;

const CLASSES: [Class; 8] = [
    Class::Currency,
    Class::InventoryTransfer,
    Class::QuestCompletion,
    Class::BuilderCommit,
    Class::Combat,
    Class::NpcAutonomy,
    Class::Memory,
    Class::Ephemeral,
];
const FAULTS: [Fault; 6] = [Fault::Kill, Fault::Ext4, Fault::Posix, Fault::Sigkill, Fault::Errno, Fault::Fsync];
const SYNC_LATENCY: Duration = Duration::from_millis(40);

type Draft = Builder<Arc<dyn Fs>>;

/// One scenario for each class, and one that mixes them.
pub fn suite() -> Suite {
    let schedule = Schedule::default();
    let alone = CLASSES.map(|class| of_class(Reference, schedule, class).into());
    Suite::new().with_all(alone).with(mixed(Reference, schedule))
}

fn of_class(server: impl GameServer, schedule: Schedule, class: Class) -> Draft {
    let name = class.name();
    let draft = match class.mechanism() {
        Mechanism::Critical(_) => {
            draft(name, server, schedule, &[class], move |delays| script::critical(class, delays))
                .about("flushed before it is acknowledged, and not acknowledged when the disk stalls")
        }
        Mechanism::Batched => draft(name, server, schedule, &[class], move |delays| script::batched(class, delays))
            .about("an hour of play, saved by the periodic batch"),
        Mechanism::Never => draft(name, server, schedule, &[class, Class::Currency], script::ephemeral)
            .about("parties, channels and presence are gone after a restart"),
    };
    match class {
        Class::Currency | Class::Ephemeral => {
            draft.expect_fact("ann.gold", if class == Class::Currency { 1_080 } else { 1_040 })
        }
        Class::InventoryTransfer => draft.expect_fact("ann.potions", 108),
        Class::QuestCompletion => draft.expect_fact("ann.xp", 400).expect_fact("treasury.gold", 4_700),
        Class::BuilderCommit => draft.expect_fact("zone.rooms", 12).expect_fact("room-5.exits", 2),
        Class::Combat => draft.expect_fact("ann.hp", 840).expect_fact("ann.mp", 440),
        Class::NpcAutonomy => draft.expect_fact("guard.steps", 60),
        Class::Memory => draft.expect_fact("smith.trust", 120),
    }
}

fn mixed(server: impl GameServer, schedule: Schedule) -> Draft {
    let period_ms = (schedule.save_interval - schedule.flush_allowance).as_millis() as u64;
    draft("mixed", server, schedule, &CLASSES, move |delays| script::mixed(period_ms, delays))
        .about("all eight classes from concurrent tasks, with critical writes that meet a batch in flight")
        .expect_fact("dee.hp", 886)
        .expect_fact("treasury.gold", 4_855)
}

fn draft(
    name: &str,
    server: impl GameServer,
    schedule: Schedule,
    classes: &[Class],
    script: impl Fn(&[u64]) -> Script + Send + Sync + 'static,
) -> Draft {
    let mut draft = fs_scenario(format!("rpo/{name}"))
        .setup(|fs| Engine::create(fs, script::starting_world()))
        .async_workload_with(
            || vec(50..500_u64, 11),
            async move |fs, ops, delays_ms| play::play(server, fs, ops, schedule, script(&delays_ms)).await,
        )
        .inputs(1)
        .async_recover(async |fs| audit::restart(fs))
        .sync_latency(SYNC_LATENCY)
        .faults(FAULTS);
    for name in audit::INVARIANTS {
        draft = draft.invariant(name, move |restart| {
            restart.observation().get_fact(name).map_or(Ok(()), |why| Err(why.to_owned()))
        });
    }
    classes.iter().fold(draft, |draft, class| {
        let rpo = match class.mechanism() {
            Mechanism::Critical(target) => Rpo::Critical(target),
            Mechanism::Batched => Rpo::Within(schedule.save_interval),
            Mechanism::Never => Rpo::Ephemeral,
        };
        draft.class(class.name(), rpo)
    })
}
