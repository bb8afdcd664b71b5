//! From the states that broke an invariant to the bugs behind them: each shrunk, given a cause, and its fix proven.
//!
//! Diagnosis runs only after a violation, on an allowance of its own. It never adds or drops a broken invariant:
//! whatever it cannot finish, for want of allowance or because the run is interrupted, is reported as it was found.

mod audit;
mod cause;
mod fix;
mod input;
mod inquiry;
mod lines;
mod places;
mod shrink;
mod story;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use faultfs::Trace;
use faultfs::engine::Injector;
use lastwrite_reports::{Coverage, Finding, Fix, Reason, SyncAudit};

use self::inquiry::{Bug, Inquiry};
use self::lines::Lines;
use self::places::{Names, Places};
use crate::evidence::{Ending, Invariant, Suspect, Suspects, Violation, Witness};
use crate::explore::{Search, Tried};
use crate::support::Result;

pub(crate) use self::input::shrink as shrink_input;
pub(crate) use self::story::tell as story;

/// The times that a trace is explored again, for one fault.
const MOST_PROOFS: usize = 4;
/// The longest input that a finding shows, in characters.
const INPUT_SHOWN: usize = 2_000;

/// A finding, less its id and its case, with the state that shows it.
pub(crate) struct Diagnosis {
    pub(crate) finding: Finding,
    pub(crate) violation: Violation,
    pub(crate) witness: Witness,
}

/// The faults that were tried, with their failures turned into findings.
#[derive(Default)]
pub(crate) struct Explained {
    pub(crate) faults: Vec<(Tried, Vec<Diagnosis>)>,
    pub(crate) audits: Vec<SyncAudit>,
    pub(crate) notes: Vec<String>,
    pub(crate) reasons: Vec<Reason>,
}

/// It comes after every fault has been tried, so that what it examines changes no fault's figures.
pub(crate) fn findings(search: &dyn Search, all: Vec<Tried>) -> Result<Explained> {
    let diagnoser = Diagnoser { search, names: OnceCell::new(), places: RefCell::default(), lines: Lines::default() };
    let mut explained = Explained::default();
    for mut tried in all {
        let was_sampled = tried.fault.model().is_none() || tried.report.coverage == Coverage::Sampled;
        audit::if_asked(&diagnoser, &tried, &mut explained)?;
        let diagnoses = diagnoser.diagnose(std::mem::take(&mut tried.failures), was_sampled);
        explained.faults.push((tried, diagnoses));
    }
    Ok(explained)
}

/// Diagnoses the faults of one recording.
struct Diagnoser<'a> {
    search: &'a dyn Search,
    names: OnceCell<Names>,
    places: RefCell<Vec<(Arc<Trace>, Rc<Places>)>>,
    lines: Lines,
}

impl Diagnoser<'_> {
    /// At least one finding for each invariant.
    fn diagnose(&self, found: BTreeMap<Invariant, Suspects>, was_sampled: bool) -> Vec<Diagnosis> {
        let open = |(invariant, found): (Invariant, Suspects)| {
            let mut inquiry = Inquiry::new(self.search, invariant);
            inquiry.take(self, found.into_suspects());
            inquiry
        };
        let mut inquiries: Vec<_> = found.into_iter().map(open).collect();
        self.prove(&mut inquiries, was_sampled);
        let bugs: Vec<_> = inquiries.into_iter().flat_map(Inquiry::into_bugs).collect();
        let switches = self.search.job().settings.switches();
        let stories: Vec<_> =
            bugs.iter().map(|bug| story::tell_around(&bug.suspect.witness, switches, bug.cause.at)).collect();
        let told = bugs
            .iter()
            .zip(&stories)
            .map(|(bug, story)| (&bug.suspect.witness, story.iter().filter_map(|line| line.1)));
        self.lines.look_up(self.search, told);

        let mut findings = Vec::new();
        for (Bug { suspect, cause, proof, undiagnosed, .. }, story) in bugs.into_iter().zip(stories) {
            let site = |event: Option<usize>| event.map(|event| self.lines.of(suspect.witness.last().0, event));
            let mut finding = self.plain(&suspect);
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
            findings.push(Diagnosis { finding, violation: suspect.violation, witness: suspect.witness });
        }
        findings
    }

    /// What can be said of a violation before any diagnosis.
    fn plain(&self, suspect: &Suspect) -> Finding {
        let job = self.search.job();
        let mut finding = Finding::default();
        (finding.invariant, finding.message) =
            (suspect.violation.invariant.to_string(), suspect.violation.message.clone());
        finding.count = suspect.states.len().max(1) as u64;
        finding.seed = job.settings.seed().to_string();
        finding.output.clone_from(&suspect.output);
        if let Some(Ok(input)) = job.closures().and_then(|closures| Some(closures.describe_input.as_ref()?(&job.input)))
        {
            let more = if input.chars().count() > INPUT_SHOWN { "..." } else { "" };
            finding.notes.push(format!("input: {input:.INPUT_SHOWN$}{more}"));
        }
        if suspect.violation.invariant == Invariant::Hash && self.search.run().history.is_one_operation() {
            finding.notes.push(
                "with no ACK the workload is one operation; if it commits more than once, print ACK after each"
                    .to_owned(),
            );
        }
        finding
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
            let Ok((proof, mut left)) = fix::explore(self.search, &witness, model, &tried, was_sampled) else {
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
            let (run, first) = (self.search.run(), &self.search.run().trace);
            let again = self.search.record_again(&Witness::whole(run), Injector::default(), BTreeSet::new());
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
