//! Rewards that are not yet safe, and which of them a failure takes.

use serde::{Deserialize, Serialize};

/// One accepted reward. An indivisible item is a line of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::campaign) struct Line {
    /// When it was accepted, which is also its id.
    pub accepted: u32,
    pub reward: String,
    pub quantity: u32,
    pub unit_risk: u32,
}

pub(in crate::campaign) fn value_of(lines: &[Line]) -> u32 {
    lines.iter().map(|line| line.quantity.saturating_mul(line.unit_risk)).fold(0, u32::saturating_add)
}

/// Takes up to `target` in value, newest first and never more. Returns what it took.
pub(super) fn take(cache: &mut Vec<Line>, target: u32) -> u32 {
    cache.sort_by_key(|line| line.accepted);
    let mut left = target;
    for line in cache.iter_mut().rev() {
        let units = left.checked_div(line.unit_risk).unwrap_or(0).min(line.quantity);
        line.quantity -= units;
        left -= units * line.unit_risk;
    }
    cache.retain(|line| line.quantity > 0);
    target - left
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_splits_stacks_skips_what_would_overshoot_and_may_fall_short() {
        let line = |accepted, quantity, unit_risk| Line { accepted, reward: String::new(), quantity, unit_risk };
        let mut cache = vec![line(1, 10, 7), line(2, 1, 80), line(3, 4, 5)];
        assert_eq!(take(&mut cache, 50), 48);
        assert_eq!(cache, [line(1, 6, 7), line(2, 1, 80)]);
    }
}
