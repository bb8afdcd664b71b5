//! Runs real programs on a scratch directory: confined always, and recorded on request. No process outlives its run.

mod address;
mod calls;
mod command;
mod confine;
mod filter;
mod kernel;
mod record;
mod request;
mod resolve;
mod run;
mod server;
mod service;
mod streams;
#[cfg(test)]
mod tests;
mod tracer;
mod unwind;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use faultfs::engine::{Injector, Mark};
use faultfs::{Trace, Tree};
use serde::{Deserialize, Serialize};

use self::command::Variables;
pub(crate) use self::kernel::serve::{greeting, send, serve};
use self::record::Recorder;
use self::server::Server;
pub(crate) use self::service::{Served, Service};
use self::streams::Streams;
use crate::error::Result;
use crate::limits;
use crate::scratch::Scratch;
use crate::user::User;

/// What every program of one scenario runs with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    /// Added to this process's variables, beside `LASTWRITE_DIR`, `TMPDIR` and `PWD`.
    pub(crate) variables: Vec<(OsString, OsString)>,
    /// Absolute paths outside the scratch directory that may be written.
    pub(crate) allow_write: Vec<PathBuf>,
    /// Whether `HOME` and the XDG folders are on the simulated disk.
    pub(crate) home: bool,
    pub(crate) timeout: Duration,
    /// How to start this executable again so that it reaches [`serve`]. Needed for [`Program::Call`].
    pub(crate) relaunch: Option<Relaunch>,
    /// Whom commands run as, if not this process's user.
    pub(crate) user: Option<User>,
    /// Whether each run gets `LASTWRITE_PORT` and `LASTWRITE_SOCKETS`.
    pub(crate) has_server: bool,
}

/// The arguments and added variables with which this executable reaches [`serve`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Relaunch {
    pub(crate) arguments: Vec<OsString>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    /// Handed to the new process, which reads it with [`greeting`].
    pub(crate) greeting: Vec<u8>,
}

/// Something to run, with the simulated disk as its working directory and no standard input.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Program<'a> {
    /// A program and its arguments.
    Exec(&'a [OsString]),
    /// A request for the handler given to [`serve`], run in a child forked from that small process.
    Call(&'a [u8]),
    /// A program and its arguments, run once a server is ready. The server is killed when it ends.
    Client(Service<'a>, &'a [OsString]),
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// The injector said to kill it.
    Killed,
}

/// What a [`Program::Call`] tells the harness, on a descriptor of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    /// Takes its place in the trace, if there is one.
    Mark(Mark),
    /// From here on events happen at this many nanoseconds, whatever the real clock says.
    Clock(u64),
    /// How far a sync that takes time on that clock has come.
    Sync(faultfs::engine::SyncStage),
    /// The call's result.
    Reply(Vec<u8>),
}

/// A program that has ended, with all that it started.
#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) exit: Exit,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    /// The marks of a [`Program::Call`], in order.
    pub(crate) marks: Vec<Mark>,
    pub(crate) reply: Option<Vec<u8>>,
    /// What became of the server of a [`Program::Client`].
    pub(crate) served: Option<Served>,
}

/// How to record.
#[derive(Debug, Default)]
pub(crate) struct Recording {
    /// Asked before each call on the simulated disk, and after each `STEP`.
    pub(crate) injector: Injector,
    /// Whether a [`Program::Exec`] gets a pseudo-terminal as standard output, and its lines are read as marks.
    pub(crate) marks_on_stdout: bool,
    /// The indexes of the events whose source lines are wanted.
    pub(crate) lines: std::collections::BTreeSet<usize>,
}

/// A recorded run.
#[derive(Debug)]
pub(crate) struct Recorded {
    pub(crate) finished: Finished,
    /// Starts from the loaded tree, with its inode ids. Ends with `Op::Exit` unless killed or timed out.
    pub(crate) trace: Trace,
    pub(crate) injector: Injector,
    /// What the program left in the real directory.
    pub(crate) left: Tree,
    /// Calls that changed the disk in a way that a trace cannot hold, one sentence each.
    pub(crate) unmodelled: Vec<String>,
    /// Paths outside the scratch directory that it tried to write, each once.
    pub(crate) denied: Vec<PathBuf>,
}

/// The most that one run may do.
#[derive(Clone, Copy)]
struct Limits {
    recorded_bytes: u64,
    recorded_calls: usize,
    output_bytes: usize,
}

/// One worker's place to run programs. Any thread may use it, one at a time.
pub(crate) struct Sandbox {
    environment: Arc<Environment>,
    server: Option<Server>,
    scratch: Scratch,
    /// Holds the sockets where the path of `scratch` is too long to.
    sockets: Option<Scratch>,
    added_variables: Vec<(OsString, OsString)>,
    variables: Variables,
    limits: Limits,
    use_landlock: bool,
    landlock: confine::Rules,
}

impl Sandbox {
    pub(crate) fn new(environment: Arc<Environment>) -> Result<Self> {
        let user = environment.user.as_ref();
        let scratch = Scratch::of(user)?;
        let sockets = if environment.has_server { address::room_for_sockets(scratch.tmp(), user)? } else { None };
        let added_variables = command::added_variables(&environment, scratch.disk(), scratch.tmp());
        let variables = Variables::new(&added_variables)?;
        let limits = Limits {
            recorded_bytes: limits::RECORDED_BYTES,
            recorded_calls: limits::RECORDED_CALLS,
            output_bytes: limits::OUTPUT_BYTES,
        };
        Ok(Self {
            environment,
            server: None,
            scratch,
            sockets,
            added_variables,
            variables,
            limits,
            use_landlock: true,
            landlock: Default::default(),
        })
    }

    /// The simulated disk.
    pub(crate) fn dir(&self) -> &Path {
        self.scratch.disk()
    }

    /// Brings the disk to `tree`.
    pub(crate) fn load(&mut self, tree: &Tree) -> Result<()> {
        self.scratch.load(tree)
    }

    /// What is on the disk now.
    pub(crate) fn capture(&mut self) -> Result<Tree> {
        self.scratch.capture()
    }

    /// Runs a program on the disk as it stands, confined but not recorded, with an empty `TMPDIR`.
    pub(crate) fn run(&mut self, program: Program<'_>) -> Result<Finished> {
        let streams = Streams::new(false, program, self)?;
        let (exit, _) = self.execute(program, &streams, None)?;
        run::finish(exit, &streams)
    }

    /// Runs and records a program on the tree last loaded or captured, with an empty `TMPDIR`.
    pub(crate) fn record(&mut self, program: Program<'_>, recording: Recording) -> Result<Recorded> {
        let is_call = matches!(program, Program::Call(_));
        let streams = Streams::new(recording.marks_on_stdout && !is_call, program, self)?;
        let mut recorder = Recorder::new(&self.scratch, &streams, recording, self.limits)?;
        let (exit, denied) = self.execute(program, &streams, Some(&mut recorder))?;
        let (trace, injector, unmodelled) = recorder.finish(exit)?;
        let finished = run::finish(exit, &streams)?;
        Ok(Recorded { finished, trace, injector, left: self.scratch.capture()?, unmodelled, denied })
    }
}
