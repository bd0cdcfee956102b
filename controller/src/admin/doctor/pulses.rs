//! Pulses of work, of uneven lengths, so that their power can match them at only one lag.

use std::time::Duration;

use rand_mt::Mt;

use crate::run::{Load, LoadSize, LoadStep, PendingQuery};

const PULSES: usize = 16;
const SHORTEST: Duration = Duration::from_millis(80);

/// A pause and then a pulse, over and over. A pulse is one query after another.
#[derive(Clone)]
pub(super) struct Pulses {
    /// Those still to come, the next one last.
    lengths: Vec<(Duration, Duration)>,
    total: Duration,
    /// When the current pulse starts and ends.
    current: Option<(Duration, Duration)>,
    queries: u64,
    outstanding: bool,
}

impl Pulses {
    /// Each lasts from 80 to 240 ms, or longer if a sensor with this period would not see that.
    pub fn new(seed: u32, slowest_period: Duration) -> Self {
        let (mut random, shortest) = (Mt::new(seed), SHORTEST.max(2 * slowest_period));
        let mut length =
            || shortest.mul_f64(1.0 + 2.0 * f64::from(random.next_u32()) / 2_f64.powi(32));
        let lengths: Vec<_> = (0..PULSES).map(|_| (length(), length())).collect();
        let total = lengths.iter().map(|&(pause, pulse)| pause + pulse).sum();
        Self { lengths, total, current: None, queries: 0, outstanding: false }
    }
}

impl Load for Pulses {
    fn poll(&mut self, now: Duration) -> LoadStep {
        if self.outstanding {
            return LoadStep::AwaitCompletion;
        }
        let Some((start, end)) = self.current else {
            let Some((pause, pulse)) = self.lengths.pop() else { return LoadStep::Done };
            self.current = Some((now + pause, now + pause + pulse));
            return LoadStep::WakeAt(now + pause);
        };
        if now < start {
            return LoadStep::WakeAt(start);
        }
        if now >= end {
            self.current = None;
        }
        let query = self.queries;
        (self.queries, self.outstanding) = (query + 1, true);
        let samples = Box::new(std::iter::once(0));
        LoadStep::Issue(PendingQuery {
            query,
            first_sample: query,
            scheduled: now,
            samples,
            device: None,
        })
    }

    fn complete(&mut self, _: Duration) {
        self.outstanding = false;
    }

    fn min_size(&self) -> LoadSize {
        LoadSize { duration: self.total, samples: PULSES as u64 }
    }
}
