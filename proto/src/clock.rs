use std::marker::PhantomData;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wattrig_types::{Stamp, nanos};

/// The clock behind every stamp on the wire: `CLOCK_MONOTONIC_RAW`, which NTP neither steps nor
/// slews, so that two hosts' clocks differ only by an offset and their crystals' drift.
#[derive(Clone, Copy, Debug)]
pub struct Clock<C> {
    offset: Duration,
    owner: PhantomData<C>,
}

impl<C> Clock<C> {
    pub fn system() -> Self {
        Self::ahead_by(Duration::ZERO)
    }

    /// A clock with a known offset, against which alignment can be tested on one machine.
    pub fn ahead_by(offset: Duration) -> Self {
        Self { offset, owner: PhantomData }
    }

    pub fn offset(&self) -> Duration {
        self.offset
    }

    pub fn now(&self) -> Stamp<C> {
        let now = clock_gettime(ClockId::MonotonicRaw);
        Stamp::from_nanos(now.tv_sec * 1_000_000_000 + now.tv_nsec + nanos(self.offset))
    }
}
