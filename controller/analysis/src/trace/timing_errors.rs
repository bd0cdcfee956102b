//! The timing errors in the energy of a *span* (a period of time). They come from the gaps in which
//! the sensor did not measure, and from the span's two edges. They add to the 95% uncertainty.
//!
//! A short gap falls at a random moment of the device's work, and gives a random error. A long gap
//! may be caused by that work and have an unusual power, so its largest possible error is used. The
//! *load* is the hardware that draws the power. A *full* window is any reading but a spot reading.

use std::time::Duration;

use itertools::Itertools;
use wattrig_types::{ControllerClock, PowerRange, Stamp};

use super::summary::Summary;
use super::{Span, Trace, length, overlap};
use crate::statistics::{Moments, quantile};

/// A gap is long if it exceeds both this time and this number of periods from one reading to the
/// next. The usual pause that a spot reading causes is added to the limit.
const MAX_SHORT_GAP: Duration = Duration::from_millis(50);
const MAX_SHORT_GAP_PERIODS: u32 = 10;
/// With fewer instantaneous readings than this in a span, the whole trace gives the power's spread.
const MIN_INSTANT_READINGS: usize = 5;
/// A series is consecutive equal readings. `readings_per_value` is this quantile of their lengths.
const SHORT_SERIES_QUANTILE: f64 = 0.1;

/// How a sensor's gaps are timed, relative to the repeating pattern of the load's power.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GapTiming {
    Random,
    /// The gaps always fall in the same part of the pattern, so short gaps are treated as long.
    LockedToLoad,
}

pub(crate) struct GapErrors {
    /// The standard deviation of the error from short gaps and from sampling the voltage.
    pub sampling_joules: f64,
    pub degrees_of_freedom: f64,
    /// The worst case of the error from long gaps and from discarded readings.
    pub worst_case_joules: f64,
}

/// How the load's power varies over time.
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
        let max_error_w = (spread.range.highest_w - watts).max(watts - spread.range.lowest_w);
        // These readings were discarded as unlikely. If they are true, the error is systematic.
        let discarded_joules = self
            .doubtful_windows(span)
            .map(|window| (window.watts.value - watts).abs() * window.length.as_secs_f64());
        let readings_per_value = self.readings_per_value();
        let short_gaps_j = spread.deviation_w * (short_gap_squares * readings_per_value).sqrt();
        GapErrors {
            sampling_joules: short_gaps_j.hypot(self.voltage_sampling_joules(span)),
            degrees_of_freedom: (spread.degrees_of_freedom / readings_per_value).max(1.0),
            worst_case_joules: max_error_w * long_gaps.as_secs_f64()
                + discarded_joules.sum::<f64>(),
        }
    }

    /// The largest error of an energy whose span starts or ends at `edge`. The reading there may be
    /// placed wrongly in time, and does not show how much of its energy lies on each side.
    pub(crate) fn edge_error_joules(&self, edge: Stamp<ControllerClock>) -> f64 {
        let window = self.window_at(edge);
        // `outer_span` is `span` plus its timing errors. A lag too small to correct is added too.
        let time_error = window.span.start.since(window.outer_span.start) + self.uncorrected_lag;
        let max_shift = time_error + window.length / 2;
        let nearby = self.full_windows_in_and_beside(&(edge - max_shift..edge + max_shift));
        let extremes = nearby.map(|window| window.watts.value).minmax().into_option();
        let step_w = extremes.map_or(0.0, |(low, high)| high - low);
        // If the time of an energy counter's update is wrong, even a steady power gives an error.
        let counter_error = if self.is_counter { window.edge_error } else { Duration::ZERO };
        step_w * max_shift.as_secs_f64() + window.watts.value.abs() * counter_error.as_secs_f64()
    }

    /// Calls `visit` with the length of each part of `span` that no full window measures. That
    /// includes spot readings, and the share of each window in which a gauge does not measure.
    fn for_each_gap(&self, span: &Span, mut visit: impl FnMut(Duration)) {
        let mut measured_until = span.start;
        for window in self.full_windows_in_and_beside(span) {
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
            return 1.0; // The sensor is not a gauge.
        }
        // A steady power also gives equal readings, so only the shortest series show the repeats.
        let series = self.windows().map(|window| window.watts.value).dedup_with_count();
        quantile(series.map(|(count, _)| count as f64), SHORT_SERIES_QUANTILE).unwrap_or(1.0)
    }

    /// The spread of the instantaneous readings, if there are any. Averaged readings would make the
    /// load look smoother than it is.
    fn measured_spread(&self, span: &Span) -> Option<LoadSpread> {
        let summary = self.summary(span);
        let mut instant_w = self.instantaneous_watts(&summary);
        if instant_w.count() < MIN_INSTANT_READINGS {
            instant_w = self.instantaneous_watts(&self.whole_summary());
        }
        // The instantaneous readings may all have missed a rare burst that an average shows.
        let all = summary.all_readings.watts;
        let lowest_w = instant_w.lowest()?.min(all.lowest().unwrap_or(f64::INFINITY));
        let highest_w = instant_w.highest()?.max(all.highest().unwrap_or(f64::NEG_INFINITY));
        Some(LoadSpread {
            deviation_w: instant_w.deviation()?.max(all.deviation().unwrap_or_default()),
            degrees_of_freedom: instant_w.count() as f64 - 1.0,
            range: PowerRange { lowest_w, highest_w },
        })
    }

    /// All of a gauge's readings are instantaneous. For other sensors, only the spot readings are.
    fn instantaneous_watts(&self, summary: &Summary) -> Moments {
        let is_gauge = self.gauge_duty_cycle.is_some();
        if is_gauge { summary.all_readings.watts } else { summary.spots.watts }
    }

    /// The largest spread that is possible within the load's power range (Bhatia–Davis inequality).
    fn widest_spread(&self, mean_watts: f64) -> LoadSpread {
        let range = self.possible_power.watts; // The key `power_range`, or else its default.
        let variance = (range.highest_w - mean_watts) * (mean_watts - range.lowest_w);
        let deviation_w = variance.max(0.0).sqrt();
        LoadSpread { deviation_w, degrees_of_freedom: f64::INFINITY, range }
    }

    /// The standard deviation of the error from having the voltage only in spot readings.
    fn voltage_sampling_joules(&self, span: &Span) -> f64 {
        let spots = self.windows_in(span).filter(|window| window.is_spot);
        // The voltage drop that the current causes is known, so it is removed first.
        let volts: Moments = spots.filter_map(|spot| self.no_load_volts(&spot)).collect();
        let Some(error_volts) = volts.standard_error() else { return 0.0 };
        let Some(amps) = self.summary(span).all_readings.amps.mean() else { return 0.0 };
        error_volts * amps.abs() * length(span).as_secs_f64()
    }
}
