//! One subject with its fault-free run known: tries faults on it, and remembers each tree that it has examined.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use faultfs::Tree;
use faultfs::engine::{Injector, Memo};

use super::baseline::{self, Baseline, Learner};
use super::examine::Examination;
use super::outcome::{Outcome, interrupted};
use super::tally::{HANGS_THAT_END_A_FAULT, Tally};
use super::{Cut, Job, Jobs, Services, Witness, jobs};
use crate::diagnose::Diagnoser;
use crate::error::{Error, Result};
use crate::judge::{Ruling, Violation};
use crate::settings::{Fault, Judge};
use crate::subject::{Phase, Recording, Subject};

/// Trees examined between two looks at the time budget.
const BATCH: usize = 256;
const BATCH_WITH_GOAL: usize = 8;

pub(crate) struct Session<'a> {
    pub(crate) job: &'a Job,
    pub(crate) subject: &'a dyn Subject,
    pub(crate) baseline: Baseline,
    pub(super) services: Services<'a>,
    pub(super) recoveries: AtomicU64,
    /// Examinations for a first restart, and for later ones where the scenario treats those differently.
    caches: [Mutex<Cache>; 2],
}

#[derive(Default)]
pub(super) struct Cache {
    pub(super) examinations: Vec<Arc<Examination>>,
    by_tree: HashMap<u128, usize>,
    pub(super) by_looks: Memo,
}

/// A tree to judge, and the ways in which it comes about.
pub(super) struct Candidate {
    pub(super) tree: Tree,
    pub(super) witnesses: Vec<Witness>,
}

impl<'a> Session<'a> {
    /// Does the fault-free run.
    pub(crate) fn start(
        job: &'a Job,
        subject: &'a dyn Subject,
        services: Services<'a>,
        faults: &[Fault],
    ) -> Result<Self> {
        let reruns = faults.iter().any(|fault| fault.reruns());
        let injector = if reruns { Injector::listing(false) } else { Injector::default() };
        let recording = baseline::record_workload(subject, &baseline::starting_tree(job, subject)?, injector)?;
        Self::of_recording(job, subject, services, recording, reruns)
    }

    /// Takes a recording as the fault-free run.
    pub(crate) fn of_recording(
        job: &'a Job,
        subject: &'a dyn Subject,
        mut services: Services<'a>,
        recording: Recording,
        reruns: bool,
    ) -> Result<Self> {
        if subject.needs_one_directory(&recording.trace) {
            services.jobs = &jobs::ONE;
        }
        let baseline = Learner { job, subject, jobs: services.jobs }.baseline(recording, reruns)?;
        Ok(Self { job, subject, baseline, services, recoveries: AtomicU64::new(0), caches: Default::default() })
    }

    pub(super) fn try_all(&self, faults: &[Fault]) -> Result<Outcome> {
        let mut outcome = Outcome::of(&self.baseline);
        if self.baseline.in_doubt {
            outcome.absorb(Outcome::inconclusive(faults, Vec::new()));
            return Ok(outcome);
        }
        let unmet = self.unmet_expectations()?;
        let mut tallies = Vec::new();
        for fault in faults {
            let mut tally = Tally::new(*fault, self.job);
            let recoveries = self.recoveries.load(Ordering::Relaxed);
            match self.try_fault(&mut tally, &unmet) {
                Err(Error::Interrupted) => tally.give_up(interrupted()),
                tried => tried?,
            }
            tally.report.recoveries = self.recoveries.load(Ordering::Relaxed) - recoveries;
            tallies.push(tally);
        }
        // Diagnosis comes last, so that what it examines changes no fault's figures.
        let diagnoser = Diagnoser::new(self);
        for tally in tallies {
            outcome.add(self, &diagnoser, tally)?;
        }
        Ok(outcome)
    }

    pub(super) fn try_fault(&self, tally: &mut Tally, unmet: &[Violation]) -> Result<()> {
        let run = &self.baseline.run;
        let (end, uncrashed) = (self.baseline.end.clone(), Witness::new(run, Cut::Reads(run.trace.events.len())));
        // What is wrong with no fault is wrong under every fault, even one that has nothing to inject.
        let examination = self.examination(&end, true)?;
        for violation in unmet.iter().chain(&self.rule(&examination, &uncrashed).violations) {
            tally.found(violation, end.hash(), &uncrashed, &examination.output);
        }
        let budget = tally.next_level();
        match tally.fault {
            Fault::Kill | Fault::Ext4 | Fault::Posix => self.crash_workload(tally, budget)?,
            Fault::Sigkill | Fault::Errno | Fault::Fsync => {
                tally.may_go_deeper(end.hash(), || end.clone(), &uncrashed);
                self.rerun_workload(tally, budget)?;
            }
            Fault::Corrupt => self.corrupt_workload(tally, budget)?,
        }
        self.go_deeper(tally)
    }

    pub(super) fn mode(&self) -> Judge {
        self.baseline.standard.mode
    }

    pub(super) fn jobs(&self) -> &Jobs {
        self.services.jobs
    }

    pub(super) fn cache(&self, first: bool) -> MutexGuard<'_, Cache> {
        let apart = !first && self.job.has(Phase::BeforeRestart);
        self.caches[usize::from(apart)].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The examination of a tree, from memory if it, or one that looks the same to recovery, has had one.
    pub(crate) fn examination(&self, tree: &Tree, first: bool) -> Result<Arc<Examination>> {
        {
            let cache = self.cache(first);
            if let Some(known) = cache.by_tree.get(&tree.hash()).copied().or_else(|| cache.by_looks.get(tree)) {
                return Ok(Arc::clone(&cache.examinations[known]));
            }
        }
        let (examination, looks) = self.examine(tree, first)?;
        let examination = Arc::new(examination);
        let mut cache = self.cache(first);
        let id = cache.examinations.len();
        cache.examinations.push(Arc::clone(&examination));
        match looks.filter(|_| self.subject.is_in_memory()) {
            Some(looks) => cache.by_looks.insert(tree, &looks, id),
            None => _ = cache.by_tree.insert(tree.hash(), id),
        }
        Ok(examination)
    }

    /// What an examination means for one way in which its tree comes about.
    pub(crate) fn rule<'w>(&'w self, examination: &Examination, witness: &'w Witness) -> Ruling<'w> {
        let moment = witness.moment(self.job.has(Phase::BeforeRestart));
        let mut ruling =
            examination.state.as_ref().map(|state| self.baseline.standard.judge(state, moment)).unwrap_or_default();
        let may_refuse = witness.is_corrupt() && self.job.settings.repairs != Some(true);
        // What follows from a state that is already wrong is no second bug.
        let is_wrong = !ruling.violations.is_empty();
        let own = examination.violations.iter().chain(examination.refusal.iter().filter(|_| !may_refuse));
        let excused = self.job.closures().filter(|_| moment.damaged).map_or(&[][..], |it| &it.crash_invariants);
        let own = own.filter(|violation| !excused.contains(&violation.invariant));
        ruling.violations.extend(own.filter(|violation| !(is_wrong && violation.is_after_resume())).cloned());
        ruling
    }

    /// Examines the candidates' trees in parallel, then judges them in order, so that `--jobs` changes no finding.
    pub(super) fn judge_all(&self, tally: &mut Tally, candidates: &[Candidate]) -> Result<()> {
        for batch in candidates.chunks(if tally.goal.is_some() { BATCH_WITH_GOAL } else { BATCH }) {
            if tally.has_met_goal() {
                tally.sampled();
                break;
            }
            let mut distinct = HashSet::new();
            let firsts: Vec<_> = batch.iter().filter(|candidate| distinct.insert(candidate.tree.hash())).collect();
            let hangs = AtomicUsize::new(tally.hangs);
            let examined = self.jobs().map(&firsts, |Candidate { tree, witnesses }| {
                if hangs.load(Ordering::Relaxed) >= HANGS_THAT_END_A_FAULT || tally.is_out_of_time() {
                    return Ok(None);
                }
                let examination =
                    self.examination(tree, witnesses.iter().all(|witness| witness.restarts.is_empty()))?;
                hangs.fetch_add(usize::from(examination.hung), Ordering::Relaxed);
                self.services.progress.state(&self.job.scenario.name, tally.fault);
                Ok(Some((tree.hash(), examination)))
            })?;
            let examined: HashMap<_, _> = examined.into_iter().flatten().collect();
            for Candidate { tree, witnesses } in batch {
                let Some(examination) = examined.get(&tree.hash()) else {
                    tally.sampled();
                    return Ok(());
                };
                for witness in witnesses {
                    self.judge(tally, tree.hash(), || tree.clone(), examination, witness);
                }
            }
        }
        Ok(())
    }

    pub(super) fn judge(
        &self,
        tally: &mut Tally,
        state: u128,
        tree: impl FnOnce() -> Tree,
        examination: &Examination,
        witness: &Witness,
    ) {
        let ruling = self.rule(examination, witness);
        tally.judged(state, examination.hung);
        tally.losses.note(&ruling, witness);
        for violation in &ruling.violations {
            tally.found(violation, state, witness, &examination.output);
        }
        if examination.state.is_some() && ruling.violations.iter().all(|broken| tally.is_allowed(broken)) {
            tally.may_go_deeper(state, tree, witness);
        }
    }
}
