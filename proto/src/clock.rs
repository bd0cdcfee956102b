//! Reads the clock from which every timestamp in the protocol comes.

use std::marker::PhantomData;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wattrig_types::{Stamp, nanos};

/// Linux's `CLOCK_MONOTONIC_RAW`. Time synchronisation (NTP) never adjusts that clock, so the
/// clocks of two hosts differ only by an offset and by the drift of their crystals.
///
/// `C` says whose clock it is: `ControllerClock` or `AgentClock`.
#[derive(Clone, Copy, Debug)]
pub struct Clock<C> {
    offset: Duration,
    owner: PhantomData<C>,
}

impl<C> Clock<C> {
    pub fn system() -> Self {
        Self::ahead_by(Duration::ZERO)
    }

    /// A clock that is ahead of the system's by `offset`. Tests use it to imitate a second host.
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
