//! Lists that may be too long for memory. A run can have a hundred million samples or readings, and
//! its analysis goes through them, or sorts them, many times.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use itertools::Itertools;

pub(crate) const BLOCK_RECORDS: usize = 1024;
/// So many blocks stay in memory, and a short list needs no file.
const HELD_BLOCKS: usize = 64;
/// The most that is sorted at once.
const SORTED_BYTES: usize = 8 << 20;

/// Records of `N` numbers. Each number is stored as its difference from the one in the record
/// before, in as few bytes as that takes: a stamp takes two or three.
pub struct Spool<const N: usize> {
    full: Vec<Block>,
    filling: Vec<u8>,
    last: [i64; N],
    length: usize,
    /// It has no name, and goes with the process.
    file: Option<File>,
}

enum Block {
    Held(Box<[u8]>),
    Written { offset: u64, bytes: usize },
}

#[derive(Clone)]
pub struct Records<'a, const N: usize> {
    spool: &'a Spool<N>,
    left: Range<usize>,
    block: Cow<'a, [u8]>,
    /// In `block`.
    offset: usize,
    last: [i64; N],
}

impl<const N: usize> Spool<N> {
    /// By their first numbers, then by their second, and so on.
    pub fn sorted(records: impl IntoIterator<Item = [i64; N]>) -> Self {
        Self::sorted_in_runs(records.into_iter(), SORTED_BYTES / size_of::<[i64; N]>())
    }

    fn sorted_in_runs(mut records: impl Iterator<Item = [i64; N]>, run_length: usize) -> Self {
        let (mut runs, mut run, mut is_sorted) = (Self::default(), Vec::new(), true);
        loop {
            run.extend(records.by_ref().take(run_length));
            // Most lists are nearly in order, of which this sort makes use.
            run.sort();
            is_sorted &= runs.length == 0 || run.first().is_none_or(|first| runs.last <= *first);
            let is_last = run.len() < run_length;
            run.drain(..).for_each(|record| runs.push(record));
            if is_last {
                break;
            }
        }
        if is_sorted {
            return runs;
        }
        let starts = (0..runs.length).step_by(run_length);
        starts
            .map(|start| runs.range(start..runs.length.min(start + run_length)))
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
        (index < self.length).then(|| self.range(index..index + 1).next())?
    }

    pub fn iter(&self) -> Records<'_, N> {
        self.range(0..self.length)
    }

    pub fn range(&self, Range { start, end }: Range<usize>) -> Records<'_, N> {
        assert!(start <= end && end <= self.length, "{start}..{end} of {}", self.length);
        let left = start - start % BLOCK_RECORDS..end;
        let mut records =
            Records { spool: self, left, block: Cow::default(), offset: 0, last: [0; N] };
        records.by_ref().take(start % BLOCK_RECORDS).for_each(drop);
        records
    }

    pub fn push(&mut self, record: [i64; N]) {
        if self.length > 0 && self.length.is_multiple_of(BLOCK_RECORDS) {
            // With no room for a file, it takes memory and loses nothing.
            let block = self.write().unwrap_or_else(|| Block::Held(self.filling[..].into()));
            self.full.push(block);
            self.filling.clear();
            self.last = [0; N];
        }
        for (number, last) in record.into_iter().zip(self.last) {
            put(number.wrapping_sub(last), &mut self.filling);
        }
        (self.last, self.length) = (record, self.length + 1);
    }

    fn write(&mut self) -> Option<Block> {
        if self.full.len() == HELD_BLOCKS {
            self.file = scratch_file().ok();
        }
        let file = self.file.as_mut()?;
        let offset = file.stream_position().ok()?;
        file.write_all(&self.filling).ok()?;
        Some(Block::Written { offset, bytes: self.filling.len() })
    }

    fn block(&self, number: usize) -> Cow<'_, [u8]> {
        match self.full.get(number) {
            None => self.filling[..].into(),
            Some(Block::Held(bytes)) => bytes[..].into(),
            Some(&Block::Written { offset, bytes }) => {
                let (file, mut block) =
                    (self.file.as_ref().expect("it was written"), vec![0; bytes]);
                file.read_exact_at(&mut block, offset)
                    .expect("the disk of TMPDIR gives back what it took");
                block.into()
            }
        }
    }
}

/// Many systems keep `/tmp` in memory, and have `/var/tmp` for large files.
fn scratch_file() -> io::Result<File> {
    let folder = std::env::var_os("TMPDIR").unwrap_or("/var/tmp".into());
    tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile())
}

impl<const N: usize> Default for Spool<N> {
    fn default() -> Self {
        Self { full: Vec::new(), filling: Vec::new(), last: [0; N], length: 0, file: None }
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
        let index = self.left.next()?;
        if index.is_multiple_of(BLOCK_RECORDS) {
            (self.block, self.offset, self.last) =
                (self.spool.block(index / BLOCK_RECORDS), 0, [0; N]);
        }
        let block = &*self.block;
        for number in &mut self.last {
            *number = number.wrapping_add(take(block, &mut self.offset));
        }
        Some(self.last)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<const N: usize> ExactSizeIterator for Records<'_, N> {}

/// As protobuf writes a `sint64`: the sign in the lowest bit, then seven bits to a byte.
fn put(number: i64, bytes: &mut Vec<u8>) {
    let mut bits = ((number << 1) ^ (number >> 63)) as u64;
    while bits >= 0x80 {
        bytes.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    bytes.push(bits as u8);
}

fn take(bytes: &[u8], offset: &mut usize) -> i64 {
    let (mut bits, mut shift) = (0, 0);
    loop {
        let byte = bytes[*offset];
        (bits, shift, *offset) = (bits | u64::from(byte & 0x7f) << shift, shift + 7, *offset + 1);
        if byte < 0x80 {
            return (bits >> 1) as i64 ^ -((bits & 1) as i64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With many equal first numbers, and second ones of every size.
    fn scattered(count: usize) -> Vec<[i64; 2]> {
        let mut random = rand_mt::Mt64::new(count as u64);
        let mut next = || random.next_u64() as i64;
        let ends = [[i64::MAX, i64::MIN], [i64::MIN, i64::MAX]];
        ends.into_iter()
            .chain(std::iter::repeat_with(|| [next() % 50, next() >> (next() & 63)]))
            .take(count)
            .collect()
    }

    #[test]
    fn it_gives_back_what_it_was_given_and_keeps_only_the_start_in_memory() {
        let held = HELD_BLOCKS * BLOCK_RECORDS;
        for count in [0, 1, BLOCK_RECORDS, BLOCK_RECORDS + 1, 3 * held + 7] {
            let given = scattered(count);
            let spool = Spool::from_iter(given.iter().copied());
            assert!(spool.iter().eq(given.iter().copied()), "{count}");
            for start in [count / 3, count.saturating_sub(1), count] {
                assert!(spool.range(start..count).eq(given[start..].iter().copied()), "{count}");
                assert_eq!(spool.get(start), given.get(start).copied());
            }
            let in_memory = spool.full.iter().filter(|block| matches!(block, Block::Held(_)));
            assert_eq!(in_memory.count(), spool.full.len().min(HELD_BLOCKS));
        }
    }

    #[test]
    fn a_full_disk_loses_nothing() {
        let given = scattered(3 * HELD_BLOCKS * BLOCK_RECORDS);
        let (before, after) = given.split_at(given.len() / 2);
        let mut spool = Spool::from_iter(before.iter().copied());
        // The same file, to which nothing more can be written.
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(spool.file.as_ref().unwrap());
        spool.file = Some(File::open(format!("/proc/self/fd/{descriptor}")).unwrap());
        after.iter().for_each(|&record| spool.push(record));
        assert!(spool.iter().eq(given));
    }

    #[test]
    fn it_sorts_as_a_list_in_memory_does() {
        for (count, run_length) in
            [(0, 10), (9, 10), (10, 10), (5000, 10), (5000, 1500), (4096, 1024)]
        {
            let (given, mut want) = (scattered(count), scattered(count));
            want.sort_unstable();
            // Only two neighbours are out of order, one on each side of the first run's end.
            let mut nearly = want.clone();
            if count > run_length {
                nearly.swap(run_length - 1, run_length);
            }
            for list in [given, nearly, want.clone()] {
                let spool = Spool::sorted_in_runs(list.into_iter(), run_length);
                assert!(spool.iter().eq(want.iter().copied()), "{count} in runs of {run_length}");
            }
        }
    }
}
