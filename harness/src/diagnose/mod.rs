//! From the states that broke an invariant to the bugs behind them: each shrunk, given a cause, and its fix proven.
//!
//! Diagnosis runs only after a violation, on an allowance of its own. It never adds or drops a broken invariant:
//! whatever it cannot finish, for want of allowance or because the run is interrupted, is reported as it was found.

pub(crate) mod audit;
pub(crate) mod cause;
mod fix;
pub(crate) mod input;
mod inquiry;
mod lines;
mod places;
mod shrink;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use faultfs::Trace;
use faultfs::engine::Injector;
use lastwrite_reports::{Coverage, FaultReport, Finding, Fix};

use self::inquiry::{Bug, Inquiry};
use self::lines::Lines;
use self::places::{Names, Places};
use crate::case::Case;
use crate::engine::{Found, Session};
use crate::finding;
use crate::settings::Fault;
use crate::subject::{Ending, Phase};

/// The times that a trace is explored again, for one fault.
const MOST_PROOFS: usize = 4;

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
        let open = |(invariant, found): (String, Found)| {
            let mut inquiry = Inquiry::new(self.session, invariant);
            inquiry.take(self, found.into_suspects());
            inquiry
        };
        let mut inquiries: Vec<_> = found.into_iter().map(open).collect();
        self.prove(&mut inquiries, fault.model().is_none() || report.coverage == Coverage::Sampled);
        let bugs: Vec<_> = inquiries.into_iter().flat_map(Inquiry::into_bugs).collect();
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

    /// Explores each run that lacks syncs with all of them added. What still fails may be a bug that the others hid,
    /// so it is diagnosed too, and if that calls for more syncs the run is explored again.
    fn prove(&self, inquiries: &mut [Inquiry<'_>], was_sampled: bool) {
        let mut settled: Vec<Arc<Trace>> = Vec::new();
        for _ in 0..MOST_PROOFS {
            let is_open = |bug: &&Bug| bug.cause.syncs.is_some() && !settled.iter().any(|trace| bug.is_in(trace));
            let Some(bug) = inquiries.iter().flat_map(|inquiry| &inquiry.bugs).find(is_open) else { return };
            let (witness, Some(model)) = (bug.suspect.witness.clone(), bug.model) else { return };
            let trace = witness.last().0;
            let fixes = |inquiries: &[Inquiry<'_>]| -> BTreeSet<_> {
                let bugs = inquiries.iter().flat_map(|inquiry| &inquiry.bugs).filter(|bug| bug.is_in(trace));
                bugs.filter_map(|bug| Some(bug.cause.syncs.as_ref()?.inserted.clone())).collect()
            };
            let tried = fixes(inquiries);
            // A proof that cannot be finished leaves the fix unproven, and the finding as it is.
            let Ok((proof, mut left)) = fix::explore(self.session, &witness, model, &tried, was_sampled) else {
                return;
            };
            for inquiry in inquiries.iter_mut() {
                let is_gone = left
                    .remove(inquiry.invariant())
                    .is_none_or(|left| inquiry.take(self, left.suspects) && left.is_all);
                for bug in inquiry.bugs.iter_mut().filter(|bug| bug.cause.syncs.is_some() && bug.is_in(trace)) {
                    bug.proof = (is_gone && proof.states > 0).then(|| proof.clone());
                }
            }
            if fixes(inquiries) == tried {
                settled.push(Arc::clone(trace));
            }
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
