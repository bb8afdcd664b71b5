//! When a time budget runs out.

use std::time::Duration;

use super::turns;

/// With no budget it never passes, and the clock is not read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Deadline(Option<Duration>);

impl Deadline {
    pub(crate) fn after(budget: Option<Duration>) -> Self {
        Self(budget.map(|budget| turns::now().saturating_add(budget)))
    }

    pub(crate) fn left(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_sub(turns::now()))
    }

    pub(crate) fn is_set(self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn has_passed(self) -> bool {
        self.left() == Some(Duration::ZERO)
    }

    /// The moment at which `parts` in `whole` of what is left now will be spent.
    pub(crate) fn share(self, parts: u32, whole: u32) -> Self {
        Self::after(self.left().map(|left| left / whole.max(1) * parts))
    }
}
