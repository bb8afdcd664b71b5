//! Keeps the bytes of a large recording in nameless files on disk. They are read through mappings, so the kernel can
//! drop them from memory whenever it needs to.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use faultfs::engine::Bytes;

/// How much of a recording stays on the heap, and how much each file holds.
const CHUNK_BYTES: usize = 64 << 20;
/// Unlike `/tmp`, this is meant to be on a disk.
const PLACE: &str = "/var/tmp";

/// The written bytes of one recording.
#[derive(Default)]
pub(crate) struct Spill {
    heap_bytes: usize,
    /// The file being filled, and the part of its mapping that is still free.
    chunk: Option<(File, u64, Bytes)>,
}

impl Spill {
    /// The same bytes, wherever they are best kept. With no room on disk, that is the heap.
    pub(crate) fn keep(&mut self, data: Bytes) -> Bytes {
        if self.heap_bytes + data.len() > CHUNK_BYTES
            && let Ok(spilled) = self.write(&data)
        {
            return spilled;
        }
        self.heap_bytes += data.len();
        data
    }

    fn write(&mut self, data: &[u8]) -> io::Result<Bytes> {
        let roomy = self.chunk.take().filter(|(_, _, free)| free.len() >= data.len());
        let (file, offset, mut free) = roomy.map_or_else(|| new_chunk(data.len().max(CHUNK_BYTES)), Ok)?;
        file.write_all_at(data, offset)?;
        let spilled = free.split_to(data.len());
        self.chunk = Some((file, offset + data.len() as u64, free));
        Ok(spilled)
    }
}

fn new_chunk(len: usize) -> io::Result<(File, u64, Bytes)> {
    let file = tempfile::tempfile_in(std::env::var_os("TMPDIR").map_or(PLACE.into(), PathBuf::from))?;
    file.set_len(len as u64)?;
    // SAFETY: the file has no name and never shrinks, and each part is written once, before anything reads it.
    let mapping = unsafe { memmap2::Mmap::map(&file) }?;
    Ok((file, 0, Bytes::from_owner(mapping)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_past_the_allowance_leave_the_heap_and_outlive_the_recorder() {
        let mut spill = Spill { heap_bytes: CHUNK_BYTES - 3, chunk: None };
        let writes = [vec![1; 3], vec![2; 5000], vec![3; 7], vec![4; CHUNK_BYTES + 1], vec![5; 9]].map(Bytes::from);
        let kept = writes.clone().map(|data| spill.keep(data));
        drop(spill);
        assert!(kept == writes);
        let moved: Vec<_> = kept.iter().zip(&writes).map(|(kept, data)| kept.as_ptr() != data.as_ptr()).collect();
        assert_eq!(moved, [false, true, true, true, true]);
    }
}
