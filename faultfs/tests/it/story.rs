//! The words for each event.

use std::io;

use faultfs::engine::{CallKind, Effect, Injection, Injector, Instruments, Mark, MarkKind};
use faultfs::{Fs, FsExt, OpenOptions, SimFs, Tree};

fn story(disk: &SimFs) -> Vec<String> {
    disk.trace().describe().iter().map(|line| format!("{}|{}|{}", line.verb, line.path, line.detail)).collect()
}

#[test]
fn only_a_rename_and_a_hard_link_have_a_destination() -> io::Result<()> {
    let disk = SimFs::new();
    disk.create("a")?;
    disk.hard_link("a".as_ref(), "b".as_ref())?;
    disk.rename("b".as_ref(), "c".as_ref())?;
    disk.symlink("a".as_ref(), "d".as_ref())?;
    disk.exchange("c".as_ref(), "d".as_ref())?;
    let destinations = Vec::from_iter(disk.trace().describe().into_iter().map(|call| call.destination));
    assert_eq!(destinations, [None, Some("b".into()), Some("c".into()), None, None]);
    Ok(())
}

#[test]
fn a_save_reads_as_its_calls() -> io::Result<()> {
    let disk = SimFs::new();
    let mut file = disk.create("slot.tmp")?;
    file.write_all(&[1; 20_000])?;
    file.write_at(&[2], 4096)?;
    file.sync_all()?;
    disk.rename("slot.tmp".as_ref(), "slot.sav".as_ref())?;
    file.sync_data()?;
    disk.sync_dir(".".as_ref())?;
    disk.mark(Mark { class: Some("gold".into()), ..Mark::new(MarkKind::Ack, "2") });
    let expected = [
        "create|slot.tmp|",
        "write|slot.tmp|20,000 bytes",
        "write|slot.tmp|1 byte at 4,096",
        "fsync|slot.tmp|",
        "rename|slot.tmp|-> slot.sav",
        "fdatasync|slot.sav|",
        "fsync|.|",
        "ACK 2||class=gold",
    ];
    assert_eq!(story(&disk), expected);
    Ok(())
}

#[test]
fn paths_follow_renames_and_outlast_removal() -> io::Result<()> {
    let disk = SimFs::new();
    disk.create_dir("old".as_ref())?;
    let file = disk.open("old/f".as_ref(), OpenOptions::new().write(true).create(true).sync_writes(true))?;
    disk.rename("old".as_ref(), "new".as_ref())?;
    disk.set_mode("new/f".as_ref(), 0o600)?;
    disk.remove_dir_all("new")?;
    file.set_len(1_000_005)?;
    file.write_at(b"ab", 7)?;
    let expected = [
        "mkdir|old|",
        "create|old/f|",
        "rename|old|-> new",
        "chmod|new/f|600",
        "unlink|new/f|",
        "rmdir|new|",
        "truncate|new/f|to 1,000,005 bytes",
        "write|new/f|2 bytes at 7",
        "sync|new/f|2 bytes at 7",
    ];
    assert_eq!(story(&disk), expected);
    Ok(())
}

#[test]
fn injected_faults_say_what_went_wrong() {
    let injector = Some(Injector::new(Injection { kind: CallKind::Write, skip: 0, effect: Effect::ShortThenEnospc }));
    let disk = SimFs::instrumented(Tree::new(), Instruments { record: true, looks: false, injector });
    disk.write("f", "abcd").unwrap_err();
    assert_eq!(story(&disk)[1..], ["write|f|4 bytes cut short", "write|f|2 bytes", "write|f|fails with ENOSPC"]);
}
