//! What goes into a trace, with which line and time, and what the disk keeps.

use std::io;
use std::sync::Arc;

use faultfs::engine::{Inode, Instruments, Mark, MarkKind};
use faultfs::{Fs, FsExt, SimFs, Tree};

#[test]
fn events_carry_the_line_that_made_them() -> io::Result<()> {
    let disk = SimFs::new();
    let fs: Arc<dyn Fs> = Arc::new(Box::new(disk.clone()));
    let first = line!();
    fs.create_dir_all("a/b")?;
    fs.write("a/f", "data")?;
    let mut file = fs.append("g")?;
    file.write_all(b"through std")?;
    file.write_all_at(b"direct", 0)?;
    file.sync_all()?;
    fs.rename("g".as_ref(), "h".as_ref())?;
    fs.remove_dir_all("a")?;
    disk.mark(Mark::new(MarkKind::Ack, "1"));

    let sites: Vec<_> = disk.trace().events.iter().map(|event| event.site.to_string()).collect();
    assert_eq!(sites, [1, 1, 2, 2, 3, 3, 5, 6, 7, 8, 8, 8, 9].map(|line| format!("{}:{}", file!(), first + line)));
    Ok(())
}

#[test]
fn calls_that_change_nothing_make_no_event() -> io::Result<()> {
    let disk = SimFs::new();
    disk.write("empty", "")?;
    disk.write("f", "data")?;
    disk.hard_link("f".as_ref(), "g".as_ref())?;
    assert_eq!((disk.take_trace().events.len(), disk.changes()), (4, 4));

    let file = disk.append("f")?;
    file.set_len(4)?;
    file.allocate(1, 3)?;
    file.write_at(b"", 99)?;
    disk.set_mode("f".as_ref(), 0o644)?;
    disk.rename("f".as_ref(), "g".as_ref())?;
    disk.exchange("f".as_ref(), "g".as_ref())?;
    assert_eq!(disk.changes(), 4);
    disk.create("empty")?;
    let trace = disk.take_trace();
    assert_eq!((trace.events.len(), trace.start), (0, disk.tree()));
    Ok(())
}

#[test]
fn time_is_the_virtual_clock() -> io::Result<()> {
    let disk = SimFs::new();
    let file = disk.create("f")?;
    for clock_ns in [70, 50] {
        disk.set_clock(clock_ns);
        file.write_at(b"x", 0)?;
    }
    let trace = disk.trace();
    assert_eq!(trace.events.iter().map(|event| event.at_ns).collect::<Vec<_>>(), [0, 70, 70]);
    assert_eq!(disk.tree().node(Inode(1)).unwrap().mtime_ns, SimFs::new().trace().epoch_ns + 70);
    Ok(())
}

#[test]
fn an_inode_is_freed_with_its_last_name_or_handle() -> io::Result<()> {
    let disk = SimFs::instrumented(Tree::new(), Instruments::default());
    let kept = || (1..4).filter(|id| disk.tree().node(Inode(*id)).is_some()).collect::<Vec<_>>();
    disk.write("slot", "first")?;
    let readers = (disk.open_read("slot")?, disk.open_read("slot")?);
    for _ in 0..2 {
        disk.write("tmp", "next")?;
        disk.rename("tmp".as_ref(), "slot".as_ref())?;
    }
    drop(readers.0);
    assert_eq!(kept(), [1, 3]);
    assert_eq!(io::read_to_string(readers.1)?, "first");
    disk.remove_file("slot".as_ref())?;
    assert!(kept().is_empty());
    assert!(disk.trace().events.is_empty());
    Ok(())
}

#[test]
fn appends_from_many_threads_all_land() {
    let disk = SimFs::new();
    std::thread::scope(|scope| {
        for byte in 1..=4 {
            let mut log = disk.append("log").unwrap();
            scope.spawn(move || (0..100).for_each(|_| log.write_all(&[byte; 3]).unwrap()));
        }
    });
    let log = disk.read("log").unwrap();
    assert!(log.len() == 1200 && log.chunks(3).all(|record| record == [record[0]; 3]));
    assert_eq!(disk.trace().end(), disk.tree());
}
