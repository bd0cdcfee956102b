//! What a load can draw where no window sees it.

use wattrig_types::PowerRange;

use super::Window;

/// With no full scale and no stated range, a load is taken to stay under this many times the
/// highest reading.
const HEADROOM: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct LoadRange {
    pub watts: PowerRange,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Basis {
    /// The lab's `power_range`.
    Stated,
    /// All that the sensor can read.
    FullScale,
    Assumed,
}

/// What a range depends on, of all the windows so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extremes {
    /// The lowest of the windows' upper bounds, and the highest of their lower ones.
    lowest_high: f64,
    highest_low: f64,
    highest_high: f64,
    highest_volts: f64,
}

impl Default for Extremes {
    fn default() -> Self {
        Self {
            lowest_high: f64::INFINITY,
            highest_low: f64::NEG_INFINITY,
            highest_high: 0.0,
            highest_volts: 0.0,
        }
    }
}

impl Extremes {
    pub fn add(&mut self, window: &Window) {
        self.lowest_high = self.lowest_high.min(window.watts.high);
        self.highest_low = self.highest_low.max(window.watts.low);
        self.highest_high = self.highest_high.max(window.watts.high);
        self.highest_volts = self.highest_volts.max(window.volts.unwrap_or(0.0));
    }
}

impl LoadRange {
    /// A `stated` range holds only if no reading contradicts it.
    pub fn new(seen: &Extremes, stated: Option<PowerRange>, full_scale_a: f64) -> Self {
        if let Some(watts) = stated
            && seen.lowest_high >= watts.lowest_w
            && seen.highest_low <= watts.highest_w
        {
            return Self { watts, basis: Basis::Stated };
        }
        let full_scale = full_scale_a * seen.highest_volts;
        if full_scale > 0.0 {
            return Self::up_to(full_scale, Basis::FullScale);
        }
        Self::up_to(HEADROOM * seen.highest_high, Basis::Assumed)
    }

    fn up_to(highest_w: f64, basis: Basis) -> Self {
        Self { watts: PowerRange { lowest_w: 0.0, highest_w }, basis }
    }
}
