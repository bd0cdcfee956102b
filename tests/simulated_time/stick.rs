//! Simulates a stick's power over time. The tests check the measured metrics against this true
//! power. Times are in nanoseconds.

use wattrig_sut::wire::PowerStep;
use wattrig_types::{Ohms, Stamp, Watts};

use crate::path::{MS, Random};

pub const IDLE_WATTS: f64 = 1.0;
pub const BUSY_WATTS: f64 = 2.0;

#[derive(Clone)]
pub struct Stick {
    pub steps: Vec<PowerStep>,
    /// The resistance of the cable between the supply and the sensor's shunt.
    pub cable: Ohms,
}

impl Stick {
    /// Each step is a time, and the watts that the stick draws from that time on.
    pub fn new(steps: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let step = |(at, watts): (f64, f64)| PowerStep {
            at: Stamp::from_nanos(at.round() as i64),
            power: Watts(watts),
        };
        let steps: Vec<PowerStep> = steps.into_iter().map(step).collect();
        assert!(steps.is_sorted_by_key(|step| step.at));
        Self { steps, cable: Ohms(0.0) }
    }

    /// Returns a stick that is busy in `spans`, and idle at other times.
    pub fn busy_in(spans: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::between(IDLE_WATTS, BUSY_WATTS, spans)
    }

    /// Returns a stick that draws `high` watts in `spans`, and `low` watts at other times.
    pub fn between(low: f64, high: f64, spans: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let steps = spans.into_iter().flat_map(|(from, to)| [(from, high), (to, low)]);
        Self::new([(0.0, low)].into_iter().chain(steps))
    }

    /// Returns a stick that is busy for about half of the time, in bursts of random lengths.
    pub fn irregular(until: f64, random: &mut Random) -> Self {
        let scale = random.between(1.0, 30.0) * MS;
        Self::busy_in(random_bursts(0.0, until, scale, scale, random))
    }

    pub fn joules(&self, from: f64, to: f64) -> f64 {
        let starts = self.steps.iter().map(|step| step.at.nanos() as f64);
        let ends = starts.clone().skip(1).chain([f64::MAX]);
        let lengths = starts.zip(ends).map(|(start, end)| (end.min(to) - start.max(from)).max(0.0));
        self.steps.iter().zip(lengths).map(|(step, length)| step.power.0 * length).sum::<f64>()
            / 1e9
    }

    /// Returns the true mean power in a span.
    pub fn watts(&self, (from, to): (f64, f64)) -> f64 {
        self.joules(from, to) / ((to - from) / 1e9)
    }
}

/// Returns the spans of random bursts. The lengths of the bursts and pauses are exponentially
/// distributed, with the means `burst` and `pause`.
pub fn random_bursts(
    from: f64,
    until: f64,
    burst: f64,
    pause: f64,
    random: &mut Random,
) -> Vec<(f64, f64)> {
    let mut now = from;
    let next = || {
        let start = now + random.exponential(pause);
        now = start + random.exponential(burst);
        (start < until).then_some((start, now.min(until)))
    };
    std::iter::from_fn(next).collect()
}

/// Returns the spans of regular bursts: one of length `burst` at the start of each `period`.
pub fn periodic_bursts(from: f64, until: f64, burst: f64, period: f64) -> Vec<(f64, f64)> {
    let starts = (0..).map(|number| from + f64::from(number) * period);
    starts
        .take_while(|start| *start < until)
        .map(|start| (start, until.min(start + burst)))
        .collect()
}
