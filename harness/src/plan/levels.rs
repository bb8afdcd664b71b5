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

    /// Starts a level, and gives it an even share of what has not been spent.
    pub(crate) fn start_next(&mut self, spent: usize) -> usize {
        let share = self.budget.saturating_sub(spent).div_ceil(self.left.max(1) as usize);
        self.left = self.left.saturating_sub(1);
        share
    }
}
