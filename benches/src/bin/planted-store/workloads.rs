//! What the store is asked to do, with the marks that say so. A workload is the same whichever bug is planted.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::store::Store;

const BLOB_BYTES: usize = 1500;

/// A value of a given length, from which [`name_of`] gets its name back.
fn value(name: &str, bytes: usize) -> Vec<u8> {
    let mut value = format!("{name} {bytes} ").into_bytes();
    value.resize(bytes, b'.');
    value
}

pub fn name_of(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok()?.split(' ').next().filter(|name| value(name, bytes.len()) == bytes)
}

/// One thread's use of the store. An operation and its value have one name, which no other cycle uses.
struct Client<'a> {
    store: &'a Store,
    prefix: String,
    operations: usize,
}

impl<'a> Client<'a> {
    fn new(store: &'a Store, thread: usize) -> Self {
        let cycle = std::env::var("LASTWRITE_CYCLE").unwrap_or_else(|_| "1".to_owned());
        Self { store, prefix: format!("c{cycle}t{thread}"), operations: 0 }
    }

    /// A key that no other thread or cycle uses.
    fn own(&self, key: impl std::fmt::Display) -> String {
        format!("{}-{key}", self.prefix)
    }

    fn put(&mut self, key: &str, bytes: usize) -> io::Result<()> {
        self.pipeline(&[(key, Some(bytes))])
    }

    /// Writes values of these lengths or, with none, deletes, and only then waits for each.
    fn pipeline(&mut self, changes: &[(&str, Option<usize>)]) -> io::Result<()> {
        let mark = |line: String| io::stdout().write_all(line.as_bytes());
        let mut written = Vec::new();
        for (key, bytes) in changes {
            self.operations += 1;
            let id = format!("{}n{}", self.prefix, self.operations);
            let said = if bytes.is_some() { format!("{id} key={key} value={id}") } else { format!("{id} key={key}") };
            mark(format!("BEGIN {said}\n"))?;
            written.push((said, self.store.write(key, bytes.map(|bytes| value(&id, bytes)).as_deref())?));
        }
        written.into_iter().try_for_each(|(said, change)| {
            self.store.commit(change)?;
            mark(format!("ACK {said}\n"))
        })
    }
}

/// One thread makes a few commits, with rotations and a checkpoint among them.
pub fn short() -> io::Result<()> {
    let store = Store::open(1500)?;
    let mut client = Client::new(&store, 0);
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|key| client.own(key));
    client.put(&a, 600)?;
    client.pipeline(&[(&b, Some(600)), (&c, Some(600))])?;
    client.put(&d, 600)?;
    store.checkpoint()?;
    client.put(&e, 600)?;
    client.put("z-shared", 600)
}

/// Three threads make four commits each, one of them of a blob, and two make a checkpoint on the way. All stop after
/// the first error. Unless they are `side_by_side`, each ends before the next starts.
pub fn threads(side_by_side: bool) -> io::Result<()> {
    let (store, has_failed) = (Store::open(500)?, AtomicBool::new(false));
    let work = |thread: usize| {
        let mut client = Client::new(&store, thread);
        let step = |commit: usize| {
            client.put(&client.own(commit), if commit == 1 + thread % 2 { BLOB_BYTES } else { 100 })?;
            if thread > 0 && commit == thread { store.checkpoint() } else { Ok(()) }
        };
        let result = (0..4).take_while(|_| !has_failed.load(Ordering::SeqCst)).try_for_each(step);
        result.inspect_err(|_| has_failed.store(true, Ordering::SeqCst))
    };
    if !side_by_side {
        return (0..3).try_for_each(work);
    }
    thread::scope(|scope| {
        let threads = [0, 1, 2].map(|thread| scope.spawn(move || work(thread)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("a writer does not panic"))
    })
}

/// One thread makes commits of varied small sizes on 20 keys. Of 1,500, a few are of another kind.
pub fn long(commits: usize) -> io::Result<()> {
    let store = Store::open(48 << 10)?;
    let mut client = Client::new(&store, 0);
    for commit in 1..=commits {
        let random = crc32fast::hash(&(commit as u32).to_le_bytes()) as usize;
        let key = format!("k{}", random % 20);
        match commit {
            211 | 977 => client.put("picture", BLOB_BYTES)?,
            433 => client.put(&key, 900)?,
            839 => client.pipeline(&[(&key, None)])?,
            _ => client.put(&key, 30 + random / 20 % 170)?,
        }
        if commit % 600 == 0 {
            store.checkpoint()?;
        }
    }
    Ok(())
}
