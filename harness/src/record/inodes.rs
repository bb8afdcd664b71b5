//! A workload meets the setup's own files once, and after that copies, which have other inode numbers. This finds out
//! whether it minds them or stores them.

use std::collections::{BTreeSet, HashSet};

use faultfs::Trace;
use faultfs::engine::{Injector, Op};

use super::{starting_tree, workload};
use crate::evidence::{Ending, Recording};
use crate::scenario::{Job, Phase};
use crate::subject::Subject;
use crate::support::Result;

/// How much of what a run wrote is searched for numbers. In more, chance would find one.
const SEARCHED_BYTES: usize = 256 << 10;

/// Whether the workload succeeds on the files of a new setup, and then fails on a copy of them.
pub(super) fn fails_only_on_a_copy(job: &Job, subject: &dyn Subject) -> Result<bool> {
    let start = starting_tree(job, subject)?;
    let Some(own) = subject.mount_as_left(&start)? else { return Ok(false) };
    let succeeded = |recording: Recording| recording.ran.ending == Ending::Success;
    Ok(succeeded(own.record(Phase::Workload, Injector::default(), BTreeSet::new())?)
        && !succeeded(workload(subject, &start, Injector::default(), BTreeSet::new())?))
}

/// Whether a run wrote one of its inode `numbers`, and a second run on other numbers wrote one of those instead.
pub(crate) fn stores_inode_numbers(subject: &dyn Subject, trace: &Trace, numbers: &[u64]) -> Result<bool> {
    if numbers.is_empty() {
        return Ok(false);
    }
    let first = written_numbers(trace);
    let has_own = |numbers: &[u64], ours: &HashSet<u32>, theirs: &HashSet<u32>| {
        numbers.iter().any(|number| ours.contains(&(*number as u32)) && !theirs.contains(&(*number as u32)))
    };
    if !has_own(numbers, &first, &HashSet::new()) {
        return Ok(false);
    }
    // The mount after these two has new numbers.
    drop(subject.mount(&trace.start)?);
    drop(subject.mount_as_left(&trace.start)?);
    let again = workload(subject, &trace.start, Injector::default(), BTreeSet::new())?;
    let second = written_numbers(&again.trace);
    Ok(has_own(numbers, &first, &second) && has_own(&again.inode_numbers, &second, &first))
}

/// The low halves of all that a run's first writes could be, as decimal or binary numbers.
fn written_numbers(trace: &Trace) -> HashSet<u32> {
    let (mut numbers, mut left) = (HashSet::new(), SEARCHED_BYTES);
    for event in &trace.events {
        let Op::Write { data, .. } = &event.op else { continue };
        let data = &data[..data.len().min(left)];
        left -= data.len();
        let decimal = |digits: &[u8]| Some(str::from_utf8(digits).ok()?.parse::<u64>().ok()? as u32);
        numbers.extend(data.split(|byte| !byte.is_ascii_digit()).filter_map(decimal));
        let words = data.windows(4).filter_map(|word| <[u8; 4]>::try_from(word).ok());
        numbers.extend(words.flat_map(|word| [u32::from_le_bytes(word), u32::from_be_bytes(word)]));
    }
    numbers
}
