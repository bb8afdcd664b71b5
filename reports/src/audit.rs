//! Sync audits over several seeds. A sync that any seed needs is never reported as one that can go.

use std::collections::BTreeMap;

use crate::data::{AuditedSync, SyncAudit};
use crate::text::count;

pub(crate) fn absorb(known: &mut SyncAudit, more: SyncAudit) {
    known.untried = known.untried.saturating_add(more.untried);
    let mut calls = BTreeMap::new();
    for sync in known.syncs.drain(..).chain(more.syncs) {
        let key = (sync.number, sync.call.clone(), sync.site.clone());
        let Some(same) = calls.get_mut(&key) else {
            calls.insert(key, sync);
            continue;
        };
        let AuditedSync { count, needed_for, coverage, .. } = same;
        (*count, *coverage) = (sync.count.max(*count), sync.coverage.max(*coverage));
        *needed_for = needed_for.take().max(sync.needed_for);
    }
    known.syncs = calls.into_values().collect();
}

impl SyncAudit {
    /// A line for each sync.
    pub(crate) fn in_words(&self) -> Vec<String> {
        let line = |sync: &AuditedSync| {
            let site = if sync.site.is_empty() { String::new() } else { format!(" at {}", sync.site) };
            let outcome = match &sync.needed_for {
                Some(invariant) => format!("needed for {invariant}"),
                None => format!("never missed ({})", sync.coverage.name()),
            };
            format!("call {}, {}{site}, {}: {outcome}", sync.number, sync.call, count(sync.count, "time"))
        };
        let untried = (self.untried > 0).then(|| format!("{} not tried", count(self.untried, "sync")));
        self.syncs.iter().map(line).chain(untried).collect()
    }
}
