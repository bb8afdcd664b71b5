//! How a fault's budget of states is shared between the workload, the recoveries that `--depth` adds, and the
//! work that `--cycles` adds.

/// A first cycle's weight, and the least of any.
const FULL_WEIGHT: usize = 480;
const LEAST_WEIGHT: usize = 16;

/// The states of each cycle. The second gets as many as the first, and each later one fewer, since few bugs need many
/// crashes. `states` are the first cycle's or, if `is_total`, those of all. The first two get one at least.
pub(crate) fn cycle_shares(cycles: u32, states: usize, is_total: bool) -> Vec<usize> {
    let weight = |before: usize| (FULL_WEIGHT / before.max(1)).max(LEAST_WEIGHT);
    let weights = (0..cycles as usize).map(weight);
    let whole = if is_total { weights.clone().sum() } else { FULL_WEIGHT };
    // Rounding the running sum keeps the total exact.
    let up_to = |sum: usize| (states as u128 * sum as u128).div_ceil(whole as u128) as usize;
    let shares =
        weights.scan(0, |sum, weight| Some(up_to(*sum + weight) - up_to(std::mem::replace(sum, *sum + weight))));
    shares.enumerate().map(|(before, share)| share.max(usize::from(before < 2))).collect()
}

pub(crate) struct Levels {
    left: u32,
    budget: usize,
}

impl Levels {
    pub(crate) fn new(depth: u32, budget: usize) -> Self {
        Self { left: depth, budget }
    }

    pub(crate) fn has_more(&self) -> bool {
        self.left > 0
    }

    /// How many have not been started.
    pub(crate) fn left(&self) -> u32 {
        self.left
    }

    /// Starts a level, and gives it an even share of what has not been spent.
    pub(crate) fn start_next(&mut self, spent: usize) -> usize {
        let share = self.budget.saturating_sub(spent).div_ceil(self.left.max(1) as usize);
        self.left = self.left.saturating_sub(1);
        share
    }
}

#[cfg(test)]
mod tests {
    use super::{Levels, cycle_shares};

    #[test]
    fn cycles_add_to_the_default_budget_and_share_one_that_is_given() {
        assert_eq!(cycle_shares(1, 500, false), [500]);
        assert_eq!(cycle_shares(4, 500, false), [500, 500, 250, 167]);
        assert_eq!(cycle_shares(3, 500, true), [200, 200, 100]);
        assert_eq!(cycle_shares(3, 1, true), [1, 1, 0]);
        let total = |cycles| cycle_shares(cycles, 500, false).iter().sum::<usize>();
        assert!((1..=10).all(|cycles| total(10 * cycles) <= 5 * total(cycles)));
    }

    #[test]
    fn a_level_gets_an_even_share_of_what_earlier_ones_left() {
        let mut levels = Levels::new(3, 100);
        assert_eq!((levels.start_next(0), levels.has_more()), (34, true));
        assert_eq!((levels.start_next(10), levels.has_more()), (45, true));
        assert_eq!((levels.start_next(55), levels.has_more()), (45, false));
    }

    #[test]
    fn the_workload_gets_a_state_of_any_budget_and_an_overspent_one_gives_none() {
        let mut levels = Levels::new(16, 1);
        assert_eq!([levels.start_next(0), levels.start_next(5)], [1, 0]);
        assert_eq!(Levels::new(0, 0).start_next(0), 0);
    }
}
