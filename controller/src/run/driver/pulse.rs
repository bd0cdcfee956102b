//! A pulse is a short load, outside the timed phase, that keeps chosen devices busy, so that their
//! sensors see the power rise. It is issued in rounds. A round's queries are all issued at once, so
//! that no device waits for the network.

use std::collections::VecDeque;
use std::time::Duration;

use super::load::{Load, LoadAction, LoadSize, SampleCycle};

/// A round is planned to last just over half of the pulse, so two rounds make a pulse. If a device
/// is much slower than estimated, the pulse can end after one round, which limits the extra time.
const ROUND_SHARE: f64 = 0.55;
/// This keeps a round far below the limit that `run::driver` sets on unanswered queries.
const MAX_CALLS_PER_ROUND: usize = 20_000;

#[derive(Clone, Copy)]
pub(crate) struct PulsedDevice {
    /// The device's index among the devices that are measured.
    pub device: usize,
    pub batch: usize, // The number of samples in one call of the runtime.
    pub samples_per_second: f64,
}

/// Produces the queries of a pulse. Each query is one call of one device's runtime.
pub(crate) struct Pulse {
    cycle: SampleCycle, // Fills queries with the samples in order, and starts again at the end.
    min_duration: Duration,
    /// The device of each call of a round, in the order in which the calls should start.
    round: Vec<PulsedDevice>,
    /// The calls of the current round that have not been issued yet.
    rest_of_round: VecDeque<PulsedDevice>,
    queries_in_flight: usize,
}

impl Pulse {
    pub fn new(sample_indices: &[u32], min_duration: Duration, devices: &[PulsedDevice]) -> Self {
        let max_calls_each = (MAX_CALLS_PER_ROUND / devices.len()).max(1);
        let round_seconds = ROUND_SHARE * min_duration.as_secs_f64();
        let mut starts_and_devices = Vec::new();
        for &device in devices {
            let call_seconds = device.batch as f64 / device.samples_per_second;
            let count = ((round_seconds / call_seconds).ceil() as usize).clamp(1, max_calls_each);
            starts_and_devices.extend((0..count).map(|call| (call as f64 * call_seconds, device)));
        }
        starts_and_devices.sort_by(|(start, _), (other_start, _)| start.total_cmp(other_start));
        Self {
            cycle: SampleCycle::new(sample_indices),
            min_duration,
            round: starts_and_devices.into_iter().map(|(_, device)| device).collect(),
            rest_of_round: VecDeque::new(),
            queries_in_flight: 0,
        }
    }
}

impl Load for Pulse {
    fn poll(&mut self, now: Duration) -> LoadAction {
        if self.rest_of_round.is_empty() && self.queries_in_flight == 0 {
            if self.cycle.queries_issued > 0 && now >= self.min_duration {
                return LoadAction::Done;
            }
            self.rest_of_round.extend(&self.round);
        }
        let Some(call) = self.rest_of_round.pop_front() else { return LoadAction::AwaitCompletion };
        self.queries_in_flight += 1;
        LoadAction::Issue(self.cycle.query(call.batch, Some(call.device), now))
    }

    fn note_completed(&mut self, _latency: Duration) {
        self.queries_in_flight -= 1;
    }

    fn min_size(&self) -> LoadSize {
        LoadSize { duration: self.min_duration, samples: 1 } // For the progress bar.
    }
}
