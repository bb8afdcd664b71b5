//! The fault-free run: what is right, and whether a pass would mean anything.

use std::collections::BTreeSet;
use std::sync::Arc;

use faultfs::engine::{Call, Injection, Mark, makes_atoms};
use faultfs::{Trace, Tree};
use lastwrite_reports::Reason;

use crate::evidence::{History, Invariant, Recording, Run, State, Violation};
use crate::judge::{Commits, Standard, Terms};
use crate::recover::{Reference, ResumeJudge};
use crate::scenario::{Body, Job, Judge, Phase, Rpo};
use crate::subject::Subject;
use crate::support::{Pool, Result, RunError};
use crate::{record, states};

pub(crate) struct Baseline {
    pub(crate) run: Arc<Run>,
    /// The workload's final tree.
    pub(super) end: Tree,
    /// The calls at which a fault can be injected.
    pub(super) calls: Vec<Call>,
    pub(crate) standard: Arc<Standard>,
    /// Whether a second fault-free run, where one was needed, made the same promises and commits.
    pub(crate) repeats: bool,
    /// Whether it at least ended in the same state.
    ends_alike: bool,
    /// Why a pass would mean nothing.
    pub(crate) reasons: Vec<Reason>,
    /// Whether a violation would mean nothing either.
    pub(crate) in_doubt: bool,
    pub(crate) notes: Vec<String>,
}

impl Baseline {
    /// `again` asks for a second run, to learn whether reruns can be compared with the first.
    pub(super) fn learn(reference: &Reference<'_>, pool: &Pool, recording: Recording, again: bool) -> Result<Self> {
        Learner { job: reference.job, subject: reference.subject, reference, pool }.baseline(recording, again)
    }

    /// Another run of the workload from the same starting tree.
    pub(crate) fn rerun(&self, trace: Arc<Trace>, injected: Option<(Injection, Call)>) -> Arc<Run> {
        let history = Arc::new(History::of_rerun(&trace.events, &self.standard.history, self.repeats));
        Arc::new(Run { trace, history, injected })
    }

    pub(super) fn resume_judge(&self) -> Arc<dyn ResumeJudge> {
        Arc::new(Resumes { standard: Arc::clone(&self.standard), ends_alike: self.ends_alike })
    }
}

struct Resumes {
    standard: Arc<Standard>,
    ends_alike: bool,
}

impl ResumeJudge for Resumes {
    /// What damage took from the starting tree, no resume can bring back.
    fn can_resume(&self, first: &State) -> bool {
        first.seen.get_rolled_back().is_none_or(|id| self.standard.reaches(id, first))
    }

    fn after_resume(&self, state: &State, first: &State, marks: Vec<Mark>) -> Vec<Violation> {
        let mut violations = self.standard.judge_resumed(state, first, &History::of_marks(marks));
        violations.retain(|violation| self.ends_alike || violation.invariant != Invariant::Hash);
        violations
    }
}

struct Learner<'a> {
    job: &'a Job,
    subject: &'a dyn Subject,
    reference: &'a Reference<'a>,
    pool: &'a Pool,
}

impl Learner<'_> {
    fn baseline(&self, recording: Recording, again: bool) -> Result<Baseline> {
        let Recording { trace, injector, doubts, warnings: mut notes, .. } = recording;
        let end_tree = trace.end();
        let (mode, first_look) = self.mode(&end_tree, &mut notes)?;
        let standard = self.standard(&trace, &end_tree, mode)?;
        let mut reasons: Vec<_> = doubts.iter().map(|doubt| unmodelled(doubt)).collect();
        if first_look.is_some_and(|first| mode != Judge::Files && !first.is_same(&standard.end, mode)) {
            let remedy = "leave times, process ids, addresses and hash-map order out of what it gives";
            reasons.push(Reason::new("unstable-recovery", "two recoveries of one tree disagree", remedy));
        }
        let in_doubt = !reasons.is_empty();
        reasons.extend(self.weaknesses(&trace, &end_tree, &standard)?);
        notes.extend(self.notes(&standard));

        let (mut repeats, mut ends_alike) = (true, true);
        if !in_doubt && (again || self.job.has(Phase::Resume)) {
            let second = record::again(self.subject, &trace.start)?.trace;
            if !self.is_same_run(&trace, &second) {
                if self.subject.capabilities().repeats {
                    let note = "two fault-free runs differ, so a seed does not repeat this one; look for a random name, \
                                a hash map's order, or a select! without `biased;`";
                    notes.push(note.to_owned());
                }
                let second = self.standard(&second, &second.end(), mode)?;
                ends_alike = second.end.is_same(&standard.end, mode);
                repeats = ends_alike
                    && second.history.promises_as(&standard.history)
                    && second.commits.agree(&standard.commits, mode);
            }
        }
        if !ends_alike && self.job.has(Phase::Resume) {
            reasons.push(not_repeatable("a resumed run"));
        }
        let run = Arc::new(Run { trace: Arc::new(trace), history: Arc::clone(&standard.history), injected: None });
        let calls = injector.calls().to_vec();
        Ok(Baseline {
            run,
            end: end_tree,
            calls,
            standard: Arc::new(standard),
            repeats,
            ends_alike,
            reasons,
            in_doubt,
            notes,
        })
    }

    fn is_same_run(&self, first: &Trace, second: &Trace) -> bool {
        first.events.iter().map(|event| &event.op).eq(second.events.iter().map(|event| &event.op))
            && self.subject.capabilities().repeats
    }

    /// The judging mode, and what a first recovery of the final tree found.
    fn mode(&self, end: &Tree, notes: &mut Vec<String>) -> Result<(Judge, Option<State>)> {
        if !self.job.has(Phase::Recover) {
            return Ok((Judge::Files, None));
        }
        let recording = self.reference.first_look(end)?;
        notes.extend(recording.warnings);
        let seen = recording.ran.seen;
        let implied = if seen.is_ledger { Judge::Ledger } else { Judge::Dump };
        Ok((self.job.settings.judge.unwrap_or(implied), Some(State::new(seen, None))))
    }

    fn standard(&self, trace: &Trace, end: &Tree, mode: Judge) -> Result<Standard> {
        let [start, end] = self.reference.ends(&trace.start, end, mode)?;
        let mut history = History::new(&trace.events, mode == Judge::Ledger);
        let mut commits = Commits::default();
        if mode != Judge::Ledger || (end.seen.hash.is_some() && !history.announces_hashes()) {
            let mut states = vec![Some(start.clone())];
            let acks: Vec<_> = history.acknowledged().filter_map(|operation| operation.acked).collect();
            states.extend(self.reference.states_at(trace, &acks, mode, self.pool)?);
            states.push(Some(end.clone()));
            commits = Commits::new(states);
        }
        history.acknowledge_exit(&start.seen, &end.seen);
        Ok(Standard { mode, terms: Terms::of(self.job), start, end, commits, history: Arc::new(history) })
    }

    fn weaknesses(&self, trace: &Trace, end: &Tree, standard: &Standard) -> Result<Vec<Reason>> {
        let mut reasons = Vec::new();
        if !makes_atoms(trace) && self.job.settings.read_only != Some(true) {
            let remedy = "make it save under its working directory (--home moves HOME there), or pass --read-only";
            reasons.push(Reason::new("no-atoms", "the workload changed nothing on the simulated disk", remedy));
        }
        if standard.mode != Judge::Files && self.is_blind(end, standard)? {
            let message = "recovery gives the same for the final tree, a garbled one and an emptied one";
            reasons.push(Reason::new("blind-recovery", message, "make it read the saved data and give what it finds"));
        }
        // A server that rejects garbled files would hide a client that asks it nothing.
        let has_server = matches!(&self.job.scenario.body, Body::Commands(commands) if commands.server.is_some());
        if has_server
            && reasons.is_empty()
            && standard.start.is_same(&standard.end, standard.mode)
            && self.job.settings.read_only != Some(true)
        {
            let message = "recovery gives the same before and after the workload";
            reasons.push(Reason::new("blind-recovery", message, "make it ask the server for what the workload saved"));
        }
        let judges_whole_states = standard.mode != Judge::Ledger && !standard.history.is_one_operation();
        if judges_whole_states && standard.commits.changed_after_last_ack(standard.mode) {
            let remedy = "print ACK after the last change, or give a recovery that shows only what was promised";
            reasons.push(Reason::new("changed-after-last-ack", "the state still changed after the last ACK", remedy));
        }
        Ok(reasons)
    }

    fn is_blind(&self, end: &Tree, standard: &Standard) -> Result<bool> {
        let is_alike = |tree: &Tree| {
            let state = self.reference.state(tree, standard.mode)?;
            Ok::<_, RunError>(state.is_some_and(|state| state.is_same(&standard.end, standard.mode)))
        };
        Ok(is_alike(&Tree::new())? && is_alike(&states::garbled(end))?)
    }

    fn notes(&self, standard: &Standard) -> Vec<String> {
        let mut notes = Vec::new();
        if standard.mode == Judge::Files {
            notes.push("each file was judged alone: files were not checked against each other".to_owned());
        }
        let used: BTreeSet<_> =
            standard.history.acknowledged().filter_map(|operation| operation.class.as_ref()).collect();
        let undeclared = used.into_iter().filter(|class| !standard.terms.classes.contains_key(*class));
        notes.extend(
            undeclared.map(|class| format!("the class {class} has no target, so it may lose nothing; see --class")),
        );
        if standard.mode != Judge::Ledger && standard.terms.classes.values().any(|rpo| *rpo == Rpo::Ephemeral) {
            notes.push(format!("`{}` is judged only in ledger mode", Invariant::Ephemeral));
        }
        notes
    }
}

pub(super) fn unmodelled(doubt: &str) -> Reason {
    Reason::new("recording-in-doubt", doubt, "keep the program from doing that, or report it as a gap in the recorder")
}

pub(super) fn not_repeatable(what: &str) -> Reason {
    let message = format!("two fault-free runs disagree, so {what} cannot be compared with them");
    Reason::new(
        "not-repeatable",
        message,
        "leave times and random values out of the state, or print ACK and HAVE lines",
    )
}

pub(crate) fn interrupted() -> Reason {
    Reason::new("interrupted", "the run was cut short", "let it finish, or give it a --budget")
}
