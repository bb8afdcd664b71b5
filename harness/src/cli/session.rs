//! What `check` and `run` share: refuse what cannot work, run, write the report and show it.

use lastwrite_reports::{Reason, Report, ScenarioReport, Verdict, text};

use super::progress::Meter;
use super::{paths, print};
use crate::engine::{self, Plan};
use crate::error::{Error, Result};
use crate::scenario::{Body, Scenario};
use crate::settings::{Judge, Settings};
use crate::values;

/// `reasons` are those for which the run is inconclusive already.
pub(super) fn run(scenarios: &[Scenario], mut reasons: Vec<Reason>, plan: &Plan) -> Result<Verdict> {
    check_overrides(scenarios, &plan.overrides)?;
    paths::check_output(&plan.output, scenarios)?;
    let ran =
        if scenarios.is_empty() { Ok(Vec::new()) } else { engine::run(scenarios, plan, &Meter::new(scenarios.len())) };
    let mut reports = match ran {
        Err(Error::Interrupted) => {
            reasons.push(Reason::new("interrupted", Error::Interrupted.to_string(), "run it again, to its end"));
            Vec::new()
        }
        ran => ran?,
    };
    let seed = seed_of_run(scenarios, &mut reports, &plan.overrides);
    let report = Report::new(seed, reports, reasons);
    // The file comes first, since a pager may hold up the text; and the text is shown even if the file fails.
    let written = report.write(&plan.output);
    report.scenarios.iter().for_each(|scenario| print::out(&(text::scenario(scenario) + "\n")));
    print::out(&text::summary(&report));
    let path = written.map_err(|error| Error::Usage(format!("{error}; choose another --output")))?;
    print::out(&format!("report: {}\n", text::visible(&path.to_string_lossy())));
    Ok(report.verdict)
}

fn check_overrides(scenarios: &[Scenario], overrides: &Settings) -> Result<()> {
    let may_add_invariants = |scenario: &Scenario| !matches!(scenario.body, Body::Commands(_) | Body::NotApplicable(_));
    if !scenarios.iter().any(may_add_invariants) {
        for name in &overrides.allow {
            values::invariant(name).map_err(|why| Error::Usage(format!("--allow: {why}")))?;
        }
    }
    let cannot_recover = |scenario: &&Scenario| matches!(&scenario.body, Body::Commands(it) if it.recover.is_none());
    match (overrides.judge, scenarios.iter().find(cannot_recover)) {
        (Some(mode), Some(scenario)) if mode != Judge::Files => Err(Error::Usage(format!(
            "--judge {} judges what recovery prints, and {:?} has no recovery; \
             add --recover CMD (`recover` in a scenario file), or use --judge files",
            mode.name(),
            scenario.name
        ))),
        _ => Ok(()),
    }
}

/// The seed that the scenarios share. If they differ it is the default, and each that has its own says so.
fn seed_of_run(scenarios: &[Scenario], reports: &mut [ScenarioReport], overrides: &Settings) -> u64 {
    let seeds: Vec<_> = scenarios.iter().map(|scenario| overrides.clone().or(&scenario.settings).seed()).collect();
    let shared = seeds.first().copied().filter(|first| seeds.iter().all(|seed| seed == first));
    let seed = shared.unwrap_or(overrides.seed());
    for (report, own) in reports.iter_mut().zip(seeds).filter(|(_, own)| *own != seed) {
        report.notes.push(format!("this scenario has its own seed, {own}"));
    }
    seed
}
