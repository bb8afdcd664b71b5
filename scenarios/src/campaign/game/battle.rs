//! The battle: integers only, ten ticks to a second, and the same for one seed, ruleset and list of commands.

use serde::{Deserialize, Serialize};

/// Health is kept in thousandths.
const ONE: i64 = 1000;
const CAST_CYCLE_TICKS: u32 = 40;
const CASTING_TICKS: std::ops::Range<u32> = 10..25;
const RESCUE_WINDOW_TICKS: u32 = 20;
const RETREAT_CHANNEL_TICKS: u32 = 30;
const FRACTURE_TICK: u32 = 1800;
/// The objective fails when this many are lost.
const LOSSES_THAT_FAIL: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::campaign) enum Order {
    /// Spends a charge on a strike at the next tick.
    Directive,
    Retreat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::campaign) enum Outcome {
    Victory,
    Defeat,
    Retreat,
}

/// What a battle left of one adventurer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::campaign) enum Fate {
    Standing,
    Downed,
    Lost,
    /// Lost while a retreat was being channelled.
    LostRetreating,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Unit {
    power: i64,
    health: i64,
    downed_at: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::campaign) struct Battle {
    pub tick: u32,
    pub charges: u32,
    pub strikes: u32,
    pub outcome: Option<Outcome>,
    ruleset: u32,
    seed: u64,
    draws: u64,
    company: Vec<Unit>,
    threat: i64,
    foe_health: i64,
    queued_strikes: u32,
    retreat_from: Option<u32>,
}

impl Battle {
    pub fn new(ruleset: u32, seed: u64, powers: &[i64], threat: i64) -> Self {
        Self {
            tick: 0,
            charges: 2,
            strikes: 0,
            outcome: None,
            ruleset,
            seed,
            draws: 0,
            company: powers.iter().map(|power| Unit { power: *power, health: 100 * ONE, downed_at: None }).collect(),
            threat,
            foe_health: 2000 * ONE,
            queued_strikes: 0,
            retreat_from: None,
        }
    }

    /// Takes an order at the current tick, or refuses it at no cost.
    pub fn accept(&mut self, order: Order) -> Result<(), &'static str> {
        match order {
            _ if self.outcome.is_some() => return Err("the battle is over"),
            Order::Directive => {
                self.charges = self.charges.checked_sub(1).ok_or("no charge is left")?;
                self.queued_strikes += 1;
            }
            Order::Retreat if self.retreat_from.is_some() => return Err("the retreat has begun"),
            Order::Retreat => self.retreat_from = Some(self.tick),
        }
        Ok(())
    }

    /// Runs until `tick`, or until the battle is decided.
    pub fn run_to(&mut self, tick: u32) {
        while self.tick < tick && self.outcome.is_none() {
            self.step();
        }
    }

    pub fn is_casting(&self) -> bool {
        CASTING_TICKS.contains(&(self.tick % CAST_CYCLE_TICKS))
    }

    pub fn fates(&self) -> Vec<Fate> {
        let fate = |unit: &Unit| match unit.downed_at.map(|tick| tick + RESCUE_WINDOW_TICKS) {
            None => Fate::Standing,
            Some(lost_at) if lost_at > self.tick => Fate::Downed,
            Some(lost_at) if self.retreat_from.is_some_and(|from| from < lost_at) => Fate::LostRetreating,
            Some(_) => Fate::Lost,
        };
        self.company.iter().map(fate).collect()
    }

    fn step(&mut self) {
        self.tick += 1;
        let strikes = std::mem::take(&mut self.queued_strikes);
        self.strikes += strikes;
        let power: i64 = self.company.iter().filter(|unit| unit.downed_at.is_none()).map(|unit| unit.power).sum();
        let spell = if self.tick % CAST_CYCLE_TICKS == CASTING_TICKS.end { 20 * ONE } else { 0 };
        // The second ruleset makes every blow a quarter harder.
        let blows = self.vary(power) * if self.ruleset >= 2 { 5 } else { 4 } / 4;
        self.foe_health -= blows + spell + i64::from(strikes) * 25 * ONE;
        let (wound, tick) = (self.vary(self.threat), self.tick);
        if let Some(unit) = self.company.iter_mut().find(|unit| unit.downed_at.is_none()) {
            unit.health -= wound;
            unit.downed_at = (unit.health <= 0).then_some(tick);
        }
        let is_lost = |unit: &&Unit| unit.downed_at.is_some_and(|downed| downed + RESCUE_WINDOW_TICKS <= tick);
        self.outcome = if self.foe_health <= 0 {
            Some(Outcome::Victory)
        } else if self.company.iter().filter(is_lost).count() >= LOSSES_THAT_FAIL || tick >= FRACTURE_TICK {
            Some(Outcome::Defeat)
        } else {
            self.retreat_from.filter(|from| from + RETREAT_CHANNEL_TICKS <= tick).map(|_| Outcome::Retreat)
        };
    }

    /// An amount give or take a tenth, by the next draw.
    fn vary(&mut self, amount: i64) -> i64 {
        self.draws += 1;
        amount * (900 + (draw(self.seed, self.draws) % 201) as i64) / ONE
    }
}

/// The `index`th number of a seed's stream, so that a snapshot needs only the index.
pub(super) fn draw(seed: u64, index: u64) -> u64 {
    let mixed = (seed ^ index.wrapping_mul(0x9e37_79b9_7f4a_7c15)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 16
}
