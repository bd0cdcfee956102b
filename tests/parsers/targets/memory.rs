//! Provides a global allocator that counts the bytes that each thread has allocated. A limit on
//! resident memory would miss an allocation that is never written to.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// An allocation fails if the thread's total would exceed this limit. That aborts the tests before
/// they fill the machine's memory.
const MAX_BYTES: usize = 1 << 30;

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

thread_local! {
    /// The number of bytes that this thread has allocated now, and the peak of that number.
    static ALLOCATED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Runs `work`. Returns its result, and the peak number of bytes that it allocated on this thread.
pub fn peak_of<T>(work: impl FnOnce() -> T) -> (T, usize) {
    ALLOCATED.set((0, 0));
    (work(), ALLOCATED.get().1)
}

// SAFETY: `System` allocates and frees all memory, and the counting allocates nothing.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (current, peak) = ALLOCATED.get();
        let current = current + layout.size();
        if current > MAX_BYTES {
            return std::ptr::null_mut();
        }
        ALLOCATED.set((current, peak.max(current)));
        // SAFETY: this method has the same safety requirements as the method of `System`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let (current, peak) = ALLOCATED.get();
        ALLOCATED.set((current.saturating_sub(layout.size()), peak));
        // SAFETY: this method has the same safety requirements as the method of `System`.
        unsafe { System.dealloc(memory, layout) }
    }
}
