//! How long a simulated stick takes, and how much power it draws. `docs/simulation.md` gives the
//! published measurements that the constants are fitted to, and names the invented constants.

use std::time::Duration;

use wattrig_types::{CoralClock, Setup, SimStick, Stick, Watts, Work};

/// MobileNet v1's size. It is used for a model whose multiply-adds wattrig cannot count.
pub const MOBILENET_V1: Work = Work { multiply_adds: 568_741_376, weights: 4_210_112 };

/// How many weights stay on a Coral, at one byte each. The rest are sent again for every sample.
const CORAL_CACHED_WEIGHTS: u64 = 6_750_000;
const CORAL_SPEED: Speed = Speed { host_ms: 0.625, fixed_ms: 1.12, ms_per_billion: 0.565 };
const CORAL_STD_CLOCK_SLOWDOWN: f64 = 2.0; // The clock `std` has half the frequency of `max`.

/// The largest batch that a real NCS2 accepted in the published measurements.
pub const NCS2_MAX_BATCH: usize = 128;
const NCS2_SPEED: Speed = Speed { host_ms: 1.5, fixed_ms: 2.1, ms_per_billion: 12.7 };
/// An NCS2 takes inputs and weights as 16-bit floats.
const NCS2_BYTES_PER_ELEMENT: f64 = 2.0;
/// How many calls an NCS2 can compute at once. With `in_flight` above 1, every call is slower.
const NCS2_CALLS_AT_ONCE: usize = 2;
const NCS2_SHARED_CHIP_SLOWDOWN: f64 = 1.35;

const USB2_EXTRA_DELAY_MS: f64 = 2.85; // Added to the host's time for each call.
const USB2_BYTES_PER_MS: f64 = 33e3;
const USB3_BYTES_PER_MS: f64 = 450e3;

struct Speed {
    /// The time that the host's driver takes for a call.
    host_ms: f64,
    /// A sample's computing time is `fixed_ms`, plus `ms_per_billion` for each 10⁹ multiply-adds.
    fixed_ms: f64,
    ms_per_billion: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UsbVersion {
    Usb2,
    #[default]
    Usb3,
}

/// Whether a call is the first one, which also sends all the model's weights to the stick.
#[derive(Clone, Copy, PartialEq)]
pub enum CallPosition {
    First,
    Later,
}

/// The time of each step of one call, in the order of the steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallTimes {
    pub host_work: Duration,
    /// No other stick can use the USB bus during this step.
    pub transfer: Duration,
    pub compute: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct SimStickProfile {
    pub stick: SimStick,
    pub usb: UsbVersion,
    pub setup: Setup,
    pub work: Work,
}

impl SimStickProfile {
    /// `input_elements` counts the elements of the whole batch.
    pub fn call_times(&self, input_elements: u64, call: CallPosition) -> CallTimes {
        match self.stick {
            SimStick::Fixed(time) => {
                let compute = time.saturating_mul(self.setup.batch as u32);
                CallTimes { compute, ..CallTimes::default() }
            }
            SimStick::Imitating(Stick::Coral) => {
                let cached = if call == CallPosition::First { 0 } else { CORAL_CACHED_WEIGHTS };
                let bytes = input_elements as f64 + self.work.weights.saturating_sub(cached) as f64;
                let mut compute_ms = self.sample_ms(&CORAL_SPEED); // A Coral has no batches.
                if self.clock_speed() == Some(CoralClock::Std) {
                    compute_ms *= CORAL_STD_CLOCK_SLOWDOWN;
                }
                self.over_usb(&CORAL_SPEED, bytes, compute_ms)
            }
            SimStick::Imitating(Stick::Ncs2) => {
                let weights = if call == CallPosition::First { self.work.weights } else { 0 };
                let bytes = NCS2_BYTES_PER_ELEMENT * (input_elements as f64 + weights as f64);
                let mut compute_ms = self.sample_ms(&NCS2_SPEED) * self.setup.batch as f64;
                if self.calls_at_once() > 1 {
                    compute_ms *= NCS2_SHARED_CHIP_SLOWDOWN;
                }
                self.over_usb(&NCS2_SPEED, bytes, compute_ms)
            }
        }
    }

    fn sample_ms(&self, speed: &Speed) -> f64 {
        speed.fixed_ms + speed.ms_per_billion * (self.work.multiply_adds as f64 / 1e9)
    }

    fn over_usb(&self, speed: &Speed, bytes: f64, compute_ms: f64) -> CallTimes {
        let is_usb2 = self.usb == UsbVersion::Usb2;
        let extra_delay_ms = if is_usb2 { USB2_EXTRA_DELAY_MS } else { 0.0 };
        let bytes_per_ms = if is_usb2 { USB2_BYTES_PER_MS } else { USB3_BYTES_PER_MS };
        CallTimes {
            host_work: from_millis(speed.host_ms + extra_delay_ms),
            transfer: from_millis(bytes / bytes_per_ms),
            compute: from_millis(compute_ms),
        }
    }

    /// A Coral's clock speed. The default is `Max`, as in libedgetpu's build for full speed.
    pub fn clock_speed(&self) -> Option<CoralClock> {
        let is_coral = self.stick == SimStick::Imitating(Stick::Coral);
        is_coral.then_some(self.setup.clock.unwrap_or(CoralClock::Max))
    }

    pub fn calls_at_once(&self) -> usize {
        self.setup.in_flight.min(NCS2_CALLS_AT_ONCE)
    }
}

fn from_millis(millis: f64) -> Duration {
    Duration::from_secs_f64(millis / 1e3)
}

pub fn idle_power(stick: SimStick) -> Watts {
    Watts(if stick == SimStick::Imitating(Stick::Ncs2) { 1.5 } else { 1.0 })
}

/// The mean power during a call. Only a Coral has a `clock`; without one, the power is as at `Max`.
pub fn busy_power(clock: Option<CoralClock>) -> Watts {
    Watts(if clock == Some(CoralClock::Std) { 1.6 } else { 2.0 })
}

#[cfg(test)]
mod tests {
    use CallPosition::{First, Later};
    use CoralClock::{Max, Std};
    use UsbVersion::{Usb2, Usb3};

    use super::*;

    /// Multiply-adds, weights and the side of the image, from each model's paper or graph.
    type Model = (u64, u64, u64);
    const MOBILENET: Model = (568_741_376, 4_210_112, 224);
    const MOBILENET_V2: Model = (300_775_552, 3_471_040, 224);
    const INCEPTION: Model = (1_431_556_352, 6_990_272, 224);
    const INCEPTION_V4: Model = (12_270_000_000, 42_600_000, 299);
    const RESNET: Model = (4_089_000_000, 25_500_000, 224);

    fn call(
        stick: Stick,
        (multiply_adds, weights, side): Model,
        usb: UsbVersion,
        setup: Setup,
        position: CallPosition,
    ) -> CallTimes {
        let work = Work { multiply_adds, weights };
        let profile = SimStickProfile { stick: SimStick::Imitating(stick), usb, setup, work };
        profile.call_times(side * side * 3 * setup.batch as u64, position)
    }

    fn millis(CallTimes { host_work, transfer, compute }: CallTimes) -> f64 {
        (host_work + transfer + compute).as_secs_f64() * 1e3
    }

    fn coral_ms(model: Model, usb: UsbVersion, clock: CoralClock) -> f64 {
        let setup = Setup { clock: Some(clock), ..Setup::default() };
        millis(call(Stick::Coral, model, usb, setup, Later))
    }

    fn std_clock_slowdown(model: Model) -> f64 {
        coral_ms(model, Usb3, Std) / coral_ms(model, Usb3, Max)
    }

    fn ncs2(model: Model, batch: usize, in_flight: usize) -> CallTimes {
        call(Stick::Ncs2, model, Usb3, Setup { batch, in_flight, ..Setup::default() }, Later)
    }

    #[test]
    fn the_times_follow_the_published_ones() {
        // (simulated, published, relative tolerance)
        let cases = [
            (coral_ms(MOBILENET, Usb3, Max), 2.4, 0.01),
            (coral_ms(INCEPTION, Usb3, Max), 3.4, 0.01),
            (coral_ms(MOBILENET_V2, Usb3, Max), 2.6, 0.15),
            (coral_ms(INCEPTION_V4, Usb3, Max), 85.0, 0.1),
            (coral_ms(RESNET, Usb3, Max), 40.5, 0.15),
            (std_clock_slowdown(MOBILENET), 4.08 / 2.57, 0.01),
            (std_clock_slowdown(INCEPTION), 5.72 / 3.65, 0.01),
            (std_clock_slowdown(RESNET), 42.0 / 40.5, 0.05),
            (coral_ms(MOBILENET, Usb2, Max), 9.5, 0.01),
            (coral_ms(INCEPTION, Usb2, Max), 18.94, 0.1),
            (coral_ms(INCEPTION_V4, Usb2, Max), 1054.9, 0.1),
            (millis(ncs2(RESNET, 1, 1)), 56.3, 0.01),
            // The next two rows are samples per second. In the last, 2 of the 4 calls run at once.
            (128e3 / millis(ncs2(RESNET, 128, 1)), 18.3, 0.01),
            (2.0 / ncs2(RESNET, 1, 4).compute.as_secs_f64(), 26.5, 0.05),
            (millis(ncs2(MOBILENET, 1, 1)), 11.5, 0.01),
        ];
        for (simulated, published, tolerance) in cases {
            let error = (simulated / published - 1.0).abs();
            assert!(error <= tolerance, "simulated {simulated}, but published {published}");
        }
    }

    #[test]
    fn the_first_call_sends_the_weights() {
        let [first, later] = [First, Later].map(|position| {
            millis(call(Stick::Coral, MOBILENET, Usb3, Setup::default(), position))
        });
        assert!((first - later - MOBILENET_V1.weights as f64 / USB3_BYTES_PER_MS).abs() < 0.001);
    }
}
