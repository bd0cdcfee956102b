//! Corrections for a *soft supply*: a power supply whose voltage falls as its current rises.
//!
//! The supply is modelled as a constant voltage behind a resistance R. Mean voltage times mean
//! current then exceeds the true mean power, by R times the current's variance. This is the *bias*.
//!
//! Some sensors read the voltage with every current. An INA219 reads it only in its spot readings
//! (*spots*), which are not averaged. The averaged readings between them are *full* windows.

use std::collections::VecDeque;
use std::time::Duration;

use wattrig_types::Ohms;

use super::store::WindowStore;
use super::summary::ReadingMoments;
use super::{Span, Trace, Window};
use crate::statistics::{JointMoments, Moments, mean};

/// The upper limit of R comes from means over blocks of time. A block has at least this many spot
/// readings and this length, so that the load's bursts average out in it.
const MIN_BLOCK_SPOT_READINGS: usize = 4;
const MIN_BLOCK_LENGTH: Duration = Duration::from_millis(200);
/// R may exceed the estimate from the blocks by at most this many of its standard errors.
const MAX_EXCESS_STANDARD_ERRORS: f64 = 2.5;
/// A window's voltage comes from this many spot readings before it, and as many after it.
const SPOT_READINGS_PER_SIDE: usize = 16;
/// A drop of the voltage is real if it exceeds this many of its standard errors.
const MIN_DROP_STANDARD_ERRORS: f64 = 3.0;
/// A smaller drop of the voltage may be only a rounding error.
const MIN_DROP_VOLTS: f64 = 1e-9;

/// The voltage that the supply would give with no load, from the spot readings near one window.
struct NoLoadVoltage {
    mean: f64,
    max_deviation: f64, // The largest distance of one of those readings from the mean.
}

impl Trace {
    /// Computes each window's power again, with the *fitted voltage*: the no-load voltage, minus R
    /// times the window's current. A trace with no spot readings is returned unchanged.
    pub fn with_fitted_voltage(mut self) -> Self {
        if !self.has_spot_readings() {
            return self;
        }
        self.supply_ohms = self.resistance_from_spots().unwrap_or(0.0);
        let windows = self.windows_with_fitted_voltage();
        self.with_windows(windows)
    }

    fn windows_with_fitted_voltage(&self) -> WindowStore {
        let mut upcoming = self.spot_windows().filter_map(|spot| self.no_load_volts(&spot));
        // `nearby` slides along the trace, and stays centred on the window being fitted.
        let mut nearby: VecDeque<f64> = upcoming.by_ref().take(SPOT_READINGS_PER_SIDE).collect();
        let mut no_load = NoLoadVoltage::new(&nearby);
        let mut spots_passed = 0;
        let fitted = self.windows().map(|mut window| {
            if window.is_spot {
                spots_passed += 1;
                nearby.extend(upcoming.next());
                if spots_passed > SPOT_READINGS_PER_SIDE {
                    nearby.pop_front();
                }
                no_load = NoLoadVoltage::new(&nearby);
            }
            if let Some((no_load, amps)) = no_load.as_ref().zip(window.amps) {
                let watts = (no_load.mean - self.supply_ohms * amps) * amps;
                let error = no_load.max_deviation * amps.abs();
                window.watts = window.watts.moved_to(watts).widened_by(error); // Bounds move too.
            }
            window
        });
        fitted.collect()
    }

    fn spot_windows(&self) -> impl Iterator<Item = Window> {
        self.windows().filter(|window| window.is_spot)
    }

    /// The watts by which the mean power of `span` is too high, because the load varies within each
    /// window. A sensor with no spot readings needs an `idle` span, from which R is found.
    pub(crate) fn soft_supply_bias(&self, span: &Span, idle: Option<&Span>) -> f64 {
        let bias = match self.has_spot_readings() {
            true => self.bias_from_spots(span),
            false => idle.and_then(|idle| self.bias_from_voltage(span, idle)),
        };
        bias.unwrap_or(0.0).max(0.0)
    }

    /// Estimates the peak current in `span` from the deepest dips of the voltage. If R cannot be
    /// measured, `shunt` replaces it. R is at least that large, so the result is an upper limit.
    pub(crate) fn peak_amps(&self, span: &Span, idle: &Span, shunt: Option<Ohms>) -> Option<f64> {
        let busy = self.summary(span);
        let idle = self.summary(idle);
        let measured = resistance_from_drop(&busy.all_readings, &idle.all_readings);
        let ohms = measured.or(shunt.map(|shunt| shunt.0))?;
        // The very lowest voltage may be a false reading.
        let dip_volts = idle.second_lowest_volts()? - busy.second_lowest_volts()?;
        Some(idle.all_readings.amps.mean()? + dip_volts / ohms)
    }

    pub(super) fn no_load_volts(&self, spot: &Window) -> Option<f64> {
        Some(spot.volts? + self.supply_ohms * spot.amps?)
    }

    /// Estimates R as the voltage's standard deviation divided by the current's. Ripple from the
    /// supply makes that too high, so a line fitted to `block_means` gives an upper limit.
    fn resistance_from_spots(&self) -> Option<f64> {
        let spots = self.whole_summary().spots;
        let ratio = spots.volts.deviation()? / spots.amps.deviation().filter(|amps| *amps > 0.0)?;
        // The slope of the voltage against the current is -R.
        let Some(slope) = self.block_means().slope() else { return Some(ratio) };
        Some(ratio.min(MAX_EXCESS_STANDARD_ERRORS * slope.standard_error - slope.value).max(0.0))
    }

    /// Cuts the trace into blocks. Each gives a point: its mean current `x` and mean voltage `y`.
    fn block_means(&self) -> JointMoments {
        let mut blocks = JointMoments::default();
        let mut volts = Moments::default();
        let Some(first) = self.windows().next() else { return blocks };
        let mut start = first.middle();
        for spot in self.spot_windows() {
            volts.extend(spot.volts);
            let end = spot.middle();
            if volts.count() >= MIN_BLOCK_SPOT_READINGS && end.since(start) >= MIN_BLOCK_LENGTH {
                let amps = self.full_windows(&(start..end)).filter_map(|window| window.amps);
                if let Some((amps, volts)) = mean(amps).zip(volts.mean()) {
                    blocks.add(amps, volts);
                }
                volts = Moments::default();
                start = end;
            }
        }
        blocks
    }

    /// Returns the bias from changes of the current within windows. Spot readings also vary between
    /// windows, but the fitted voltage has already removed that part of the bias.
    fn bias_from_spots(&self, span: &Span) -> Option<f64> {
        let summary = self.summary(span);
        let whole_bias = self.supply_ohms * summary.spots.amps.variance()?;
        let already_removed = self.supply_ohms * summary.full.amps.variance()?;
        // A spot's current is a mean over one conversion, so `whole_bias` is a little too low. The
        // voltage is read one conversion after the current. Without this delay, their covariance
        // would be `-whole_bias`. If the load changes in steps, that mean over one conversion
        // hides half as much bias as the delay does.
        let hidden_by_delay = whole_bias + summary.spots.amps_and_volts.covariance()?;
        Some(whole_bias + hidden_by_delay.max(0.0) / 2.0 - already_removed)
    }

    /// Each reading has a voltage, but from another instant than its current. The whole bias is the
    /// voltage's variance divided by R. Voltage and current are still correlated, so the readings'
    /// power has only a part of that bias: the whole bias plus their covariance, which is negative.
    fn bias_from_voltage(&self, span: &Span, idle: &Span) -> Option<f64> {
        let busy = self.summary(span).all_readings;
        let idle = self.summary(idle).all_readings;
        let ohms = resistance_from_drop(&busy, &idle)?;
        let variance = busy.volts.variance()? - idle.volts.variance()?;
        // Without this limit, a drift of the supply's own voltage would count as a large bias.
        let max_bias = ohms * busy.amps.mean()?.powi(2);
        Some((variance / ohms).min(max_bias) + busy.amps_and_volts.covariance()?)
    }
}

impl NoLoadVoltage {
    fn new(nearby_volts: &VecDeque<f64>) -> Option<Self> {
        let mean = mean(nearby_volts.iter().copied())?;
        let distances = nearby_volts.iter().map(|volts| (volts - mean).abs());
        Some(Self { mean, max_deviation: distances.fold(0.0, f64::max) })
    }
}

/// Computes R from the drop of the mean voltage between `idle` and `busy`. Returns `None` if the
/// drop is too small to measure.
fn resistance_from_drop(busy: &ReadingMoments, idle: &ReadingMoments) -> Option<f64> {
    let busy = &busy.amps_and_volts; // The current is `x`, and the voltage is `y`.
    let idle = &idle.amps_and_volts;
    let drop_volts = idle.y.mean()? - busy.y.mean()?;
    let rise_amps = busy.x.mean()? - idle.x.mean()?;
    let noise_volts = busy.y.standard_error()?.hypot(idle.y.standard_error()?);
    let is_clear = drop_volts > MIN_DROP_STANDARD_ERRORS * noise_volts + MIN_DROP_VOLTS;
    (rise_amps > 0.0 && is_clear).then(|| drop_volts / rise_amps)
}
