//! What changed between two runs. A finding counts as fixed only if the faults that showed it were tried again.

use std::collections::HashMap;

use crate::data::{ClassReport, FaultReport, Report, ScenarioReport, Verdict};
use crate::text::{grouped, time, visible};
use crate::view::Bug;

/// The differences, one line each, that start with the scenario's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// Findings that the old run did not have, or had only as waived.
    pub new: Vec<String>,
    /// Findings that were looked for again and are gone.
    pub fixed: Vec<String>,
    /// Findings that are absent, but were not fully looked for.
    pub not_retested: Vec<String>,
    /// Findings that both have.
    pub remaining: Vec<String>,
    /// Scenarios, faults, states and classes that the new run lacks.
    pub coverage_shrank: Vec<String>,
    /// Classes whose worst loss or target grew.
    pub rpo_grew: Vec<String>,
}

impl Diff {
    /// Compares two reports.
    pub fn between(old: &Report, new: &Report) -> Self {
        let (mut diff, before, after) = (Self::default(), old.by_name(), new.by_name());
        for scenario in &new.scenarios {
            let bugs = before.get(&*scenario.name).map(|old| old.bugs()).unwrap_or_default();
            let known: HashMap<_, _> = bugs.iter().map(|bug| (bug.finding.key(), bug.waived)).collect();
            for bug in scenario.bugs() {
                let is_known = known.get(&bug.finding.key()).is_some_and(|waived| bug.waived || !waived);
                if is_known { &mut diff.remaining } else { &mut diff.new }.push(line(scenario, &bug));
            }
        }
        let absent = ScenarioReport::default();
        for scenario in &old.scenarios {
            let now = after.get(&*scenario.name).copied();
            diff.gone(scenario, now.unwrap_or(&absent));
            match now {
                Some(now) => diff.measures(scenario, now),
                None => diff.coverage_shrank.push(format!("{}: no longer run", scenario.name)),
            }
        }
        diff
    }

    fn gone(&mut self, old: &ScenarioReport, new: &ScenarioReport) {
        let present: Vec<_> = new.bugs().iter().map(|bug| bug.finding.key()).collect();
        let retested = |name: &&str| {
            old.fault(name).zip(new.fault(name)).is_some_and(|(old, now)| {
                let is_narrower = (now.is_sample() && now.states < old.states) || now.undecided > old.undecided;
                let is_sure = matches!(now.verdict, Verdict::Pass | Verdict::Fail) && now.reasons.is_empty();
                is_sure && new.reasons.is_empty() && !is_narrower && now.seeds >= old.seeds
            })
        };
        for bug in old.bugs().iter().filter(|bug| !present.contains(&bug.finding.key())) {
            if bug.faults.iter().all(retested) { &mut self.fixed } else { &mut self.not_retested }.push(line(old, bug));
        }
    }

    fn measures(&mut self, old: &ScenarioReport, new: &ScenarioReport) {
        let name = &old.name;
        for was in old.faults.iter().filter(|fault| fault.verdict != Verdict::NotApplicable) {
            let states = |fault: &FaultReport| format!("{} ({})", grouped(fault.states), fault.extent());
            let change = match new.fault(&was.fault) {
                None => "is no longer tried".to_owned(),
                Some(now) if now.verdict != was.verdict && !matches!(now.verdict, Verdict::Pass | Verdict::Fail) => {
                    format!("is now {}", now.verdict.name())
                }
                Some(now) if now.seeds < was.seeds => format!("went from {} seeds to {}", was.seeds, now.seeds),
                Some(now) if (now.is_sample() && !was.is_sample()) || now.states < was.states => {
                    format!("went from {} to {} states", states(was), states(now))
                }
                Some(now) if now.undecided > was.undecided => {
                    format!("went from {} to {} undecided states", grouped(was.undecided), grouped(now.undecided))
                }
                Some(now) if now.crash_points.reached < was.crash_points.reached => {
                    let [was, now] = [was, now].map(|fault| grouped(fault.crash_points.reached));
                    format!("went from {was} to {now} crash points")
                }
                Some(_) => continue,
            };
            self.coverage_shrank.push(format!("{name}: {} {change}", was.fault));
        }
        if new.acks.tested < old.acks.tested {
            let [was, now] = [old, new].map(|scenario| grouped(scenario.acks.tested));
            self.coverage_shrank.push(format!("{name}: went from {was} to {now} ACKs tested"));
        }
        for was in &old.classes {
            match new.classes.iter().find(|class| class.name == was.name) {
                None => self.coverage_shrank.push(format!("{name}: the class {} is no longer measured", was.name)),
                Some(now) => self.rpo_grew.extend(growth(was, now).map(|grew| format!("{name}: {} {grew}", was.name))),
            }
        }
    }

    /// Whether anything but the findings got worse.
    pub fn has_slipped(&self) -> bool {
        !(self.not_retested.is_empty() && self.coverage_shrank.is_empty() && self.rpo_grew.is_empty())
    }

    /// As a terminal shows it.
    pub fn text(&self) -> String {
        let sections = [
            ("New findings", &self.new),
            ("Fixed findings", &self.fixed),
            ("Findings that are absent but were not retested", &self.not_retested),
            ("Findings in both", &self.remaining),
            ("Coverage that shrank", &self.coverage_shrank),
            ("RPO that grew", &self.rpo_grew),
        ];
        let mut text = String::new();
        for (title, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            text += &format!("{title} ({})\n", lines.len());
            text.extend(lines.iter().map(|line| format!("  {}\n", visible(line))));
        }
        if text.is_empty() { "No finding in either, no coverage lost and no RPO grown.\n".to_owned() } else { text }
    }
}

fn line(scenario: &ScenarioReport, Bug { finding, faults, waived, .. }: &Bug<'_>) -> String {
    let (faults, waived) = (faults.join(", "), if *waived { ", waived" } else { "" });
    format!("{}: {}: {} (on {faults}; id {}{waived})", scenario.name, finding.invariant, finding.message, finding.id)
}

fn growth(was: &ClassReport, now: &ClassReport) -> impl Iterator<Item = String> {
    let loses_more = !was.unbounded && (now.unbounded || now.worst_ms > was.worst_ms);
    let worst = loses_more.then(|| format!("lost up to {}, now {}", was.worst_in_words(), now.worst_in_words()));
    let targets = was.target_ms.zip(now.target_ms).filter(|(was, now)| now > was);
    worst.into_iter().chain(targets.map(|(was, now)| format!("had a target of {}, now {}", time(was), time(now))))
}
