//! Which gates hold a thread, and for how long.

use std::collections::BTreeMap;

use super::{Gate, Schedule};
use crate::random::Random;

/// The chances of a hold, in sixteenths: before a call, inside a sync, after a call, and at a rare gate.
///
/// Schedules take these in turn. Some races need several holds close together, and others need one thread to stay
/// where it is while another gets through a whole operation.
const STYLES: [[usize; 4]; 4] = [[6, 16, 1, 0], [1, 12, 1, 8], [8, 14, 6, 0], [2, 6, 2, 6]];
/// A gate is rare the first times that it is met, and for as long as another is met this many times as often.
const FIRST_TIMES: u32 = 2;
const RARITY: u32 = 6;

pub(super) enum Choice {
    Drawn {
        random: Box<Random>,
        style: [usize; 4],
        met: BTreeMap<Gate, u32>,
        most_met: u32,
    },
    /// The turns of each hold, by its thread and gate.
    Listed(BTreeMap<(u32, u32), u32>),
}

impl Choice {
    pub(super) fn new(schedule: &Schedule) -> Self {
        match &schedule.holds {
            Some(holds) => Self::Listed(holds.iter().map(|hold| ((hold.thread, hold.gate), hold.turns)).collect()),
            None => Self::Drawn {
                random: Box::new(Random::new(schedule.seed, &format!("schedule {}", schedule.number))),
                style: STYLES[schedule.number.saturating_sub(1) as usize % STYLES.len()],
                met: BTreeMap::new(),
                most_met: 0,
            },
        }
    }

    /// For how many turns to hold a thread at a gate, after it has passed so many. With 0 it is not held.
    pub(super) fn turns(&mut self, thread: u32, passed: u32, gate: Gate) -> u32 {
        match self {
            Self::Listed(holds) => holds.get(&(thread, passed)).copied().unwrap_or(0),
            Self::Drawn { random, style, met, most_met } => {
                let times = met.entry(gate).and_modify(|times| *times += 1).or_insert(1);
                *most_met = (*times).max(*most_met);
                let is_rare = *times <= FIRST_TIMES || *times * RARITY <= *most_met;
                if is_rare && random.below(16) < style[3] {
                    8 << random.below(4)
                } else if random.below(16) < style[gate.moment as usize] {
                    1 << random.below(6)
                } else {
                    0
                }
            }
        }
    }
}
