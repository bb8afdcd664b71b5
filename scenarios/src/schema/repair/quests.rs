//! Quests, whose rewards are each paid once, and skill checks, whose outcomes follow from their rolls.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::schema::content::{CHECK_ABILITIES, QUESTS, Reward, WARNINGS};
use crate::schema::loose::{Id, Loose};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct QuestLog {
    /// Always has every quest.
    quests: BTreeMap<Id, Quest>,
    seen_warnings: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Quest {
    status: Id,
    /// How many stages are finished.
    stage: usize,
    objectives: BTreeMap<Id, i64>,
    claimed_reward_ids: Vec<Id>,
}

impl Quest {
    fn repair(raw: &Value, rewards: &[Reward]) -> Self {
        let is_claimed = |reward: &Reward| raw["claimedRewardIds"].list().any(|id| id == reward.id());
        // A finished stage, a claim and the status each prove progress, so damage to one of them loses none.
        let claimed_stage = rewards.iter().rposition(is_claimed).map_or(0, |at| at + 1);
        let stage = match raw["status"].as_str() {
            Some("completed") => rewards.len(),
            _ => claimed_stage.max(raw["stage"].clamped(0..=rewards.len() as i64, 0) as usize),
        };
        let mut quest = Self {
            status: raw["status"].id_or_first(&["locked", "active"]),
            stage: 0,
            objectives: raw["objectives"].counts(&["kills", "finds"]),
            // A stage is paid in the save that finishes it, so a missing claim is damage and not a debt.
            claimed_reward_ids: rewards[..stage].iter().map(|reward| reward.id()).collect(),
        };
        quest.reach(stage, rewards);
        quest
    }

    fn reach(&mut self, stage: usize, rewards: &[Reward]) {
        self.stage = stage;
        if stage > 0 {
            self.status = if stage == rewards.len() { "completed" } else { "active" };
        }
    }
}

impl QuestLog {
    pub(super) fn repair(raw: &Value) -> Self {
        let quests = QUESTS.iter().map(|(id, rewards)| (*id, Quest::repair(&raw["quests"][id], rewards))).collect();
        Self { quests, seen_warnings: raw["seenWarnings"].ids(WARNINGS) }
    }

    pub(super) fn is_completed(&self, id: &str) -> bool {
        self.quests[id].status == "completed"
    }

    pub(super) fn is_begun(&self, id: &str) -> bool {
        self.quests[id].status != "locked"
    }

    pub(super) fn advance(&mut self, id: &str, stage: usize) {
        let rewards = QUESTS.iter().find(|(quest, rewards)| *quest == id && stage < rewards.len());
        if let Some(((_, rewards), quest)) = rewards.zip(self.quests.get_mut(id).filter(|quest| quest.stage == stage)) {
            quest.reach(stage + 1, rewards);
        }
    }

    /// The rewards of every finished stage.
    pub(super) fn earned(&self) -> Vec<Reward> {
        QUESTS.iter().flat_map(|(id, rewards)| &rewards[..self.quests[id].stage]).copied().collect()
    }

    /// The earned rewards that have not been paid. From here on they count as paid.
    pub(super) fn claim(&mut self) -> Vec<Reward> {
        let mut owed = Vec::new();
        for (id, rewards) in QUESTS {
            let quest = self.quests.get_mut(id).expect("the log has every quest");
            let unpaid = &rewards[quest.claimed_reward_ids.len()..quest.stage];
            quest.claimed_reward_ids.extend(unpaid.iter().map(|reward| reward.id()));
            owed.extend(unpaid);
        }
        owed
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SkillCheck {
    ability: Id,
    natural_roll: i64,
    modifier: i64,
    dc: i64,
    total: i64,
    success: bool,
    choice_id: Option<String>,
}

impl SkillCheck {
    pub(super) fn repair(raw: &Value) -> Option<Self> {
        let (natural_roll, modifier) = (raw["naturalRoll"].within(1..=20)?, raw["modifier"].within(-99..=99)?);
        let (total, dc) = (natural_roll + modifier, raw["dc"].within(1..=i64::MAX)?);
        let (ability, choice_id) = (raw["ability"].id(CHECK_ABILITIES)?, raw["choiceId"].word());
        Some(Self { ability, natural_roll, modifier, dc, total, success: total >= dc, choice_id })
    }
}
