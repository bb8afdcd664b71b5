//! The fault-free run: what is right, and whether a pass would mean anything.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use faultfs::engine::{Call, Content, Injector, Random, Reader, makes_atoms};
use faultfs::{Trace, Tree};
use lastwrite_reports::Reason;

use super::{Job, Jobs, Run};
use crate::error::{Error, Result};
use crate::judge::{self, Commits, History, Standard, State};
use crate::scenario::Body;
use crate::settings::{Judge, Rpo};
use crate::subject::{Ending, Phase, Ran, Recording, Subject};

pub(crate) struct Baseline {
    pub(crate) run: Arc<Run>,
    /// The workload's final tree.
    pub(super) end: Tree,
    /// The calls at which a fault can be injected.
    pub(super) calls: Vec<Call>,
    pub(crate) standard: Standard,
    /// Whether a second fault-free run, where one was needed, made the same promises and commits.
    pub(crate) repeats: bool,
    /// Whether it at least ended in the same state.
    pub(super) ends_alike: bool,
    /// Why a pass would mean nothing.
    pub(super) reasons: Vec<Reason>,
    /// Whether a violation would mean nothing either.
    pub(super) in_doubt: bool,
    pub(super) notes: Vec<String>,
}

pub(super) fn starting_tree(job: &Job, subject: &dyn Subject) -> Result<Tree> {
    let from = match &job.scenario.body {
        Body::Commands(commands) => commands.from.as_deref(),
        _ => None,
    };
    let tree = from.map_or_else(|| Ok(Tree::new()), lastwrite_recorder::read_tree)?;
    if !job.has(Phase::Setup) {
        return Ok(tree);
    }
    let mut disk = subject.mount(&tree)?;
    succeeded(&disk.run(Phase::Setup)?, "the setup", "", &[])?;
    disk.tree()
}

/// Records the workload with no fault, which must succeed.
pub(super) fn record_workload(subject: &dyn Subject, start: &Tree, injector: Injector) -> Result<Recording> {
    let recording = subject.mount(start)?.record(Phase::Workload, injector)?;
    succeeded(&recording.ran, "the workload", "", &recording.warnings)?;
    Ok(recording)
}

/// Turns a failure with no fault into an error that says what to do.
pub(super) fn succeeded(ran: &Ran, who: &str, place: &str, warnings: &[String]) -> Result<()> {
    let remedy = match &ran.ending {
        Ending::Success => return Ok(()),
        Ending::Hung => "Make it end by itself, or raise --timeout.",
        Ending::NeverReady => "Make --ready succeed once the server is up, or raise --timeout.",
        _ if ran.output.contains("not found") || ran.output.contains("No such file") => {
            "It runs in a scratch directory that holds only what --from and --setup put there. Name a script by its \
             absolute path or as \"$LASTWRITE_ROOT/script\", and check that its programs are installed."
        }
        _ => "It must succeed before any fault is tried.",
    };
    let details = ran.output.lines().chain(warnings.iter().map(String::as_str));
    let details: String = details.map(|line| format!("\n    {line}")).collect();
    Err(Error::Usage(format!("with no fault{place}, {who} {}{details}\n{remedy}", ran.ending.describe())))
}

/// Learns from fault-free recoveries.
pub(super) struct Learner<'a> {
    pub(super) job: &'a Job,
    pub(super) subject: &'a dyn Subject,
    pub(super) jobs: &'a Jobs,
}

impl Learner<'_> {
    /// `again` asks for a second run, to learn whether reruns can be compared with the first.
    pub(super) fn baseline(&self, recording: Recording, again: bool) -> Result<Baseline> {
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
            let second = record_workload(self.subject, &trace.start, Injector::default())?.trace;
            if !self.is_same_run(&trace, &second) {
                if self.subject.is_in_memory() {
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
        Ok(Baseline { run, end: end_tree, calls, standard, repeats, ends_alike, reasons, in_doubt, notes })
    }

    fn is_same_run(&self, first: &Trace, second: &Trace) -> bool {
        first.events.iter().map(|event| &event.op).eq(second.events.iter().map(|event| &event.op))
            && self.subject.is_in_memory()
    }

    /// The judging mode, and what a first recovery of the final tree found. That one is traced, to warn of writes.
    fn mode(&self, end: &Tree, notes: &mut Vec<String>) -> Result<(Judge, Option<State>)> {
        if !self.job.has(Phase::Recover) {
            return Ok((Judge::Files, None));
        }
        let recording = self.subject.mount(end)?.record(Phase::Reference, Injector::default())?;
        succeeded(&recording.ran, "recovery", " and on the workload's final tree", &recording.warnings)?;
        notes.extend(recording.warnings);
        let seen = recording.ran.seen;
        let implied = if seen.is_ledger { Judge::Ledger } else { Judge::Dump };
        Ok((self.job.settings.judge.unwrap_or(implied), Some(State::new(seen, None))))
    }

    fn recover(&self, tree: &Tree, mode: Judge) -> Result<(Ran, State)> {
        crate::interrupt::check()?;
        if !self.job.has(Phase::Recover) {
            return Ok((Ran::ended(Ending::Success), State::new(Default::default(), Some(tree.clone()))));
        }
        let mut disk = self.subject.mount(tree)?;
        let mut ran = disk.run(Phase::Reference)?;
        let after = (mode == Judge::Files).then(|| disk.tree()).transpose()?;
        let state = State::new(std::mem::take(&mut ran.seen), after);
        Ok((ran, state))
    }

    fn standard(&self, trace: &Trace, end: &Tree, mode: Judge) -> Result<Standard> {
        let must_open = |tree: &Tree, place: &str| {
            let (ran, state) = self.recover(tree, mode)?;
            succeeded(&ran, "recovery", place, &[]).map(|()| state)
        };
        let end = must_open(end, " and on the workload's final tree")?;
        let start = must_open(&trace.start, " and on the starting tree, which an early crash leaves")?;
        let mut history = History::new(&trace.events, mode == Judge::Ledger);
        let mut commits = Commits::default();
        if mode != Judge::Ledger || (end.seen.hash.is_some() && !history.announces_hashes()) {
            let mut states = vec![Some(start.clone())];
            states.extend(self.states_at_acks(trace, &history, mode)?);
            states.push(Some(end.clone()));
            commits = Commits::new(states);
        }
        history.acknowledge_exit(&start.seen, &end.seen);
        let classes = self.job.settings.classes.clone();
        Ok(Standard { mode, classes, start, end, commits, history: Arc::new(history) })
    }

    fn states_at_acks(&self, trace: &Trace, history: &History, mode: Judge) -> Result<Vec<Option<State>>> {
        const TREES_AT_ONCE: usize = 256;
        let places: Vec<_> = history.acknowledged().filter_map(|operation| operation.acked).collect();
        let mut known = BTreeMap::new();
        let mut states = Vec::with_capacity(places.len());
        let mut reader = Reader::new(trace);
        for places in places.chunks(TREES_AT_ONCE) {
            let trees: Vec<_> = places.iter().map(|place| reader.tree_at(*place).clone()).collect();
            let mut fresh = BTreeSet::new();
            let new: Vec<_> =
                trees.iter().filter(|tree| !known.contains_key(&tree.hash()) && fresh.insert(tree.hash())).collect();
            known.extend(self.jobs.map(&new, |tree| {
                let (ran, state) = self.recover(tree, mode)?;
                Ok((tree.hash(), (ran.ending == Ending::Success).then_some(state)))
            })?);
            states.extend(trees.iter().map(|tree| known[&tree.hash()].clone()));
        }
        Ok(states)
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
            let (ran, state) = self.recover(tree, standard.mode)?;
            Ok::<_, Error>(ran.ending == Ending::Success && state.is_same(&standard.end, standard.mode))
        };
        Ok(is_alike(&Tree::new())? && is_alike(&garbled(end))?)
    }

    fn notes(&self, standard: &Standard) -> Vec<String> {
        let mut notes = Vec::new();
        if standard.mode == Judge::Files {
            notes.push("each file was judged alone: files were not checked against each other".to_owned());
        }
        let used: BTreeSet<_> =
            standard.history.acknowledged().filter_map(|operation| operation.class.as_ref()).collect();
        let undeclared = used.into_iter().filter(|class| !standard.classes.contains_key(*class));
        notes.extend(
            undeclared.map(|class| format!("the class {class} has no target, so it may lose nothing; see --class")),
        );
        if standard.mode != Judge::Ledger && standard.classes.values().any(|rpo| *rpo == Rpo::Ephemeral) {
            notes.push(format!("`{}` is judged only in ledger mode", judge::EPHEMERAL));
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

/// The same paths and sizes, with other bytes wherever there were any.
fn garbled(tree: &Tree) -> Tree {
    let mut random = Random::new(0, "garble");
    let mut garbled = tree.clone();
    for (_, inode) in tree.walk() {
        let Some(content) = tree.file(inode) else { continue };
        garbled.edit_file(inode, 0, |garbage: &mut Content| {
            for (index, page) in content.pages() {
                let mut noise = vec![0; page.len()];
                random.fill(&mut noise);
                noise.iter_mut().zip(page).for_each(|(noise, byte)| *noise = byte ^ (*noise | 1));
                garbage.write(index * faultfs::engine::PAGE_BYTES, &noise);
            }
        });
    }
    garbled
}
