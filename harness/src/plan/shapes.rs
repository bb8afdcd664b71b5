//! Which of a run's calls are the same step of like commits, so that a fault can strike the odd ones first.

use std::collections::HashSet;

use faultfs::engine::{Call, CallKind, Roles, Switches, size_class};

use crate::support::digest;

/// What a call has in common with others, from the coarsest to the finest. The numbers are only good for comparing.
///
/// 1. Its file's role, or a step's name.
/// 2. The distinct calls of its stretch, in order. A stretch is the calls up to and including a sync.
/// 3. Its size in sectors, and the call before it.
/// 4. The stretches before and after its own, since what an error leads to depends on both.
/// 5. Its path.
pub(super) type Shape = [u64; 5];

/// The shape of each call.
pub(super) fn of(calls: &[Call]) -> Vec<Shape> {
    let roles = Roles::new(calls.iter().map(|call| call.path.as_bytes()));
    let role =
        |call: &Call| if call.kind == CallKind::Step { digest(&call.path) } else { roles.of(call.path.as_bytes()) };
    let stretches: Vec<_> = calls.split_inclusive(|call| call.kind == CallKind::Sync || call.synced).collect();
    let order = |stretch: &&[Call]| {
        let mut seen = HashSet::new();
        let actions = stretch.iter().map(|call| (call.kind, role(call)));
        digest(actions.filter(|action| seen.insert(*action)).collect::<Vec<_>>())
    };
    let orders: Vec<_> = stretches.iter().map(order).collect();
    let (mut shapes, mut previous) = (Vec::with_capacity(calls.len()), None);
    for (place, stretch) in stretches.into_iter().enumerate() {
        let neighbours = digest(&orders[place.saturating_sub(1)..orders.len().min(place + 2)]);
        for call in stretch {
            let (role, size) = (role(call), size_class(call.bytes, Switches::default().sector_bytes.into()));
            let sequel = digest((size, previous.replace((call.kind, role))));
            shapes.push([role, orders[place], sequel, neighbours, digest(&call.path)]);
        }
    }
    shapes
}
