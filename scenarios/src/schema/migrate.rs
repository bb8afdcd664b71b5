//! Moves the fields of older saves to where version 16 keeps them. It checks no value: repair does that afterwards.

use serde_json::{Map, Value, json};

use super::content::{COVENANT, QUESTS};
use super::loose::Loose;

const POSITION: [&str; 10] =
    ["x", "y", "chunkX", "chunkY", "inDungeon", "dungeonId", "dungeonLevel", "inCity", "cityId", "cityChunkIndex"];
const PROGRESSION: [&str; 4] = ["openedChests", "collectedTreasures", "exploredTiles", "discoveredCities"];

/// `save` and its `player` must be objects.
pub(super) fn migrate(save: &mut Value, version: i64) {
    if !save["codex"].is_object() {
        save["codex"] = save["bestiary"].clone();
    }
    let player = &mut save["player"];
    nest(player, "position", &POSITION);
    nest(player, "progression", &PROGRESSION);
    let progression = &mut player["progression"];
    if version < 16 && !progression["quests"]["quests"].is_object() {
        progression["quests"] = nested_quests(&progression["quests"]);
    }
    if version < 9 {
        // A campaign from before the tutorial is not interrupted by it.
        progression["tutorial"] = json!({ "completed": true });
    }
    if version <= 12 {
        progression["achievements"] = json!({ "defeatHistoryKnown": false });
    }
}

fn nest(player: &mut Value, group: &str, fields: &[&str]) {
    if !player[group].is_object() {
        player[group] = fields.iter().map(|field| (*field, player[field].clone())).collect();
    }
}

/// Flat saves paid each reward at once and kept no record of it, and repair counts each finished stage as claimed.
fn nested_quests(flat: &Value) -> Value {
    let is_done = |quest: &str| flat[quest] == "completed";
    let mut quests = Map::new();
    for (id, _) in QUESTS {
        let (is_begun, stage) = match id {
            COVENANT if is_done("wardensDispatch") => (true, 2),
            COVENANT => (flat["ashenRoad"].word().is_some(), usize::from(is_done("ashenRoad"))),
            _ => (flat[id].word().is_some(), usize::from(is_done(id))),
        };
        let status = if is_begun { "active" } else { "locked" };
        quests.insert(id.to_owned(), json!({ "status": status, "stage": stage }));
    }
    json!({ "quests": quests })
}
