//! The embedded store: one file of checksummed transactions, each of which is wholly there or wholly absent.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use faultfs::{File, Fs, FsExt, OpenOptions};
use serde::{Deserialize, Serialize};

use super::world::{LedgerRow, World};

const FILE: &str = "world.log";

/// Syncs a file without holding up other tasks. A server would use `spawn_blocking`.
pub type Syncer = Arc<dyn Fn(Arc<dyn File>) -> Pin<Box<dyn Future<Output = io::Result<()>> + Send>> + Send + Sync>;

/// Entities that replace their earlier versions, and the ledger rows of the commands that changed them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transaction {
    pub(super) entities: World,
    pub(super) ledger: Vec<LedgerRow>,
}

pub(super) struct Log {
    file: Arc<dyn File>,
    end: u64,
}

impl Log {
    /// Starts a log that holds one world.
    pub(super) fn create(fs: &dyn Fs, entities: World) -> io::Result<()> {
        let file = fs.open(Path::new(FILE), OpenOptions::new().write(true).create_new(true))?;
        file.write_all_at(&frame(&Transaction { entities, ledger: Vec::new() })?, 0)?;
        file.sync_all()?;
        fs.sync_dir(Path::new("."))
    }

    /// Opens the log, and gives the sum of its transactions. Only the last can be torn, and that one is cut off.
    pub(super) fn open(fs: &dyn Fs) -> io::Result<(Self, Transaction)> {
        let bytes = fs.read(FILE)?;
        let (mut all, mut rest) = (Transaction::default(), &bytes[..]);
        while let Some((body, after)) = unframe(rest) {
            let Transaction { entities, ledger } = postcard::from_bytes(body).map_err(io::Error::other)?;
            all.entities.extend(entities);
            all.ledger.extend(ledger);
            rest = after;
        }
        let end = (bytes.len() - rest.len()) as u64;
        if end == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, format!("{FILE} holds no world; restore a backup")));
        }
        let file = fs.open(Path::new(FILE), OpenOptions::new().write(true))?;
        if !rest.is_empty() {
            file.set_len(end)?;
        }
        // A killed process leaves transactions that read well and are not yet durable.
        file.sync_data()?;
        Ok((Self { file: file.into(), end }, all))
    }

    /// After an error nothing more may be committed: the failed bytes would hide it from [`Log::open`].
    pub(super) async fn commit(&mut self, transaction: &Transaction, sync: &Syncer) -> io::Result<()> {
        let frame = frame(transaction)?;
        self.file.write_all_at(&frame, self.end)?;
        sync(Arc::clone(&self.file)).await?;
        self.end += frame.len() as u64;
        Ok(())
    }
}

/// A checksum of the rest, then a length and the body. Zeros are no frame, as their checksum is not zero.
fn frame(transaction: &Transaction) -> io::Result<Vec<u8>> {
    let body = postcard::to_stdvec(transaction).map_err(io::Error::other)?;
    let sized = [&u32::try_from(body.len()).map_err(io::Error::other)?.to_le_bytes()[..], &body].concat();
    Ok([&crc32fast::hash(&sized).to_le_bytes()[..], &sized].concat())
}

fn unframe(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (checksum, sized) = bytes.split_first_chunk()?;
    let (length, rest) = sized.split_first_chunk()?;
    let (body, after) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    (crc32fast::hash(&sized[..length.len() + body.len()]) == u32::from_le_bytes(*checksum)).then_some((body, after))
}
