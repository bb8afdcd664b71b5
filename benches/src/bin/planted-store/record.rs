//! The records of logs and snapshots: a length, a checksum, and then a sequence number, a key and a value.

use std::io;

use crate::bugs::{Bug, has};

const HEADER_BYTES: usize = 8;

#[derive(Clone)]
pub enum Stored {
    Inline(Vec<u8>),
    /// The number of the file that holds it.
    Blob(u64),
    Deleted,
}

pub struct Record {
    pub sequence: u64,
    pub key: String,
    pub value: Stored,
}

fn checksum(body: &[u8]) -> u32 {
    crc32fast::hash(if has(Bug::ShortChecksum) { &body[..body.len().min(255)] } else { body })
}

pub fn encode(sequence: u64, key: &str, value: &Stored) -> Vec<u8> {
    let (kind, data) = match value {
        Stored::Inline(bytes) => (1, &bytes[..]),
        Stored::Blob(number) => (2, &number.to_le_bytes()[..]),
        Stored::Deleted => (3, &[][..]),
    };
    let body = [&sequence.to_le_bytes()[..], &[kind, key.len() as u8], key.as_bytes(), data].concat();
    [&(body.len() as u32).to_le_bytes()[..], &checksum(&body).to_le_bytes(), &body].concat()
}

/// The records up to the first that is not whole, and how many bytes they take.
pub fn decode(bytes: &[u8]) -> io::Result<(Vec<Record>, usize)> {
    let (mut records, mut rest) = (Vec::new(), bytes);
    while let Some((record, after)) = decode_first(rest) {
        records.push(record);
        rest = after;
    }
    if has(Bug::TornHeaderRefused) && (1..HEADER_BYTES).contains(&rest.len()) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((records, bytes.len() - rest.len()))
}

fn decode_first(bytes: &[u8]) -> Option<(Record, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (sum, rest) = rest.split_first_chunk()?;
    let (body, after) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let (sequence, rest) = body.split_first_chunk().filter(|_| checksum(body) == u32::from_le_bytes(*sum))?;
    let ([kind, key_length], rest) = rest.split_first_chunk()?;
    let (key, data) = rest.split_at_checked(usize::from(*key_length))?;
    let value = match kind {
        1 => Stored::Inline(data.to_vec()),
        2 => Stored::Blob(u64::from_le_bytes(data.try_into().ok()?)),
        _ => Stored::Deleted,
    };
    Some((Record { sequence: u64::from_le_bytes(*sequence), key: String::from_utf8(key.to_vec()).ok()?, value }, after))
}
