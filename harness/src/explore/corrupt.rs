//! The `corrupt` fault: damage to a tree at rest.

use std::collections::HashSet;
use std::sync::Arc;

use faultfs::Tree;
use faultfs::engine::{Random, makes_atoms};
use lastwrite_reports::{Reason, Verdict};

use super::{Baseline, Candidate, Driver, Explorer, Lap, Parent, Recovery, Tally};
use crate::evidence::{Cut, Damage, Witness};
use crate::scenario::Phase;
use crate::support::Result;
use crate::{plan, states};

pub(super) struct Corrupting;

impl Driver for Corrupting {
    fn strike_workload(&self, explorer: &Explorer<'_>, tally: &mut Tally, budget: usize) -> Result<()> {
        if !explorer.job.has(Phase::Recover) {
            let message = "with no recovery, nothing could notice or repair damage";
            tally.report.reasons.push(Reason::new("no-recovery", message, "add --recover"));
            tally.report.verdict = Verdict::NotApplicable;
            return Ok(());
        }
        let Baseline { run, end, .. } = &explorer.baseline;
        corrupt(explorer, tally, end, &|cut| Witness::new(run, cut), budget)?;
        if tally.states.is_empty() && !explorer.job.settings.corrupt_only.is_empty() {
            let message = "no file of the final tree is among those to corrupt";
            let remedy = "check the globs, which start at the disk's root";
            tally.give_up(Reason::new("nothing-to-corrupt", message, remedy));
        }
        Ok(())
    }

    fn strike_recovery(
        &self,
        explorer: &Explorer<'_>,
        tally: &mut Tally,
        parent: &Parent,
        Recovery { trace, found, .. }: Recovery,
        budget: usize,
    ) -> Result<()> {
        if !makes_atoms(&trace) {
            return Ok(());
        }
        let trace = Arc::new(trace);
        corrupt(explorer, tally, &trace.end(), &|cut| parent.then(&trace, cut, &found), budget)
    }

    fn strike_cycle(&self, explorer: &Explorer<'_>, tally: &mut Tally, lap: &Lap, budget: usize) -> Result<()> {
        let (end, whole) = (lap.run.trace.end(), Witness::whole(&lap.run));
        explorer.judge_all(tally, &[Candidate { tree: end.clone(), witnesses: vec![whole] }])?;
        corrupt(explorer, tally, &end, &|cut| Witness::new(&lap.run, cut), budget - 1)
    }
}

fn corrupt(
    explorer: &Explorer<'_>,
    tally: &mut Tally,
    tree: &Tree,
    witness: &dyn Fn(Cut) -> Witness,
    budget: usize,
) -> Result<()> {
    let (settings, paths) = (&explorer.job.settings, tree.paths());
    let own = (0..).take_while(|index| explorer.job.has(Phase::Damage(*index)));
    let mut planned: Vec<_> = own.map(Damage::Chosen).collect();
    let mut complete = planned.len() <= budget;
    if planned.is_empty() {
        let files = plan::damage::files(tree, &paths, &settings.corrupt_only)?;
        let mut random = Random::new(explorer.job.sample_seed(), &format!("corrupt {}", tally.states.len()));
        (planned, complete) =
            plan::damage::choose(files, settings.variation().switches.sector_bytes, budget, &mut random);
        if complete && tally.clock.has_budget() {
            random.shuffle(&mut planned);
        }
    }
    if !complete {
        tally.sampled();
    }
    let mut distinct = HashSet::from([tree.hash()]);
    let mut candidates = Vec::new();
    for damage in planned {
        let damaged = match damage {
            Damage::Chosen(index) => chosen(explorer, tree, index)?,
            _ => states::damaged(damage, tree, &paths),
        };
        if let Some(tree) = damaged.filter(|damaged| candidates.len() < budget && distinct.insert(damaged.hash())) {
            candidates.push(Candidate { tree, witnesses: vec![witness(Cut::Damaged(damage))] });
        }
    }
    explorer.judge_all(tally, &candidates)
}

/// A tree after one of the scenario's own kinds of damage, if it has that one.
pub(super) fn chosen(explorer: &Explorer<'_>, tree: &Tree, index: usize) -> Result<Option<Tree>> {
    if !explorer.job.has(Phase::Damage(index)) {
        return Ok(None);
    }
    let mut mount = explorer.subject.mount(tree)?;
    mount.run(Phase::Damage(index))?.must_succeed("the scenario's damage", " in it", &[])?;
    mount.tree().map(Some)
}
