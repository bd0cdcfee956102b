//! An untimed load that keeps chosen devices busy, so that their sensors see a step.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Load, LoadSize, LoadStep, PendingQuery};

/// A round is planned to last this share of the pulse. So two make a pulse, and a wrong guess of a
/// pace costs little time.
const ROUND_SHARE: f64 = 0.55;
/// Keeps the queries of a round far below the most that may be open.
const MAX_CALLS_PER_ROUND: usize = 20_000;

/// A device that is to be kept busy.
#[derive(Clone, Copy)]
pub(crate) struct PulsedDevice {
    /// Its place in the target.
    pub device: usize,
    pub batch: usize,
    pub samples_per_second: f64,
}

/// Each query is one call. All those of a round are issued at once, so no device waits for the link.
pub(crate) struct Pulse {
    set: Arc<[u32]>,
    duration: Duration,
    /// The calls of a round, in the order in which the devices will get to them.
    round: Vec<PulsedDevice>,
    waiting: VecDeque<PulsedDevice>,
    open_queries: usize,
    queries: u64,
    samples: u64,
}

impl Pulse {
    pub fn new(set: &[u32], duration: Duration, devices: &[PulsedDevice]) -> Self {
        let most = (MAX_CALLS_PER_ROUND / devices.len()).max(1);
        let mut calls = Vec::new();
        for &pulsed in devices {
            let call_seconds = pulsed.batch as f64 / pulsed.samples_per_second;
            let count = (ROUND_SHARE * duration.as_secs_f64() / call_seconds).ceil() as usize;
            calls.extend((0..count.clamp(1, most)).map(|n| (n as f64 * call_seconds, pulsed)));
        }
        calls.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            set: set.into(),
            duration,
            round: calls.into_iter().map(|(_, pulsed)| pulsed).collect(),
            waiting: VecDeque::new(),
            open_queries: 0,
            queries: 0,
            samples: 0,
        }
    }

    fn pending(
        &mut self,
        PulsedDevice { device, batch, .. }: PulsedDevice,
        now: Duration,
    ) -> PendingQuery {
        let set = Arc::clone(&self.set);
        let first_sample = self.samples;
        let indices = (0..batch).map(move |n| set[(first_sample as usize + n) % set.len()]);
        let query = self.queries;
        self.queries += 1;
        self.samples += batch as u64;
        self.open_queries += 1;
        PendingQuery {
            query,
            first_sample,
            scheduled: now,
            samples: Box::new(indices),
            device: Some(device),
        }
    }
}

impl Load for Pulse {
    fn poll(&mut self, now: Duration) -> LoadStep {
        if self.waiting.is_empty() && self.open_queries == 0 {
            if self.queries > 0 && now >= self.duration {
                return LoadStep::Done;
            }
            self.waiting.extend(&self.round);
        }
        match self.waiting.pop_front() {
            Some(pulsed) => LoadStep::Issue(self.pending(pulsed, now)),
            None => LoadStep::AwaitCompletion,
        }
    }

    fn complete(&mut self, _: Duration) {
        self.open_queries -= 1;
    }

    fn min_size(&self) -> LoadSize {
        LoadSize { duration: self.duration, samples: 1 }
    }
}
