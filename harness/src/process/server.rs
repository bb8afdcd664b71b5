//! The harness's side of a fork server. Forking the harness itself would be slow, and unsafe beside its threads.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use super::Relaunch;
use super::kernel::Tracee;
use super::kernel::serve::{MARKER, Order};
use super::run::TICK;
use crate::error::{Error, Result};
use crate::interrupt;

/// The least time that a server gets to answer, since a scenario's timeout is meant for the scenario's own code.
const PATIENCE: Duration = Duration::from_secs(60);
const SHOWN_STDERR_BYTES: u64 = 4096;

/// A running fork server, which ends when this is dropped or the harness dies.
pub(super) struct Server {
    process: Child,
    socket: UnixStream,
    stderr: File,
    patience: Duration,
}

impl Server {
    pub(super) fn start(relaunch: &Relaunch, timeout: Duration) -> Result<Self> {
        let mut server = Self::spawn(relaunch, timeout.max(PATIENCE))
            .map_err(Error::cannot("start this executable again to run the scenario's code"))?;
        server.ask(&relaunch.greeting, &[])?;
        Ok(server)
    }

    fn spawn(relaunch: &Relaunch, patience: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(patience))?;
        let stderr = tempfile::tempfile()?;
        let process = Command::new(std::env::current_exe()?)
            .args(&relaunch.arguments)
            .envs(relaunch.variables.iter().cloned())
            .env(MARKER, std::process::id().to_string())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(stderr.try_clone()?)
            // Ctrl-C is the harness's to handle.
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket, stderr, patience })
    }

    /// A new child, which waits at its gate.
    pub(super) fn fork(&mut self, order: &Order, descriptors: &[RawFd]) -> Result<Tracee> {
        let bytes = postcard::to_stdvec(order).map_err(|error| Error::Bug(error.to_string()))?;
        self.ask(&bytes, descriptors).map(Tracee)
    }

    fn ask(&mut self, bytes: &[u8], descriptors: &[RawFd]) -> Result<i32> {
        let length = (bytes.len() as u64).to_le_bytes();
        let rights = [ControlMessage::ScmRights(descriptors)];
        let sent =
            sendmsg::<()>(self.socket.as_raw_fd(), &[IoSlice::new(&length)], &rights, MsgFlags::MSG_NOSIGNAL, None);
        if sent.is_err() || self.socket.write_all(bytes).is_err() {
            return Err(self.lost("ended"));
        }
        let (asked, mut answer) = (Instant::now(), [0; 4]);
        loop {
            match self.socket.read(&mut answer) {
                Ok(4) => return Ok(i32::from_le_bytes(answer)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => return Err(self.lost("ended")),
            }
            interrupt::check()?;
            if asked.elapsed() > self.patience {
                return Err(self.lost("ran out of time"));
            }
        }
    }

    fn lost(&mut self, how: &str) -> Error {
        self.stop();
        let mut tail = Vec::new();
        let length = self.stderr.metadata().map_or(0, |metadata| metadata.len());
        let start = io::SeekFrom::Start(length.saturating_sub(SHOWN_STDERR_BYTES));
        let _ = self.stderr.seek(start).and_then(|_| self.stderr.read_to_end(&mut tail));
        let tail = String::from_utf8_lossy(&tail);
        let said = if tail.trim().is_empty() { String::new() } else { format!("\nIt printed:\n{}", tail.trim_end()) };
        Error::Usage(format!(
            "lastwrite started this executable again to run the scenario's code, and it {how} before it reached the \
             scenario. Make the code that leads up to the scenario do the same on every run.{said}"
        ))
    }

    fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
