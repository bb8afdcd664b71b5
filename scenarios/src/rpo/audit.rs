//! Restarts the engine, and says what it finds.

use std::io;
use std::sync::Arc;

use faultfs::Fs;
use lastwrite::Observation;

use super::engine::Engine;
use super::play::key;
use super::script::{PLAYERS, QUEST_XP, UNLEDGERED, starting_world};
use super::world::{LedgerRow, World};

/// The invariants of the suite's own. Each is a fact of the same name, which is there only if it is broken.
pub(super) const INVARIANTS: [&str; 2] = [LEDGER, QUEST];
const LEDGER: &str = "ledger-agrees";
const QUEST: &str = "quest-with-reward";

pub(super) fn restart(fs: &dyn Fs) -> io::Result<Observation> {
    let (engine, ledger) = Engine::open(fs, Arc::new(|file| Box::pin(async move { file.sync_data() })))?;
    let world = engine.world();
    let mut seen = Observation::new().have(ledger.iter().map(|row| &row.id));
    for (entity, field, value) in fields(&world) {
        seen = if UNLEDGERED.contains(&field) { seen.value(key(entity, field), value) } else { seen };
        seen = seen.fact(key(entity, field), value);
    }
    for conserved in ["gold", "potions"] {
        seen = seen.total(conserved, world.values().filter_map(|entity| entity.get(conserved)).sum::<i64>());
    }
    let broken = [(LEDGER, disagreement(&world, &ledger)), (QUEST, unpaid_quest(&world))];
    Ok(broken
        .into_iter()
        .filter_map(|(name, why)| Some((name, why?)))
        .fold(seen, |seen, (name, why)| seen.fact(name, why)))
}

fn fields(world: &World) -> impl Iterator<Item = (&str, &str, i64)> {
    world
        .iter()
        .flat_map(|(name, entity)| entity.iter().map(move |(field, value)| (name.as_str(), field.as_str(), *value)))
}

/// A ledger row stands for its command only if the world is what the rows add up to.
fn disagreement(world: &World, ledger: &[LedgerRow]) -> Option<String> {
    let mut audited = starting_world();
    ledger.iter().for_each(|row| row.change.apply(&mut audited));
    let get = |world: &World, entity: &str, field: &str| {
        world.get(entity).and_then(|entity| entity.get(field)).copied().unwrap_or(0)
    };
    fields(world).chain(fields(&audited)).filter(|(_, field, _)| !UNLEDGERED.contains(field)).find_map(
        |(entity, field, _)| {
            let (found, owed) = (get(world, entity, field), get(&audited, entity, field));
            (found != owed).then(|| format!("{entity} has {found} {field}, and by the ledger {owed}"))
        },
    )
}

fn unpaid_quest(world: &World) -> Option<String> {
    PLAYERS.into_iter().find_map(|name| {
        let player = world.get(name)?;
        let quests = player.keys().filter(|field| field.starts_with("quest-")).count() as i64;
        let xp = player.get("xp").copied().unwrap_or(0);
        (xp != quests * QUEST_XP).then(|| format!("{name} has finished {quests} quests and has {xp} xp"))
    })
}
