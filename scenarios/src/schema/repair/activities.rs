//! Gathering, crafting and sailing.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::schema::content::*;
use crate::schema::loose::{Id, Loose, add_once};

const NODE_IDS: Ids = &[NODES[0].0, NODES[1].0];
const RECIPE_IDS: Ids = &[RECIPES[0].0, RECIPES[1].0];

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Gathering {
    seed: i64,
    cooldowns: BTreeMap<Id, i64>,
    resource_ids: Vec<Id>,
    claimed_ids: Vec<String>,
    attempts: BTreeMap<Id, i64>,
    history: Vec<Id>,
    pending: Option<Minigame>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Minigame {
    outcome: String,
    node: Id,
    resource: Id,
    pattern: Id,
}

impl Gathering {
    pub(super) fn repair(raw: &Value) -> Self {
        let (seed, claimed_ids) = (raw["seed"].within(SEED), raw["claimedIds"].words());
        let minigame = |raw: &Value| {
            let (node, resource) = (raw["node"].id(NODE_IDS)?, raw["resource"].id(RESOURCES)?);
            let (pattern, outcome) = (raw["pattern"].id(PATTERNS)?, raw["outcome"].word()?);
            let is_possible = NODES.contains(&(node, resource, pattern)) && !claimed_ids.contains(&outcome);
            is_possible.then_some(Minigame { outcome, node, resource, pattern })
        };
        Self {
            seed: seed.unwrap_or(DEFAULT_SEED),
            cooldowns: seed.map(|_| raw["cooldowns"].counts(NODE_IDS)).unwrap_or_default(),
            resource_ids: raw["resourceIds"].ids(RESOURCES),
            attempts: raw["attempts"].counts(DISCIPLINES),
            history: raw["history"].history(|raw| raw.id(RESOURCES)),
            pending: seed.and(minigame(&raw["pending"])),
            claimed_ids,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Crafting {
    recipe_ids: Vec<Id>,
    applied_ids: Vec<String>,
    counts: BTreeMap<Id, i64>,
    upgrades: i64,
    history: Vec<Craft>,
    next_sequence: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Craft {
    sequence: usize,
    recipe: Id,
}

impl Crafting {
    pub(super) fn repair(raw: &Value) -> Self {
        let recipes = raw["history"].history(|raw| raw["recipe"].id(RECIPE_IDS));
        // The history is numbered back from the next sequence, which never falls: ids are made from it.
        let next_sequence = (raw["nextSequence"].count() as usize).max(recipes.len() + 1);
        let numbered = recipes.iter().zip(next_sequence - recipes.len()..);
        Self {
            recipe_ids: raw["recipeIds"].ids(RECIPE_IDS),
            applied_ids: raw["appliedIds"].words(),
            counts: raw["counts"].counts(RECIPE_IDS),
            upgrades: raw["upgrades"].count(),
            history: numbered.map(|(recipe, sequence)| Craft { sequence, recipe }).collect(),
            next_sequence,
        }
    }

    pub(super) fn learn_from(&mut self, gathering: &Gathering) {
        let taught = RECIPES.iter().filter(|(_, resource)| gathering.resource_ids.contains(resource));
        taught.for_each(|(recipe, _)| add_once(&mut self.recipe_ids, recipe));
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Nautical {
    boats: BTreeMap<Id, Boat>,
    port_ids: Vec<Id>,
    tiles_sailed: i64,
    pending_route: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Boat {
    condition: i64,
    upgrades: Vec<Id>,
}

impl Nautical {
    pub(super) fn repair(raw: &Value) -> Self {
        let boat = |raw: &Value| {
            let (condition, upgrades) = (raw["condition"].clamped(0..=100, 100), raw["upgrades"].ids(BOAT_UPGRADES));
            raw.is_object().then_some(Boat { condition, upgrades })
        };
        Self {
            boats: raw["boats"].table(BOATS, boat),
            port_ids: raw["portIds"].ids(PORTS),
            tiles_sailed: raw["tilesSailed"].count(),
            pending_route: raw["pendingRoute"].id(ROUTES),
        }
    }
}
