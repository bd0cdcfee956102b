//! Timestamps whose type names their clock, so the controller's and an agent's cannot be mixed up.

use std::marker::PhantomData;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A timestamp on the monotonic clock `C`, which is [`ControllerClock`] or [`AgentClock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Stamp<C> {
    nanos: i64, // Since the clock's arbitrary start, which differs from host to host.
    #[serde(skip)]
    clock: PhantomData<C>,
}

/// The clock of the host that the controller runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControllerClock {}

/// The clock of the host that an agent runs on. All agents share this type, but not one clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AgentClock {}

impl<C> Stamp<C> {
    pub const fn from_nanos(nanos: i64) -> Self {
        Self { nanos, clock: PhantomData }
    }

    pub const fn nanos(self) -> i64 {
        self.nanos
    }

    /// Returns the time since `earlier`, or zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos.saturating_sub(earlier.nanos).max(0) as u64)
    }

    pub fn midpoint(self, other: Self) -> Self {
        Self::from_nanos(self.nanos.midpoint(other.nanos))
    }
}

impl<C> Add<Duration> for Stamp<C> {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self::from_nanos(self.nanos.saturating_add(nanos(duration)))
    }
}

impl<C> Sub<Duration> for Stamp<C> {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self::from_nanos(self.nanos.saturating_sub(nanos(duration)))
    }
}

/// Converts to whole nanoseconds, the unit of stored records. Saturates at 292 years.
pub fn nanos(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)
}
