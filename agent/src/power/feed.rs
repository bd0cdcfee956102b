//! A feed is the buffer of one sensor's latest readings. The sensor's thread fills it, and
//! controllers read it. It is filled even if no controller reads it, so that a controller that
//! loses its connection can ask again for the readings that it missed.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard};

use wattrig_proto::v1;
use wattrig_types::{Fault, PowerRange, Scope, SensorSpec};

use super::claims::Claim;

/// 65,536 readings are 4.5 minutes of an INA219 sensor at its default rate, and take 7 MB.
pub(super) const DEFAULT_CAPACITY: NonZeroUsize = NonZeroUsize::new(65_536).expect("it is not 0");
/// Here a batch is the readings of one message. This limit keeps it far below gRPC's size limit.
const MAX_BATCH_READINGS: usize = 4096;

pub(super) struct Feed {
    configured: ConfiguredProperties,
    capacity: usize,
    state: Mutex<FeedState>,
}

/// The sensor's name, and the fields of [`SensorSpec`] that come from the agent's file.
#[derive(Clone, Debug, Default)]
pub(super) struct ConfiguredProperties {
    pub name: String,
    pub kind: String,
    pub scope: Scope,
    pub supply: Option<String>, // The user's name for the measured supply line.
    pub power_range: Option<PowerRange>, // The watts that the measured hardware can draw.
}

struct FeedState {
    spec: SensorSpec,
    readings: VecDeque<v1::Reading>,
    next_sequence: u64, // The sequence number that the next reading gets.
    last_failure: Option<Failure>,
}

struct Failure {
    fault: Fault,
    /// The sequence number of the first reading after the failure.
    next_sequence: u64,
}

impl Feed {
    pub fn new(configured: ConfiguredProperties, spec: SensorSpec, capacity: NonZeroUsize) -> Self {
        // Filling the buffer once makes the system allocate its memory now, and not during a run.
        let preallocated = capacity.min(DEFAULT_CAPACITY).get();
        let mut readings = VecDeque::from(vec![v1::Reading::default(); preallocated]);
        std::hint::black_box(&mut readings).clear(); // The compiler must not skip the filling.
        let state = FeedState { spec, readings, next_sequence: 0, last_failure: None };
        Self { configured, capacity: capacity.get(), state: Mutex::new(state) }
    }

    /// Reserves a chip for this feed's sensor. Fails if another sensor is reading the chip.
    pub fn claim(&self, chip_id: String) -> Result<Claim, Fault> {
        Claim::new(chip_id, &self.configured.name)
    }

    pub fn set_spec(&self, spec: SensorSpec) {
        self.state().spec = spec;
    }

    /// Adds a reading, and gives it the next sequence number. A full feed drops its oldest reading.
    /// A controller that had not fetched the dropped reading sees a jump in the numbers.
    pub fn push(&self, reading: v1::Reading) {
        let mut state = self.state();
        let sequence = state.next_sequence;
        let is_start_or_recovery = sequence == 0 || state.current_fault().is_some();
        if is_start_or_recovery {
            let simulated = if state.spec.simulated { "simulated " } else { "" };
            let name = &self.configured.name;
            tracing::info!("sensor {name}: {simulated}{}", state.spec.description);
        }
        if state.readings.len() == self.capacity {
            state.readings.pop_front();
        }
        state.readings.push_back(v1::Reading { sequence, ..reading });
        state.next_sequence += 1;
    }

    /// Marks the sensor as failed until its next reading. A fault that repeats is logged once.
    pub fn report_fault(&self, fault: Fault) {
        let mut state = self.state();
        if state.current_fault() != Some(&fault) {
            tracing::warn!("sensor {}: {fault}; {}", self.configured.name, fault.help);
        }
        state.last_failure = Some(Failure { fault, next_sequence: state.next_sequence });
    }

    /// Returns whether the sensor has given a reading or a fault.
    pub fn has_started(&self) -> bool {
        let state = self.state();
        state.next_sequence > 0 || state.last_failure.is_some()
    }

    pub fn next_sequence(&self) -> u64 {
        self.state().next_sequence
    }

    pub fn describe(&self) -> v1::Sensor {
        let state = self.state();
        let ConfiguredProperties { name, kind, scope, supply, power_range } =
            self.configured.clone();
        // `part` names the measured part of a host, such as a rail. It needs the scope `Host`.
        let part = if scope == Scope::Host { state.spec.part.clone() } else { None };
        let spec = SensorSpec { kind, scope, supply, power_range, part, ..state.spec.clone() };
        v1::Sensor::new(name, spec, state.current_fault().cloned())
    }

    /// Returns a batch that starts at `sequence`, or at the oldest reading that is still kept. The
    /// batch includes the last fault, if it happened between `sequence` and the end of the batch.
    pub fn batch_from(&self, sequence: u64) -> v1::Readings {
        let state = self.state();
        let oldest = state.next_sequence - state.readings.len() as u64;
        let first = sequence.clamp(oldest, state.next_sequence);
        let available = state.readings.range((first - oldest) as usize..);
        let readings: Vec<_> = available.take(MAX_BATCH_READINGS).copied().collect();
        let next_sequence = first + readings.len() as u64;
        let covered = sequence..=next_sequence;
        let failure = state.last_failure.as_ref().filter(|f| covered.contains(&f.next_sequence));
        let fault = failure.map(|failure| failure.fault.clone().into());
        let sensor = self.configured.name.clone();
        v1::Readings { sensor, readings, fault, next_sequence, ..v1::Readings::default() }
    }

    fn state(&self) -> MutexGuard<'_, FeedState> {
        self.state.lock().expect("no thread panics while it holds the lock")
    }
}

impl FeedState {
    /// Returns the last fault, unless a reading has come after it.
    fn current_fault(&self) -> Option<&Fault> {
        let failure = self.last_failure.as_ref()?;
        (failure.next_sequence == self.next_sequence).then_some(&failure.fault)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed(capacity: usize, readings: usize) -> Feed {
        let capacity = capacity.try_into().unwrap();
        let feed = Feed::new(ConfiguredProperties::default(), SensorSpec::default(), capacity);
        (0..readings).for_each(|_| feed.push(v1::Reading::default()));
        feed
    }

    #[test]
    fn a_batch_starts_at_the_number_asked_for_or_at_the_oldest_reading() {
        // (capacity, readings pushed, sequence number asked for, sequence numbers returned)
        let cases = [
            (10, 5, 2, 2..5),
            (10, 5, 5, 5..5),
            (10, 25, 2, 15..25),
            (10, 5, 99, 5..5),
            (9000, 9000, 0, 0..4096),
        ];
        for (capacity, readings, from, want) in cases {
            let batch = feed(capacity, readings).batch_from(from);
            assert_eq!(batch.next_sequence, want.end);
            assert!(batch.readings.iter().map(|reading| reading.sequence).eq(want));
        }
    }

    #[test]
    fn a_fault_is_in_each_batch_that_spans_it() {
        let feed = feed(10, 3);
        feed.report_fault(Fault::new("unplugged", ""));
        assert!(feed.describe().fault.is_some() && feed.batch_from(3).fault.is_some());
        feed.push(v1::Reading::default());
        assert!(feed.batch_from(2).fault.is_some());
        assert!(feed.describe().fault.is_none() && feed.batch_from(4).fault.is_none());
    }
}
