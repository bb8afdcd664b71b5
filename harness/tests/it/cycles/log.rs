//! A small log of keys and values, with each way to mark it, to see it and to open it again.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use lastwrite::faultfs::{Fs, FsExt, OpenOptions};
use lastwrite::{Builder, Judge, Observation, Ops, fs_scenario};

/// A record has pages of its own, which no later write carries to the disk after a failed sync.
const RECORD_BYTES: usize = 2 * SECTOR_BYTES as usize;
const SECTOR_BYTES: u32 = 4096;

/// What recovery says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    Ids,
    Values,
    Both,
    /// Ids, and a hash that the marks announce, or that they leave unsaid.
    Hash,
    UnsaidHash,
    Dump,
}

/// What the work does about operations of earlier cycles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// It has ids and values of its own.
    Fresh,
    /// It acknowledges those that the log has, and does the others.
    Skips,
    /// It only does the others.
    GoesOn,
    /// It does all of them again.
    Repeats,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opening {
    /// It replaces the log by its whole records, which is safe even after a failed sync.
    Rewrites,
    CutsAndSyncs,
    OnlyCuts,
    KeepsTornTail,
    StopsSyncingAfterRepair,
}

#[derive(Clone, Copy, Debug)]
pub struct Log {
    pub sight: Sight,
    pub work: Work,
    pub opening: Opening,
    pub begins: bool,
    /// With a resume, recovery opens the log as the work does. With none it only reads.
    pub resumes: bool,
}

type Record = [String; 3];

fn encode(record: &Record) -> String {
    let words = record.join(" ");
    let mut text = format!("{words:16}");
    text += &" ".repeat(RECORD_BYTES - 24);
    text + &format!("{:08x}", checksum(words.as_bytes()))
}

fn checksum(bytes: &[u8]) -> u32 {
    bytes.iter().fold(7, |sum: u32, byte| sum.wrapping_mul(16_777_619) ^ u32::from(*byte))
}

/// The records up to the first bad one, and whether anything follows them.
fn scan(fs: &dyn Fs) -> io::Result<(Vec<Record>, bool)> {
    let bytes = fs.read("log")?;
    let decode = |chunk: &[u8]| {
        let words: Vec<_> = std::str::from_utf8(chunk.get(..16)?).ok()?.split_whitespace().map(String::from).collect();
        Record::try_from(words).ok().filter(|record| encode(record).as_bytes() == chunk)
    };
    let records: Vec<_> = bytes.chunks(RECORD_BYTES).map_while(decode).collect();
    let is_torn = records.len() * RECORD_BYTES < bytes.len();
    Ok((records, is_torn))
}

fn replace(fs: &dyn Fs, records: &[Record]) -> io::Result<()> {
    let mut file = fs.create("log.new")?;
    file.write_all(String::from_iter(records.iter().map(encode)).as_bytes())?;
    file.sync_all()?;
    fs.rename("log.new".as_ref(), "log".as_ref())?;
    fs.sync_dir(".".as_ref())
}

fn values(records: &[Record]) -> BTreeMap<&str, &str> {
    records.iter().map(|[_, key, value]| (&**key, &**value)).collect()
}

fn hash(records: &[Record]) -> u32 {
    checksum(format!("{:?}", values(records)).as_bytes())
}

impl Log {
    /// Every way to see and to mark a log that opens so.
    pub fn all(opening: Opening) -> Vec<Self> {
        let mut all = Vec::new();
        for sight in [Sight::Ids, Sight::Values, Sight::Both, Sight::Hash, Sight::UnsaidHash, Sight::Dump] {
            for work in [Work::Fresh, Work::Skips, Work::GoesOn, Work::Repeats] {
                for [begins, resumes] in [[false, false], [false, true], [true, false], [true, true]] {
                    all.push(Self { sight, work, opening, begins, resumes });
                }
            }
        }
        // A dump has to end as the uninterrupted run does.
        all.retain(|log| (log.sight, log.work) != (Sight::Dump, Work::Fresh));
        all
    }

    pub fn scenario(self) -> Builder<Arc<dyn Fs>> {
        let scenario = fs_scenario("log")
            .setup(|fs| replace(fs, &[["base", "j", "0"].map(String::from)]))
            .workload(move |fs, ops| self.work(fs, ops))
            .recover(move |fs| self.recover(fs))
            .judge(if self.sight == Sight::Dump { Judge::Dump } else { Judge::Ledger })
            .sector_bytes(SECTOR_BYTES);
        if self.resumes { scenario.resume_with_workload() } else { scenario }
    }

    fn open(self, fs: &dyn Fs) -> io::Result<(Vec<Record>, bool)> {
        let (records, is_torn) = scan(fs)?;
        if self.opening == Opening::Rewrites {
            return replace(fs, &records).map(|()| (records, is_torn));
        }
        let log = fs.open("log".as_ref(), OpenOptions::new().write(true))?;
        if is_torn && self.opening != Opening::KeepsTornTail {
            log.set_len((records.len() * RECORD_BYTES) as u64)?;
        }
        if self.opening != Opening::OnlyCuts {
            log.sync_all()?;
        }
        Ok((records, is_torn))
    }

    fn recover(self, fs: &dyn Fs) -> io::Result<Observation> {
        let only_reads = !self.resumes || self.opening == Opening::StopsSyncingAfterRepair;
        let (records, _) = if only_reads { scan(fs)? } else { self.open(fs)? };
        let with_values = |seen| values(&records).into_iter().fold(seen, |seen: Observation, (k, v)| seen.value(k, v));
        let ids = Observation::new().have(BTreeSet::from_iter(records.iter().map(|[id, ..]| id)));
        Ok(match self.sight {
            Sight::Ids => ids,
            Sight::Values | Sight::Dump => with_values(Observation::new()),
            Sight::Both => with_values(ids),
            Sight::Hash | Sight::UnsaidHash => ids.hash(hash(&records)),
        })
    }

    fn work(self, fs: &dyn Fs, ops: &Ops) -> io::Result<()> {
        let (mut records, was_torn) = self.open(fs)?;
        let mut log = fs.append("log")?;
        let round = if self.work == Work::Fresh { ops.cycle() } else { 1 };
        for (number, key) in (1..).zip(["k", "j", "k"]) {
            let record = [format!("{round}-{number}"), key.to_owned(), format!("v{round}{number}")];
            let is_done = self.work != Work::Repeats && records.contains(&record);
            if is_done && self.work == Work::GoesOn {
                continue;
            }
            records.extend((!is_done).then(|| record.clone()));
            let mut op = ops.op(&record[0]);
            op = if matches!(self.sight, Sight::Values | Sight::Both) { op.put(key, &record[2]) } else { op };
            op = if self.sight == Sight::Hash { op.hash(hash(&records)) } else { op };
            op = if self.begins { op.begin() } else { op };
            if !is_done {
                log.write_all(encode(&record).as_bytes())?;
                if !(was_torn && self.opening == Opening::StopsSyncingAfterRepair) {
                    log.sync_all()?;
                }
            }
            op.ack();
        }
        Ok(())
    }
}
