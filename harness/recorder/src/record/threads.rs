//! Which thread made each event, and whether any used the disk side by side. The processes of a script that waits for
//! each of its commands did not.

use std::collections::{HashMap, HashSet};

use faultfs::engine::{Op, Threads};

use super::Recorder;
use crate::kernel::Tracee;

#[derive(Default)]
pub(super) struct Users {
    /// The thread whose call is being recorded.
    pub(super) current: Option<Tracee>,
    threads: Threads<Tracee>,
    /// Beside a server, marks come from a client, which is always there.
    pub(super) counts_marks: bool,
    /// The live processes.
    processes: HashMap<Tracee, Process>,
    /// Each live thread's process.
    process_of: HashMap<Tracee, Tracee>,
    /// Grows with each start, end and use.
    now: u64,
    were_side_by_side: bool,
    /// Whether, at some use, any thread was alive but the user and one for each of its ancestors.
    pub(super) had_company: bool,
}

#[derive(Default)]
struct Process {
    parent: Option<Tracee>,
    started: u64,
    /// Its first thread to use the disk, and when it last did so itself.
    user: Option<Tracee>,
    last_use: u64,
    /// Its live children that have used the disk, themselves or through theirs, and when the last such child ended.
    using_children: HashSet<Tracee>,
    last_child_ended: u64,
    /// Those that have ended since it was last seen to have waited for all.
    ended_children: Vec<Tracee>,
}

impl Process {
    /// A child that has only happened to end is still beside its parent, and stays a zombie until it is waited for.
    fn has_unawaited_child(&mut self) -> bool {
        self.ended_children.drain(..).any(|child| child.state() == Some(b'Z'))
    }
}

impl Users {
    pub(super) fn push(&mut self, op: &Op) {
        // A store is noticed at the next call, which may be any thread's.
        let is_unknown = matches!(op, Op::Write { mapped: true, .. } | Op::Exit { .. } | Op::ClientExit { .. });
        let thread = self.current.filter(|_| !is_unknown);
        self.threads.push(thread);
        if let Some(thread) =
            thread.filter(|_| !self.were_side_by_side && (self.counts_marks || !matches!(op, Op::Mark(_))))
        {
            self.used(thread);
        }
    }

    fn used(&mut self, thread: Tracee) {
        self.now += 1;
        let mut id = self.process_of.get(&thread).copied().unwrap_or(thread);
        let lineage = || std::iter::successors(Some(id), |id| self.processes.get(id)?.parent);
        self.had_company = self.had_company
            || self.process_of.keys().any(|other| *other != thread && lineage().all(|leader| leader != *other));
        let process = self.processes.entry(id).or_default();
        process.last_use = self.now;
        self.were_side_by_side |= *process.user.get_or_insert(thread) != thread || !process.using_children.is_empty();
        self.were_side_by_side |= process.has_unawaited_child();
        while let Some(Process { parent: Some(parent), started, .. }) = self.processes.get(&id) {
            let (parent_id, started) = (*parent, *started);
            let Some(parent) = self.processes.get_mut(&parent_id) else { return };
            if !parent.using_children.insert(id) {
                return;
            }
            self.were_side_by_side |=
                parent.using_children.len() > 1 || parent.last_use.max(parent.last_child_ended) > started;
            self.were_side_by_side |= parent.has_unawaited_child();
            id = parent_id;
        }
    }

    fn started(&mut self, thread: Tracee, process: Tracee, parent: Tracee) {
        self.now += 1;
        self.process_of.insert(thread, process);
        if thread == process {
            self.processes.entry(parent).or_default();
            self.processes.insert(process, Process { parent: Some(parent), started: self.now, ..Process::default() });
        }
    }

    pub(super) fn ended(&mut self, thread: Tracee) {
        self.now += 1;
        self.process_of.remove(&thread);
        let Some(process) = self.processes.remove(&thread) else { return };
        // Its children are now beside those of its parent.
        for child in self.processes.values_mut().filter(|child| child.parent == Some(thread)) {
            child.parent = process.parent;
        }
        if let Some(parent) = process.parent.and_then(|parent| self.processes.get_mut(&parent))
            && parent.using_children.remove(&thread)
        {
            parent.last_child_ended = self.now;
            parent.ended_children.push(thread);
            parent.using_children.extend(process.using_children);
        }
    }

    /// What [`faultfs::Trace::threads`] holds.
    pub(super) fn of_events(&self) -> Vec<u32> {
        if self.were_side_by_side { self.threads.of_events() } else { Vec::new() }
    }
}

impl Recorder<'_> {
    /// The events that come next are this thread's.
    pub(crate) fn attend_to(&mut self, tracee: Tracee) {
        self.log.users.current = Some(tracee);
    }

    /// Notes a new thread, unless it is known already. Returns false if it has ended.
    pub(crate) fn note_relatives(&mut self, tracee: Tracee) -> bool {
        let users = &mut self.log.users;
        users.process_of.contains_key(&tracee)
            || tracee.process_and_parent().map(|(process, parent)| users.started(tracee, process, parent)).is_some()
    }
}
