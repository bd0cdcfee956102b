//! The errors of an energy that come from timing: from the gaps in which the sensor did not
//! measure, and from the two edges of the span. They are terms of the energy's 95% uncertainty.
//!
//! A *window* is one reading, with the time that it averages, and a gap is the time between two
//! windows. A short gap falls at a random moment of the device's work, and gives a random error. A
//! long gap may have been caused by that work, so it counts as a worst case. A *span* is the time
//! whose energy is computed, and the *load* is the hardware that draws the power.

use std::time::Duration;

use itertools::Itertools;
use wattrig_types::{ControllerClock, PowerRange, Stamp};

use super::summary::Summary;
use super::{Span, Trace, length, overlap};
use crate::statistics::{Moments, quantile};

/// A gap is long if it exceeds both this time and this number of intervals between readings. The
/// pause for a spot reading (an INA219's single conversion at a random time) is added to the limit.
const MAX_SHORT_GAP: Duration = Duration::from_millis(50);
const MAX_SHORT_GAP_PERIODS: u32 = 10;
/// With fewer instantaneous readings in a span, the power's spread is taken from the whole trace.
const MIN_INSTANT_READINGS: usize = 5;
/// Equal readings in a row form a series. This quantile of the series' lengths is "short".
const SHORT_SERIES_QUANTILE: f64 = 0.1;

/// Where the gaps between a sensor's readings fall in the cycle of the load.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GapTiming {
    Random,
    /// The gaps keep hiding the same part of the load, so even short ones have worst-case errors.
    LockedToLoad,
}

/// The errors of an energy from the time that the sensor did not measure.
pub(crate) struct GapErrors {
    /// The standard deviation of the error from short gaps, and its degrees of freedom.
    pub sampling_joules: f64,
    pub degrees_of_freedom: f64,
    /// The worst case of the error from long gaps and from discarded readings.
    pub worst_case_joules: f64,
}

/// How the load's power varies from one instant to another.
struct LoadSpread {
    deviation_w: f64,
    degrees_of_freedom: f64,
    range: PowerRange,
}

impl Trace {
    pub(crate) fn gap_errors(&self, span: &Span, timing: GapTiming) -> GapErrors {
        let watts = self.mean_watts(span);
        let spread = self.measured_spread(span).unwrap_or_else(|| self.widest_spread(watts));
        let max_short_gap = MAX_SHORT_GAP.max(self.period * MAX_SHORT_GAP_PERIODS) + self.spot_gap;
        let mut short_gap_squares = 0.0;
        let mut long_gaps = Duration::ZERO;
        self.for_each_gap(span, |gap| {
            if timing == GapTiming::LockedToLoad || gap > max_short_gap {
                long_gaps += gap;
            } else {
                short_gap_squares += gap.as_secs_f64().powi(2);
            }
        });
        let max_distance_w = (spread.range.highest_w - watts).max(watts - spread.range.lowest_w);
        // "Doubtful" readings were discarded for their power but may be true. That is not random.
        let discarded_joules = self
            .doubtful_windows(span)
            .map(|window| (window.watts.value - watts).abs() * window.length.as_secs_f64());
        let readings_per_value = self.readings_per_value();
        let load_sampling = spread.deviation_w * (short_gap_squares * readings_per_value).sqrt();
        GapErrors {
            sampling_joules: load_sampling.hypot(self.voltage_sampling_joules(span)),
            degrees_of_freedom: (spread.degrees_of_freedom / readings_per_value).max(1.0),
            worst_case_joules: max_distance_w * long_gaps.as_secs_f64()
                + discarded_joules.sum::<f64>(),
        }
    }

    /// The largest error of an energy whose span starts or ends at `edge`. The reading there may be
    /// placed wrongly in time, and does not show how much of its energy lies on each side.
    pub(crate) fn edge_error_joules(&self, edge: Stamp<ControllerClock>) -> f64 {
        let window = self.window_at(edge);
        // `outer_span` is `span`, widened by the possible error in the window's times.
        let time_error = window.span.start.since(window.outer_span.start) + self.uncorrected_lag;
        let radius = time_error + window.length / 2;
        let nearby = self.full_windows_around(&(edge - radius..edge + radius));
        let extremes = nearby.map(|window| window.watts.value).minmax().into_option();
        let step_watts = extremes.map_or(0.0, |(low, high)| high - low);
        // An energy counter's update may be timed wrongly, which matters even at a steady power.
        let counter_error = if self.is_counter { window.edge_error } else { Duration::ZERO };
        step_watts * radius.as_secs_f64() + window.watts.value.abs() * counter_error.as_secs_f64()
    }

    /// Calls `visit` with the length of each part of `span` that no averaged ("full") window
    /// measures. A spot reading counts as a part of the gap around it.
    fn for_each_gap(&self, span: &Span, mut visit: impl FnMut(Duration)) {
        let mut measured_until = span.start;
        for window in self.full_windows_around(span) {
            visit(window.span.start.min(span.end).since(measured_until));
            measured_until = measured_until.max(window.span.end);
            visit(overlap(&window.span, span).mul_f64(1.0 - self.duty_cycle()));
        }
        visit(span.end.since(measured_until));
    }

    /// The number of readings that come from one measurement. A gauge shows its latest value, so it
    /// repeats that value if it is polled faster than it measures.
    fn readings_per_value(&self) -> f64 {
        if self.gauge_duty_cycle.is_none() {
            return 1.0;
        }
        // A long series of equal readings may just be a steady power, so a short one is used.
        let series = self.windows().map(|window| window.watts.value).dedup_with_count();
        quantile(series.map(|(count, _)| count as f64), SHORT_SERIES_QUANTILE).unwrap_or(1.0)
    }

    /// The spread of the instantaneous readings, if there are any. Averaged readings would make the
    /// load look smoother than it is.
    fn measured_spread(&self, span: &Span) -> Option<LoadSpread> {
        let summary = self.summary(span);
        let mut instants = self.instantaneous_watts(&summary);
        if instants.count() < MIN_INSTANT_READINGS {
            instants = self.instantaneous_watts(&self.whole_summary());
        }
        // The instants may all have missed a rare burst that an averaged reading shows.
        let all = summary.all.watts;
        let lowest_w = instants.lowest()?.min(all.lowest().unwrap_or(f64::INFINITY));
        let highest_w = instants.highest()?.max(all.highest().unwrap_or(f64::NEG_INFINITY));
        Some(LoadSpread {
            deviation_w: instants.deviation()?.max(all.deviation().unwrap_or_default()),
            degrees_of_freedom: instants.count() as f64 - 1.0,
            range: PowerRange { lowest_w, highest_w },
        })
    }

    /// All of a gauge's readings are instantaneous. For other sensors, only the spot readings are.
    fn instantaneous_watts(&self, summary: &Summary) -> Moments {
        if self.gauge_duty_cycle.is_some() { summary.all.watts } else { summary.spots.watts }
    }

    /// The most that a load with this mean can vary within its range: the Bhatia–Davis inequality.
    fn widest_spread(&self, mean_watts: f64) -> LoadSpread {
        let range = self.load_range.watts;
        let variance = (range.highest_w - mean_watts) * (mean_watts - range.lowest_w);
        let deviation_w = variance.max(0.0).sqrt();
        LoadSpread { deviation_w, degrees_of_freedom: f64::INFINITY, range }
    }

    /// The standard deviation of the error from having the voltage only in spot readings.
    fn voltage_sampling_joules(&self, span: &Span) -> f64 {
        let spots = self.inside(span).filter(|window| window.is_spot);
        let volts: Moments = spots.filter_map(|spot| self.no_load_volts(&spot)).collect();
        let Some(error_volts) = volts.standard_error() else { return 0.0 };
        let Some(amps) = self.summary(span).all.amps.mean() else { return 0.0 };
        error_volts * amps.abs() * length(span).as_secs_f64()
    }
}
