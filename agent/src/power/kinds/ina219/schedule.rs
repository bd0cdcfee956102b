//! Decides when an INA219 measures the current, and when it measures the voltage.
//!
//! The chip makes a series of windows. Each gives one average of the current. It then makes a spot
//! reading: one short conversion of the current, and one of the voltage. That leaves a gap.
//! Series lengths and pauses are random, so a periodic load's peaks cannot always fall in the gaps.

use std::time::Duration;

use fastrand::Rng;

use super::averaging::{ADC_SAMPLE_TIME, Averaging, SPOT_READING_TIME};
use super::error::ChipError;
use super::oscillator::OSCILLATOR_TOLERANCE;

/// The chip may convert continuously only if this many register reads fit into a window. Four are
/// needed: two polls of the chip's ready flag (before and after it is set), the read of the
/// current, and the read that clears the flag. The fifth is spare time for a busy host.
const MIN_READS_PER_WINDOW: u32 = 5;
/// A conversion that the agent triggers takes a write, 1 or 2 polls, and a read. This is the mean.
const TRANSFERS_PER_TRIGGER: f64 = 3.5;
/// The longest series lasts this many times as long as the gap of one spot reading. That is, for
/// example, 39 windows of 8 conversions each on a 400 kHz bus. The mean series is half as long, so
/// gaps take about 2% of the time.
const MAX_SERIES_TO_GAP_RATIO: f64 = 95.0;
/// Even on a slow bus, a run needs enough spot readings to see the peaks of the load.
const MAX_SERIES_TIME: Duration = Duration::from_secs(1);
/// A schedule is refused if a window is less than this fraction of the time between two readings.
const MIN_MEASURED_FRACTION: f64 = 0.2;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// How many conversions of the current the chip averages into one window.
    pub averaging: Averaging,
    /// How long a register takes to read, including the wait for the other chips on the bus.
    read_time: Duration,
}

impl Schedule {
    /// With no `averaging`, chooses the shortest window of at least 8 conversions that the chip can
    /// make continuously. If there is none, it chooses the longest window.
    pub fn new(averaging: Option<Averaging>, read_time: Duration) -> Result<Self, ChipError> {
        let choices = Averaging::MIN_AUTOMATIC.log2_conversions..=Averaging::MAX.log2_conversions;
        let automatic = choices
            .map(|log2_conversions| Self { averaging: Averaging { log2_conversions }, read_time })
            .find(Self::is_continuous)
            .unwrap_or(Self { averaging: Averaging::MAX, read_time });
        let chosen = averaging.map_or(automatic, |averaging| Self { averaging, read_time });
        if chosen.measures_enough() {
            return Ok(chosen);
        }
        let alternative = automatic.measures_enough().then_some(automatic.averaging);
        Err(ChipError::BusTooSlow { averaging: chosen.averaging, alternative })
    }

    /// Returns whether the chip starts each window by itself. Otherwise the agent triggers each
    /// window. That leaves gaps, but the chip then keeps its result until the slow bus has read it.
    pub(super) fn is_continuous(&self) -> bool {
        let shortest_window = self.averaging.window_length().mul_f64(1.0 - OSCILLATOR_TOLERANCE);
        !self.has_only_spot_readings() && shortest_window >= self.read_time * MIN_READS_PER_WINDOW
    }

    /// Returns the mean time from one reading to the next, without the gaps between series.
    pub fn period(&self) -> Duration {
        let window = self.averaging.window_length();
        if self.is_continuous() {
            return window;
        }
        let conversion = if self.has_only_spot_readings() { SPOT_READING_TIME } else { window };
        self.triggered_period(conversion)
    }

    /// Returns a random number of windows to make before the next spot reading.
    pub(super) fn random_series_length(&self, random: &mut Rng) -> u32 {
        if self.has_only_spot_readings() {
            return 0;
        }
        let gap = self.triggered_period(SPOT_READING_TIME);
        let max_time = gap.mul_f64(MAX_SERIES_TO_GAP_RATIO).min(MAX_SERIES_TIME);
        let max_windows = max_time.div_duration_f64(self.period()) as u32;
        random.u32(1..=max_windows.max(2))
    }

    /// Returns a random pause to make before the agent triggers a conversion.
    pub(super) fn random_pause(&self, random: &mut Rng) -> Duration {
        self.max_pause().mul_f64(random.f64())
    }

    /// Without averaging, a window would show nothing that a spot reading does not show.
    fn has_only_spot_readings(&self) -> bool {
        self.averaging.log2_conversions == 0
    }

    fn measures_enough(&self) -> bool {
        self.averaging.window_length().div_duration_f64(self.period()) >= MIN_MEASURED_FRACTION
    }

    fn max_pause(&self) -> Duration {
        ADC_SAMPLE_TIME.max(self.read_time) // `ADC_SAMPLE_TIME` is the time of one conversion.
    }

    /// Returns the mean time that it takes to trigger a conversion and to read its result.
    fn triggered_period(&self, conversion_time: Duration) -> Duration {
        self.max_pause() / 2 + conversion_time + self.read_time.mul_f64(TRANSFERS_PER_TRIGGER)
    }
}
