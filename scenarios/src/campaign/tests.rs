use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use faultfs::{File, Kind, Metadata, OpenOptions};
use lastwrite::reports::Verdict;

use super::*;

/// Leaves out the directory sync that follows a rename.
struct Careless(Arc<dyn Fs>, AtomicBool);

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> io::Result<$result> { self.0.$name($($argument),*) })*
    };
}

impl Fs for Careless {
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.1.store(true, Ordering::Relaxed);
        self.0.rename(from, to)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        if self.1.swap(false, Ordering::Relaxed) { Ok(()) } else { self.0.sync_dir(path) }
    }

    forward! {
        open(path: &Path, options: OpenOptions) -> Box<dyn File>;
        create_dir(path: &Path) -> ();
        remove_file(path: &Path) -> ();
        remove_dir(path: &Path) -> ();
        exchange(first: &Path, second: &Path) -> ();
        hard_link(existing: &Path, new: &Path) -> ();
        symlink(target: &Path, link: &Path) -> ();
        set_mode(path: &Path, mode: u32) -> ();
        sync_fs() -> ();
        kind(path: &Path) -> Kind;
        metadata(path: &Path) -> Metadata;
        read_dir(path: &Path) -> Vec<OsString>;
        read_link(path: &Path) -> PathBuf;
    }
}

#[test]
fn only_a_power_cut_shows_a_pointer_switch_that_is_not_synced() {
    let careless = |fs: &Arc<dyn Fs>| -> Arc<dyn Fs> { Arc::new(Careless(Arc::clone(fs), false.into())) };
    let scenario = row("equip", equip, 1).workload(move |fs, ops| play(&careless(fs), ops, "equip", equip, 1));
    let report = scenario.faults([Fault::Sigkill, Fault::Posix]).run().unwrap();
    assert_eq!((report.faults[0].verdict, report.faults[0].steps.len()), (Verdict::Pass, 8));
    assert_eq!(report.faults[1].findings[0].invariant, "durability");
}
