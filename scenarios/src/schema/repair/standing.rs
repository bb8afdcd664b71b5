//! World events, reputation and achievements.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::schema::content::*;
use crate::schema::loose::{Id, Loose, distinct};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorldEvents {
    seed: i64,
    rolls: i64,
    cooldown: i64,
    pending: Option<Id>,
    resolved_ids: Vec<String>,
    claimed_ids: Vec<String>,
    repeats: BTreeMap<Id, i64>,
    log: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Choice {
    event: Id,
    choice: Id,
}

impl WorldEvents {
    pub(super) fn repair(raw: &Value) -> Self {
        let seed = raw["seed"].within(SEED);
        let choice =
            |raw: &Value| Some(Choice { event: raw["event"].id(EVENTS)?, choice: raw["choice"].id(EVENT_CHOICES)? });
        Self {
            seed: seed.unwrap_or(DEFAULT_SEED),
            rolls: raw["rolls"].count(),
            cooldown: raw["cooldown"].count(),
            pending: seed.and(raw["pending"].id(EVENTS)),
            resolved_ids: raw["resolvedIds"].words(),
            claimed_ids: raw["claimedIds"].words(),
            repeats: raw["repeats"].counts(EVENTS),
            log: raw["log"].history(choice),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Social {
    alignment: BTreeMap<Id, i64>,
    towns: BTreeMap<Id, i64>,
    factions: BTreeMap<Id, i64>,
    applied_ids: Vec<String>,
    /// The causes of recent changes, each one of `applied_ids`.
    history: Vec<String>,
}

impl Social {
    pub(super) fn repair(raw: &Value) -> Self {
        let score = |raw: &Value| raw.is_i64().then(|| raw.clamped(SCORE, 0));
        let applied_ids = raw["appliedIds"].words();
        let applied: std::collections::BTreeSet<_> = applied_ids.iter().collect();
        let history = raw["history"].history(|cause| cause.word().filter(|cause| applied.contains(cause)));
        Self {
            alignment: raw["alignment"].table(ALIGNMENT_AXES, score),
            towns: raw["towns"].table(TOWNS, score),
            factions: raw["factions"].table(FACTIONS, score),
            applied_ids,
            history,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Achievements {
    earned: Vec<Earned>,
    counters: BTreeMap<Id, i64>,
    event_ids: Vec<String>,
    defeat_history_known: bool,
    titles: Vec<Id>,
    equipped_title: Option<Id>,
    debug_suppressed: bool,
    pending_notice_ids: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Earned {
    id: Id,
    order: usize,
}

impl Achievements {
    pub(super) fn repair(raw: &Value) -> Self {
        let records = raw["earned"].list().filter_map(|raw| Some((raw["id"].id(ACHIEVEMENTS)?, raw["order"].as_i64())));
        let mut records = distinct(records, |(id, _)| *id);
        records.sort_by_key(|(_, order)| order.unwrap_or(i64::MAX));
        let titles: Vec<_> = records.iter().map(|(id, _)| *id).collect();
        let mut pending_notice_ids = raw["pendingNoticeIds"].ids(ACHIEVEMENTS);
        pending_notice_ids.retain(|id| titles.contains(id));
        Self {
            earned: titles.iter().zip(1..).map(|(id, order)| Earned { id, order }).collect(),
            counters: raw["counters"].counts(&["victories", "defeats"]),
            event_ids: raw["eventIds"].words(),
            defeat_history_known: raw["defeatHistoryKnown"].is_true(),
            equipped_title: raw["equippedTitle"].id(ACHIEVEMENTS).filter(|title| titles.contains(title)),
            titles,
            debug_suppressed: raw["debugSuppressed"].is_true(),
            pending_notice_ids,
        }
    }

    pub(super) fn earn(&mut self, id: Id, announce: bool) {
        if !self.debug_suppressed && !self.titles.contains(&id) {
            self.titles.push(id);
            self.earned.push(Earned { id, order: self.titles.len() });
            self.pending_notice_ids.extend(announce.then_some(id));
        }
    }
}
