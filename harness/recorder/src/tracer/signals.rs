//! Signals that a program ignores. The kernel drops those at once unless the program is traced; then they wake it, and
//! a call such as `epoll_wait` fails with `EINTR`. Such a call is started again.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::calls::NATIVE_ARCH;
use crate::kernel::{Entered, Stop, Tracee};

const INTERRUPTED: i64 = -(libc::EINTR as i64);
/// The kernel's own result for "start the call again, or give `EINTR` if a handler runs first".
const RESTART_UNLESS_HANDLED: i64 = -514;
const EPOLL_WAIT: i64 = if cfg!(target_arch = "x86_64") { 232 } else { -1 };

#[derive(Default)]
pub(super) struct Restarts {
    /// The calls with a timeout that have been started again. Each start waits the whole timeout anew, so they are
    /// followed, or a steady stream of signals would keep them from ever timing out.
    followed: HashMap<Tracee, Restart>,
    /// The threads that a signal has stopped, which interrupts these calls with no tracer too.
    suspended: HashSet<Tracee>,
}

struct Restart {
    since: Instant,
    /// Whether the next call that it enters is this one again.
    is_due: bool,
}

impl Restarts {
    /// Lets a tracee go on if its stop is part of a restart, and says whether it was.
    pub(super) fn take(&mut self, tracee: Tracee, stop: Stop) -> bool {
        let earlier = if self.followed.is_empty() { None } else { self.followed.remove(&tracee) };
        let followed = match (stop, earlier) {
            (Stop::Suspended, _) => {
                self.suspended.insert(tracee);
                return false;
            }
            (Stop::Other | Stop::Ended(_), _) if self.suspended.remove(&tracee) => return false,
            // `SIGCONT` first wakes every thread with a stop of the other kind, where its call is seen to.
            (Stop::Signal(libc::SIGCONT), None) => return false,
            (Stop::Signal(_) | Stop::Other, earlier) => {
                let signal = if let Stop::Signal(signal) = stop { Some(signal) } else { None };
                let Some(call) = interrupted(tracee, signal, earlier.is_some()) else { return false };
                let (since, timeout) = (earlier.map_or_else(Instant::now, |it| it.since), timeout(tracee, &call));
                let timed_out = timeout.filter(|(limit, _)| since.elapsed() >= *limit).map(|(_, result)| result);
                tracee.set_result(timed_out.unwrap_or(RESTART_UNLESS_HANDLED));
                (timeout.is_some() && timed_out.is_none()).then_some(Restart { since, is_due: true })
            }
            // A followed thread stops like this on its way into a call as well as out of it.
            (Stop::Leaving, Some(Restart { since, is_due })) => {
                let goes_on = tracee.result().map_or(is_due, |result| result == INTERRUPTED);
                goes_on.then_some(Restart { since, is_due: false })
            }
            _ => return false,
        };
        match followed {
            Some(restart) => {
                self.followed.insert(tracee, restart);
                tracee.finish_call();
            }
            None => tracee.resume(0),
        }
        true
    }
}

/// The call that a signal has interrupted, if the program ignores that signal or there is none.
fn interrupted(tracee: Tracee, signal: Option<i32>, is_followed: bool) -> Option<Entered> {
    let (call, result) = tracee.returning()?;
    let was_interrupted = result == INTERRUPTED || (is_followed && result == RESTART_UNLESS_HANDLED);
    // `close` has done its work whatever it says.
    if !was_interrupted || call.arch != NATIVE_ARCH || call.number == libc::SYS_close {
        return None;
    }
    let Some(signal) = signal else { return Some(call) };
    let has = |set| u64::from_str_radix(&tracee.status(set)?, 16).ok().map(|set| set >> (signal - 1) & 1 == 1);
    let is_ignored_by_default = matches!(signal, libc::SIGCHLD | libc::SIGCONT | libc::SIGURG | libc::SIGWINCH);
    (has("SigIgn")? || (is_ignored_by_default && !has("SigCgt")?)).then_some(call)
}

/// How long a call waits, and its result after that.
fn timeout(tracee: Tracee, call: &Entered) -> Option<(Duration, i64)> {
    let time = |index: usize| {
        let words = tracee.words(call.arguments[index], 2).ok()?;
        Some(Duration::from_secs(words[0]).saturating_add(Duration::from_nanos(words[1])))
    };
    let again = -i64::from(libc::EAGAIN);
    match call.number {
        EPOLL_WAIT | libc::SYS_epoll_pwait => {
            Some((Duration::from_millis((call.arguments[3] as i32).try_into().ok()?), 0))
        }
        libc::SYS_epoll_pwait2 => Some((time(3)?, 0)),
        libc::SYS_rt_sigtimedwait => Some((time(2)?, again)),
        libc::SYS_semtimedop => Some((time(3)?, again)),
        _ => None,
    }
}
