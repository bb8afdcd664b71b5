//! What a run promised, and when: its marks, gathered by operation.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use faultfs::engine::{Event, Mark, MarkKind, Op, Site};

use crate::scenario::Observation;

/// All the attempts at one id. Places are indexes of events.
#[derive(Clone, Debug, Default)]
pub(crate) struct Promise {
    pub(crate) id: String,
    pub(crate) class: Option<String>,
    pub(crate) hash: Option<String>,
    pub(crate) key: Option<String>,
    pub(crate) value: Option<String>,
    pub(crate) begins: Vec<usize>,
    pub(crate) rejects: Vec<usize>,
    /// The first acknowledgement, and the first failure.
    pub(crate) acked: Option<usize>,
    pub(crate) failed: Option<usize>,
    /// With no `BEGIN`, the last file operation before its end: the earliest that it is known to have been under way.
    pub(crate) worked: usize,
    /// Whether recovery cannot name it, as with the exit of a workload that prints no `ACK`.
    pub(crate) unnamed: bool,
}

impl Promise {
    /// Its `BEGIN`, or else its end. What ended before this came first.
    pub(crate) fn start(&self) -> usize {
        self.begins.first().copied().unwrap_or(self.end())
    }

    pub(crate) fn end(&self) -> usize {
        self.acked.or(self.failed).unwrap_or(usize::MAX)
    }

    pub(crate) fn is_acked_by(&self, point: usize) -> bool {
        self.acked.is_some_and(|place| place < point)
    }

    pub(crate) fn name(&self) -> String {
        match self.id.as_str() {
            "" => "the workload's change".to_owned(),
            id => format!("operation {id}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub(crate) operations: Vec<Promise>,
    by_id: HashMap<String, usize>,
    /// The acknowledged operations, in order, and those of them that have no key.
    acks: Vec<usize>,
    pub(crate) keyless_acks: Vec<usize>,
    /// The operations on each key, by their start.
    pub(crate) keys: BTreeMap<String, Vec<usize>>,
    /// The same for each key and value.
    pub(crate) writes: HashMap<(String, Option<String>), Vec<usize>>,
    pub(crate) hashes: HashMap<String, Vec<usize>>,
    pub(crate) uses_begin: bool,
    /// Whether any `ACK` was printed.
    pub(crate) has_acks: bool,
    times_ns: Vec<u64>,
    /// Where it ended by itself, and whether with success.
    pub(crate) exit: Option<(usize, bool)>,
    /// Whether its server was then stopped, so that time ends with the recording.
    was_stopped: bool,
    /// The injected error, and the `FAIL` or the exit that reported it.
    error: Option<usize>,
    report: Option<usize>,
    /// For a rerun, the place past which it may hold states that the fault-free run never had.
    diverges: Option<usize>,
    pub(crate) is_rerun: bool,
    /// Where whole states are judged, nothing ties an id to an effect, so an id used again is a new commit. This
    /// holds how often each such id has been acknowledged.
    rounds: Option<HashMap<String, usize>>,
}

impl History {
    /// The history of the fault-free run. Until [`History::acknowledge_exit`] it has only what was printed.
    pub(crate) fn new(events: &[Event], by_operation: bool) -> Self {
        let times_ns = events.iter().map(|event| event.at_ns).collect();
        let mut history = Self { times_ns, rounds: (!by_operation).then(HashMap::new), ..Self::default() };
        let mut worked = 0;
        for (place, event) in events.iter().enumerate() {
            match &event.op {
                Op::Mark(mark) => history.note(mark, place, worked),
                Op::Exit { success } | Op::ClientExit { success } => {
                    history.was_stopped = matches!(event.op, Op::ClientExit { .. });
                    history.exit = Some((place, *success));
                    history.report = history.report.or((!success).then_some(place));
                }
                Op::Refused { .. } | Op::SyncFailed { .. } => history.error = history.error.or(Some(place)),
                Op::Sync { .. } => {}
                _ => worked = place,
            }
        }
        history.index();
        history
    }

    /// The history of a rerun. `repeats` says whether two fault-free runs agreed.
    pub(crate) fn of_rerun(events: &[Event], clean: &Self, repeats: bool) -> Self {
        let mut history = Self::new(events, clean.rounds.is_none());
        history.is_rerun = true;
        history.uses_begin |= clean.uses_begin;
        history.diverges = if repeats { history.divergence(events, clean) } else { Some(0) };
        if history.has_acks && !clean.has_acks {
            return history;
        }
        let exit = history.exit.filter(|(_, success)| *success && repeats).map(|(place, _)| place);
        // What was in flight may have been applied, and only the fault-free run says what that would look like.
        for known in &clean.operations {
            let index = history.entry(&known.id);
            let operation = &mut history.operations[index];
            if operation.acked.is_none() {
                operation.hash = operation.hash.take().or_else(|| known.hash.clone());
                operation.unnamed = known.unnamed;
                if operation.key.is_none() {
                    (operation.key, operation.value) = (known.key.clone(), known.value.clone());
                }
                if !clean.has_acks && known.acked.is_some() && operation.failed.is_none() {
                    operation.acked = exit;
                    history.acks.extend(exit.map(|_| index));
                }
            }
        }
        history.index();
        history
    }

    /// The history of a resume, of which only the order of the marks is known.
    pub(crate) fn of_marks(marks: Vec<Mark>) -> Self {
        let event = |op| Event { at_ns: 0, op, site: Site::Unknown };
        Self::new(&marks.into_iter().map(|mark| event(Op::Mark(Box::new(mark)))).collect::<Vec<_>>(), true)
    }

    /// If nothing was acknowledged, makes the exit acknowledge all that the final tree has beyond the starting one.
    pub(crate) fn acknowledge_exit(&mut self, start: &Observation, end: &Observation) {
        let (false, Some((exit, _))) = (self.has_acks, self.exit) else { return };
        let whole = Promise { hash: end.hash.clone(), unnamed: true, ..Promise::default() };
        let mut implied = vec![whole];
        for key in start.values.keys().chain(end.values.keys().filter(|key| !start.values.contains_key(*key))) {
            if start.values.get(key) != end.values.get(key) {
                let (id, value) = (format!("on {key}"), end.values.get(key).cloned());
                implied.push(Promise { id, key: Some(key.clone()), value, unnamed: true, ..Promise::default() });
            }
        }
        let new_ids = end.have.iter().filter(|id| !start.has(id));
        implied.extend(new_ids.map(|id| Promise { id: id.to_string(), ..Promise::default() }));
        for operation in implied {
            let known = self.find(&operation.id);
            let refused = known.map_or(self.uses_begin && !operation.unnamed, |known| !known.rejects.is_empty());
            if refused || known.is_some_and(|known| known.acked.is_some()) {
                continue;
            }
            let is_new = known.is_none();
            let index = self.entry(&operation.id);
            if is_new {
                self.operations[index] = operation;
            }
            self.operations[index].acked = Some(exit);
            self.acks.push(index);
        }
        self.index();
    }

    fn entry(&mut self, id: &str) -> usize {
        self.by_id.get(id).copied().unwrap_or_else(|| {
            self.by_id.insert(id.to_owned(), self.operations.len());
            self.operations.push(Promise { id: id.to_owned(), ..Promise::default() });
            self.operations.len() - 1
        })
    }

    fn note(&mut self, mark: &Mark, place: usize, worked: usize) {
        if mark.kind == MarkKind::Step {
            return;
        }
        let mut index = self.entry(&mark.id);
        if let (Some(rounds), Some(_)) = (&mut self.rounds, self.operations[index].acked) {
            let round = rounds.entry(mark.id.clone()).or_insert(1);
            let id = format!("{} (number {})", mark.id, *round + 1);
            *round += usize::from(mark.kind == MarkKind::Ack);
            index = self.entry(&id);
        }
        let operation = &mut self.operations[index];
        // Once acknowledged, an operation is settled: a later delivery only gets its stored result.
        if operation.acked.is_none() {
            operation.class = mark.class.clone().or(operation.class.take());
            operation.hash = mark.hash.clone().or(operation.hash.take());
            if let Some((key, value)) = mark.writes.first() {
                (operation.key, operation.value) = (Some(key.clone()), value.clone());
            }
            if operation.failed.is_none() {
                operation.worked = worked;
            }
        }
        match mark.kind {
            MarkKind::Begin => {
                operation.begins.push(place);
                self.uses_begin = true;
            }
            MarkKind::Ack if operation.acked.is_none() => {
                operation.acked = Some(place);
                self.acks.push(index);
                self.has_acks = true;
            }
            MarkKind::Fail => {
                operation.failed = operation.failed.or(Some(place));
                self.report = self.report.or(self.error.map(|_| place));
            }
            MarkKind::Reject => operation.rejects.push(place),
            MarkKind::Ack | MarkKind::Step => {}
        }
    }

    fn index(&mut self) {
        self.keyless_acks = self.acks.iter().copied().filter(|index| self.operations[*index].key.is_none()).collect();
        (self.keys, self.writes, self.hashes) = Default::default();
        let mut order: Vec<_> = (0..self.operations.len()).collect();
        order.sort_by_key(|index| self.operations[*index].start());
        for index in order {
            let operation = &self.operations[index];
            if let Some(key) = &operation.key {
                self.keys.entry(key.clone()).or_default().push(index);
                self.writes.entry((key.clone(), operation.value.clone())).or_default().push(index);
            }
            if let Some(hash) = &operation.hash {
                self.hashes.entry(hash.clone()).or_default().push(index);
            }
        }
    }

    /// The first mark that the fault-free run did not make, or that moves on from an operation that failed.
    fn divergence(&self, events: &[Event], clean: &Self) -> Option<usize> {
        let mut expected = clean.acknowledged();
        let differs = |ack: &&Promise| expected.next().is_none_or(|known| ack.promise() != known.promise());
        let other_ack = self.acknowledged().find(differs).and_then(|operation| operation.acked);
        let is_reused = |id: &String| clean.rounds.as_ref().is_some_and(|rounds| rounds.contains_key(id));
        let mut failed = HashSet::<&String>::new();
        let moves_on = events.iter().position(|event| {
            let Op::Mark(mark) = &event.op else { return false };
            let moved = failed.iter().any(|id| *id != &mark.id || is_reused(id));
            // A failure that the fault-free run had too is part of the plan.
            if mark.kind == MarkKind::Fail && clean.find(&mark.id).is_none_or(|known| known.failed.is_none()) {
                failed.insert(&mark.id);
            } else if mark.kind == MarkKind::Ack {
                failed.remove(&mark.id);
            }
            moved && mark.kind != MarkKind::Begin
        });
        other_ack.into_iter().chain(moves_on).min()
    }

    /// How many events the run has, which is its last crash point.
    pub(crate) fn len(&self) -> usize {
        self.times_ns.len()
    }

    pub(crate) fn find(&self, id: &str) -> Option<&Promise> {
        self.by_id.get(id).map(|index| &self.operations[*index])
    }

    /// The acknowledged operations, in order.
    pub(crate) fn acknowledged(&self) -> impl Iterator<Item = &Promise> {
        self.acks.iter().map(|index| &self.operations[*index])
    }

    pub(crate) fn acked_by(&self, point: usize) -> &[usize] {
        &self.acks[..self.acks.partition_point(|index| self.operations[*index].is_acked_by(point))]
    }

    pub(crate) fn next_acknowledged(&self, point: usize) -> Option<&Promise> {
        self.acks.get(self.acked_by(point).len()).map(|index| &self.operations[*index])
    }

    /// Whether the workload printed no `ACK`.
    pub(crate) fn is_one_operation(&self) -> bool {
        !self.has_acks
    }

    /// Whether two fault-free runs acknowledged the same things.
    pub(crate) fn promises_as(&self, other: &Self) -> bool {
        self.acknowledged().map(Promise::promise).eq(other.acknowledged().map(Promise::promise))
    }

    /// Whether every `ACK` says what the state's hash is.
    pub(crate) fn announces_hashes(&self) -> bool {
        self.has_acks && self.acknowledged().all(|operation| operation.hash.is_some())
    }

    pub(crate) fn has_diverged(&self, point: usize) -> bool {
        self.diverges.is_some_and(|place| place <= point)
    }

    /// How long an operation has been acknowledged at the last instant of a crash point. `None` is for ever.
    pub(crate) fn age(&self, operation: &Promise, point: usize) -> Option<Duration> {
        let acked = operation.acked?;
        let stopped = self.error.zip(self.report).filter(|(error, report)| acked < *report && *error < point);
        let now = match stopped {
            Some((error, _)) => error,
            None if !self.was_stopped && self.exit.is_some_and(|(exit, _)| exit < point) => return None,
            None => point.min(self.len() - 1),
        };
        Some(Duration::from_nanos(self.times_ns[now].saturating_sub(self.times_ns[acked])))
    }
}

impl Promise {
    fn promise(&self) -> (&str, &Option<String>, &Option<String>, &Option<String>) {
        (&self.id, &self.hash, &self.key, &self.value)
    }
}
