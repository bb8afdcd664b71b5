//! What a defeat, a retreat and a withdrawal cost at each difficulty. None touches the bank or the roster's members.

use serde::{Deserialize, Serialize};

use super::battle::{Fate, Outcome};
use super::{Game, MOST_STRAIN, Phase, Refusal, cache, value_of};

/// What each supply left over from a withdrawal is worth.
const CROWNS_PER_SUPPLY: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::campaign) enum Difficulty {
    Wayfinder,
    Stormbound,
    IronOath,
}

impl Game {
    pub(super) fn concede(&mut self) -> Result<String, Refusal> {
        use {Difficulty::*, Fate::*};
        let difficulty = self.difficulty;
        let expedition = self.expedition()?;
        let encounter = expedition.encounter.take_if(|it| it.phase == Phase::Report).ok_or("there is no report")?;
        let (supplies, everyone) = (expedition.supplies, usize::MAX);
        let outcome = encounter.outcome.as_ref().map(|(outcome, _)| *outcome);
        let (percent, spent, most, strain): (u32, u32, usize, fn(Fate) -> u8) = match (outcome, difficulty) {
            (Some(Outcome::Defeat), Wayfinder) => (25, 1, 2, |fate| (fate != Standing).into()),
            (Some(Outcome::Defeat), Stormbound) => (50, 2, everyone, |fate| (fate != Standing).into()),
            (Some(Outcome::Defeat), IronOath) => {
                (100, supplies, everyone, |fate| 2 * u8::from(matches!(fate, Lost | LostRetreating)))
            }
            (Some(Outcome::Retreat), Wayfinder) => (15, 1, everyone, |fate| (fate == Lost).into()),
            (Some(Outcome::Retreat), Stormbound) => {
                (30, 2, everyone, |fate| matches!(fate, Lost | LostRetreating).into())
            }
            (Some(Outcome::Retreat), IronOath) => (60, supplies.saturating_sub(1), everyone, |_| 1),
            _ => return Err("the battle was won".to_owned()),
        };
        let target = value_of(&expedition.cache) * percent / 100;
        let lost = cache::take(&mut expedition.cache, target);
        (expedition.supplies, expedition.node) = (supplies.saturating_sub(spent), expedition.anchor_node);
        let left = expedition.supplies;
        self.lost += lost;
        self.strain(&encounter, strain, most);
        let strains: Vec<_> = self.roster.iter().map(|adventurer| adventurer.strain).collect();
        let carries_on = left > 0 && strains.iter().any(|strain| *strain < MOST_STRAIN);
        if !carries_on {
            self.come_home();
        }
        let place = if carries_on { "back at the anchor" } else { "route closed" };
        Ok(format!("lost {lost}, spent {}, strain {strains:?}, {place}", supplies - left))
    }

    pub(super) fn withdraw(&mut self) -> Result<String, Refusal> {
        let banked_percent = [75, 50, 25][self.difficulty as usize];
        let expedition = self.between_nodes()?;
        let total = value_of(&expedition.cache);
        let discarded = cache::take(&mut expedition.cache, total - total * banked_percent / 100);
        let crowns = expedition.supplies * CROWNS_PER_SUPPLY;
        self.lost += discarded;
        self.crowns += crowns;
        self.gained += crowns;
        self.come_home();
        Ok(format!("banked {}, discarded {discarded}, {crowns} crowns for supplies", total - discarded))
    }

    /// Ends the expedition. What is still in the cache is banked, and the guild clears all strain.
    fn come_home(&mut self) {
        self.bank.extend(self.expedition.take().into_iter().flat_map(|expedition| expedition.cache));
        self.roster.iter_mut().for_each(|adventurer| adventurer.strain = 0);
    }
}
