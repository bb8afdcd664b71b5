//! The rows, each with its literal outcome. Every one is crashed at every step, and then resumed to the same hash.

mod play;
mod upkeep;

use super::game::Action::{self, Buy, Depart, Equip, Gather};
use super::game::Difficulty;
use super::row::Row;
use super::script::Script;

/// A foe that the company beats at about tick 440, and one that costs it two adventurers by about tick 220.
pub(super) const WEAK_FOE: i64 = 100;
pub(super) const STRONG_FOE: i64 = 1000;

pub(super) fn all() -> Vec<Row> {
    [play::rows(), upkeep::rows()].into_iter().flatten().collect()
}

/// At the guild with 150 crowns, a staff in hand and a sword in the bag.
pub(super) fn at_the_guild(difficulty: Difficulty) -> Script {
    Script::new(difficulty).all([Buy("staff"), Equip { adventurer: 0, content: "staff" }, Buy("sword")])
}

/// Two nodes out with 4 supplies, and a cache worth 200: 120 in scrap, and then a relic that cannot be split.
pub(super) fn on_the_road(difficulty: Difficulty) -> Script {
    let found: [Action; 2] = [
        Gather { reward: "scrap", quantity: 120, unit_risk: 1 },
        Gather { reward: "relic", quantity: 1, unit_risk: 80 },
    ];
    at_the_guild(difficulty).act(Depart { supplies: 4 }).all(found)
}
