//! A ring buffer of bytes in memory that a writing and a reading process share. No method blocks.

#![allow(unsafe_code, reason = "shared memory")]

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fstat, ftruncate, memfd_create};
use rustix::net::{SendFlags, send};

/// Enough for an 8-bit 224x224 colour image. A power of two, so the byte counts can wrap safely.
pub const CAPACITY_BYTES: usize = 256 << 10;
/// The reader or writer is woken by bytes on a socket. It reads up to this many, and discards them.
pub const MAX_WAKE_UP_BYTES: usize = 64;
const HEADER_BYTES: usize = size_of::<[SideState; 2]>();

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Reader,
    Writer,
}

/// What one side tells the other, in a cache line of its own. The shared memory starts with two of
/// these structs: the reader's and the writer's.
#[repr(C, align(128))]
struct SideState {
    /// The number of bytes that the side has read or written so far.
    count: AtomicU32,
    is_asleep: AtomicU32,
    is_dropped: AtomicU32,
}

/// One side's view of the buffer. A bug in a vendor's library could overwrite the shared memory, so
/// no address is ever computed from an unchecked value in that memory.
pub struct Ring {
    memory: MmapRaw,
    side: Side,
    count: u32, // A private copy of this side's `SideState::count`.
}

impl Ring {
    pub fn allocate() -> io::Result<OwnedFd> {
        let file = memfd_create("wattrig", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        ftruncate(&file, (HEADER_BYTES + CAPACITY_BYTES) as u64)?;
        // If one side could shrink the memory, the other would die of SIGBUS.
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(file)
    }

    pub fn map(file: &OwnedFd, side: Side) -> io::Result<Self> {
        if fstat(file)?.st_size as usize != HEADER_BYTES + CAPACITY_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // The pages are mapped now. Otherwise page faults would delay the first queries.
        Ok(Self { memory: MmapOptions::new().populate().map_raw(file)?, side, count: 0 })
    }

    /// Returns how many bytes this side can read or write now.
    pub fn available(&self) -> io::Result<usize> {
        let theirs = self.theirs().count.load(SeqCst);
        let available = match self.side {
            Side::Reader => theirs.wrapping_sub(self.count),
            Side::Writer => (CAPACITY_BYTES as u32).wrapping_sub(self.count.wrapping_sub(theirs)),
        } as usize;
        if available > CAPACITY_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(available)
    }

    /// Returns the unread bytes, up to where the ring wraps. [`Self::advance`] marks them as read.
    pub fn unread_bytes(&self) -> io::Result<&[u8]> {
        let (start, length) = self.next_region(CAPACITY_BYTES)?;
        // SAFETY: the region is inside the mapping, and the writer does not use it until `advance`
        // raises the count, which ends this borrow.
        Ok(unsafe { std::slice::from_raw_parts(start, length) })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (start, length) = self.next_region(bytes.len())?;
        // SAFETY: the region is inside the mapping and no longer than `bytes`, and the reader
        // does not use it until `advance` raises the count.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), length) };
        self.advance(length);
        Ok(length)
    }

    pub fn advance(&mut self, length: usize) {
        self.count = self.count.wrapping_add(length as u32);
        self.ours().count.store(self.count, SeqCst);
    }

    /// Asks to be woken. Returns false if this side must not sleep, because it can read or write.
    ///
    /// Each side stores to its own state and then loads the other's, in sequentially consistent
    /// order. So either this side sees the other's progress, or the other sees this side asleep.
    pub fn prepare_to_sleep(&self) -> io::Result<bool> {
        self.ours().is_asleep.store(1, SeqCst);
        let may_sleep = self.available()? == 0;
        if !may_sleep {
            self.ours().is_asleep.store(0, SeqCst);
        }
        Ok(may_sleep)
    }

    /// Wakes the other side if it sleeps on `socket`. Call this method after reading or writing.
    pub fn wake_other_side(&self, socket: impl AsFd) {
        let is_asleep = &self.theirs().is_asleep;
        if is_asleep.load(SeqCst) != 0 && is_asleep.swap(0, SeqCst) != 0 {
            // Errors are harmless: a full socket already has bytes that wake the other side, and
            // this side notices a closed socket when it next waits.
            let _ = send(socket, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
        }
    }

    /// Whether the other side has dropped its view. It stays false if the other process is killed.
    pub fn is_other_side_dropped(&self) -> bool {
        self.theirs().is_dropped.load(SeqCst) != 0
    }

    /// Returns the start and the length of the next contiguous bytes that this side may use.
    fn next_region(&self, max_length: usize) -> io::Result<(*mut u8, usize)> {
        let offset = self.count as usize % CAPACITY_BYTES;
        let length = max_length.min(self.available()?).min(CAPACITY_BYTES - offset);
        Ok((self.memory.as_mut_ptr().wrapping_add(HEADER_BYTES + offset), length))
    }

    fn ours(&self) -> &SideState {
        &self.states()[self.side as usize]
    }

    fn theirs(&self) -> &SideState {
        &self.states()[1 - self.side as usize]
    }

    fn states(&self) -> &[SideState; 2] {
        // SAFETY: the mapping is aligned to a page and is longer than the states. Their fields are
        // atomic, and every bit pattern is valid for them.
        unsafe { &*self.memory.as_ptr().cast() }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.ours().is_dropped.store(1, SeqCst);
    }
}
