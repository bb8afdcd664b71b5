//! Causes of failures after damage at rest.

use super::Cause;
use crate::evidence::{Breach, Damage, Invariant, Violation};
use crate::explain::places::Names;

pub(in crate::explain) fn of_damage(violation: &Violation, damage: Damage, path: Option<&str>, names: &Names) -> Cause {
    // A checksum in a file cannot show that the file, or its end, is gone.
    let notice = match damage {
        Damage::Flip { .. } | Damage::Zero { .. } => "check these bytes against a checksum on load",
        Damage::Cut { .. } => "record how long the file should be, and check that on load",
        Damage::Remove { .. } => "record elsewhere that the file exists, and check that on load",
        Damage::Chosen(_) => "check what is loaded",
    };
    let cause = match violation.invariant {
        _ if violation.breach == Breach::AfterResume => Cause::unknown(),
        Invariant::Recovery => Cause::new(
            "unhandled-damage",
            "recovery cannot cope with the damage",
            "refuse with an error or, if recovery promises to repair, load a second copy",
        ),
        Invariant::Idempotence => Cause::unknown(),
        Invariant::Rollback => Cause::new(
            "silent-rollback",
            "recovery lost work to the damage and did not say so",
            "where recovery drops or misses damaged data, refuse to load, or tell the user (ROLLED-BACK)",
        ),
        _ => Cause::new("undetected-damage", "the damage gave a wrong state, and nothing refused it", notice),
    };
    let place = match damage {
        Damage::Chosen(index) => format!("damage {}", index + 1),
        _ => names.pattern(path.unwrap_or_default()),
    };
    Cause { place, ..cause }
}
