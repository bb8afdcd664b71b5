//! What a run prints and sends. Any thread may drain a stream, so that a program never waits long on a full one.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::stat::fstat;
use nix::sys::termios::{self, SetArg, SpecialCharacterIndices};

use crate::error::{Error, Result};
use crate::resolve::identity;
use crate::server::ServerStatus;
use crate::zygote::Message;
use crate::{Program, Sandbox};

pub(crate) struct Stream {
    name: &'static str,
    limit_bytes: usize,
    pub(crate) reader: File,
    pub(crate) writer: OwnedFd,
    /// The device and inode of the writing end, however a program came by it.
    pub(crate) identity: (u64, u64),
    bytes: Mutex<Vec<u8>>,
}

pub(crate) struct Streams {
    pub(crate) stdout: Stream,
    pub(crate) stderr: Stream,
    /// Only a call has this.
    pub(crate) messages: Option<Stream>,
    /// Only a client has this.
    pub(crate) server: Option<ServerStatus>,
}

impl Streams {
    pub(crate) fn new(on_terminal: bool, program: Program<'_>, sandbox: &Sandbox) -> Result<Self> {
        let limits = sandbox.limits;
        let pipe = || {
            let (reader, writer) = io::pipe().map_err(Error::cannot("make a pipe"))?;
            Ok((reader.into(), writer.into()))
        };
        let stdout = match on_terminal {
            true => terminal().map_err(Error::cannot("open a pseudo-terminal (is /dev/pts mounted?)"))?,
            false => pipe()?,
        };
        let messages = || Stream::new("marks and results", limits.recorded_bytes as usize, pipe()?);
        let log = || Stream::new("a server's output", limits.output_bytes, pipe()?).map(ServerStatus::new);
        let streams = Self {
            stdout: Stream::new("standard output", limits.output_bytes, stdout)?,
            stderr: Stream::new("standard error", limits.output_bytes, pipe()?)?,
            messages: matches!(program, Program::Call(_)).then(messages).transpose()?,
            server: matches!(program, Program::Client(..)).then(log).transpose()?,
        };
        // Only its owner can open one again, as `>/dev/stderr` does.
        if let Some(user) = &sandbox.environment.user {
            let given = streams.all().try_for_each(|stream| user.give(&stream.writer));
            given.map_err(Error::cannot("hand a program's output to its user"))?;
        }
        Ok(streams)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Stream> {
        [&self.stdout, &self.stderr]
            .into_iter()
            .chain(&self.messages)
            .chain(self.server.as_ref().map(|server| &server.log))
    }
}

/// Both ends of a terminal that passes bytes through unchanged, and where a read finds the end of input at once.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let slave = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(ptsname_r(&master)?)?;
    let mut settings = termios::tcgetattr(&slave)?;
    termios::cfmakeraw(&mut settings);
    settings.control_chars[SpecialCharacterIndices::VMIN as usize] = 0;
    termios::tcsetattr(&slave, SetArg::TCSANOW, &settings)?;
    Ok((master.into(), slave.into()))
}

impl Stream {
    fn new(name: &'static str, limit_bytes: usize, (reader, writer): (OwnedFd, OwnedFd)) -> Result<Self> {
        let stat = fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).and_then(|_| fstat(&writer));
        let identity = identity(&stat.map_err(Error::cannot("set up a program's output"))?);
        Ok(Self { name, limit_bytes, reader: reader.into(), writer, identity, bytes: Mutex::default() })
    }

    /// All that has been written so far.
    pub(crate) fn drain(&self) -> Result<MutexGuard<'_, Vec<u8>>> {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let room = (self.limit_bytes + 1).saturating_sub(bytes.len());
        // This always ends in an error, which says that there is no more for now.
        let _ = (&self.reader).take(room as u64).read_to_end(&mut bytes);
        if bytes.len() > self.limit_bytes {
            return Err(Error::OutputLimit { stream: self.name, limit_bytes: self.limit_bytes });
        }
        Ok(bytes)
    }

    pub(crate) fn take(&self) -> Result<Vec<u8>> {
        Ok(std::mem::take(&mut *self.drain()?))
    }
}

/// The message that starts at `*read`, if all of it has come. Moves `read` past it.
pub(crate) fn next_message(bytes: &[u8], read: &mut usize) -> Result<Option<Message>> {
    let Some((length, rest)) = bytes[*read..].split_first_chunk() else { return Ok(None) };
    let Some(body) = rest.get(..u64::from_le_bytes(*length) as usize) else { return Ok(None) };
    *read += length.len() + body.len();
    postcard::from_bytes(body).map(Some).map_err(|source| Error::BadMessage { source })
}
