//! A server under test, run beside each of its clients by the same tracer, so that both are in one trace.
//!
//! The client is the run's first process. It starts as a shell that polls the probe and then becomes the client, so a
//! timeout, Ctrl-C or the client's end stops the server by the same path that stops any run.

use std::ffi::{CString, OsString};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use nix::sys::prctl::set_child_subreaper;

use super::Exit;
use super::command::c_string;
use super::kernel::Tracee;
use super::kernel::child::{self, Setup};
use super::run::forbidden;
use super::streams::Stream;
use crate::error::{Error, Result};

const SHELL: &str = "/bin/sh";
/// Takes the probe, then the client. A probe that cannot be run at all is not tried again.
const AWAIT_READY: &str = r#"until /bin/sh -c "$1" >&2; do
case $? in 126 | 127) exit 127 ;; esac
sleep 0.02 || exit 127
done
shift
exec "$@""#;

/// Shell commands that run a server, and that succeed once it is ready.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Service<'a> {
    pub(crate) server: &'a str,
    pub(crate) ready: Option<&'a str>,
}

/// What became of a client's server.
#[derive(Debug)]
pub(crate) struct Served {
    pub(crate) was_ready: bool,
    /// How it ended, if it did so before it was killed.
    pub(crate) exit: Option<Exit>,
    /// Its standard output and error.
    pub(crate) log: Vec<u8>,
}

/// The same while the run lasts.
pub(super) struct Status {
    pub(super) ready: OnceLock<()>,
    pub(super) exit: OnceLock<Exit>,
    pub(super) log: Stream,
}

impl Status {
    pub(super) fn new(log: Stream) -> Self {
        Self { ready: OnceLock::new(), exit: OnceLock::new(), log }
    }

    pub(super) fn finish(&self) -> Result<Served> {
        Ok(Served { was_ready: self.ready.get().is_some(), exit: self.exit.get().copied(), log: self.log.take()? })
    }
}

impl Service<'_> {
    /// The path and arguments of the process that waits for the server and then becomes the client.
    pub(super) fn client(&self, words: &[OsString]) -> Result<(CString, Vec<CString>)> {
        let waiting = ["sh", "-c", AWAIT_READY, "lastwrite", self.ready.unwrap_or(":")].map(c_string);
        Ok((c_string(SHELL)?, waiting.into_iter().chain(words.iter().map(c_string)).collect::<Result<_>>()?))
    }

    /// Starts the server as its client was started, traced by this thread. It is gone when this returns.
    pub(super) fn start<T>(
        &self,
        client: Setup<'_>,
        variables: &[CString],
        status: &Status,
        follow: impl FnOnce(Tracee) -> Result<T>,
    ) -> Result<T> {
        let arguments = ["sh", "-c", self.server].map(c_string).into_iter().collect::<Result<Vec<_>>>()?;
        // Orphans then come to this process, which waits for them. Left to init, a killed server could linger as a
        // zombie, and its successor would take the process id in its lock file for a live one.
        set_child_subreaper(true).map_err(Error::cannot("adopt a server's processes"))?;
        let (gate, their_gate) = UnixStream::pair().map_err(Error::cannot("start the server"))?;
        let log = status.log.writer.as_raw_fd();
        let setup = Setup { standard: [client.standard[0], log, log], gate: their_gate.as_raw_fd(), ..client };
        let followed = child::spawn(setup, gate.as_raw_fd(), (&c_string(SHELL)?, &arguments, variables), |server| {
            server.seize().map_err(|errno| forbidden("ptrace", errno))?;
            (&gate).write_all(&[0]).map_err(Error::cannot("start the server"))?;
            follow(server)
        });
        let followed = followed.map_err(Error::cannot("start the server"))?;
        child::failure(&gate).map_or(followed, |(_, errno)| Err(Error::cannot("start the server")(errno)))
    }
}
