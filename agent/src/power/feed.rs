//! A sensor's latest readings. They are held whether or not anyone watches, so that a controller
//! that loses its link can ask for them again.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard};

use wattrig_proto::v1;
use wattrig_types::{Fault, PowerRange, Scope, SensorSpec};

use super::claims::{Claim, Claims};
use super::settings::BUFFER_READINGS;

/// Keeps a batch far below gRPC's limit on a message.
const LARGEST_BATCH: usize = 4096;

pub(super) struct Feed {
    name: String,
    label: Label,
    capacity: usize,
    claims: Claims,
    state: Mutex<State>,
}

/// What only the lab can say of a sensor.
#[derive(Clone, Debug, Default)]
pub(super) struct Label {
    pub kind: String,
    pub scope: Scope,
    pub supply: Option<String>,
    pub power_range: Option<PowerRange>,
}

struct State {
    spec: SensorSpec,
    held: VecDeque<v1::Reading>,
    next_sequence: u64,
    /// The last fault, and the sequence number of the first reading after it.
    fault: Option<(Fault, u64)>,
}

impl Feed {
    pub fn new(
        name: &str,
        label: Label,
        spec: SensorSpec,
        capacity: NonZeroUsize,
        claims: Claims,
    ) -> Self {
        // Its memory is taken now, so that the agent does not grow in mid-run, nor stop to copy it.
        let mut held =
            VecDeque::from(vec![v1::Reading::default(); capacity.min(BUFFER_READINGS).get()]);
        std::hint::black_box(&mut held).clear();
        let state = State { spec, held, next_sequence: 0, fault: None };
        Self {
            name: name.into(),
            label,
            capacity: capacity.get(),
            claims,
            state: Mutex::new(state),
        }
    }

    /// Fails if another sensor is reading that chip.
    pub fn claim(&self, chip: String) -> Result<Claim, Fault> {
        self.claims.claim(chip, &self.name)
    }

    pub fn describe(&self, spec: SensorSpec) {
        self.state().spec = spec;
    }

    /// Numbers the reading. If the feed is full its oldest goes, and watchers see the jump.
    pub fn push(&self, reading: v1::Reading) {
        let mut state = self.state();
        let sequence = state.next_sequence;
        if sequence == 0 || state.standing_fault().is_some() {
            let simulated = if state.spec.simulated { "simulated " } else { "" };
            tracing::info!("sensor {}: {simulated}{}", self.name, state.spec.description);
        }
        if state.held.len() == self.capacity {
            state.held.pop_front();
        }
        state.held.push_back(v1::Reading { sequence, ..reading });
        state.next_sequence += 1;
    }

    pub fn fail(&self, fault: Fault) {
        let mut state = self.state();
        if state.standing_fault() != Some(&fault) {
            tracing::warn!("sensor {}: {fault}; {}", self.name, fault.help);
        }
        state.fault = Some((fault, state.next_sequence));
    }

    pub fn has_begun(&self) -> bool {
        let state = self.state();
        state.next_sequence > 0 || state.fault.is_some()
    }

    pub fn next_sequence(&self) -> u64 {
        self.state().next_sequence
    }

    pub fn sensor(&self) -> v1::Sensor {
        let state = self.state();
        let Label { kind, scope, supply, power_range } = self.label.clone();
        // One rail of a board may well be all of a device.
        let part = state.spec.part.clone().filter(|_| scope == Scope::Host);
        let spec = SensorSpec { kind, scope, supply, power_range, part, ..state.spec.clone() };
        v1::Sensor::new(self.name.clone(), spec, state.standing_fault().cloned())
    }

    /// The first of the readings that are still held from `sequence` on.
    pub fn batch_from(&self, sequence: u64) -> v1::Readings {
        let state = self.state();
        let oldest = state.next_sequence - state.held.len() as u64;
        let first = sequence.clamp(oldest, state.next_sequence);
        let held = state.held.range((first - oldest) as usize..);
        let readings: Vec<_> = held.take(LARGEST_BATCH).copied().collect();
        let next_sequence = first + readings.len() as u64;
        let fault = state.fault.as_ref().filter(|(_, at)| (sequence..=next_sequence).contains(at));
        let fault = fault.map(|(fault, _)| fault.clone().into());
        v1::Readings { sensor: self.name.clone(), readings, fault, next_sequence, instance: 0 }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl State {
    fn standing_fault(&self) -> Option<&Fault> {
        self.fault.as_ref().filter(|(_, at)| *at == self.next_sequence).map(|(fault, _)| fault)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed(capacity: usize, readings: usize) -> Feed {
        let capacity = capacity.try_into().unwrap();
        let feed =
            Feed::new("rail", Label::default(), SensorSpec::default(), capacity, Claims::default());
        (0..readings).for_each(|_| feed.push(v1::Reading::default()));
        feed
    }

    #[test]
    fn a_batch_holds_what_is_left_from_the_number_asked_for() {
        // (capacity, readings so far, asked from, given)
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
    fn a_fault_reaches_those_who_watched_across_it() {
        let feed = feed(10, 3);
        feed.fail(Fault::new("unplugged", ""));
        assert!(feed.sensor().fault.is_some() && feed.batch_from(3).fault.is_some());
        feed.push(v1::Reading::default());
        assert!(feed.batch_from(2).fault.is_some());
        assert!(feed.sensor().fault.is_none() && feed.batch_from(4).fault.is_none());
    }
}
