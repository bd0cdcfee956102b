//! Estimates how fast an INA219's own clock runs, from the times at which its conversions end.
//!
//! The estimate is a range for the ratio of the chip's true conversion times to the typical times
//! in its datasheet. The driver polls a flag that the chip sets at the end of each conversion. An
//! end is *unobserved* if it came before the first poll, which found the flag already set.
//! A *series* of conversions has no pause.

use std::ops::Range;
use std::time::Duration;

use super::interface::TimeBounds;

/// The datasheet's longest conversion times exceed the typical ones by this fraction. It gives no
/// shortest times, so we assume the same fraction in the other direction.
pub(super) const OSCILLATOR_TOLERANCE: f64 = 0.11;
/// We assume that one conversion's ratio differs by at most this from the mean ratio of its series.
const JITTER: f64 = 0.0002;
/// We assume that temperature changes the ratio by at most this from one series to the next.
const DRIFT_PER_SERIES: f64 = 0.000_02;
/// `predict_end` widens the range by this, because a wrong prediction discards a reading.
const PREDICTION_MARGIN: f64 = 0.01;
/// After this many unobserved ends in a row, the estimate is reset: the chip may have got faster.
const MAX_UNOBSERVED_ENDS: u32 = 8;

pub(super) struct Oscillator {
    ratio: Range<f64>,
    unobserved_ends: u32,
}

impl Default for Oscillator {
    fn default() -> Self {
        Self { ratio: 1.0 - OSCILLATOR_TOLERANCE..1.0 + OSCILLATOR_TOLERANCE, unobserved_ends: 0 }
    }
}

impl Oscillator {
    /// Returns the best estimate of a conversion time that is `typical` in the datasheet.
    pub fn estimate(&self, typical: Duration) -> Duration {
        typical.mul_f64(self.ratio.start.midpoint(self.ratio.end))
    }

    /// Returns how far the true time can be from [`Self::estimate`].
    pub fn max_error(&self, typical: Duration) -> Duration {
        typical.mul_f64((self.ratio.end - self.ratio.start) / 2.0)
    }

    pub fn min_length(&self, typical: Duration) -> Duration {
        typical.mul_f64((self.ratio.start - PREDICTION_MARGIN).max(1.0 - OSCILLATOR_TOLERANCE))
    }

    /// Predicts a conversion's end. `TimeBounds` run from the earliest to the latest possible time.
    pub fn predict_end(&self, started: &TimeBounds, typical: Duration) -> TimeBounds {
        let max_ratio = (self.ratio.end + PREDICTION_MARGIN).min(1.0 + OSCILLATOR_TOLERANCE);
        started.start + self.min_length(typical)..started.end + typical.mul_f64(max_ratio)
    }

    /// Widens the range for the drift since the previous series of conversions.
    pub fn start_series(&mut self) {
        let widened = self.ratio.start - DRIFT_PER_SERIES..self.ratio.end + DRIFT_PER_SERIES;
        self.ratio = within_tolerance(widened);
    }

    pub fn record_unobserved_end(&mut self) {
        self.unobserved_ends += 1;
        if self.unobserved_ends == MAX_UNOBSERVED_ENDS {
            *self = Self::default();
        }
    }

    /// Narrows the range, given when a series started and ended, and its total `typical` length.
    /// If the ratios that these times allow are all outside the range, they replace it.
    pub fn record_end(&mut self, started: &TimeBounds, ended: &TimeBounds, typical: Duration) {
        self.unobserved_ends = 0;
        let min_ratio = ended.start.since(started.end).div_duration_f64(typical);
        let max_ratio = ended.end.since(started.start).div_duration_f64(typical);
        let measured = within_tolerance(min_ratio - JITTER..max_ratio + JITTER);
        let overlap = measured.start.max(self.ratio.start)..measured.end.min(self.ratio.end);
        if !overlap.is_empty() {
            self.ratio = overlap;
        } else if !measured.is_empty() {
            self.ratio = measured;
        }
    }
}

fn within_tolerance(ratio: Range<f64>) -> Range<f64> {
    ratio.start.max(1.0 - OSCILLATOR_TOLERANCE)..ratio.end.min(1.0 + OSCILLATOR_TOLERANCE)
}
