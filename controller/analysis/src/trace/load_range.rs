//! The range of power that a load (the measured hardware) can draw. An energy's worst-case
//! bounds assume that, while the sensor is not measuring, the power may be anywhere in this range.

use wattrig_types::PowerRange;

use super::Window;

/// If no limit is known, the load is assumed to stay under this multiple of the highest reading.
const ASSUMED_HEADROOM: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct LoadRange {
    pub watts: PowerRange,
    pub origin: RangeOrigin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RangeOrigin {
    /// The user gave the range in the power agent's file, as the sensor's key `power_range`.
    Stated,
    /// From 0 to the largest current that the sensor can read, times the highest voltage it read.
    FullScale,
    Assumed, // From 0 to `ASSUMED_HEADROOM` times the highest reading.
}

/// The extremes of the readings (`Window`s) so far. Each one's power has a lower and upper bound.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReadingExtremes {
    min_upper_bound_w: f64,
    max_lower_bound_w: f64,
    max_upper_bound_w: f64,
    max_volts: f64,
}

impl Default for ReadingExtremes {
    fn default() -> Self {
        Self {
            min_upper_bound_w: f64::INFINITY,
            max_lower_bound_w: f64::NEG_INFINITY,
            max_upper_bound_w: 0.0,
            max_volts: 0.0,
        }
    }
}

impl ReadingExtremes {
    pub fn add(&mut self, window: &Window) {
        self.min_upper_bound_w = self.min_upper_bound_w.min(window.watts.high);
        self.max_lower_bound_w = self.max_lower_bound_w.max(window.watts.low);
        self.max_upper_bound_w = self.max_upper_bound_w.max(window.watts.high);
        self.max_volts = self.max_volts.max(window.volts.unwrap_or(0.0));
    }
}

impl LoadRange {
    /// Uses the user's range unless a reading is surely outside it. `full_scale_a` is 0 if unknown.
    pub fn new(extremes: &ReadingExtremes, stated: Option<PowerRange>, full_scale_a: f64) -> Self {
        if let Some(watts) = stated
            && extremes.min_upper_bound_w >= watts.lowest_w
            && extremes.max_lower_bound_w <= watts.highest_w
        {
            return Self { watts, origin: RangeOrigin::Stated };
        }
        let full_scale_w = full_scale_a * extremes.max_volts;
        let (highest_w, origin) = match full_scale_w > 0.0 {
            true => (full_scale_w, RangeOrigin::FullScale),
            false => (ASSUMED_HEADROOM * extremes.max_upper_bound_w, RangeOrigin::Assumed),
        };
        Self { watts: PowerRange { lowest_w: 0.0, highest_w }, origin }
    }
}
