//! Decides when each query of a scenario is due. All times count from the start of the run.

use std::time::Duration;

use crate::random::Random;
use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::time::{from_seconds, seconds};

/// Up to this many [`Arrivals`] are counted by drawing each random time, in about a second.
/// A larger count is estimated. MLPerf's LoadGen would need 10 GB to store so many.
pub(super) const MAX_ARRIVALS_DRAWN: u64 = 30_000_000;

#[derive(Clone, Debug)]
pub(super) enum Pacing {
    /// Each query is due when the previous one has completed.
    BackToBack,
    /// The only query is due at the start.
    AtOnce,
    Poisson(Arrivals),
    Periodic(Ticks),
}

/// When the next query is due.
pub(super) enum Due {
    /// The value is the scheduled time, which may be past. Latency counts from that time, not from
    /// sending. Otherwise a stall of the sender would hide how long the delayed queries waited.
    Now(Duration),
    At(Duration), // Not yet: the query is due at this later time.
    AfterCompletion,
}

/// The random times of the Server scenario's queries: an endless iterator that starts at 0.
#[derive(Clone, Debug)]
pub(super) struct Arrivals {
    per_second: f64,
    due: Duration,
    random: Box<Random>,
}

/// The ticks of the PeriodicMultiStream scenario. A tick is skipped while a query is running.
#[derive(Clone, Debug)]
pub(super) struct Ticks {
    per_second: f64,
    /// The latest tick that was chosen for a query. Tick n is n periods after the start; n >= 1.
    tick: u64,
    is_unsent: bool, // Whether a query is waiting for `tick`. At first none is, and `tick` is 0.
}

impl Pacing {
    pub fn new(settings: &Settings) -> Self {
        match settings.scenario {
            Scenario::SingleStream { .. } | Scenario::MultiStream { .. } => Self::BackToBack,
            Scenario::Offline { .. } => Self::AtOnce,
            Scenario::Server { target_qps, .. } => {
                let random = Box::new(Random::new(settings.seeds.schedule));
                Self::Poisson(Arrivals { per_second: target_qps, due: Duration::ZERO, random })
            }
            Scenario::PeriodicMultiStream { target_qps, .. } => {
                Self::Periodic(Ticks { per_second: target_qps, tick: 0, is_unsent: false })
            }
        }
    }

    /// After [`Due::Now`] the query counts as sent. `outstanding` counts the unanswered queries.
    pub fn poll(&mut self, now: Duration, outstanding: u64) -> Due {
        match self {
            Self::BackToBack | Self::Periodic(_) if outstanding > 0 => Due::AfterCompletion,
            Self::BackToBack => Due::Now(now),
            Self::AtOnce => Due::Now(Duration::ZERO),
            Self::Poisson(arrivals) if now < arrivals.due => Due::At(arrivals.due),
            Self::Poisson(arrivals) => Due::Now(arrivals.next().expect("arrivals never end")),
            Self::Periodic(ticks) => ticks.poll(now),
        }
    }
}

impl Ticks {
    fn poll(&mut self, now: Duration) -> Due {
        if !self.is_unsent {
            self.tick = (self.tick + 1).max((seconds(now) * self.per_second) as u64);
            while self.time() < now {
                self.tick += 1;
            }
        }
        let scheduled = self.time();
        self.is_unsent = now < scheduled;
        if self.is_unsent { Due::At(scheduled) } else { Due::Now(scheduled) }
    }

    fn time(&self) -> Duration {
        from_seconds(self.tick as f64 / self.per_second)
    }
}

impl Arrivals {
    /// Counts the arrivals before `end`. If they are too many to draw, returns an upper estimate:
    /// the mean count plus ten standard deviations.
    pub fn max_count_before(self, end: Duration) -> u64 {
        // The time between two arrivals is truncated to whole ns, and so loses 0.5 ns on average.
        let mean = seconds(end) / (1.0 / self.per_second - 0.5e-9);
        if mean > MAX_ARRIVALS_DRAWN as f64 {
            return (mean + 10.0 * mean.sqrt()) as u64;
        }
        self.take_while(|&due| due < end).count() as u64
    }
}

impl Iterator for Arrivals {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let following = self.due + self.random.poisson_gap(self.per_second);
        Some(std::mem::replace(&mut self.due, following))
    }
}
