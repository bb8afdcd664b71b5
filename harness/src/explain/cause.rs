//! Names the cause of a shrunk failure. Each rule states only what the trace and the shrinking have shown.

use faultfs::engine::{CallKind, Fate, MarkKind, Op, SyncTarget};
use faultfs::{Model, Trace};

use super::fix::{self, Syncs};
use super::places::{Names, Places, WRITE};
use super::shrink::Shrunk;
use crate::evidence::{Breach, Damage, Invariant, Suspect, first_failure, is_failure};

pub(crate) const UNKNOWN: &str = lastwrite_reports::identity::UNKNOWN;
pub(crate) const NOT_ATOMIC: &str = lastwrite_reports::identity::NOT_ATOMIC;
pub(super) const NO_FAULT: &str = "no-fault";

/// Refusals of one call in a row that show a loop.
const RETRIES_THAT_SHOW_A_LOOP: usize = 100;

#[derive(Default)]
pub(super) struct Cause {
    pub(super) name: &'static str,
    pub(super) why: String,
    pub(super) remedy: String,
    pub(super) place: String,
    /// The event of the last run that is at fault.
    pub(super) at: Option<usize>,
    pub(super) syncs: Option<Syncs>,
}

impl Cause {
    fn new(name: &'static str, why: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { name, why: why.into(), remedy: remedy.into(), ..Self::default() }
    }

    pub(super) fn unknown() -> Self {
        Self::new(UNKNOWN, "", "")
    }

    pub(super) fn no_fault() -> Self {
        let remedy = "make recovery give what the workload saved, before looking at crashes";
        Self::new(NO_FAULT, "it happens with no crash and no error", remedy)
    }

    fn at(self, event: usize, places: &Places) -> Self {
        Self { at: Some(event), place: places.of[event].to_string(), ..self }
    }
}

pub(super) fn of_damage(suspect: &Suspect, damage: Damage, path: Option<&str>, names: &Names) -> Cause {
    let cause = match suspect.violation.invariant {
        Invariant::Recovery => Cause::new(
            "unhandled-damage",
            "recovery cannot cope with the damage",
            "check what is read, and keep a second copy",
        ),
        Invariant::Rollback => {
            let remedy = "check what is read; then refuse to load, or tell the user (ROLLED-BACK)";
            Cause::new("silent-rollback", "recovery lost work to the damage and did not say so", remedy)
        }
        Invariant::Idempotence => Cause::unknown(),
        _ if suspect.violation.breach == Breach::AfterResume => Cause::unknown(),
        _ => Cause::new(
            "undetected-damage",
            "recovery took damaged data as good",
            "store a checksum, and check it on load",
        ),
    };
    let place = match damage {
        Damage::Chosen(index) => format!("damage {}", index + 1),
        _ => names.pattern(path.unwrap_or_default()),
    };
    Cause { place, ..cause }
}

/// A run that hung, kept retrying or crashed.
pub(super) fn of_conduct(trace: &Trace, places: &Places) -> Cause {
    let Some(failed) = first_failure(&trace.events) else { return Cause::unknown() };
    let call = places.call(failed);
    let refusals = trace.events.iter().filter(|event| matches!(event.op, Op::Refused { .. })).count();
    let remedy = "give up after a few tries, and report the error";
    let cause = match trace.events.last().map(|event| &event.op) {
        Some(Op::Exit { .. } | Op::ClientExit { .. }) => {
            Cause::new("crash-on-error", format!("it crashed after {call} failed"), "return the error")
        }
        _ if refusals >= RETRIES_THAT_SHOW_A_LOOP => {
            Cause::new("endless-retry", format!("after {call} failed, it kept trying on a full disk"), remedy)
        }
        _ => Cause::new("hang-after-error", format!("it never ended after {call} failed"), "report the error, and end"),
    };
    cause.at(failed, places)
}

/// What is known of one failure.
pub(super) struct Facts<'a> {
    pub(super) suspect: &'a Suspect,
    pub(super) shrunk: &'a Shrunk,
    pub(super) trace: &'a Trace,
    pub(super) places: &'a Places,
    /// Whether the scenario itself damages every state, so that no call need be to blame.
    pub(super) is_damaged: bool,
}

impl Facts<'_> {
    pub(super) fn cause(&self) -> Cause {
        let Shrunk { crash, lost, given_up, model, .. } = self.shrunk;
        let failed = self.unrepaired_failure();
        let needed = lost.iter().find(|(event, _)| !given_up.contains(event));
        let last = crash.point.checked_sub(1);
        match (needed, failed) {
            (Some((event, Fate::Lost)), _) if Some(*event) == last => self.with_nothing_lost(last),
            (Some((event, _)), _) if *model == Model::Kill || Some(*event) == last => self.not_atomic(*event, true),
            (Some((event, fate)), _) => match failed.filter(|failed| self.was_to_sync(*failed, *event, *fate)) {
                Some(failed) => self.mishandled(failed),
                None => self.missing_sync(*event, *fate),
            },
            (None, Some(failed)) if self.claims_success(failed) || self.went_on(failed) => self.mishandled(failed),
            (None, _) => self.with_nothing_lost(last),
        }
    }

    /// The failed call, passing over a short write that the program went on with.
    fn unrepaired_failure(&self) -> Option<usize> {
        let events = &self.trace.events[..self.suspect.witness.last().1.point(self.trace)];
        let mut failures = (0..events.len()).filter(|index| is_failure(&events[*index]));
        let first = failures.next()?;
        let is_short = matches!(events[first].op, Op::Refused { errno: None, .. });
        let next = failures.next().filter(|next| is_short && self.places.of[*next] == self.places.of[first]);
        Some(next.unwrap_or(first))
    }

    /// Whether the next thing that the program said after an event was that all is well.
    fn claims_success(&self, after: usize) -> bool {
        let said = self.trace.events[after..].iter().find_map(|event| match &event.op {
            Op::Mark(mark) if matches!(mark.kind, MarkKind::Begin | MarkKind::Step) => None,
            Op::Mark(mark) => Some(mark.kind == MarkKind::Ack),
            Op::Exit { success } | Op::ClientExit { success } => Some(*success),
            _ => None,
        });
        said == Some(true)
    }

    /// Whether the state turned wrong only with something that came after a failed call.
    fn went_on(&self, failed: usize) -> bool {
        let is_short = matches!(self.trace.events[failed].op, Op::Refused { errno: None, .. });
        self.shrunk.crash.point > failed + 1 + usize::from(is_short)
    }

    fn was_to_sync(&self, failed: usize, lost: usize, fate: Fate) -> bool {
        let Op::SyncFailed { target, began } = self.trace.events[failed].op else { return false };
        let synced = match target {
            SyncTarget::Everything => return lost < began,
            SyncTarget::Full(inode) | SyncTarget::Data(inode) | SyncTarget::Range { inode, .. } => inode,
        };
        lost < began && fix::holder(&self.trace.events[lost].op, fate == Fate::Partial) == Some(synced)
    }

    fn mishandled(&self, failed: usize) -> Cause {
        let Self { trace, places, .. } = self;
        let call = places.call(failed);
        let later = || (failed + 1..self.shrunk.crash.point).map(|event| (event, &trace.events[event].op));
        let retry = match &trace.events[failed].op {
            Op::SyncFailed { target, .. } => {
                later().find(|(_, op)| matches!(op, Op::Sync { target: again, .. } if again == target))
            }
            _ => None,
        };
        let cause = match (&trace.events[failed].op, retry) {
            (_, Some((again, _))) if !self.shrunk.given_up.is_empty() => Cause::new(
                "retried-sync",
                format!("{call} failed and dropped its data, so {} succeeded without writing it", places.call(again)),
                "after a failed sync, write the data again or report the failure",
            ),
            (Op::Refused { errno: None, .. }, _) if self.was_finished(failed) => return Cause::unknown(),
            _ if !self.claims_success(failed) => Cause::new(
                "unsafe-error-path",
                format!("{call} failed, and the program went on to {}", places.call(self.shrunk.crash.point - 1)),
                "after an error, leave the saved state as it was, and build nothing on the failed call",
            ),
            (Op::Refused { errno: None, .. }, _) => Cause::new(
                "short-write",
                format!("{call} wrote only a part, and success was reported all the same"),
                "write in a loop until every byte is written",
            ),
            (Op::Refused { call: refused, .. }, _) if refused.kind == CallKind::Read => Cause::new(
                "ignored-error",
                format!("{call} failed, and recovery went on without what it would have read"),
                "start afresh only if the file does not exist, and refuse on any other error",
            ),
            _ => Cause::new(
                "ignored-error",
                format!("{call} failed, and success was reported all the same"),
                format!("check the result of {call}; if it failed, stop and report that"),
            ),
        };
        cause.at(failed, places)
    }

    /// Whether the very next write to the file was the rest of a short one.
    fn was_finished(&self, short: usize) -> bool {
        let Op::Refused { call, .. } = &self.trace.events[short].op else { return false };
        let mut writes = self.trace.events[short..].iter().filter_map(|event| match &event.op {
            Op::Write { inode, offset, data, .. } => Some((*inode, *offset, data.len() as u64)),
            _ => None,
        });
        let Some((file, offset, written)) = writes.next() else { return false };
        writes.find(|(inode, ..)| *inode == file) == Some((file, offset + written, call.bytes.saturating_sub(written)))
    }

    fn missing_sync(&self, lost: usize, fate: Fate) -> Cause {
        let Self { trace, places, .. } = self;
        let barrier = self.shrunk.crash.point - 1;
        let from = self.suspect.witness.first_point();
        let Some(syncs) = Syncs::plan(trace, places, (lost, fate), barrier, from) else { return Cause::unknown() };
        let anchor = syncs.anchor;
        let path = trace.tree_at(anchor + 1).path_of(syncs.holder).map(|path| path.to_string_lossy().into_owned());
        let is_file = places.of[lost].verb == WRITE;
        let (name, what) = match path {
            _ if is_file => ("missing-file-sync", format!("{:?}", places.described[anchor].path)),
            Some(path) if !path.is_empty() => ("missing-dir-sync", format!("the directory {path:?}")),
            Some(_) => ("missing-dir-sync", "the directory \".\"".to_owned()),
            None => ("missing-dir-sync", "its directory".to_owned()),
        };
        let why = match self.suspect.violation.breach == Breach::Overdue {
            true => format!("{} was not synced within the RPO", places.call(lost)),
            false => format!("{} was not synced before {}", places.call(lost), places.call(barrier)),
        };
        let remedy = match anchor < from {
            true => format!("fsync {what} in recovery, before it acts on what it finds"),
            false => format!("fsync {what} after {}", places.number(anchor)),
        };
        Cause { syncs: Some(syncs), ..Cause::new(name, why, remedy) }.at(anchor, places)
    }

    fn with_nothing_lost(&self, last: Option<usize>) -> Cause {
        let violation = &self.suspect.violation;
        let Some(last) = last.filter(|_| !self.is_damaged) else { return Cause::unknown() };
        match violation.invariant {
            Invariant::Idempotence => Cause::new(
                "unrepeatable-recovery",
                "recovery changes the tree so that the next recovery differs",
                "make recovery record that it has done a step in the same commit as the step",
            ),
            Invariant::Duplication if violation.breach == Breach::AfterResume => Cause::new(
                "unsafe-retry",
                "the retry applies an operation that had already landed",
                "store each operation's id in the same commit as its effect, and skip an id that is there",
            ),
            Invariant::Ephemeral | Invariant::Phantom => Cause::unknown(),
            _ if self.shrunk.is_new_tree => self.not_atomic(last, false),
            Invariant::Durability if self.shrunk.given_up.is_empty() => Cause::new(
                "early-ack",
                "the operation was acknowledged, and its change had not been written in time",
                "write and sync the change before acknowledging it, or within its class's RPO",
            ),
            _ => Cause::unknown(),
        }
    }

    fn not_atomic(&self, event: usize, is_torn: bool) -> Cause {
        const REPLACE: &str = "write a new file, sync it, rename it over the old one, and sync the directory";
        let Self { trace, places, .. } = self;
        let remedy = match &trace.events[event].op {
            Op::Write { inode, offset, .. }
                if trace.tree_at(event).file(*inode).is_some_and(|file| (1..=*offset).contains(&file.len())) =>
            {
                "let recovery tolerate a torn tail: give each record a checksum, and drop a last one that fails it"
            }
            Op::Write { .. } | Op::Resize { .. } | Op::Create { .. } => REPLACE,
            _ => "commit with one rename, or let recovery finish or undo a change that is half done",
        };
        let call = places.call(event);
        let why = match is_torn {
            true => format!("{call} can land in part, which no sync can prevent"),
            false => format!("the state is wrong as soon as {call} is done, which no sync can prevent"),
        };
        Cause { at: Some(event), place: places.of[event].path.clone(), ..Cause::new(NOT_ATOMIC, why, remedy) }
    }
}
