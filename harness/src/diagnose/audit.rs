//! Drops each sync from the trace in turn, to tell those that the scenario needs from those that it never misses.

use std::collections::HashMap;

use faultfs::Trace;
use faultfs::engine::Op;
use lastwrite_reports::{AuditedSync, SyncAudit};

use super::Diagnoser;
use crate::engine::{Cut, Trial, Witness};
use crate::error::Result;
use crate::settings::Fault;

/// The syncs dropped for one fault. With more, each call of the program gets an even share.
const MOST_SYNCS: usize = 100;

impl Diagnoser<'_> {
    /// The fault has to be a power loss under which the scenario passes.
    pub(crate) fn audit(&self, fault: Fault) -> Result<SyncAudit> {
        let (session, run) = (self.session, &self.session.baseline.run);
        let places = self.places(&run.trace);
        let call = |sync: usize| (&places.of[sync], run.trace.events[sync].site.to_string());
        let mut repeats = HashMap::new();
        let syncs = (0..run.trace.events.len()).filter(|index| matches!(run.trace.events[*index].op, Op::Sync { .. }));
        let mut ranked: Vec<_> =
            syncs.map(|sync| (*repeats.entry(call(sync)).and_modify(|seen| *seen += 1).or_insert(0), sync)).collect();
        ranked.sort_unstable();
        let mut audit = SyncAudit::default();
        (audit.fault, audit.untried) = (fault.name().to_owned(), ranked.len().saturating_sub(MOST_SYNCS) as u64);
        let mut chosen: Vec<_> = ranked.into_iter().take(MOST_SYNCS).map(|(_, sync)| sync).collect();
        chosen.sort_unstable();

        let whole_run = Witness::new(run, Cut::Reads(run.trace.events.len()));
        self.lines.look_up(session, [(&whole_run, chosen.iter().copied())].into_iter());
        for sync in chosen {
            let mut trace = Trace::clone(&run.trace);
            // A sync that covers nothing leaves every event where it was.
            if let Op::Sync { began, .. } = &mut trace.events[sync].op {
                *began = 0;
            }
            let witness = &|cut| Witness::new(run, cut);
            let trial = Trial {
                fault,
                trace: &trace,
                from: sync + 1,
                witness,
                is_first_restart: true,
                stops_at_violation: true,
            };
            let explored = session.explore(&trial, session.states_allowed(fault))?;
            let mut entry = AuditedSync::default();
            (entry.call, entry.number, entry.count) = (places.of[sync].to_string(), places.number(sync), 1);
            (entry.site, entry.coverage) = (self.lines.of(&run.trace, sync), explored.coverage);
            entry.needed_for =
                explored.findings.into_keys().find(|broken| !session.job.settings.allow.contains(broken));
            add(&mut audit.syncs, entry);
        }
        Ok(audit)
    }
}

/// Adds an audit to those of a scenario's other faults and inputs.
pub(crate) fn absorb(audits: &mut Vec<SyncAudit>, audit: SyncAudit) {
    let Some(known) = audits.iter_mut().find(|known| known.fault == audit.fault) else { return audits.push(audit) };
    known.untried += audit.untried;
    audit.syncs.into_iter().for_each(|sync| add(&mut known.syncs, sync));
}

fn add(syncs: &mut Vec<AuditedSync>, new: AuditedSync) {
    let is_alike = |known: &&mut AuditedSync| {
        (&known.call, &known.site, &known.needed_for) == (&new.call, &new.site, &new.needed_for)
    };
    match syncs.iter_mut().find(is_alike) {
        Some(known) => (known.count, known.coverage) = (known.count + new.count, known.coverage.max(new.coverage)),
        None => syncs.push(new),
    }
}
