//! A workload in which the judge has the most to do: eight clients always have an operation under way.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use faultfs::{Fs, FsExt};
use lastwrite::{Builder, Fault, Observation, Ops};

const CLIENTS: u64 = 8;
/// Fewer than the clients, so that operations which overlap write the same key.
const KEYS: u64 = 5;
/// Holds how many operations are committed. It lies in one sector, so it is safe to overwrite.
const COUNTER: &str = "counter";
/// Each state of a ledger of ids lists the history so far, so their number is fixed.
pub const STATES_OF_IDS: usize = 100;

/// Recovery gives each key's value, and every state is judged.
pub fn values(operations: u64) -> Builder<Arc<dyn Fs>> {
    clients(operations, true).max_states(operations as usize * 10).recover(|fs| {
        let last = committed(fs)?;
        let latest = last.saturating_sub(KEYS) + 1..=last;
        io::Result::Ok(latest.fold(Observation::new(), |seen, id| seen.value(id % KEYS, id)))
    })
}

/// Recovery lists every operation that it has.
pub fn ids(operations: u64) -> Builder<Arc<dyn Fs>> {
    let recover = |fs: &Arc<dyn Fs>| committed(fs).map(|last| Observation::new().have(1..=last));
    clients(operations, false).max_states(STATES_OF_IDS).recover(recover)
}

fn clients(operations: u64, has_keys: bool) -> Builder<Arc<dyn Fs>> {
    let workload = move |fs: &Arc<dyn Fs>, ops: &Ops| {
        let begin = |id: u64| if has_keys { ops.op(id).put(id % KEYS, id) } else { ops.op(id) }.begin();
        let mut waiting: VecDeque<_> = (1..CLIENTS.min(operations + 1)).map(begin).collect();
        let file = fs.create(COUNTER)?;
        for id in 1..=operations {
            waiting.extend(Some(id + CLIENTS - 1).filter(|next| *next <= operations).map(begin));
            file.write_at(&id.to_le_bytes(), 0)?;
            file.sync_all()?;
            waiting.pop_front().expect("it has begun").ack();
        }
        io::Result::Ok(())
    };
    lastwrite::fs_scenario("clients").setup(|fs| fs.create(COUNTER).map(drop)).workload(workload).faults([Fault::Posix])
}

fn committed(fs: &dyn Fs) -> io::Result<u64> {
    Ok(fs.read(COUNTER)?.first_chunk().copied().map_or(0, u64::from_le_bytes))
}
