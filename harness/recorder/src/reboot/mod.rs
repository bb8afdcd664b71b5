//! A machine that has started again, so that the process id in a stale lock belongs to another program.
//!
//! No unprivileged process can choose its id. Instead, every id that is not one of the run's own stands for one
//! harmless process: a call that names such an id, by number or under `/proc`, is turned to that process. So no signal
//! reaches a real stranger or the harness, and a replay needs to know no id.

mod copies;
mod listing;

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use faultfs::Tree;
use libc::*;
use nix::errno::Errno;

use self::copies::Copies;
use self::listing::Listing;
use crate::calls::Only;
use crate::error::{Error, Result};
use crate::kernel::{Entered, Tracee, with_none_borrowed};
use crate::resolve;
use crate::rewrite::Rewrite;
use crate::user::User;

/// The entries of `/proc`, other than processes, in which a reboot changes something.
const OF_MACHINE: [&[u8]; 3] = [b"sys", b"stat", b"uptime"];
/// Linux gives out no id from here on.
const ID_LIMIT: i32 = 1 << 22;
/// The unit of a process's start time, by which careful programs tell two holders of one id apart.
const START_TIME_UNIT: Duration = Duration::from_millis(10);

/// How a call can name a process.
#[derive(Clone, Copy)]
enum Naming {
    /// By its id, in the arguments with these numbers.
    Id(&'static [usize]),
    /// The same, to signal it or to get the means to.
    Signal(&'static [usize]),
    /// By a path in the first argument.
    Path,
    /// By a directory descriptor and a path.
    PathAt,
}

const NAMING: &[(i64, Naming)] = &[
    (SYS_kill, Naming::Signal(&[0])),
    (SYS_tkill, Naming::Signal(&[0])),
    (SYS_tgkill, Naming::Signal(&[0, 1])),
    (SYS_rt_sigqueueinfo, Naming::Signal(&[0])),
    (SYS_rt_tgsigqueueinfo, Naming::Signal(&[0, 1])),
    (SYS_pidfd_open, Naming::Signal(&[0])),
    (SYS_ptrace, Naming::Signal(&[1])),
    (SYS_getpgid, Naming::Id(&[0])),
    (SYS_getsid, Naming::Id(&[0])),
    (SYS_getpriority, Naming::Id(&[1])),
    (SYS_setpriority, Naming::Id(&[1])),
    (SYS_prlimit64, Naming::Id(&[0])),
    (SYS_sched_getscheduler, Naming::Id(&[0])),
    (SYS_sched_getparam, Naming::Id(&[0])),
    (SYS_sched_getaffinity, Naming::Id(&[0])),
    (SYS_process_vm_readv, Naming::Id(&[0])),
    (SYS_process_vm_writev, Naming::Id(&[0])),
    (SYS_openat, Naming::PathAt),
    (SYS_openat2, Naming::PathAt),
    (SYS_newfstatat, Naming::PathAt),
    (SYS_statx, Naming::PathAt),
    (SYS_faccessat, Naming::PathAt),
    (SYS_faccessat2, Naming::PathAt),
    (SYS_readlinkat, Naming::PathAt),
    (SYS_chdir, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (SYS_stat, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (SYS_lstat, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (SYS_access, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (SYS_readlink, Naming::Path),
];

/// The calls at which a program on such a machine has to stop.
pub(crate) fn watched_calls() -> impl Iterator<Item = (i64, Only)> {
    NAMING.iter().map(|(number, _)| *number).chain([SYS_getdents64]).map(|number| (number, Only::Always))
}

/// What a sandbox keeps to act as such a machine.
pub(crate) struct Reboot {
    /// Waits for its input to close, so that it ends with the harness.
    stand_in: Child,
    was_signalled: bool,
    /// The threads of every run since the reboot, living or not.
    pub(crate) own: HashSet<Tracee>,
    /// The id by which each thread last reached the stand-in's folder in `/proc`.
    last_named: HashMap<Tracee, i32>,
    copies: Copies,
    listing: Listing,
}

impl Reboot {
    /// Starts the machine again. `earlier` lends its process, if nothing has disturbed that.
    /// `tree` is what its disk holds, and `folder` is a place for files of its own.
    pub(crate) fn new(earlier: Option<Self>, tree: &Tree, folder: PathBuf, user: Option<&User>) -> Result<Self> {
        let (copies, listing) = (Copies::new(folder, user)?, Listing::new(tree));
        if let Some(mut earlier) = earlier.filter(|earlier| !earlier.was_signalled)
            && earlier.is_alive()
        {
            earlier.own.clear();
            earlier.last_named.clear();
            (earlier.copies, earlier.listing) = (copies, listing);
            return Ok(earlier);
        }
        let mut command = Command::new("cat");
        command.current_dir("/").process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        user.iter().for_each(|user| _ = command.uid(user.uid.as_raw()).gid(user.gid.as_raw()));
        std::thread::sleep(START_TIME_UNIT);
        let stand_in = with_none_borrowed(|| command.spawn());
        std::thread::sleep(START_TIME_UNIT);
        let stand_in = stand_in.map_err(Error::cannot("start `cat`, to hold the id of the crashed process"))?;
        Ok(Self { stand_in, was_signalled: false, own: HashSet::new(), last_named: HashMap::new(), copies, listing })
    }

    pub(crate) fn was_proc_listed(&self) -> bool {
        self.listing.was_read
    }

    /// The result of a call that is answered here, and so is not to run.
    pub(crate) fn answer(&mut self, tracee: Tracee, call: &Entered) -> Option<i64> {
        let lists_proc = call.number == SYS_getdents64 && is_proc(tracee, call.arguments[0] as i32);
        lists_proc.then(|| self.listing.answer(tracee, call)).flatten()
    }

    fn is_alive(&mut self) -> bool {
        matches!(self.stand_in.try_wait(), Ok(None))
    }

    /// Turns a call that names a stranger to the stand-in, or gives the error that the call is to get.
    pub(crate) fn redirect(&mut self, tracee: Tracee, call: &mut Entered, rewrite: &mut Rewrite) -> nix::Result<()> {
        let Some((_, naming)) = NAMING.iter().find(|(number, _)| *number == call.number) else { return Ok(()) };
        let (dir, index) = match *naming {
            Naming::Id(indexes) | Naming::Signal(indexes) => {
                for &index in indexes {
                    // A negative id names a group, and -1 every process.
                    let id = call.arguments[index] as i32;
                    if self.is_stranger(id.saturating_abs()) {
                        let stand_in = i64::from(self.stand_in(Errno::ESRCH)? * id.signum());
                        let only_asks = call.number == SYS_kill && call.arguments[1] as i32 == 0;
                        self.was_signalled |= matches!(naming, Naming::Signal(_)) && !only_asks;
                        rewrite.set_argument(tracee, call, index, stand_in as u64);
                    }
                }
                return Ok(());
            }
            Naming::Path => (AT_FDCWD, 0),
            Naming::PathAt => (call.arguments[0] as i32, 1),
        };
        let Ok(path) = tracee.string(call.arguments[index]) else { return Ok(()) };
        let other = self.other_path(tracee, dir, &path, opens(call.number))?;
        other.map_or(Ok(()), |other| rewrite.set_path(tracee, call, index, &other))
    }

    fn other_path(&mut self, tracee: Tracee, dir: i32, path: &[u8], opens: bool) -> nix::Result<Option<Vec<u8>>> {
        let names: Vec<_> = path.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b".")).collect();
        let names = match (path.starts_with(b"/"), &names[..]) {
            (true, [b"proc", names @ ..]) => names,
            (false, names @ [first, ..])
                if (number(first).is_some() || OF_MACHINE.contains(first)) && is_proc(tracee, dir) =>
            {
                names
            }
            (false, [name @ (b"stat" | b"status")]) if opens => return Ok(self.in_open_folder(tracee, dir, name)),
            _ => return Ok(None),
        };
        if opens && let Some(copy) = self.copies.of_machine(names) {
            return Ok(Some(copy.into_os_string().into_vec()));
        }
        // Programs read the entries of init to learn about the system, and no crashed process had its id.
        let Some(id) = names.first().and_then(|name| number(name)).filter(|id| *id != 1 && self.is_stranger(*id))
        else {
            return Ok(None);
        };
        let stand_in = self.stand_in(Errno::ENOENT)?;
        if opens
            && let [_, name] = names
            && let Some(copy) = self.copies.of_process(name, stand_in, id)
        {
            return Ok(Some(copy.into_os_string().into_vec()));
        }
        if names.len() == 1 {
            self.last_named.insert(tracee, id);
        }
        let stand_in = stand_in.to_string();
        let mut other = b"/proc".to_vec();
        for (place, name) in names.iter().enumerate() {
            let is_id = number(name) == Some(id) && (place == 0 || names[place - 1] == b"task");
            other.push(b'/');
            other.extend(if is_id { stand_in.as_bytes() } else { name });
        }
        Ok(Some(other))
    }

    /// The copy of a file that is opened from `dir`, if that is the stand-in's folder.
    fn in_open_folder(&self, tracee: Tracee, dir: i32, name: &[u8]) -> Option<Vec<u8>> {
        let (id, stand_in) = (*self.last_named.get(&tracee)?, self.stand_in.id() as i32);
        let is_its_folder = path_of(tracee, dir)? == Path::new(&format!("/proc/{stand_in}"));
        let copy = is_its_folder.then(|| self.copies.of_process(name, stand_in, id))??;
        Some(copy.into_os_string().into_vec())
    }

    /// A new thread can be named before its tracer has heard of it.
    fn is_stranger(&self, id: i32) -> bool {
        (1..ID_LIMIT).contains(&id) && !self.own.contains(&Tracee(id)) && !Tracee(id).is_traced_here()
    }

    /// Its id, or `gone` once a signal has ended it.
    fn stand_in(&mut self, gone: Errno) -> nix::Result<i32> {
        if self.is_alive() { Ok(self.stand_in.id() as i32) } else { Err(gone) }
    }
}

fn number(name: &[u8]) -> Option<i32> {
    str::from_utf8(name).ok()?.parse().ok()
}

fn is_proc(tracee: Tracee, dir: i32) -> bool {
    path_of(tracee, dir).is_some_and(|dir| dir.as_os_str() == "/proc")
}

fn path_of(tracee: Tracee, fd: i32) -> Option<PathBuf> {
    resolve::descriptor(tracee, fd).ok()?.object?.path().ok()
}

fn opens(call: i64) -> bool {
    #[cfg(target_arch = "x86_64")]
    if call == SYS_open {
        return true;
    }
    call == SYS_openat || call == SYS_openat2
}

impl Drop for Reboot {
    fn drop(&mut self) {
        let _ = self.stand_in.kill();
        let _ = self.stand_in.wait();
    }
}
