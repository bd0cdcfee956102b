//! A spool is a compressed list of integer arrays (records). Most of a long spool is in a file.
//!
//! A run can have a hundred million samples or readings, which do not fit in memory. Its analysis
//! must read them, and sort them, many times.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use itertools::Itertools;

/// A block can be decoded only from its start.
pub(crate) const RECORDS_PER_BLOCK: usize = 1024;
/// This many blocks at the start of a spool stay in memory, so a short spool needs no file.
const MAX_BLOCKS_IN_MEMORY: usize = 64;
/// A long list is sorted in chunks of this size, which are then merged.
const SORT_CHUNK_BYTES: usize = 8 << 20;

/// A list of records of `N` numbers. Each number is stored as its difference from the number at
/// the same index of the previous record, in as few bytes as possible. A timestamp takes 2 or 3.
pub struct Spool<const N: usize> {
    full_blocks: Vec<Block>,
    last_block: Vec<u8>, // Records are added to it.
    /// The last record of the last block, or zeros at the start of a block.
    previous: [i64; N],
    length: usize,
    /// A temporary file with no name, so the system deletes it even if the process is killed.
    file: Option<File>,
}

enum Block {
    InMemory(Box<[u8]>),
    InFile { offset: u64, length: usize },
}

/// An iterator over consecutive records of a spool.
#[derive(Clone)]
pub struct Records<'a, const N: usize> {
    spool: &'a Spool<N>,
    remaining: Range<usize>,
    block: Cow<'a, [u8]>,
    offset_in_block: usize,
    previous: [i64; N],
}

impl<const N: usize> Spool<N> {
    /// Sorts `records` by their first numbers, then by their second numbers, and so on.
    pub fn sorted(records: impl IntoIterator<Item = [i64; N]>) -> Self {
        Self::sorted_in_chunks(records.into_iter(), SORT_CHUNK_BYTES / size_of::<[i64; N]>())
    }

    fn sorted_in_chunks(mut records: impl Iterator<Item = [i64; N]>, chunk_length: usize) -> Self {
        let mut spool = Self::default();
        let mut chunk = Vec::new();
        let mut needs_merge = false;
        loop {
            chunk.extend(records.by_ref().take(chunk_length));
            // Most lists are nearly in order, and the stable sort is fastest for such lists.
            chunk.sort();
            needs_merge |=
                !spool.is_empty() && chunk.first().is_some_and(|first| *first < spool.previous);
            let is_last = chunk.len() < chunk_length;
            chunk.drain(..).for_each(|record| spool.push(record));
            if is_last {
                break;
            }
        }
        if !needs_merge {
            return spool;
        }
        (0..spool.length)
            .step_by(chunk_length)
            .map(|start| spool.range(start..spool.length.min(start + chunk_length)))
            .kmerge()
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn get(&self, index: usize) -> Option<[i64; N]> {
        if index < self.length { self.range(index..index + 1).next() } else { None }
    }

    pub fn iter(&self) -> Records<'_, N> {
        self.range(0..self.length)
    }

    pub fn range(&self, Range { start, end }: Range<usize>) -> Records<'_, N> {
        assert!(start <= end && end <= self.length, "{start}..{end} of {}", self.length);
        // Decoding begins at the start of the block, and skips the records before `start`.
        let skipped = start % RECORDS_PER_BLOCK;
        let mut records = Records {
            spool: self,
            remaining: start - skipped..end,
            block: Cow::default(),
            offset_in_block: 0,
            previous: [0; N],
        };
        records.by_ref().take(skipped).for_each(drop);
        records
    }

    pub fn push(&mut self, record: [i64; N]) {
        if self.length > 0 && self.length.is_multiple_of(RECORDS_PER_BLOCK) {
            // If the file cannot be written, the block stays in memory, so nothing is lost.
            let written = self.write_last_block();
            let block = written.unwrap_or_else(|| Block::InMemory(self.last_block[..].into()));
            self.full_blocks.push(block);
            self.last_block.clear();
            self.previous = [0; N];
        }
        for (number, previous) in record.into_iter().zip(self.previous) {
            write_varint(number.wrapping_sub(previous), &mut self.last_block);
        }
        self.previous = record;
        self.length += 1;
    }

    /// Returns `None` if the list is still short, or if the file cannot be created or written.
    fn write_last_block(&mut self) -> Option<Block> {
        if self.full_blocks.len() == MAX_BLOCKS_IN_MEMORY {
            self.file = temporary_file().ok();
        }
        let file = self.file.as_mut()?;
        let offset = file.stream_position().ok()?;
        file.write_all(&self.last_block).ok()?;
        Some(Block::InFile { offset, length: self.last_block.len() })
    }

    fn block(&self, number: usize) -> Cow<'_, [u8]> {
        match self.full_blocks.get(number) {
            None => self.last_block[..].into(),
            Some(Block::InMemory(bytes)) => bytes[..].into(),
            Some(&Block::InFile { offset, length }) => {
                let file = self.file.as_ref().expect("the block was written to the file");
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset).expect("a file in TMPDIR can be read back");
                bytes.into()
            }
        }
    }
}

/// The default folder is `/var/tmp`, because many systems keep `/tmp` in memory.
fn temporary_file() -> io::Result<File> {
    let folder = std::env::var_os("TMPDIR").unwrap_or("/var/tmp".into());
    tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile())
}

impl<const N: usize> Default for Spool<N> {
    fn default() -> Self {
        Self { full_blocks: vec![], last_block: vec![], previous: [0; N], length: 0, file: None }
    }
}

impl<const N: usize> FromIterator<[i64; N]> for Spool<N> {
    fn from_iter<I: IntoIterator<Item = [i64; N]>>(records: I) -> Self {
        let mut spool = Self::default();
        records.into_iter().for_each(|record| spool.push(record));
        spool
    }
}

impl<const N: usize> Iterator for Records<'_, N> {
    type Item = [i64; N];

    fn next(&mut self) -> Option<[i64; N]> {
        let index = self.remaining.next()?;
        if index.is_multiple_of(RECORDS_PER_BLOCK) {
            self.block = self.spool.block(index / RECORDS_PER_BLOCK);
            self.offset_in_block = 0;
            self.previous = [0; N];
        }
        let block = &*self.block;
        for number in &mut self.previous {
            *number = number.wrapping_add(read_varint(block, &mut self.offset_in_block));
        }
        Some(self.previous)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining.size_hint()
    }
}

impl<const N: usize> ExactSizeIterator for Records<'_, N> {}

/// Appends `number` as protobuf's variable-length `sint64`. The sign moves to the lowest bit. Then
/// each byte holds seven bits, and its top bit is set if more bytes follow.
fn write_varint(number: i64, bytes: &mut Vec<u8>) {
    let mut bits = ((number << 1) ^ (number >> 63)) as u64;
    while bits >= 0x80 {
        bytes.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    bytes.push(bits as u8);
}

/// Reads a number that [`write_varint`] wrote at `offset`, and moves `offset` to its end.
fn read_varint(bytes: &[u8], offset: &mut usize) -> i64 {
    let mut bits = 0;
    let mut shift = 0;
    loop {
        let byte = bytes[*offset];
        *offset += 1;
        bits |= u64::from(byte & 0x7f) << shift;
        shift += 7;
        if byte < 0x80 {
            return (bits >> 1) as i64 ^ -((bits & 1) as i64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Many of the records have equal first numbers. Their second numbers have 1 to 64 bits.
    fn random_records(count: usize) -> Vec<[i64; 2]> {
        let mut random = rand_mt::Mt64::new(count as u64);
        let others = std::iter::repeat_with(|| {
            let [first, second, shift] = std::array::from_fn(|_| random.next_u64() as i64);
            [first % 50, second >> (shift & 63)]
        });
        let extremes = [[i64::MAX, i64::MIN], [i64::MIN, i64::MAX]];
        extremes.into_iter().chain(others).take(count).collect()
    }

    #[test]
    fn a_spool_returns_its_records_and_keeps_only_the_first_blocks_in_memory() {
        let memory_records = MAX_BLOCKS_IN_MEMORY * RECORDS_PER_BLOCK;
        for count in [0, 1, RECORDS_PER_BLOCK, RECORDS_PER_BLOCK + 1, 3 * memory_records + 7] {
            let given = random_records(count);
            let spool = Spool::from_iter(given.iter().copied());
            assert!(spool.iter().eq(given.iter().copied()), "{count}");
            for start in [count / 3, count.saturating_sub(1), count] {
                assert!(spool.range(start..count).eq(given[start..].iter().copied()), "{count}");
                assert_eq!(spool.get(start), given.get(start).copied());
            }
            let in_memory =
                spool.full_blocks.iter().filter(|block| matches!(block, Block::InMemory(_)));
            assert_eq!(in_memory.count(), spool.full_blocks.len().min(MAX_BLOCKS_IN_MEMORY));
        }
    }

    #[test]
    fn a_full_disk_loses_nothing() {
        let given = random_records(3 * MAX_BLOCKS_IN_MEMORY * RECORDS_PER_BLOCK);
        let (before, after) = given.split_at(given.len() / 2);
        let mut spool = Spool::from_iter(before.iter().copied());
        // The file is opened again for reading only, so that every later write fails.
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(spool.file.as_ref().unwrap());
        spool.file = Some(File::open(format!("/proc/self/fd/{descriptor}")).unwrap());
        after.iter().for_each(|&record| spool.push(record));
        assert!(spool.iter().eq(given));
    }

    #[test]
    fn a_spool_sorts_like_a_list_in_memory() {
        let cases = [(0, 10), (9, 10), (10, 10), (5000, 10), (5000, 1500), (4096, 1024)];
        for (count, chunk_length) in cases {
            let given = random_records(count);
            let mut want = given.clone();
            want.sort_unstable();
            // Only two neighbours are out of order, one on each side of the first chunk's end.
            let mut nearly_sorted = want.clone();
            if count > chunk_length {
                nearly_sorted.swap(chunk_length - 1, chunk_length);
            }
            for list in [given, nearly_sorted, want.clone()] {
                let spool = Spool::sorted_in_chunks(list.into_iter(), chunk_length);
                assert!(spool.iter().eq(want.clone()), "{count} in chunks of {chunk_length}");
            }
        }
    }
}
