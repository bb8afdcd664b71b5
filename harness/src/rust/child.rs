//! Both ends of running a Rust scenario's closures in child processes.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;

use faultfs::engine::{Mark, SyncStage};
use faultfs::{Fs, RealFs};
use lastwrite_recorder::zygote::{self, Message};
use serde::{Deserialize, Serialize};

use super::{Closures, Input, Ops, Place, Sink};
use crate::observation::Observation;
use crate::subject::{Ending, Phase, panic_text};

/// Tells a relaunched executable which scenario to serve.
#[derive(Serialize, Deserialize)]
pub(crate) enum Greeting {
    /// The one of this name in the binary's suite.
    Suite(String),
    /// The one that a test runs after others, which gave these results, as JSON.
    Test(Arc<Vec<String>>),
}

impl Greeting {
    pub(crate) fn received() -> Option<Self> {
        postcard::from_bytes(zygote::greeting()?).ok()
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(self)
    }
}

pub(crate) fn request(phase: Phase, input: &Input) -> Vec<u8> {
    encode(&(phase, input))
}

pub(crate) fn reply(bytes: &[u8]) -> Option<Result<Observation, Ending>> {
    postcard::from_bytes(bytes).ok()
}

pub(crate) fn serve(closures: &Closures) -> ! {
    zygote::run(&|request, dir| {
        let (phase, input): (Phase, Input) = postcard::from_bytes(request).expect("the same executable wrote it");
        let reply = match panic::catch_unwind(AssertUnwindSafe(|| call(closures, phase, &input, dir))) {
            Ok(result) => result.map_err(|error| Ending::Refused(format!("failed: {error}"))),
            Err(payload) => Err(Ending::Crashed(format!("panicked: {}", panic_text(&*payload)))),
        };
        zygote::send(&Message::Reply(encode(&reply)));
        i32::from(reply.is_err())
    })
}

fn call(closures: &Closures, phase: Phase, input: &Input, dir: &Path) -> Result<Observation, String> {
    let ops = Ops::new(Arc::new(ToHarness));
    if !closures.over_fs {
        return closures.call(phase, Place::Dir(dir), &ops, input);
    }
    // Time is the same as in memory, where it only passes when the workload says so.
    ops.set_clock(0);
    let fs: Arc<dyn Fs> = Arc::new(RealFs::new(dir));
    closures.call(phase, Place::Fs(&fs), &ops, input)
}

/// Sends everything from a child process to the harness.
struct ToHarness;

impl Sink for ToHarness {
    fn mark(&self, mark: Mark) {
        zygote::send(&Message::Mark(mark));
    }

    fn set_clock(&self, now_ns: u64) {
        zygote::send(&Message::Clock(now_ns));
    }

    fn reach(&self, stage: SyncStage) {
        zygote::send(&Message::Sync(stage));
    }

    /// A child that hangs is killed instead.
    fn leave_if_abandoned(&self) {}
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data always encodes")
}
