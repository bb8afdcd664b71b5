//! Wrappers forward what they do not override, and pass their caller's line on.

use std::io::{self, SeekFrom};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

// Together, so that a method name that became ambiguous would not compile.
use faultfs::wrap::*;
use faultfs::*;

/// Changes nothing, but wraps each file.
struct Plain;

impl FsWrapper for Plain {
    fn open(&self, inner: &dyn Fs, path: &Path, options: OpenOptions) -> io::Result<Box<dyn File>> {
        Ok(Box::new(WrappedFile::new(inner.open(path, options)?, Plain)))
    }
}

impl FileWrapper for Plain {}

/// Makes each call of `Fs` and `File`, and gives what the reading ones returned.
fn every_call(fs: &dyn Fs) -> io::Result<String> {
    let [dir, first, second, third, link] = ["d", "a", "b", "c", "l"].map(Path::new);
    fs.create_dir(dir)?;
    let mut file = fs.open(first, OpenOptions::new().read(true).write(true).create(true))?;
    file.write_all(b"one two")?;
    file.flush()?;
    file.write_at(b"O", 0)?;
    file.allocate(2, 10)?;
    file.set_len(9)?;
    file.sync_data()?;
    file.sync_all()?;
    let (mut start, mut rest) = ([0; 3], Vec::new());
    file.read_at(&mut start, 1)?;
    file.seek(SeekFrom::Start(4))?;
    file.read_to_end(&mut rest)?;
    fs.hard_link(first, second)?;
    fs.rename(second, third)?;
    fs.symlink(first, link)?;
    fs.exchange(third, dir)?;
    fs.set_mode(first, 0o600)?;
    fs.remove_file(dir)?;
    fs.remove_dir(third)?;
    fs.sync_dir(Path::new("."))?;
    fs.sync_fs()?;
    let names = (fs.kind(link)?, fs.metadata(link)?, fs.read_dir(Path::new("."))?, fs.read_link(link)?);
    Ok(format!("{start:?} {rest:?} {:?} {names:?}", file.metadata()?))
}

#[test]
fn wrappers_that_change_nothing_leave_the_same_calls_and_lines() -> io::Result<()> {
    let (bare, wrapped) = (SimFs::new(), SimFs::new());
    assert_eq!(every_call(&bare)?, every_call(&WrappedFs::new(WrappedFs::new(&wrapped, Plain), Plain))?);
    let calls = |disk: SimFs| Vec::from_iter(disk.trace().events.into_iter().map(|it| (it.op, it.site.to_string())));
    assert_eq!(calls(bare), calls(wrapped));
    Ok(())
}

#[test]
fn an_override_replaces_its_own_call_only() -> io::Result<()> {
    struct SkippedSyncs(AtomicU32);

    impl FsWrapper for SkippedSyncs {
        fn sync_dir(&self, _: &dyn Fs, _: &Path) -> io::Result<()> {
            self.0.fetch_add(1, Ordering::Relaxed);
            Ok(())
        }
    }

    let disk = SimFs::new();
    let fs = WrappedFs::new(disk.clone(), SkippedSyncs(0.into()));
    fs.create_dir_all("a")?;
    fs.sync_dir(Path::new("."))?;
    fs.sync_fs()?;
    assert_eq!(Vec::from_iter(disk.trace().describe().into_iter().map(|call| call.verb)), ["mkdir", "syncfs"]);
    assert_eq!(fs.wrapper().0.load(Ordering::Relaxed), 1);
    Ok(())
}

#[test]
fn shortcuts_go_through_the_overrides() -> io::Result<()> {
    struct Uppercase;

    impl FileWrapper for Uppercase {
        fn read(&mut self, inner: &mut dyn File, buffer: &mut [u8]) -> io::Result<usize> {
            inner.read(buffer).inspect(|count| buffer[..*count].make_ascii_uppercase())
        }

        fn write_at(&self, inner: &dyn File, data: &[u8], offset: u64) -> io::Result<usize> {
            inner.write_all_at(&data.to_ascii_uppercase(), offset).map(|()| data.len())
        }
    }

    let disk = SimFs::new();
    disk.write("f", "one two")?;
    let file = disk.open(Path::new("f"), OpenOptions::new().read(true).write(true))?;
    let file: Box<dyn File> = Box::new(WrappedFile::new(file, Uppercase));
    file.write_all_at(b"six", 4)?;
    assert_eq!(disk.read_to_string("f")?, "one SIX");
    assert_eq!(io::read_to_string(file)?, "ONE SIX");
    Ok(())
}
