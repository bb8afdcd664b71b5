//! What crashes cost each RPO class: its worst loss with a case that shows it, and each lost operation's worst age.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use lastwrite_reports::identity::short_hash;
use lastwrite_reports::{ClassEvidence, ClassReport, Verdict};

use super::cases;
use crate::evidence::{Case, ClassLosses, Invariant, Losses, Ruling, Violation, Witness, Worst};
use crate::explore::Baseline;
use crate::scenario::{Fault, Job, Judge, Rpo, Settings};
use crate::support::Result;

/// The classes of a scenario, over all its faults and inputs.
#[derive(Default)]
pub(super) struct Classes(BTreeMap<String, Measure>);

/// Operations are named by their input and their id.
#[derive(Default)]
struct Measure {
    acknowledged: BTreeSet<(u32, String)>,
    ages: BTreeMap<(u32, String), Duration>,
    survivors: BTreeSet<(u32, String)>,
    worst: Option<(Worst, Case)>,
    /// Whether an operation became durable, outlived its target or, if no loss has an age to wait for, was acknowledged.
    exercised: bool,
    /// Whether the judging mode could miss what would break it.
    is_unseen: bool,
}

impl Classes {
    pub(super) fn of(job: &Job, baseline: &Baseline, fault: Fault, mut losses: Losses) -> Self {
        let history = &baseline.standard.history;
        let named = |id: String| (job.input.index, id);
        let measure = |(name, rpo): (&String, &Rpo)| {
            let ClassLosses { ages, survivors, worst, first_at_risk } = losses.take(name);
            let acknowledged: Vec<_> =
                history.acknowledged().filter(|operation| operation.class.as_ref() == Some(name)).collect();
            let exercised = acknowledged.first().is_some_and(|first| {
                let Rpo::Within(target) = *rpo else { return true };
                let became_durable = fault.model().is_some() && first_at_risk != first.acked;
                became_durable || history.age(first, history.len()).is_none_or(|age| age >= target)
            });
            // A rerun may acknowledge, and lose, what the fault-free run did not.
            let ids = acknowledged.iter().map(|operation| &operation.id).chain(ages.keys());
            let measure = Measure {
                acknowledged: ids.cloned().map(named).collect(),
                ages: ages.into_iter().map(|(id, age)| (named(id), age)).collect(),
                survivors: survivors.into_iter().map(named).collect(),
                worst: worst.map(|(worst, witness)| {
                    let loss = Violation::new(Invariant::Durability, format!("the worst loss of the class {name}"));
                    let mut case = cases::new(job, baseline, fault, &loss, &witness);
                    case.about.id = short_hash(&[&job.scenario.name, "class", name]);
                    (worst, case)
                }),
                exercised,
                is_unseen: baseline.unseen_classes.contains(name)
                    || (*rpo == Rpo::Ephemeral && baseline.standard.mode != Judge::Ledger),
            };
            (name.clone(), measure)
        };
        Self(job.settings.classes.iter().map(measure).collect())
    }

    pub(super) fn absorb(&mut self, other: Self) {
        for (name, more) in other.0 {
            let known = self.0.entry(name).or_default();
            known.acknowledged.extend(more.acknowledged);
            known.survivors.extend(more.survivors);
            for (operation, age) in more.ages {
                known.ages.entry(operation).and_modify(|known| *known = age.max(*known)).or_insert(age);
            }
            // A tie goes as it does in a merge of shards.
            let rank = |worst: &Option<(Worst, Case)>| {
                worst.as_ref().map(|(worst, case)| (worst.rank, Reverse(case.about.fault.name())))
            };
            if rank(&more.worst) > rank(&known.worst) {
                known.worst = more.worst;
            }
            known.exercised |= more.exercised;
            known.is_unseen |= more.is_unseen;
        }
    }

    /// Saves each class's worst loss as a case. Whether a class was put to the test is judged once all units are in.
    pub(super) fn into_reports(mut self, settings: &Settings, output: &Path) -> Result<Vec<ClassReport>> {
        let mut reports = Vec::new();
        for (name, rpo) in &settings.classes {
            let measure = self.0.remove(name).unwrap_or_default();
            let mut class = measure.report(name, *rpo, settings);
            if let Some((_, case)) = &measure.worst {
                (class.case, class.replay) = cases::save(case, output)?;
            }
            reports.push(class);
        }
        Ok(reports)
    }
}

/// The classes that lose or keep something in one state, for a replay.
pub(crate) fn of_state(
    job: &Job,
    baseline: &Baseline,
    fault: Fault,
    ruling: &Ruling<'_>,
    witness: &Witness,
) -> Vec<ClassReport> {
    let mut losses = Losses::default();
    losses.note(ruling, witness);
    let settings = &job.settings;
    let Classes(measures) = Classes::of(job, baseline, fault, losses);
    let reports = measures.iter().map(|(name, measure)| measure.report(name, settings.classes[name], settings));
    let of_one_state = |mut class: ClassReport| {
        // One state cannot exercise a class, and is not asked to.
        if class.verdict == Verdict::Inconclusive {
            class.verdict = Verdict::Pass;
        }
        class
    };
    reports.filter(|class| class.lost > 0 || class.survived > 0).map(of_one_state).collect()
}

impl Measure {
    fn report(&self, name: &str, rpo: Rpo, settings: &Settings) -> ClassReport {
        let mut class = ClassReport::default();
        class.name = name.to_owned();
        if let Rpo::Within(target) | Rpo::Critical(target) = rpo {
            class.target_ms = Some(target.as_millis() as u64);
        }
        class.evidence = Some(self.evidence(settings.seed().to_string()));
        class.summarise();
        class.critical = matches!(rpo, Rpo::Critical(_));
        if let Some((worst, case)) = &self.worst {
            (class.unbounded, class.worst_ms) = (worst.rank.0, whole_ms(&worst.rank.1));
            class.worst_operation.clone_from(&worst.operation);
            class.worst_fault = case.about.fault.name().to_owned();
        }
        let worst = self.worst.as_ref().map(|(worst, _)| worst.rank);
        let (is_broken, invariant) = match rpo {
            Rpo::Within(target) => (worst > Some((false, target)), Invariant::Durability),
            Rpo::Critical(_) => (worst.is_some(), Invariant::Durability),
            Rpo::Ephemeral => (class.survived > 0, Invariant::Ephemeral),
        };
        class.waived = is_broken && invariant.is_allowed(settings);
        class.verdict = match (is_broken, self.exercised, self.is_unseen) {
            (true, ..) => Verdict::Fail,
            (false, false, _) => Verdict::Inconclusive,
            (false, true, true) => Verdict::NotApplicable,
            (false, true, false) => Verdict::Pass,
        };
        class
    }

    fn evidence(&self, seed: String) -> ClassEvidence {
        let name = |(input, id): &(u32, String)| format!("{input} {id}");
        let mut evidence = ClassEvidence::default();
        evidence.worst_ns = self.worst.as_ref().map_or(0, |(worst, _)| worst.rank.1.as_nanos() as u64);
        evidence.operations.insert(seed.clone(), self.acknowledged.iter().map(name).collect());
        evidence.ages_ms.insert(seed.clone(), self.ages.iter().map(|(it, age)| (name(it), whole_ms(age))).collect());
        evidence.survivors.insert(seed.clone(), self.survivors.iter().map(name).collect());
        evidence.worst_seed = seed;
        evidence
    }
}

/// Rounds up, so that no loss looks smaller than it was.
fn whole_ms(age: &Duration) -> u64 {
    age.as_nanos().div_ceil(1_000_000) as u64
}
