//! Counts what each thread has allocated. A limit on resident memory would miss an allocation that
//! is never written to.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Above this an allocation fails, which ends the tests before they fill the machine.
const MOST: usize = 1 << 30;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// The bytes held now, and at most.
    static HELD: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

pub fn peak_of<T>(work: impl FnOnce() -> T) -> (T, usize) {
    HELD.set((0, 0));
    (work(), HELD.get().1)
}

// SAFETY: all memory comes from `System` and goes back to it, and the count allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (held, peak) = HELD.get();
        let held = held + layout.size();
        if held > MOST {
            return std::ptr::null_mut();
        }
        HELD.set((held, peak.max(held)));
        // SAFETY: our caller has the same duties.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let (held, peak) = HELD.get();
        HELD.set((held.saturating_sub(layout.size()), peak));
        // SAFETY: our caller has the same duties.
        unsafe { System.dealloc(memory, layout) }
    }
}
