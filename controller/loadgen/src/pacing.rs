//! When each query goes out.

use std::time::Duration;

use crate::issuer::Action;
use crate::random::Random;
use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::time::{from_seconds, seconds};

/// Drawing this many arrivals takes about a second. The original needs 10 GB to hold them.
pub(crate) const MAX_DRAWN_AHEAD: u64 = 30_000_000;

#[derive(Clone, Debug)]
pub(crate) enum Pacing {
    BackToBack,
    AtOnce,
    Poisson(Arrivals),
    /// `tick` is the last query's, or the next one's once it is `chosen`.
    Ticks {
        per_second: f64,
        tick: u64,
        chosen: bool,
    },
}

/// Server's schedule: an endless iterator, from 0.
#[derive(Clone, Debug)]
pub(crate) struct Arrivals {
    per_second: f64,
    due: Duration,
    random: Box<Random>,
}

impl Pacing {
    pub fn new(settings: &Settings) -> Self {
        match settings.scenario {
            Scenario::SingleStream { .. } | Scenario::MultiStream { .. } => Self::BackToBack,
            Scenario::Offline { .. } => Self::AtOnce,
            Scenario::Server { target_qps, .. } => Self::Poisson(Arrivals {
                per_second: target_qps,
                due: Duration::ZERO,
                random: Box::new(Random::new(settings.seeds.schedule)),
            }),
            Scenario::PeriodicMultiStream { target_qps, .. } => {
                Self::Ticks { per_second: target_qps, tick: 0, chosen: false }
            }
        }
    }

    /// The scheduled time of a query that must go now, or else what to wait for.
    ///
    /// Latency counts from the scheduled time. Counting from `now` would let a stall of the issuer
    /// hide the wait of every query that fell due during it.
    pub fn take_due(&mut self, now: Duration, idle: bool) -> Result<Duration, Action> {
        match self {
            Self::BackToBack | Self::Ticks { .. } if !idle => Err(Action::AwaitCompletion),
            Self::BackToBack => Ok(now),
            Self::AtOnce => Ok(Duration::ZERO),
            Self::Poisson(arrivals) if now < arrivals.due => Err(Action::WakeAt(arrivals.due)),
            Self::Poisson(arrivals) => Ok(arrivals.advance()),
            Self::Ticks { per_second, tick, chosen } => {
                let time_of = |tick: u64| from_seconds(tick as f64 / *per_second);
                if !*chosen {
                    *tick = (*tick + 1).max((seconds(now) * *per_second) as u64);
                    while time_of(*tick) < now {
                        *tick += 1;
                    }
                }
                let due = time_of(*tick);
                *chosen = now < due;
                if *chosen { Err(Action::WakeAt(due)) } else { Ok(due) }
            }
        }
    }
}

impl Arrivals {
    /// How many come before `end`, or if that takes too long to count, a number that is no fewer.
    pub fn most_before(self, end: Duration) -> u64 {
        // Each gap loses under a nanosecond when it is truncated, and half of one on average.
        let mean = seconds(end) / (1.0 / self.per_second - 0.5e-9);
        if mean > MAX_DRAWN_AHEAD as f64 {
            return (mean + 10.0 * mean.sqrt()) as u64;
        }
        self.take_while(|&due| due < end).count() as u64
    }

    fn advance(&mut self) -> Duration {
        let next = self.due + self.random.gap(self.per_second);
        std::mem::replace(&mut self.due, next)
    }
}

impl Iterator for Arrivals {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(self.advance())
    }
}
