//! How a fault's budget of states is shared between the workload and the recoveries that `--depth` adds.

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
    use super::Levels;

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
