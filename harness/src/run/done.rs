//! What a run has finished so far, from which it can be reported without waiting for the rest.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lastwrite_reports::ScenarioReport;

use super::RunOptions;
use super::units::{Share, Unit};
use crate::explore::interrupted;
use crate::report::{self, Results};
use crate::scenario::{Body, Scenario};
use crate::support::{Result, cancel};

/// By scenario.
#[derive(Default)]
pub(crate) struct Done(Mutex<HashMap<String, Stage>>);

enum Stage {
    /// By seed.
    Units(HashMap<u64, ScenarioReport>),
    Whole(Box<ScenarioReport>),
}

impl Done {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Stage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add_unit(&self, seed: u64, report: &ScenarioReport) {
        if let Stage::Units(units) = self.lock().entry(report.name.clone()).or_insert(Stage::Units(HashMap::new())) {
            units.insert(seed, report.clone());
        }
    }

    pub(super) fn add_scenario(&self, report: &ScenarioReport) {
        self.lock().insert(report.name.clone(), Stage::Whole(Box::new(report.clone())));
    }

    /// What [`super::scenarios`] would give if every unit that is not done were interrupted before it began.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) fn reports(&self, scenarios: &[Scenario], options: &RunOptions) -> Result<Vec<ScenarioReport>> {
        let mut done = std::mem::take(&mut *self.lock());
        let report = |share: &Share<'_>| match done.remove(&share.scenario.name) {
            Some(Stage::Whole(report)) => Ok(*report),
            Some(Stage::Units(units)) => cut_short(share, units, options),
            None => cut_short(share, HashMap::new(), options),
        };
        options.spread.deal(scenarios, &options.overrides).iter().map(report).collect()
    }
}

fn cut_short(
    share: &Share<'_>,
    mut done: HashMap<u64, ScenarioReport>,
    options: &RunOptions,
) -> Result<ScenarioReport> {
    let Share { scenario, settings, units } = share;
    // There may be a million seeds, so those with the same faults share one part.
    let (mut parts, mut undone) = (Vec::new(), BTreeMap::<_, u64>::new());
    for Unit { seed, dealt } in units {
        match done.remove(seed) {
            Some(part) => parts.push(part),
            None => *undone.entry(dealt).or_default() += 1,
        }
    }
    for (dealt, seeds) in undone {
        let faults = &dealt.faults();
        let mut part = match &scenario.body {
            Body::NotApplicable(reason) => report::not_applicable(&scenario.name, reason, faults),
            _ => Results::inconclusive(faults, vec![interrupted()]).into_report(scenario, settings, &options.output)?,
        };
        dealt.account_for(&mut part, seeds);
        parts.push(part);
    }
    let mut report = options.spread.plan(scenario, settings).combine(parts);
    for (fault, invariant) in cancel::sightings(&scenario.name) {
        let mut tried = report.faults.iter().filter(|tried| tried.fault == fault);
        if !tried.any(|tried| tried.findings.iter().chain(&tried.waived).any(|found| found.invariant == invariant)) {
            report.notes.push(format!(
                "a state broke {invariant} under {fault}, but the run was cut short before it was confirmed and saved"
            ));
        }
    }
    Ok(report)
}
