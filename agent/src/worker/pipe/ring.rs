//! A queue of bytes in memory that two processes share. It never waits.

#![allow(unsafe_code, reason = "shared memory")]

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fstat, ftruncate, memfd_create};

/// An image of 224 by 224 bytes fits whole. It is a power of two, so the counts may wrap.
pub const BYTES: usize = 256 << 10;
const HEADER_BYTES: usize = size_of::<[Mark; 2]>();

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Reader,
    Writer,
}

/// What one side shows the other, in a cache line of its own.
#[repr(C, align(128))]
struct Mark {
    /// The bytes that it has read, or written.
    count: AtomicU32,
    is_asleep: AtomicU32,
    has_left: AtomicU32,
}

/// One side's view. A vendor's library may write anywhere in its worker, so nothing in the shared
/// memory is trusted with an address.
pub struct Ring {
    memory: MmapRaw,
    side: Side,
    count: u32,
}

impl Ring {
    pub fn allocate() -> io::Result<OwnedFd> {
        let file = memfd_create("wattrig", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        ftruncate(&file, (HEADER_BYTES + BYTES) as u64)?;
        // If one side could shorten it, the other would die of SIGBUS.
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(file)
    }

    pub fn map(file: &OwnedFd, side: Side) -> io::Result<Self> {
        if fstat(file)?.st_size as usize != HEADER_BYTES + BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // Populated now, or the first queries would pay for the page faults.
        Ok(Self { memory: MmapOptions::new().populate().map_raw(file)?, side, count: 0 })
    }

    /// The bytes that can be read now, or written.
    pub fn available(&self) -> io::Result<usize> {
        let theirs = self.theirs().count.load(SeqCst);
        let available = match self.side {
            Side::Reader => theirs.wrapping_sub(self.count),
            Side::Writer => (BYTES as u32).wrapping_sub(self.count.wrapping_sub(theirs)),
        } as usize;
        if available <= BYTES { Ok(available) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    /// What can be read now, up to the memory's end. It stays until [`Self::advance`].
    pub fn unread(&self) -> io::Result<&[u8]> {
        let (start, length) = self.stretch(BYTES)?;
        // SAFETY: the stretch is inside the mapping, and the writer leaves it alone until the count
        // has moved on, which ends this borrow.
        Ok(unsafe { std::slice::from_raw_parts(start, length) })
    }

    /// Returns how many of the bytes it took.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (start, length) = self.stretch(bytes.len())?;
        // SAFETY: the stretch is inside the mapping and no longer than `bytes`, and the reader
        // leaves it alone until the count has moved on.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), length) };
        self.advance(length);
        Ok(length)
    }

    pub fn advance(&mut self, length: usize) {
        self.count = self.count.wrapping_add(length as u32);
        self.ours().count.store(self.count, SeqCst);
    }

    /// Asks to be woken. False if there is no need to sleep after all.
    ///
    /// Each side stores to its own mark and then loads the other's, all in one order. So either
    /// this sees the other's progress, or that one's [`Self::must_wake`] sees this.
    pub fn may_sleep(&self) -> io::Result<bool> {
        self.ours().is_asleep.store(1, SeqCst);
        let may_sleep = self.available()? == 0;
        if !may_sleep {
            self.ours().is_asleep.store(0, SeqCst);
        }
        Ok(may_sleep)
    }

    /// Call it after reading or writing. It is true once for each of the other side's sleeps.
    pub fn must_wake(&self) -> bool {
        let is_asleep = &self.theirs().is_asleep;
        is_asleep.load(SeqCst) != 0 && is_asleep.swap(0, SeqCst) != 0
    }

    /// The other side has dropped its view. A process that dies does not say so here.
    pub fn is_abandoned(&self) -> bool {
        self.theirs().has_left.load(SeqCst) != 0
    }

    fn stretch(&self, most: usize) -> io::Result<(*mut u8, usize)> {
        let offset = self.count as usize % BYTES;
        let length = most.min(self.available()?).min(BYTES - offset);
        Ok((self.memory.as_mut_ptr().wrapping_add(HEADER_BYTES + offset), length))
    }

    fn ours(&self) -> &Mark {
        &self.marks()[self.side as usize]
    }

    fn theirs(&self) -> &Mark {
        &self.marks()[1 - self.side as usize]
    }

    fn marks(&self) -> &[Mark; 2] {
        // SAFETY: the mapping starts on a page and is longer than the marks, which are atomic and
        // valid with any bits.
        unsafe { &*self.memory.as_ptr().cast() }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.ours().has_left.store(1, SeqCst);
    }
}
