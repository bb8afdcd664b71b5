//! From the states that broke an invariant to the bugs behind them: each shrunk, given a cause, and its fix proven.
//!
//! Diagnosis runs only after a violation, on an allowance of its own. It never adds or drops a broken invariant:
//! whatever it cannot finish, for want of allowance or because the run is interrupted, is reported as it was found.

pub(crate) mod audit;
pub(crate) mod cause;
mod fix;
pub(crate) mod input;
mod lines;
mod places;
mod shrink;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use faultfs::engine::{Crashes, Injector};
use faultfs::{Model, Trace};
use lastwrite_reports::{Coverage, FaultReport, Finding, Fix, Proof};

use self::cause::{Cause, Facts};
use self::lines::Lines;
use self::places::{Names, Places};
use self::shrink::Prober;
use crate::case::Case;
use crate::engine::{Cut, Found, Session, Suspect};
use crate::finding;
use crate::settings::Fault;
use crate::subject::{Ending, Phase};

/// The bugs reported for one invariant under one fault.
const MOST_BUGS: usize = 8;
/// The traces explored again for one fault.
const MOST_PROOFS: usize = 3;
/// Telling what a state lost takes a pass over its trace. This bounds the events passed over for one invariant.
const EVENTS_TO_SORT: usize = 20_000_000;

/// One mistake, with its simplest witness.
struct Bug {
    suspect: Suspect,
    cause: Cause,
    model: Option<Model>,
    places: Rc<Places>,
    proof: Option<Proof>,
    /// Failing states of its invariant that were not looked into.
    undiagnosed: usize,
}

/// Whether a crash of the bug's own last run, at a point and with these events lost, has the bug in it.
fn explains(bug: &Bug, point: usize, lost: &[usize]) -> bool {
    let places = &bug.places.of;
    match (&bug.cause.syncs, bug.cause.at) {
        (Some(syncs), _) => lost.iter().any(|event| syncs.barriers.get(event).is_some_and(|barrier| *barrier < point)),
        (None, Some(at)) if bug.cause.name == cause::NOT_ATOMIC => {
            let last = (0..point).rev().find(|event| !places[*event].path.is_empty());
            lost.iter().chain(&last).any(|event| places[*event].path == places[at].path)
        }
        _ => lost.is_empty() && bug.cause.place.is_empty(),
    }
}

/// Diagnoses the faults of one session.
pub(crate) struct Diagnoser<'a> {
    session: &'a Session<'a>,
    names: OnceCell<Names>,
    places: RefCell<Vec<(Arc<Trace>, Rc<Places>)>>,
    lines: Lines,
}

impl<'a> Diagnoser<'a> {
    pub(crate) fn new(session: &'a Session<'a>) -> Self {
        Self { session, names: OnceCell::new(), places: RefCell::default(), lines: Lines::default() }
    }

    /// At least one finding for each invariant, less where its case is saved, and that case.
    pub(crate) fn findings(
        &self,
        fault: Fault,
        report: &FaultReport,
        found: BTreeMap<String, Found>,
    ) -> Vec<(Finding, Case)> {
        let mut bugs: Vec<_> =
            found.into_iter().flat_map(|(name, found)| self.bugs(&name, found.into_suspects())).collect();
        self.prove(&mut bugs, fault.model().is_none() || report.coverage == Coverage::Sampled);
        let switches = self.session.job.settings.switches();
        let stories: Vec<_> =
            bugs.iter().map(|bug| crate::story::tell_around(&bug.suspect.witness, switches, bug.cause.at)).collect();
        let told = bugs
            .iter()
            .zip(&stories)
            .map(|(bug, story)| (&bug.suspect.witness, story.iter().filter_map(|line| line.1)));
        self.lines.look_up(self.session, told);

        let mut findings = Vec::new();
        for (Bug { suspect, cause, proof, undiagnosed, .. }, story) in bugs.into_iter().zip(stories) {
            let site = |event: Option<usize>| event.map(|event| self.lines.of(suspect.witness.last().0, event));
            let mut finding = finding::plain(self.session, &suspect);
            for (mut line, event) in story {
                line.site = site(event).unwrap_or(line.site);
                finding.story.push(line);
            }
            (finding.cause, finding.why, finding.place) = (cause.name.to_owned(), cause.why, cause.place);
            finding.site = site(cause.at).unwrap_or_default();
            let mut fix = Fix::default();
            (fix.remedy, fix.proof) = (cause.remedy, proof);
            if let Some(count) = cause.syncs.map(|syncs| syncs.count()).filter(|count| *count > 1) {
                fix.remedy += &format!(", and wherever it recurs ({count} times in all)");
            }
            finding.fix = Some(fix).filter(|fix| !fix.remedy.is_empty());
            if undiagnosed > 0 {
                let states = lastwrite_reports::text::count(undiagnosed as u64, "more failing state");
                finding.notes.push(format!("{states} went undiagnosed; run again once this is fixed"));
            }
            let case =
                Case::new(self.session, fault, "", &suspect.violation, &suspect.witness).of_conduct(suspect.is_conduct);
            finding::add(&mut findings, finding, case);
        }
        findings
    }

    fn bugs(&self, invariant: &str, suspects: Vec<Suspect>) -> Vec<Bug> {
        let prober = Prober::new(self.session, invariant);
        let mut bugs: Vec<Bug> = Vec::new();
        let mut undiagnosed = HashSet::new();
        let run = &self.session.baseline.run.trace;
        let (crashes, mut events_left) = (OnceCell::new(), EVENTS_TO_SORT);
        for suspect in suspects {
            let mut known = bugs.iter().position(|bug| bug.cause.name == cause::NO_FAULT && !suspect.is_conduct);
            if let (None, (trace, Cut::Crash(model, crash))) = (known, suspect.witness.last())
                && Arc::ptr_eq(trace, run)
                && !bugs.is_empty()
            {
                events_left = events_left.saturating_sub(crash.point);
                if events_left == 0 {
                    undiagnosed.extend(suspect.states);
                    continue;
                }
                let crashes = crashes.get_or_init(|| Crashes::new(run, *model, self.session.job.settings.switches()));
                let lost: Vec<_> = crashes.fates(crash).into_iter().map(|(event, _)| event).collect();
                let is_of_run = |bug: &Bug| Arc::ptr_eq(bug.suspect.witness.last().0, run);
                known = bugs.iter().position(|bug| is_of_run(bug) && explains(bug, crash.point, &lost));
            }
            if let Some(known) = known {
                bugs[known].suspect.states.extend(suspect.states);
            } else if !bugs.is_empty() && prober.is_spent() {
                undiagnosed.extend(suspect.states);
            } else {
                let bug = self.bug(&prober, suspect);
                let is_left_out = bugs.len() == MOST_BUGS || (!bugs.is_empty() && prober.is_spent());
                match bugs.iter_mut().find(|known| is_same(known, &bug)) {
                    Some(known) => merge(known, bug),
                    None if is_left_out => undiagnosed.extend(bug.suspect.states),
                    None => bugs.push(bug),
                }
            }
        }
        if let Some(first) = bugs.first_mut() {
            first.undiagnosed = undiagnosed.len();
        }
        bugs
    }

    fn bug(&self, prober: &Prober<'_>, mut suspect: Suspect) -> Bug {
        let (trace, cut) = suspect.witness.last();
        let (trace, places, mut model) = (Arc::clone(trace), self.places(trace), None);
        let mut cause = match cut {
            _ if suspect.is_conduct => cause::of_conduct(&trace, &places),
            _ if suspect.witness.is_fault_free() && self.session.damages_before_restart() => Cause::unknown(),
            _ if suspect.witness.is_fault_free() => Cause::no_fault(),
            Cut::Damaged(damage) => {
                let path = damage.file().and_then(|file| trace.end().paths().into_iter().nth(file));
                cause::of_damage(&suspect, *damage, path.as_deref().and_then(|path| path.to_str()), self.names())
            }
            _ => shrink::shrink(prober, &suspect.witness).map_or_else(Cause::unknown, |shrunk| {
                let is_damaged = self.session.damages_before_restart();
                let Some((violation, output)) = prober.violation(&shrunk.shown_tree, &shrunk.shown) else {
                    return Cause::unknown();
                };
                (suspect.violation, suspect.output, suspect.witness) = (violation, output, shrunk.shown.clone());
                model = Some(shrunk.model);
                Facts { suspect: &suspect, shrunk: &shrunk, trace: &trace, places: &places, is_damaged }.cause()
            }),
        };
        if !suspect.witness.restarts.is_empty() && !cause.place.is_empty() {
            cause.place += ", in recovery";
        }
        Bug { suspect, cause, model, places, proof: None, undiagnosed: 0 }
    }

    fn prove(&self, bugs: &mut [Bug], was_sampled: bool) {
        let mut runs: Vec<Vec<&mut Bug>> = Vec::new();
        for bug in bugs {
            let is_its_run =
                |run: &&mut Vec<&mut Bug>| Arc::ptr_eq(run[0].suspect.witness.last().0, bug.suspect.witness.last().0);
            match runs.iter_mut().find(is_its_run) {
                Some(run) => run.push(bug),
                None => runs.push(vec![bug]),
            }
        }
        let model = |run: &[&mut Bug]| run.iter().find(|bug| bug.cause.syncs.is_some())?.model;
        for (model, mut run) in runs.into_iter().filter_map(|run| Some((model(&run)?, run))).take(MOST_PROOFS) {
            // A proof that cannot be finished leaves the fix unproven, and the finding as it is.
            let _ = fix::prove(self.session, model, was_sampled, &mut run);
        }
    }

    /// Runs the workload once more, to see which names it chooses at random.
    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let first = &self.session.baseline.run.trace;
            let again = self
                .session
                .subject
                .mount(&first.start)
                .and_then(|disk| disk.record(Phase::Workload, Injector::default()));
            let again = again.ok().filter(|again| again.ran.ending == Ending::Success);
            Names::shared_by(first, again.as_ref().map_or(first, |again| &again.trace))
        })
    }

    fn places(&self, trace: &Arc<Trace>) -> Rc<Places> {
        let mut known = self.places.borrow_mut();
        if let Some((_, places)) = known.iter().find(|(known, _)| Arc::ptr_eq(known, trace)) {
            return Rc::clone(places);
        }
        let places = Rc::new(Places::new(trace, self.names()));
        known.push((Arc::clone(trace), Rc::clone(&places)));
        places
    }
}

fn is_same(first: &Bug, second: &Bug) -> bool {
    let site =
        |bug: &Bug| bug.cause.at.map(|at| bug.suspect.witness.last().0.events[at].site.to_string()).unwrap_or_default();
    let spots = [(&*first.cause.place, &*site(first)), (&*second.cause.place, &*site(second))];
    first.cause.name == second.cause.name && finding::is_one_spot(first.cause.name, spots)
}

/// The same call may be needed before more than one later event, and the fix has to cover each.
fn merge(known: &mut Bug, other: Bug) {
    let is_same_run = Arc::ptr_eq(known.suspect.witness.last().0, other.suspect.witness.last().0);
    if let (Some(syncs), Some(more), true) = (&mut known.cause.syncs, other.cause.syncs, is_same_run) {
        syncs.extend(more);
    }
    known.suspect.states.extend(other.suspect.states);
}
