//! Recognises outliers: single readings that a working sensor on a working device is unlikely to
//! give, such as a number that a serial line has garbled. Every outlier is discarded, but a
//! `Doubtful` one widens the uncertainty and bounds. `watts.low` and `watts.high` are bounds.

use itertools::Itertools;
use wattrig_records::{RunRecord, SensorRecord};

use super::location::SensorLocation;
use crate::pass::Pass;
use crate::statistics::quantile;
use crate::trace::{ReadingQuality, Span, Trace, Window, overlap};

/// A voltage is an outlier if it is over its median times this factor, or under median / factor.
const MAX_VOLTAGE_FACTOR: f64 = 2.0;
/// A reading is an outlier if it is below this share of the device's idle power.
const MIN_SHARE_OF_IDLE: f64 = 0.1;
/// A device's busy power is this quantile of the readings that are taken while it works.
const BUSY_QUANTILE: f64 = 0.9;
/// A reading above this multiple of the busy power is a spike. Garbling 1.5 W to 15 W gives 10x.
const MAX_SPIKE_FACTOR: f64 = 5.0;
/// The limit is higher for an energy counter, which may also count the work of other programs.
const MAX_COUNTER_SPIKE_FACTOR: f64 = 50.0;
/// A spike up to this multiple of `max_watts` is only `Doubtful`. A higher spike is `Corrupt`.
const MAX_DOUBTFUL_FACTOR: f64 = 4.0;

/// What one sensor's readings are checked against. `None` turns that check off.
pub(super) struct OutlierLimits {
    median_volts: Option<f64>,
    idle_watts: Option<f64>,
    busy_watts: Option<f64>,
    /// A reading above this power is a spike. The limit applies only if `busy_watts` is known.
    max_watts: f64,
}

impl OutlierLimits {
    pub fn new(
        record: &RunRecord,
        pass: &Pass,
        sensor: &SensorRecord,
        trace: &Trace,
        idle: &[Span],
    ) -> Self {
        let spec = &sensor.spec;
        let median_volts = quantile(trace.windows().filter_map(|window| window.volts), 0.5);
        let idle = idle.iter().flat_map(|span| trace.windows_in(span));
        let idle_exceeds_0 = quantile(idle.clone().map(|window| window.watts.low), 0.5) > Some(0.0);
        // An energy counter can read 0 W. So can a rail of the host's board, if it is switched off.
        let may_read_zero =
            spec.counter || SensorLocation::of(spec).is_on_host_board() || !idle_exceeds_0;
        let idle_watts = quantile(idle.map(|window| window.watts.value), 0.5);
        // If the sensor has a known range, its high readings are checked for clipping instead.
        let has_range = spec.full_scale_a > 0.0; // The top of the range in amperes, or 0.
        let busy_watts = if has_range { None } else { busy_watts(record, pass, sensor, trace) };
        let factor = if spec.counter { MAX_COUNTER_SPIKE_FACTOR } else { MAX_SPIKE_FACTOR };
        // The user's `power_range` says what the hardware can draw. A power in it is not a spike.
        let stated_max_watts = spec.power_range.map_or(0.0, |range| range.highest_w);
        Self {
            median_volts: median_volts.filter(|volts| *volts > 0.0),
            idle_watts: if may_read_zero { None } else { idle_watts },
            busy_watts: busy_watts.filter(|watts| *watts > 0.0),
            max_watts: stated_max_watts.max(factor * busy_watts.unwrap_or_default()),
        }
    }

    pub fn classify(&self, window: &Window) -> ReadingQuality {
        if self.describe_outlier(window).is_none() {
            return ReadingQuality::Good;
        }
        let is_far_too_high =
            self.busy_watts.is_some() && window.watts.low > MAX_DOUBTFUL_FACTOR * self.max_watts;
        if is_far_too_high || self.describe_bad_voltage(window).is_some() {
            ReadingQuality::Corrupt
        } else {
            ReadingQuality::Doubtful
        }
    }

    /// Says what is wrong with the reading, for a message. `None` if it is not an outlier.
    pub fn describe_outlier(&self, window: &Window) -> Option<String> {
        let watts = window.watts.value;
        if let Some(description) = self.describe_bad_voltage(window) {
            return Some(description);
        }
        if let Some(idle) = self.idle_watts
            && window.watts.high < MIN_SHARE_OF_IDLE * idle
        {
            return Some(format!("{watts:.3} W, though the idle device draws {idle:.3} W"));
        }
        let busy = self.busy_watts?;
        let is_spike = window.watts.low > self.max_watts;
        is_spike.then(|| format!("{watts:.1} W, though the working device draws {busy:.2} W"))
    }

    fn describe_bad_voltage(&self, window: &Window) -> Option<String> {
        let usual = self.median_volts?;
        let volts = window.volts?;
        let is_possible =
            (usual / MAX_VOLTAGE_FACTOR..=usual * MAX_VOLTAGE_FACTOR).contains(&volts);
        (!is_possible).then(|| format!("{volts:.2} V, but the usual voltage is {usual:.2} V"))
    }
}

/// Only readings that overlap a call are used, because the others may be of an idle device. If the
/// times of the calls are not known, all readings of the timed phase are used.
fn busy_watts(run: &RunRecord, pass: &Pass, sensor: &SensorRecord, trace: &Trace) -> Option<f64> {
    let calls = run.devices_of_sensor(sensor).flat_map(|device| pass.calls(device));
    let in_calls = calls.flat_map(|call| {
        trace
            .windows_in_and_beside(&call) // Those centred in `call`, and one more on each side.
            .filter(move |window| !overlap(&window.span, &call).is_zero())
    });
    let in_calls = in_calls.dedup_by(|a, b| a.middle() == b.middle());
    quantile(in_calls.map(|window| window.watts.value), BUSY_QUANTILE).or_else(|| {
        quantile(trace.windows_in(&pass.timed_span).map(|window| window.watts.value), BUSY_QUANTILE)
    })
}
