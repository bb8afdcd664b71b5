//! What a tracer does beside a server: it notes when that is ready or gone, and holds its syncs.
//!
//! A sync that took no time would be in the trace before the `ACK` of a client that was answered too early. So it
//! returns, and counts, only once everything else has come to rest.

use std::time::{Duration, Instant};

use faultfs::engine::Event;
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getsid};

use super::Tracer;
use crate::Exit;
use crate::error::Result;
use crate::kernel::Tracee;
use crate::server::ServerStatus;
use crate::streams::Stream;

const SHORTEST_HOLD: Duration = Duration::from_millis(5);
const LONGEST_HOLD: Duration = Duration::from_millis(50);
/// A look at every thread is no snapshot, so rest is believed only when two looks this far apart agree.
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
/// How long a daemon may take to show itself after the command that started it has ended.
const DAEMON_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Serving<'run> {
    /// The server's command, until it ends.
    server: Option<Tracee>,
    status: &'run ServerStatus,
    /// Has the probe's output until the client starts.
    stderr: &'run Stream,
    has_probed: bool,
    /// When the server's command last had a process, if it ended well before it was ready.
    last_seen: Option<Instant>,
    held: Vec<Held>,
    /// A tracee that ends before its parent stays a zombie until that, or whoever adopts it, waits for it.
    ended: Vec<Tracee>,
    /// When the next look is due, and whether the last one found rest.
    look: (Instant, bool),
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        for tracee in &self.ended {
            // The id may be another run's tracee by now, whose stops are not for this thread to take.
            let status = std::fs::read(format!("/proc/{}/status", tracee.0)).unwrap_or_default();
            let says = |line: &str| memchr::memmem::find(&status, line.as_bytes()).is_some();
            if says("\nState:\tZ") && says("\nTracerPid:\t0\n") {
                let _ = waitpid(Pid::from_raw(tracee.0), Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL));
            }
        }
    }
}

/// A thread whose sync has not returned yet.
struct Held {
    tracee: Tracee,
    since: Instant,
    syncs: Vec<Event>,
}

impl<'run> Tracer<'run, '_, '_> {
    /// Makes the first process a client of `server`.
    pub(crate) fn beside(mut self, server: Tracee, status: &'run ServerStatus, stderr: &'run Stream) -> Self {
        self.live.insert(server);
        let (server, look) = (Some(server), (Instant::now(), false));
        self.serving = Some(Serving {
            server,
            status,
            stderr,
            has_probed: false,
            last_seen: None,
            held: Vec::new(),
            ended: Vec::new(),
            look,
        });
        self
    }

    /// The first process has run a program: at first the shell that probes, and then the client.
    pub(super) fn client_executed(&mut self) -> Result<()> {
        let Some(serving) = self.serving.as_mut().filter(|_| !self.killing) else { return Ok(()) };
        if std::mem::replace(&mut serving.has_probed, true) && serving.status.ready.set(()).is_ok() {
            serving.stderr.take()?;
            self.recorder.iter_mut().for_each(|recorder| recorder.hold_syncs());
        }
        Ok(())
    }

    /// Ends the run if the client has ended, or if the server has before it was ready.
    pub(super) fn ended_beside_server(&mut self, tracee: Tracee, exit: Exit) {
        self.serving.iter_mut().for_each(|serving| serving.ended.push(tracee));
        let Some(serving) = self.serving.as_mut().filter(|_| !self.killing) else { return };
        let status = serving.status;
        // The client leads a session, so whatever is outside it came from the server's command.
        let session = Pid::from_raw(self.first.0);
        let has_server = || self.live.iter().any(|other| getsid(Some(Pid::from_raw(other.0))) != Ok(session));
        let is_ready = status.ready.get().is_some();
        if serving.server.take_if(|server| *server == tracee).is_some() {
            match exit {
                Exit::Code(0) => serving.last_seen = Some(Instant::now()),
                _ => _ = status.exit.set(exit),
            }
        }
        if let Some(last_seen) = serving.last_seen.as_mut().filter(|_| !is_ready) {
            if has_server() {
                *last_seen = Instant::now();
            } else if last_seen.elapsed() > DAEMON_PATIENCE {
                let _ = status.exit.set(Exit::Code(0));
            }
        }
        let refusal = status.exit.get().copied().filter(|_| !is_ready);
        if let Some(exit) = refusal.or((tracee == self.first).then_some(exit)) {
            if let Some(recorder) = self.recorder.as_mut().filter(|_| !is_ready || has_server()) {
                recorder.server_was_stopped(is_ready);
            }
            if let Some(recorder) = self.recorder.as_mut().filter(|_| is_ready) {
                let is_clients = |other: &Tracee| getsid(Some(Pid::from_raw(other.0))) == Ok(session);
                recorder.left_running(self.live.iter().copied().filter(is_clients));
            }
            self.outcome = Some(Ok(exit));
            self.kill_all();
        }
    }

    /// Lets a call return, unless it is a sync to hold.
    pub(super) fn let_return(&mut self, tracee: Tracee) {
        let syncs = self.recorder.as_mut().map(|recorder| recorder.take_held_syncs()).unwrap_or_default();
        match self.serving.as_mut().filter(|_| !syncs.is_empty()) {
            Some(serving) => {
                serving.look.1 = false;
                serving.held.push(Held { tracee, since: Instant::now(), syncs });
            }
            None => self.resume_guarded(tracee),
        }
    }

    /// A sync in which its thread died has promised nothing.
    pub(super) fn forget_held(&mut self, tracee: Tracee) {
        self.serving.iter_mut().for_each(|serving| serving.held.retain(|held| held.tracee != tracee));
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.killing && self.serving.as_ref().is_some_and(|serving| !serving.held.is_empty())
    }

    /// Lets the syncs return that have been held for long enough.
    pub(super) fn release_due(&mut self) {
        let (true, Some(serving), Some(recorder)) = (self.is_holding(), &mut self.serving, &mut self.recorder) else {
            return;
        };
        let (now, (next_look, was_at_rest)) = (Instant::now(), serving.look);
        if now < next_look || now - serving.held[0].since < SHORTEST_HOLD {
            return;
        }
        let is_held = |tracee: &Tracee| serving.held.iter().any(|held| held.tracee == *tracee);
        let is_at_rest = self.live.iter().all(|tracee| is_held(tracee) || is_asleep(*tracee));
        serving.look = (Instant::now() + BETWEEN_LOOKS, is_at_rest);
        let hold = if is_at_rest && was_at_rest { SHORTEST_HOLD } else { LONGEST_HOLD };
        for held in serving.held.extract_if(.., |held| now - held.since >= hold) {
            recorder.syncs_returned(held.syncs);
            held.tracee.resume(0);
        }
    }
}

/// Whether a thread is neither running, nor about to, nor waiting for the tracer.
fn is_asleep(tracee: Tracee) -> bool {
    let stat = std::fs::read(format!("/proc/{0}/task/{0}/stat", tracee.0)).unwrap_or_default();
    let state = memchr::memrchr(b')', &stat).and_then(|name_end| stat.get(name_end + 2));
    !matches!(state, Some(b'R' | b'D' | b't'))
}
