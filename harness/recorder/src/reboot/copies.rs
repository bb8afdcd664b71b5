//! Files of `/proc` that read otherwise after a reboot. A program that opens one is given an edited copy.

use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use crate::error::{Error, Result};
use crate::user::User;

/// The lines of a process's `status` that hold its own id.
const OWN_ID_FIELDS: [&str; 4] = ["Pid:", "Tgid:", "NSpid:", "NStgid:"];

pub(super) struct Copies {
    folder: PathBuf,
    user: Option<User>,
    /// Empty where the system shows none, so that no program can have stored one.
    boot_id: String,
    booted: Instant,
    /// Rounded up, so that the boot is later than all that the crashed run did.
    boot_time_secs: u64,
}

impl Copies {
    /// Those of a machine that has started just now.
    pub(super) fn new(folder: PathBuf, user: Option<&User>) -> Result<Self> {
        let _acting = user.map(User::act);
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir(&folder).map_err(Error::cannot("make a folder for a rebooted machine's /proc"))?;
        Ok(Self {
            folder,
            user: user.cloned(),
            boot_id: std::fs::read_to_string("/proc/sys/kernel/random/uuid").unwrap_or_default(),
            booted: Instant::now(),
            boot_time_secs: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() + 1),
        })
    }

    /// The copy of a file that tells one boot from another, given its names below `/proc`.
    pub(super) fn of_machine(&self, names: &[&[u8]]) -> Option<PathBuf> {
        match names {
            [b"sys", b"kernel", b"random", b"boot_id"] if !self.boot_id.is_empty() => {
                self.write("boot_id", &self.boot_id)
            }
            [b"uptime"] => self.write("uptime", &format!("{:.2} 0.00\n", self.booted.elapsed().as_secs_f64())),
            [b"stat"] => {
                let edit = |line: &str| match line.starts_with("btime ") {
                    true => format!("btime {}\n", self.boot_time_secs),
                    false => format!("{line}\n"),
                };
                self.write("stat", &std::fs::read_to_string("/proc/stat").ok()?.lines().map(edit).collect::<String>())
            }
            _ => None,
        }
    }

    /// The copy of a file in which the stand-in gives its own id, with `id` in its place.
    pub(super) fn of_process(&self, name: &[u8], stand_in: i32, id: i32) -> Option<PathBuf> {
        let name = ["stat", "status"].into_iter().find(|known| known.as_bytes() == name)?;
        let real = std::fs::read_to_string(format!("/proc/{stand_in}/{name}")).ok()?;
        let edit = |line: &str| match name == "stat" || OWN_ID_FIELDS.iter().any(|field| line.starts_with(field)) {
            true => line.replacen(&stand_in.to_string(), &id.to_string(), 1) + "\n",
            false => format!("{line}\n"),
        };
        self.write(&format!("{id}.{name}"), &real.lines().map(edit).collect::<String>())
    }

    /// By a rename, since another thread may be reading the last copy.
    fn write(&self, name: &str, text: &str) -> Option<PathBuf> {
        let _acting = self.user.as_ref().map(User::act);
        let [new, copy] = ["new", name].map(|name| self.folder.join(name));
        std::fs::write(&new, text).and_then(|()| std::fs::rename(&new, &copy)).ok().map(|()| copy)
    }
}
