//! Small runs for unit tests, recorded on a simulated disk.

use std::sync::Arc;

use faultfs::engine::{Event, Injection, Injector, Instruments, Mark, MarkKind, Op, Site};
use faultfs::{FsExt, SimFs, Tree};

use super::{History, Run};

pub(crate) fn tree(files: &[(&str, &str)]) -> Tree {
    let disk = SimFs::new();
    files.iter().for_each(|(path, text)| disk.write(path, text).unwrap());
    disk.tree()
}

/// Records `workload` and then a successful exit.
pub(crate) fn run(start: Tree, injection: Option<Injection>, workload: impl FnOnce(&SimFs)) -> Arc<Run> {
    let injector = injection.map(Injector::new);
    let disk = SimFs::instrumented(start, Instruments { record: true, injector, ..Instruments::default() });
    workload(&disk);
    let mut trace = disk.take_trace();
    let at_ns = trace.events.last().map_or(0, |last| last.at_ns);
    trace.events.push(Event { at_ns, op: Op::Exit { success: true }, site: Site::Unknown });
    let injected = injection.zip(disk.take_injector().and_then(|injector| injector.hit().cloned()));
    Arc::new(Run {
        history: Arc::new(History::new(&trace.events, true)),
        trace: Arc::new(trace),
        injected,
        cycle: None,
    })
}

/// Acknowledges an operation of the class `gold`.
pub(crate) fn ack(disk: &SimFs, id: &str) {
    disk.mark(Mark { class: Some("gold".to_owned()), ..Mark::new(MarkKind::Ack, id) });
}

pub(crate) fn set_clock_s(disk: &SimFs, seconds: u64) {
    disk.set_clock(seconds * 1_000_000_000);
}
