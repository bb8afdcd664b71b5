//! Puts the player on a walkable tile of a map that exists, as near as can be to where the save says.

use serde::Serialize;
use serde_json::Value;

use crate::schema::content::{self, Map, OVERWORLD, START_CHUNK};
use crate::schema::loose::Loose;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Position {
    x: i64,
    y: i64,
    chunk_x: i64,
    chunk_y: i64,
    in_dungeon: bool,
    pub(super) dungeon_id: String,
    dungeon_level: usize,
    in_city: bool,
    pub(super) city_id: String,
    city_chunk_index: usize,
}

impl Position {
    pub(super) fn repair(raw: &Value) -> Self {
        let pair = |x: &str, y: &str| raw[x].as_i64().zip(raw[y].as_i64());
        let tile_on = |map: &Map| pair("x", "y").filter(|tile| map.is_walkable(*tile));
        let interior = |flag: &str, id: &str, index: &str, maps: fn(&str) -> Option<&'static [Map]>| {
            let id = raw[id].as_str().filter(|_| raw[flag].is_true())?;
            let maps = maps(id)?;
            let index = raw[index].clamped(0..=maps.len() as i64 - 1, 0) as usize;
            Some((id.to_owned(), index, tile_on(&maps[index]).unwrap_or(maps[index].spawn)))
        };
        let chunk = pair("chunkX", "chunkY").filter(|chunk| content::is_chunk(*chunk));
        let mut position = Self::default();
        (position.chunk_x, position.chunk_y) = chunk.unwrap_or(START_CHUNK);
        // A save that claims both is in the dungeon.
        if let Some((id, level, (x, y))) = interior("inDungeon", "dungeonId", "dungeonLevel", content::dungeon) {
            return Self { x, y, in_dungeon: true, dungeon_id: id, dungeon_level: level, ..position };
        }
        if let Some((id, district, (x, y))) = interior("inCity", "cityId", "cityChunkIndex", content::city) {
            return Self { x, y, in_city: true, city_id: id, city_chunk_index: district, ..position };
        }
        let ((chunk_x, chunk_y), (x, y)) = chunk.zip(tile_on(&OVERWORLD)).unwrap_or((START_CHUNK, OVERWORLD.spawn));
        Self { x, y, chunk_x, chunk_y, ..position }
    }
}
