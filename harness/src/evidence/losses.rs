//! What the judged states have cost each RPO class. A state costs one step for each operation that it lost.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::{Loss, Ruling, Witness};

/// What the states of one fault have lost so far.
#[derive(Default)]
pub(crate) struct Losses(HashMap<String, ClassLosses>);

#[derive(Default)]
pub(crate) struct ClassLosses {
    pub(crate) ages: HashMap<String, Duration>,
    pub(crate) survivors: HashSet<String>,
    pub(crate) worst: Option<(Worst, Witness)>,
    /// The earliest acknowledgement that a crash at the end of the fault-free run can lose.
    pub(crate) first_at_risk: Option<usize>,
}

pub(crate) struct Worst {
    /// Whether it has no bound, and its age.
    pub(crate) rank: (bool, Duration),
    pub(crate) operation: String,
}

impl Losses {
    pub(crate) fn note(&mut self, ruling: &Ruling<'_>, witness: &Witness) {
        let history = &witness.run.history;
        let at_end = witness.run.injected.is_none() && witness.run.cycle.is_none() && witness.point() == history.len();
        for Loss { operation, age } in &ruling.losses {
            let Some(name) = &operation.class else { continue };
            let class = slot(&mut self.0, name);
            let until_the_end = || history.age(operation, history.len() - 1).unwrap_or_default();
            let rank = (age.is_none(), age.unwrap_or_else(until_the_end));
            let known = slot(&mut class.ages, &operation.id);
            *known = rank.1.max(*known);
            if class.worst.as_ref().is_none_or(|(worst, _)| rank > worst.rank) {
                class.worst = Some((Worst { rank, operation: operation.id.clone() }, witness.clone()));
            }
            class.first_at_risk = class.first_at_risk.into_iter().chain(operation.acked.filter(|_| at_end)).min();
        }
        for operation in &ruling.survivors {
            let Some(name) = &operation.class else { continue };
            slot(&mut self.0, name).survivors.insert(operation.id.clone());
        }
    }

    pub(crate) fn take(&mut self, class: &str) -> ClassLosses {
        self.0.remove(class).unwrap_or_default()
    }

    /// The greatest age at which the class has lost an operation.
    pub(crate) fn worst(&self, class: &str) -> Option<Duration> {
        Some(self.0.get(class)?.worst.as_ref()?.0.rank.1)
    }
}

/// As `entry().or_default()`, without a copy of the key each time.
fn slot<'m, T: Default>(map: &'m mut HashMap<String, T>, key: &str) -> &'m mut T {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), T::default());
    }
    map.get_mut(key).expect("it was just put there")
}
