//! A log of one-letter ids with a snapshot, used by two writers and a thread that does the upkeep. It has the races of
//! `programs/races.c`.

use std::io;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use lastwrite::faultfs::{File, Fs, FsExt, OpenOptions};
use lastwrite::{Observation, Ops};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Race {
    /// A writer that finds the log clean does not wait for the sync that is under way.
    Inflight,
    /// The log is emptied although a writer has added to it since the snapshot was taken.
    Checkpoint,
    /// A snapshot gets its name before another thread has synced it.
    Publish,
    /// A writer syncs whichever log is current by then.
    Rotate,
}

pub const RACES: [Race; 4] = [Race::Inflight, Race::Checkpoint, Race::Publish, Race::Rotate];

struct Store<'a> {
    fs: &'a dyn Fs,
    race: Race,
    is_open: bool,
    state: Mutex<State>,
    syncing: Mutex<()>,
}

struct State {
    log: Arc<dyn File>,
    ids: Vec<u8>,
    is_dirty: bool,
}

pub fn setup(fs: &dyn Fs) -> io::Result<()> {
    fs.write("log0", "")
}

/// With `is_open`, nothing guards against the race.
pub fn work(fs: &dyn Fs, ops: &Ops, race: Race, is_open: bool) -> io::Result<()> {
    let state = Mutex::new(State { log: fs.append("log0")?.into(), ids: Vec::new(), is_dirty: false });
    let (store, (committed, commits)) = (&Store { fs, race, is_open, state, syncing: Mutex::new(()) }, mpsc::channel());
    thread::scope(|scope| {
        let writer = |(ids, committed): (&'static str, mpsc::Sender<()>)| {
            scope.spawn(move || {
                ids.chars()
                    .try_for_each(|id| ops.run(id, || store.commit(id as u8, ops)).map(|()| _ = committed.send(())))
            })
        };
        let writers = [("abcd", committed.clone()), ("wxyz", committed)].map(writer);
        let upkeep = (1..=2).zip(commits).try_for_each(|(round, ())| match race {
            Race::Inflight => Ok(()),
            Race::Checkpoint | Race::Publish => store.checkpoint(),
            Race::Rotate => store.rotate(round),
        });
        writers.into_iter().try_for_each(|writer| writer.join().unwrap()).and(upkeep)
    })
}

pub fn list(fs: &dyn Fs) -> Observation {
    let files = ["snapshot", "log0", "log1", "log2"].map(|name| fs.read(name).unwrap_or_default()).concat();
    Observation::new().have(('a'..='z').filter(|id| files.contains(&(*id as u8))))
}

impl Store<'_> {
    fn has(&self, race: Race) -> bool {
        self.is_open && self.race == race
    }

    fn commit(&self, id: u8, ops: &Ops) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        let mut log = Arc::clone(&state.log);
        log.write_at(&[id], 0)?;
        state.ids.push(id);
        state.is_dirty = true;
        drop(state);
        ops.step("written");
        let _one_at_a_time = (self.race == Race::Inflight && !self.is_open).then(|| self.syncing.lock());
        if self.race == Race::Inflight && !std::mem::take(&mut self.state.lock().unwrap().is_dirty) {
            return Ok(());
        }
        if self.has(Race::Rotate) {
            log = Arc::clone(&self.state.lock().unwrap().log);
        }
        log.sync_data()
    }

    fn checkpoint(&self) -> io::Result<()> {
        let state = self.state.lock().unwrap();
        let (log, mut snapshot) = (Arc::clone(&state.log), self.fs.create("snapshot.tmp")?);
        snapshot.write_all(&state.ids)?;
        thread::scope(|scope| {
            let (started, start) = mpsc::channel();
            let helper = scope.spawn(move || started.send(()).map_or(Ok(()), |()| snapshot.sync_all()));
            start.recv().unwrap();
            if !self.has(Race::Publish) {
                helper.join().unwrap()?;
            }
            self.fs.rename("snapshot.tmp".as_ref(), "snapshot".as_ref())?;
            self.fs.sync_dir(".".as_ref())?;
            let _state = (!self.has(Race::Checkpoint)).then_some(state);
            log.set_len(0)?;
            log.sync_all()
        })
    }

    fn rotate(&self, number: u32) -> io::Result<()> {
        let log = self.fs.open(format!("log{number}").as_ref(), OpenOptions::new().append(true).create(true))?;
        self.fs.sync_dir(".".as_ref())?;
        self.state.lock().unwrap().log = log.into();
        Ok(())
    }
}
