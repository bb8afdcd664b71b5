//! The starting world, and what its players do and when. The seed moves commands in time, and never changes them.

use std::ops::Range;

use super::world::{Change, Class, World};

pub(super) const PLAYERS: [&str; 3] = ["ann", "bo", "cy"];
/// A player who is seldom on, so that no later change saves an earlier one by luck.
const HERMIT: &str = "dee";
const NPCS: [&str; 2] = ["guard", "smith"];
pub(super) const QUEST_XP: i64 = 100;
const QUEST_GOLD: i64 = 25;
/// The fields that only batched and ephemeral commands change.
pub(super) const UNLEDGERED: [&str; 7] = ["hp", "mp", "steps", "trust", "party", "channel", "online"];

/// One task's commands, each with the time at which it is due.
pub(super) type Task = Vec<(u64, Change)>;

/// All that happens in one run.
#[derive(Default)]
pub(super) struct Script {
    pub(super) tasks: Vec<Task>,
    /// A sync that is called in one of these spans of milliseconds waits for its end.
    pub(super) stalls: Vec<Range<u64>>,
}

pub(super) fn starting_world() -> World {
    let mut start = Change::new(Class::BuilderCommit).adding("treasury", "gold", 5_000).adding("room-0", "exits", 1);
    for player in PLAYERS.into_iter().chain([HERMIT]) {
        for (field, amount) in [("gold", 1_000), ("potions", 100), ("hp", 900), ("mp", 500)] {
            start = start.adding(player, field, amount);
        }
    }
    let mut world = World::new();
    start.apply(&mut world);
    world
}

/// A class's command number `turn`.
pub(super) fn command(class: Class, turn: usize) -> Change {
    let (player, next, npc) = (PLAYERS[turn % 3], PLAYERS[(turn + 1) % 3], NPCS[turn % 2]);
    let (change, count) = (Change::new(class), turn as i64 + 1);
    match class {
        Class::Currency => change.moving("gold", 10 * count, player, next),
        Class::InventoryTransfer => change.moving("potions", count, player, next),
        Class::QuestCompletion => {
            let done = change.adding(player, &format!("quest-{turn}"), 1).adding(player, "xp", QUEST_XP);
            done.moving("gold", QUEST_GOLD, "treasury", player)
        }
        Class::BuilderCommit => {
            let (from, room) = (format!("room-{turn}"), format!("room-{count}"));
            change.adding(&room, "exits", 1).adding(&from, "exits", 1).adding("zone", "rooms", 1)
        }
        Class::Combat => change.adding(player, ["hp", "mp"][turn % 2], -3),
        Class::NpcAutonomy => change.adding(npc, "steps", 1),
        Class::Memory => change.adding(npc, "trust", 2),
        Class::Ephemeral => change.adding(player, ["party", "channel", "online"][turn / 3 % 3], 1),
    }
}

/// Some of a class's commands, `gap_ms` apart. The first comes at the very start, and so waits longest for a batch.
/// Each of the others is late by one of the seed's delays.
pub(super) fn task(class: Class, count: usize, gap_ms: u64, delays_ms: &[u64]) -> Task {
    let delays_ms = [&0].into_iter().chain(delays_ms.iter().cycle().skip(class as usize));
    (0..count).zip(delays_ms).map(|(turn, delay_ms)| (turn as u64 * gap_ms + delay_ms, command(class, turn))).collect()
}

/// Twelve commands of a critical class. The disk stalls for the seventh, for longer than the class will wait.
pub(super) fn critical(class: Class, delays_ms: &[u64]) -> Script {
    let stall = 30_000..33_000;
    Script { tasks: vec![task(class, 12, 5_000, delays_ms)], stalls: vec![stall] }
}

/// An hour of a batched class.
pub(super) fn batched(class: Class, delays_ms: &[u64]) -> Script {
    Script { tasks: vec![task(class, 120, 30_000, delays_ms)], ..Script::default() }
}

/// Players group up and pay each other, so the entities that their parties hang on are saved again and again.
pub(super) fn ephemeral(delays_ms: &[u64]) -> Script {
    let tasks = vec![task(Class::Ephemeral, 12, 60_000, delays_ms), task(Class::Currency, 6, 120_000, delays_ms)];
    Script { tasks, ..Script::default() }
}

/// Twenty minutes of every class at once, with the collisions that chance alone would seldom bring.
pub(super) fn mixed(batch_period_ms: u64, delays_ms: &[u64]) -> Script {
    let critical = [Class::Currency, Class::InventoryTransfer, Class::QuestCompletion, Class::BuilderCommit];
    let others = [Class::Combat, Class::NpcAutonomy, Class::Memory, Class::Ephemeral];
    let mut tasks: Vec<_> = critical.iter().map(|class| task(*class, 6, 200_000, delays_ms)).collect();
    tasks.extend(others.iter().map(|class| task(*class, 24, 50_000, delays_ms)));

    let pays = || Change::new(Class::Currency).moving("gold", 5, HERMIT, "treasury");
    let is_hit = || Change::new(Class::Combat).adding(HERMIT, "hp", -7);
    let gives = |from, to| Change::new(Class::InventoryTransfer).moving("potions", 1, from, to);
    let (first_batch, second_batch) = (batch_period_ms, 2 * batch_period_ms);
    // The hermit pays while a batch that holds him is in flight, and is hit again during his own flush.
    tasks.push(vec![(first_batch - 1_000, is_hit()), (first_batch + 60, is_hit())]);
    tasks.push(vec![(first_batch + 10, pays())]);
    // Two transfers share a player, and time out behind a stalled batch.
    tasks.push(vec![(second_batch + 10, gives("ann", "bo"))]);
    tasks.push(vec![(second_batch + 20, gives("bo", "cy"))]);
    let stall = second_batch..second_batch + 1_500;
    Script { tasks, stalls: vec![stall] }
}
