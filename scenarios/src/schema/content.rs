//! The game's fixed data, against which a save's ids and coordinates are checked. Ids never change after release.

use std::ops::RangeInclusive;

/// A table of ids.
pub(super) type Ids = &'static [&'static str];

pub(super) const ITEMS: Ids = &["potion", "sword", "mail", "road-charm", "wardens-seal", "covenant-crown", "old-ring"];
pub(super) const EQUIPMENT: Ids = &["sword", "mail"];
pub(super) const TALENTS: Ids = &["tough", "keen"];
pub(super) const ABILITIES: Ids = &["cleave", "mend"];
pub(super) const MOUNTS: Ids = &["pony", "elk"];
pub(super) const APPEARANCES: Ids = &["knight", "ranger", "mage"];
pub(super) const WEATHER: Ids = &["clear", "rain", "snow"];
pub(super) const BOSSES: Ids = &["troll", "lich"];
pub(super) const MONSTERS: Ids = &["slime", "wolf", "troll", "lich"];
pub(super) const ELEMENTS: Ids = &["fire", "ice", "lightning"];
pub(super) const STATUSES: Ids = &["poison", "burn", "haste"];
pub(super) const COMPANIONS: Ids = &["guardian", "scout", "mystic"];
pub(super) const GAMBIT_CONDITIONS: Ids = &["always", "ally-hurt"];
pub(super) const GAMBIT_ACTIONS: Ids = &["attack", "heal"];
pub(super) const CUTSCENES: Ids = &["opening", "oath", "epilogue"];
pub(super) const CHESTS: Ids = &["crypt-1", "crypt-2"];
pub(super) const TREASURES: Ids = &["glade", "shore"];
pub(super) const CHECK_ABILITIES: Ids = &["dexterity", "intelligence", "wisdom", "charisma"];
pub(super) const TRAP_STATES: Ids = &["detected", "disarmed", "triggered"];
pub(super) const WARNINGS: Ids = &["crypt-danger"];
pub(super) const TOWNS: Ids = &["willowdale", "ironhold"];
pub(super) const FACTIONS: Ids = &["wardens", "guild"];
pub(super) const ALIGNMENT_AXES: Ids = &["law", "good"];
pub(super) const EVENTS: Ids = &["peddler", "ambush"];
pub(super) const EVENT_CHOICES: Ids = &["help", "leave"];
/// Each unlocks the title of the same name.
pub(super) const ACHIEVEMENTS: Ids = &["troll-slayer", "oathkeeper", "angler"];
pub(super) const DISCIPLINES: Ids = &["fishing", "mining"];
pub(super) const RESOURCES: Ids = &["trout", "ore"];
pub(super) const PATTERNS: Ids = &["reel", "strike"];
/// Each gathering node, with the one resource and minigame pattern that it has.
pub(super) const NODES: [(&str, &str, &str); 2] = [("pond", "trout", "reel"), ("vein", "ore", "strike")];
/// Each recipe, with the resource whose discovery teaches it.
pub(super) const RECIPES: [(&str, &str); 2] = [("stew", "trout"), ("ingot", "ore")];
pub(super) const BOATS: Ids = &["skiff", "cog"];
pub(super) const BOAT_UPGRADES: Ids = &["hull", "sail"];
pub(super) const PORTS: Ids = &["saltmere", "gullrock"];
pub(super) const ROUTES: Ids = &["salt-run"];
pub(super) const KNOWLEDGE: Ids =
    &["city:ironhold", "dungeon:crypt", "item:wardens-seal", "quest:covenant", "scene:oath"];

pub(super) const COUNT: RangeInclusive<i64> = 0..=9_999_999;
pub(super) const SCORE: RangeInclusive<i64> = -100..=100;
pub(super) const SEED: RangeInclusive<i64> = 1..=0xffff_ffff;
pub(super) const DEFAULT_SEED: i64 = 1;
/// The most entries that any history keeps.
pub(super) const HISTORY: usize = 40;

/// What finishing one stage of a quest gives. Its id is its item's, or its companion's.
#[derive(Clone, Copy)]
pub(super) enum Reward {
    Item(&'static str, i64),
    Recruit(&'static str),
}

impl Reward {
    pub(super) fn id(self) -> &'static str {
        let (Self::Item(id, _) | Self::Recruit(id)) = self;
        id
    }
}

pub(super) const COVENANT: &str = "covenant";
/// Each quest, with the reward of each of its stages.
pub(super) const QUESTS: [(&str, &[Reward]); 5] = [
    (
        COVENANT,
        &[Reward::Item("road-charm", 100), Reward::Item("wardens-seal", 200), Reward::Item("covenant-crown", 500)],
    ),
    ("lost-ring", &[Reward::Item("old-ring", 25)]),
    ("recruit-guardian", &[Reward::Recruit("guardian")]),
    ("recruit-scout", &[Reward::Recruit("scout")]),
    ("recruit-mystic", &[Reward::Recruit("mystic")]),
];

/// A walled rectangle with one blocked tile inside.
#[derive(Clone, Copy)]
pub(super) struct Map {
    size: (i64, i64),
    blocked: (i64, i64),
    pub(super) spawn: (i64, i64),
}

impl Map {
    pub(super) fn is_walkable(&self, tile: (i64, i64)) -> bool {
        (1..self.size.0 - 1).contains(&tile.0) && (1..self.size.1 - 1).contains(&tile.1) && tile != self.blocked
    }
}

pub(super) const START_CHUNK: (i64, i64) = (4, 2);
pub(super) const OVERWORLD: Map = Map { size: (20, 15), blocked: (10, 7), spawn: (3, 3) };

pub(super) fn is_chunk((x, y): (i64, i64)) -> bool {
    (0..10).contains(&x) && (0..9).contains(&y)
}

/// The levels of a dungeon.
pub(super) fn dungeon(id: &str) -> Option<&'static [Map]> {
    const CRYPT: [Map; 2] =
        [Map { size: (16, 16), blocked: (5, 5), spawn: (1, 1) }, Map { size: (8, 8), blocked: (4, 4), spawn: (6, 2) }];
    (id == "crypt").then_some(&CRYPT)
}

/// The districts of a city.
pub(super) fn city(id: &str) -> Option<&'static [Map]> {
    const MARKET: Map = Map { size: (12, 12), blocked: (6, 6), spawn: (5, 10) };
    const FORGES: Map = Map { size: (9, 9), blocked: (2, 2), spawn: (4, 7) };
    match id {
        "willowdale" => Some(&[MARKET]),
        "ironhold" => Some(&[MARKET, FORGES]),
        _ => None,
    }
}
