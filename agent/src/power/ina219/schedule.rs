//! When the chip converts what.
//!
//! It averages the current in a series of windows, and then makes a probe: a single conversion of
//! the current, and one of the voltage. The length of each series and a pause before each probe are
//! random. So no load can stay in step with the time in which the current is not seen.

use std::time::Duration;

use fastrand::Rng;

use super::averaging::{PROBE_TIME, SAMPLE_TIME};
use super::pace::TOLERANCE;
use super::{Averaging, ChipError};

/// Within one window, a continuous series needs the polls on each side of the flag, the read of the
/// shunt and the read that clears the flag. The rest is room for a busy host.
const READS_PER_WINDOW: u32 = 5;
/// A conversion that the driver starts takes a write, up to two polls, and the read of the shunt.
const READS_PER_TRIGGER: f64 = 3.5;
/// The longest series is this many times the gap that a probe makes, so the gaps take about 2.5% of
/// the time. At `8x` on a 400 kHz bus, that is 39 windows.
const SERIES_PER_GAP: f64 = 95.0;
/// However slow the bus, a run needs enough probes to see the load's peaks.
const MAX_SERIES: Duration = Duration::from_secs(1);
/// A setting that would see less of the time than this share is refused.
const MIN_IN_VIEW: f64 = 0.2;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub averaging: Averaging,
    /// How long a register takes to read, with the other chips on the bus taking their turns.
    read_time: Duration,
}

impl Schedule {
    /// With no `averaging`, it takes the shortest of the usual ones that the bus keeps up with.
    pub fn new(averaging: Option<Averaging>, read_time: Duration) -> Result<Self, ChipError> {
        let usual = || Averaging::usual().map(|averaging| Self { averaging, read_time });
        let longest = usual().next_back().expect("there are several");
        let best = usual().find(Self::is_continuous).unwrap_or(longest);
        let asked = averaging.map_or(best, |averaging| Self { averaging, read_time });
        if asked.in_view() >= MIN_IN_VIEW {
            return Ok(asked);
        }
        let instead = (best.in_view() >= MIN_IN_VIEW).then_some(best.averaging);
        Err(ChipError::SlowBus { averaging: asked.averaging, instead })
    }

    /// Whether the chip goes from window to window by itself. If not, the driver starts each one.
    /// That leaves gaps, but the result waits for as long as the bus takes.
    pub(super) fn is_continuous(&self) -> bool {
        let shortest_window = self.averaging.shunt_time().mul_f64(1.0 - TOLERANCE);
        !self.is_all_probes() && shortest_window >= self.read_time * READS_PER_WINDOW
    }

    /// The usual time from one reading to the next.
    pub fn period(&self) -> Duration {
        if self.is_continuous() {
            self.averaging.shunt_time()
        } else if self.is_all_probes() {
            self.triggered(PROBE_TIME)
        } else {
            self.triggered(self.averaging.shunt_time())
        }
    }

    /// How many windows come before the next probe.
    pub(super) fn draw_series(&self, random: &mut Rng) -> u32 {
        if self.is_all_probes() {
            return 0;
        }
        let gap = self.triggered(PROBE_TIME);
        let longest = gap.mul_f64(SERIES_PER_GAP).min(MAX_SERIES);
        random.u32(1..=(longest.div_duration_f64(self.period()) as u32).max(2))
    }

    /// The pause before a conversion that the driver starts.
    pub(super) fn draw_pause(&self, random: &mut Rng) -> Duration {
        self.longest_pause().mul_f64(random.f64())
    }

    /// A window of one sample is no more than a probe.
    fn is_all_probes(&self) -> bool {
        self.averaging.log2 == 0
    }

    fn in_view(&self) -> f64 {
        self.averaging.shunt_time().div_duration_f64(self.period())
    }

    fn longest_pause(&self) -> Duration {
        SAMPLE_TIME.max(self.read_time)
    }

    /// The mean time that it takes to start a conversion of this length, and to get its result.
    fn triggered(&self, conversion: Duration) -> Duration {
        self.longest_pause() / 2 + conversion + self.read_time.mul_f64(READS_PER_TRIGGER)
    }
}
