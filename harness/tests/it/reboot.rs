//! The `reboot` fault: for each way in which the machine changes, a program that trips on it and a twin that does not.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use lastwrite::faultfs::FsExt;
use lastwrite::reports::ScenarioReport;
use lastwrite::{Fault, fs_scenario, scenario, wall_clock};

use crate::check::{Checked, check};
use crate::rust_scenarios::save;

/// The causes of each fault's findings.
fn causes(report: &ScenarioReport) -> Vec<String> {
    let of_fault = |fault: &lastwrite::reports::FaultReport| {
        let causes: Vec<_> = fault.findings.iter().map(|finding| &*finding.cause).collect();
        format!("{}: {}", fault.fault, causes.join(" ")).trim().to_owned()
    };
    report.faults.iter().map(of_fault).collect()
}

/// A store that holds `lock` while it saves, and whose recovery refuses if `is_held` succeeds.
fn locked(lock: &str, is_held: &str) -> Checked {
    let recover = format!("if [ -s lock ] && {is_held}; then exit 1; fi; cat f");
    check("posix,reboot").setup("save f old").recover(&recover).run(&format!("echo {lock} >lock; save f new; rm lock"))
}

#[track_caller]
fn replays(checked: &Checked) {
    let case = &checked.report.faults[1].findings[0].case;
    let mut replay = Command::new(env!("CARGO_BIN_EXE_lastwrite"));
    let replayed = replay.arg("replay").arg(case).current_dir(&checked.folder).output().unwrap();
    assert_eq!(replayed.status.code(), Some(1), "{replayed:?}");
}

#[test]
fn a_lock_that_trusts_a_process_id() {
    for is_held in ["read id <lock && kill -0 $id", "read id <lock && [ -d /proc/$id ]"] {
        let faulty = locked("$$", is_held).breaks(&["recovery"]).says("flock");
        assert_eq!(causes(&faulty.report), ["posix:", "reboot: reused-pid"]);
        replays(&faulty);
    }
    let boot = "$(cat /proc/sys/kernel/random/boot_id)";
    locked(&format!("$$ {boot}"), &format!("read id boot <lock && kill -0 $id && [ $boot = {boot} ]")).passes();
    locked("$$", "read id <lock && grep -q save /proc/$id/cmdline").passes();
}

#[test]
fn the_reused_id_shows_in_a_list_of_processes_and_in_its_own_files() {
    let listed = "read id <lock && ls /proc | grep -qx $id";
    let own_files = "read id <lock && grep -qx \"Pid:.$id\" /proc/$id/status && cd /proc/$id && read own rest <stat && [ $own = $id ]";
    for is_held in [listed, own_files] {
        let faulty = locked("$$", is_held).breaks(&["recovery"]);
        assert_eq!(causes(&faulty.report), ["posix:", "reboot: reused-pid"]);
        replays(&faulty);
    }
    // An id that is not stored in decimal cannot be put in the list.
    locked("$(echo $$ | tr 0-9 a-j)", "ls /proc | grep -qx $(tr a-j 0-9 <lock)").withholds_for("lists-processes");
}

#[test]
fn a_lock_may_tell_boots_apart_by_their_times() {
    let boot = "$(sed -n 's/^btime //p' /proc/stat)";
    locked(&format!("$$ {boot}"), &format!("read id boot <lock && kill -0 $id && [ $boot = {boot} ]")).passes();
    let up = "$(cut -d. -f1 /proc/uptime)";
    locked(&format!("$$ {up}"), &format!("read id up <lock && kill -0 $id && [ $up -le {up} ]")).passes();
}

#[test]
fn a_date_that_only_a_journal_stores_is_no_finding_and_hides_none() {
    let journalled = |more: &str| {
        let recover = format!("{more} [ ! -e j ] || [ \"$(stat -c %y f)\" = \"$(cut -d/ -f2 j)\" ] && cat f");
        let store = check("reboot").setup("save f old").recover(&recover);
        store.run("save j \"$$/$(stat -c %y f)\"; rm j; sync .; save f new")
    };
    journalled("").withholds_for("stores-dates");
    let faulty = journalled("[ -e j ] && kill -0 $(cut -d/ -f1 j) && exit 1;").breaks(&["recovery"]);
    assert_eq!(causes(&faulty.report), ["reboot: reused-pid"]);
}

#[test]
fn a_lock_that_counts_on_the_clock() {
    let age = "age=$(($(date +%s) - $(stat -c %Y lock)))";
    // It waits for a young lock to grow stale, but not for more than an hour.
    let faulty = locked("1", &format!("{age} && [ $((2 - age)) -gt 3600 ]")).breaks(&["recovery"]);
    assert_eq!(causes(&faulty.report), ["posix:", "reboot: clock-went-back"]);
    replays(&faulty);
    locked("1", &format!("{age} && [ $age -ge 0 ] && [ $((2 - age)) -gt 3600 ]")).passes();
}

#[test]
fn a_lock_that_trips_only_on_both() {
    let is_held = "read id <lock && kill -0 $id && [ $(stat -c %Y lock) -gt $(($(date +%s) + 60)) ]";
    assert_eq!(causes(&locked("$$", is_held).report), ["posix:", "reboot: changed-machine"]);
    locked("$$", &format!("{is_held} && grep -q save /proc/$id/cmdline")).passes();
}

#[test]
fn what_fails_on_any_machine_keeps_its_own_cause() {
    let unsynced = check("reboot").setup("save f old").recover("cat f").run("echo new >t; sync t; mv t f");
    assert_eq!(causes(&unsynced.report), ["reboot: missing-dir-sync"]);
}

#[test]
fn a_program_that_stores_dates_is_not_failed_for_their_moving() {
    for (format, comparison) in [("%s%N", "="), ("%F", "="), ("%s", "-le")] {
        let date = format!("date -ur f +{format}");
        let store = check("reboot").setup(&format!("save f old; {date} >date"));
        let checked = store.recover(&format!("[ $({date}) {comparison} $(cat date) ] && ls"));
        checked.run(": >g; sync").withholds_for("stores-dates");
    }
}

#[test]
fn a_program_that_refuses_every_file_from_the_future_is_failed() {
    let store = check("reboot").setup("save f old").recover("[ $(date -r f +%s) -le $(date +%s) ] && cat f");
    assert_eq!(causes(&store.run("save f new").report), ["reboot: clock-went-back"]);
}

#[test]
fn rust_over_a_path_meets_both_changes() {
    let causes_of = |is_held: fn(&Path) -> bool| {
        let store = scenario("locked").faults([Fault::Reboot]).workload(|dir: &Path, _| {
            std::fs::write(dir.join("lock"), std::process::id().to_string())?;
            std::fs::write(dir.join("f"), "")?;
            std::fs::File::open(dir)?.sync_all()?;
            std::fs::remove_file(dir.join("lock"))
        });
        let store = store.recover(move |dir: &Path| match is_held(&dir.join("lock")) {
            true => Err(io::Error::other("locked")),
            false => Ok(dir.join("f").exists().to_string()),
        });
        causes(&store.run().unwrap())
    };
    let by_id =
        |lock: &Path| std::fs::read_to_string(lock).is_ok_and(|id| Path::new(&format!("/proc/{id}/fd")).exists());
    assert_eq!(causes_of(by_id), ["reboot: reused-pid"]);
    let by_date = |lock: &Path| lock.metadata().is_ok_and(|lock| lock.modified().unwrap().elapsed().is_err());
    assert_eq!(causes_of(by_date), ["reboot: clock-went-back"]);
    assert_eq!(causes_of(|lock| std::fs::File::open(lock).is_ok_and(|lock| lock.try_lock().is_err())), ["reboot:"]);
}

#[test]
fn rust_in_memory_meets_a_clock_that_has_gone_back() {
    let causes_of = |trusts_the_clock: bool| {
        let store = fs_scenario("lease").faults([Fault::Posix, Fault::Reboot]).workload(|fs, _| {
            save(&**fs, wall_clock().duration_since(UNIX_EPOCH).unwrap().as_secs().to_string(), true)
        });
        let store = store.recover(move |fs| {
            let saved = fs.read("slot.sav").ok().and_then(|text| String::from_utf8(text).ok()?.parse().ok());
            match saved.map(|secs| UNIX_EPOCH + Duration::from_secs(secs)) {
                Some(saved) if trusts_the_clock && saved > wall_clock() => Err("saved in the future"),
                saved => Ok(format!("{saved:?}")),
            }
        });
        causes(&store.run().unwrap())
    };
    assert_eq!(causes_of(true), ["posix:", "reboot: clock-went-back"]);
    assert_eq!(causes_of(false), ["posix:", "reboot:"]);
}
