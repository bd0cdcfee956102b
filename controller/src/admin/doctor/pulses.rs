//! The load that checks a lab's wiring: pulses of work, with pauses between them. Their lengths are
//! random, so the pattern never repeats. Only one shift in time (the sensor's lag) can then make
//! the readings match the pattern.

use std::ops::Range;
use std::time::Duration;

use rand_mt::Mt;

use crate::run::{Load, LoadAction, LoadSize, SampleCycle};

const PULSE_COUNT: usize = 16;
const MIN_LENGTH: Duration = Duration::from_millis(80);

/// During a pulse, the device gets one query after another.
#[derive(Clone)]
pub(super) struct RandomPulses {
    upcoming: Vec<PauseAndPulse>, // The next pulse is the last element.
    total_length: Duration,
    /// The start and the end of the current or the next pulse, since the start of the load.
    current_pulse: Option<Range<Duration>>,
    cycle: SampleCycle, // Makes the queries, all with sample 0.
    is_in_flight: bool, // A query has been sent, and not answered yet.
}

#[derive(Clone)]
struct PauseAndPulse {
    pause: Duration,
    pulse: Duration,
}

impl RandomPulses {
    /// `reading_period` is the time between the slowest sensor's readings. Each pause and each
    /// pulse lasts 1 to 3 times a minimum: 80 ms, or two reading periods if they are longer.
    pub fn new(seed: u32, reading_period: Duration) -> Self {
        let mut random = Mt::new(seed);
        let shortest = MIN_LENGTH.max(2 * reading_period);
        let mut upcoming = Vec::new();
        for _ in 0..PULSE_COUNT {
            let pause = random_length(&mut random, shortest);
            upcoming.push(PauseAndPulse { pause, pulse: random_length(&mut random, shortest) });
        }
        let total_length = upcoming.iter().map(|lengths| lengths.pause + lengths.pulse).sum();
        let cycle = SampleCycle::new(&[0]);
        Self { upcoming, total_length, current_pulse: None, cycle, is_in_flight: false }
    }
}

fn random_length(random: &mut Mt, shortest: Duration) -> Duration {
    shortest.mul_f64(1.0 + 2.0 * f64::from(random.next_u32()) / 2_f64.powi(32))
}

impl Load for RandomPulses {
    fn poll(&mut self, now: Duration) -> LoadAction {
        if self.is_in_flight {
            return LoadAction::AwaitCompletion;
        }
        let Some(Range { start, end }) = self.current_pulse else {
            let Some(next) = self.upcoming.pop() else { return LoadAction::Done };
            let start = now + next.pause;
            self.current_pulse = Some(start..start + next.pulse);
            return LoadAction::WakeAt(start);
        };
        if now < start {
            return LoadAction::WakeAt(start);
        }
        if now >= end {
            self.current_pulse = None; // The query below is this pulse's last.
        }
        self.is_in_flight = true;
        LoadAction::Issue(self.cycle.query(/* count */ 1, /* any device */ None, now))
    }

    fn note_completed(&mut self, _: Duration) {
        self.is_in_flight = false;
    }

    fn min_size(&self) -> LoadSize {
        LoadSize { duration: self.total_length, samples: PULSE_COUNT as u64 }
    }
}
