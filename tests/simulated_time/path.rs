//! Simulates an agent's clock, and the network between the agent and the controller. Times are in
//! nanoseconds.

use std::ops::Range;

use wattrig_records::ClockProbeRow;
use wattrig_types::{AgentClock, Stamp};

pub const MS: f64 = 1e6;

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn fork(&mut self) -> Self {
        Self(self.0.fork())
    }

    pub fn seed(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.0.f64()).ln()
    }
}

/// An agent's clock and its network connection, as seen from the controller.
#[derive(Clone, Copy)]
pub struct Remote {
    offset: f64,
    drift: f64,
    /// The fixed delay from the controller to the agent.
    out: f64,
    /// The fixed delay from the agent to the controller.
    back: f64,
    /// The mean of an exponentially distributed delay that is added in each direction.
    jitter: f64,
    /// The probability that a clock probe is lost. A whole burst is lost with the same probability.
    loss: f64,
}

impl Remote {
    pub const IDEAL: Self =
        Self { offset: 0.0, drift: 0.0, out: 0.0, back: 0.0, jitter: 0.0, loss: 0.0 };

    /// Returns a random clock on a network with unequal delays in the two directions. A fifth of
    /// the seeds get the largest drift (100 ppm), and a tenth get the largest jitter (5 ms).
    pub fn any(random: &mut Random) -> Self {
        let mut delays = [random.between(0.0, 3.0 * MS), random.between(0.0, 0.1 * MS)];
        delays.rotate_left(random.0.usize(0..2));
        Self {
            offset: random.between(-86_400e9, 86_400e9),
            drift: random.between(-125e-6, 125e-6).clamp(-100e-6, 100e-6),
            out: delays[0],
            back: delays[1],
            jitter: random.between(0.0, 1.11).min(1.0).powi(4) * 5.0 * MS,
            loss: random.between(0.0, 0.5),
        }
    }

    /// Returns a random clock on a fast, symmetric network that loses no clock probes.
    pub fn quiet(random: &mut Random) -> Self {
        Self { out: 25e3, back: 25e3, jitter: 100e3, loss: 0.0, ..Self::any(random) }
    }

    /// Returns what the agent's clock shows at the controller's `time`.
    pub fn clock(&self, time: f64) -> Stamp<AgentClock> {
        Stamp::from_nanos((self.offset + time * (1.0 + self.drift)).round() as i64)
    }

    /// Returns clock probes in bursts of 16, one burst every half second. The first probe is never
    /// lost.
    pub fn probes(&self, seconds: u32, random: &mut Random) -> Vec<ClockProbeRow> {
        let mut probes = Vec::new();
        for burst in 0..=2 * seconds {
            let mut now = f64::from(burst) * 500.0 * MS;
            let burst_lost = random.0.f64() < self.loss;
            for _ in 0..16 {
                let received = now + self.out + random.exponential(self.jitter);
                let returned = (received + self.back + random.exponential(self.jitter)).ceil();
                if probes.is_empty() || !(burst_lost || random.0.f64() < self.loss) {
                    probes.push(ClockProbeRow {
                        host: String::new(),
                        sent_ns: Stamp::from_nanos(now as i64),
                        received_ns: self.clock(received),
                        answered_ns: self.clock(received),
                        returned_ns: Stamp::from_nanos(returned as i64),
                    });
                }
                now = returned;
            }
        }
        probes
    }
}

pub fn span<C>(start: f64, end: f64) -> Range<Stamp<C>> {
    Stamp::from_nanos(start as i64)..Stamp::from_nanos(end as i64)
}
