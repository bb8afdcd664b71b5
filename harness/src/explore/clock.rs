//! How a fault's time is shared between its levels of depth, the stages of a search, and diagnosis.

use std::time::Duration;

use crate::support::Deadline;

pub(super) struct Clock {
    end: Deadline,
    /// The end of the search once something has failed. The rest is kept for diagnosis.
    end_if_failed: Deadline,
    /// The end of the level or stage under way. With none, the work under way is finished whatever the time.
    pub(super) stage: Option<Deadline>,
}

impl Clock {
    pub(super) fn new(budget: Option<Duration>) -> Self {
        let end = Deadline::after(budget);
        Self { end, end_if_failed: end.share(2, 3), stage: Some(end) }
    }

    /// For a search that is itself part of diagnosis.
    pub(super) fn until(end: Deadline) -> Self {
        Self { end, end_if_failed: end, stage: Some(end) }
    }

    pub(super) fn has_budget(&self) -> bool {
        self.end.is_set()
    }

    pub(super) fn left(&self) -> Option<Duration> {
        self.end.left()
    }

    /// Gives the next of the `levels` that remain an even share of what is left.
    pub(super) fn start_level(&mut self, levels: u32) {
        self.stage = Some(self.end.share(1, levels));
    }

    /// A share of what is left of the stage under way.
    pub(super) fn share(&self, parts: u32, whole: u32) -> Deadline {
        self.stage.unwrap_or_default().share(parts, whole)
    }

    pub(super) fn is_out(&self, has_failed: bool) -> bool {
        self.stage.is_some_and(|stage| stage.has_passed() || (has_failed && self.end_if_failed.has_passed()))
    }
}
