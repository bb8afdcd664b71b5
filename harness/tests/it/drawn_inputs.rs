//! A correct store passes whatever is drawn for it: an input that shows nothing spoils no run.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use faultfs::{Fs, FsExt};
use lastwrite::reports::Verdict;
use lastwrite::{Builder, Fault, Judge, Observation};
use proptest::collection::vec;
use proptest::option;

type Store = BTreeMap<u8, u8>;

static WAS_EMPTY: AtomicBool = AtomicBool::new(false);
static ENDED_EMPTY: AtomicBool = AtomicBool::new(false);

fn save(fs: &dyn Fs, store: &Store, syncs_name: bool) -> io::Result<()> {
    let mut file = fs.create("t")?;
    file.write_all(&Vec::from_iter(store.iter().flat_map(|(key, value)| [*key, *value])))?;
    file.sync_all()?;
    fs.rename(Path::new("t"), Path::new("store"))?;
    if syncs_name { fs.sync_dir(Path::new(".")) } else { Ok(()) }
}

fn load(fs: &dyn Fs) -> io::Result<Store> {
    Ok(fs.read("store")?.chunks(2).map(|pair| (pair[0], pair[1])).collect())
}

fn store(mode: Judge, syncs_name: bool) -> Builder<Arc<dyn Fs>> {
    let scenario = lastwrite::fs_scenario("drawn").faults([Fault::Posix]).setup(|fs| save(fs, &Store::new(), true));
    let scenario = scenario.workload_with(
        || vec((0..2u8, option::of(0..3u8)), 0..6),
        move |fs, ops, writes| {
            let mut store = Store::new();
            WAS_EMPTY.fetch_or(writes.is_empty(), Ordering::Relaxed);
            for (id, (key, value)) in writes.iter().enumerate() {
                let (operation, old) = match value {
                    Some(value) => (ops.op(id).put(key, value), store.insert(*key, *value)),
                    None => (ops.op(id).delete(key), store.remove(key)),
                };
                operation.run(|| save(fs, &store, syncs_name))?;
                ENDED_EMPTY.fetch_or(id + 1 == writes.len() && old.is_some() && store.is_empty(), Ordering::Relaxed);
            }
            io::Result::Ok(())
        },
    );
    let values = |store: Store| store.iter().fold(Observation::new(), |seen, (key, value)| seen.value(key, value));
    match mode {
        Judge::Ledger => scenario.recover(move |fs| load(fs).map(values)),
        _ => scenario.recover(|fs| load(fs)),
    }
}

fn passes_every_seed(mode: Judge) {
    for seed in 0..200 {
        let report = store(mode, true).seed(seed).run().unwrap();
        assert_eq!(report.verdict, Verdict::Pass, "seed {seed}: {:?}", report.reasons);
    }
    assert!(WAS_EMPTY.load(Ordering::Relaxed) && ENDED_EMPTY.load(Ordering::Relaxed));
    assert_eq!(store(mode, false).run().unwrap().verdict, Verdict::Fail);
}

#[test]
fn a_ledger_passes_every_seed() {
    passes_every_seed(Judge::Ledger);
}

#[test]
fn a_dump_passes_every_seed() {
    passes_every_seed(Judge::Dump);
}
