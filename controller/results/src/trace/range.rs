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

impl LoadRange {
    /// A `stated` range holds only if no reading contradicts it.
    pub fn new<'a>(
        windows: impl Iterator<Item = &'a Window> + Clone,
        stated: Option<PowerRange>,
        full_scale_a: f64,
    ) -> Self {
        if let Some(watts) = stated
            && windows.clone().all(|one| one.watts.high >= watts.lowest_w)
            && windows.clone().all(|one| one.watts.low <= watts.highest_w)
        {
            return Self { watts, basis: Basis::Stated };
        }
        let full_scale =
            full_scale_a * windows.clone().filter_map(|one| one.volts).fold(0.0, f64::max);
        if full_scale > 0.0 {
            return Self::up_to(full_scale, Basis::FullScale);
        }
        let highest = windows.map(|one| one.watts.high).fold(0.0, f64::max);
        Self::up_to(HEADROOM * highest, Basis::Assumed)
    }

    fn up_to(highest_w: f64, basis: Basis) -> Self {
        Self { watts: PowerRange { lowest_w: 0.0, highest_w }, basis }
    }
}
