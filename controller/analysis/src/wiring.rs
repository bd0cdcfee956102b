//! Finds out which sensors are wired to a device, for `wattrig doctor --wiring`.
//!
//! The check runs the device in short pulses, with pauses between them. A sensor is wired to the
//! device if its power rises in the pulses. The readings also show how late it reports that rise.

use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use wattrig_records::{DeviceRecord, SensorRecord};
use wattrig_types::Scope;

use crate::pass::Pass;
use crate::statistics::{correlation, mean};
use crate::trace::{Span, Trace, Window, length, overlap, shifted};

/// A query belongs to the same pulse if it is scheduled this soon after the previous answer.
const MAX_BREAK_IN_PULSE: Duration = Duration::from_millis(40);
/// The lags to try (negative: readings are early). A sensor with a filter can be a second late.
const LAGS_NS: Range<i64> = -500_000_000..1_500_000_000;
/// The search for the lag has three rounds, each with a finer step.
const LAG_STEPS_NS: [i64; 3] = [10_000_000, 500_000, 25_000];
/// In the check's 16 pulses, about one unwired sensor in 10,000 reaches this correlation by chance.
const MIN_CORRELATION: f64 = 0.7;
/// The power must change by at least this share of the power in the pauses.
const MIN_RISE_SHARE: f64 = 0.02;
/// USB sticks on one supply affect each other's sensors a little. So a sensor of the scope
/// `Device` is ignored if its rise is under this share of the largest rise in that scope.
const MIN_SHARE_OF_LARGEST_RISE: f64 = 0.1;

#[derive(Clone, Debug, Serialize)]
pub struct SensorResponse {
    pub sensor: String,
    pub scope: Scope,
    pub simulated: bool, // The sensor or the device is simulated.
    /// The power in the pulses minus that in the pauses. Negative if the sensor is wired backwards.
    pub rise_w: f64,
    /// The delay from the device's work to the rise in the readings.
    pub lag_ns: i64,
    /// The correlation between being in a pulse and the power.
    pub correlation: f64,
}

/// Returns the response of each of `sensors` whose power, ignoring its sign, rises in the pulses.
pub fn responding_sensors(
    pass: &Pass,
    device: &DeviceRecord,
    sensors: &[SensorRecord],
) -> Vec<SensorResponse> {
    let calls: Vec<Span> = pass.calls(device).collect();
    let pulses = pulses(pass, &calls);
    let responses = sensors.iter().filter_map(|sensor| {
        let mut response = response(sensor, &pass.trace(sensor)?, &calls, &pulses)?;
        response.simulated |= device.simulated;
        Some(response)
    });
    let mut responses = responses.collect_vec();
    let device_scope = responses.iter().filter(|response| response.scope == Scope::Device);
    let largest_rise_w = device_scope.map(|response| response.rise_w.abs()).fold(0.0, f64::max);
    let min_rise_w = MIN_SHARE_OF_LARGEST_RISE * largest_rise_w;
    responses.retain(|each| each.scope == Scope::Host || each.rise_w.abs() >= min_rise_w);
    responses
}

/// Groups the device's calls into pulses. Each query has one call.
fn pulses(pass: &Pass, calls: &[Span]) -> Vec<Span> {
    let queries_and_calls = pass.query_log.timings().zip(calls).collect_vec();
    let pulses = queries_and_calls
        .chunk_by(|(query, _), (next, _)| next.scheduled < query.completed + MAX_BREAK_IN_PULSE);
    pulses.map(|pulse| pulse[0].1.start..pulse[pulse.len() - 1].1.end).collect()
}

/// Returns `None` unless the pulses differ clearly from the pauses. Each pulse and each pause
/// is averaged to one power value, which reduces the sensor's noise.
fn response(
    sensor: &SensorRecord,
    trace: &Trace,
    calls: &[Span],
    pulses: &[Span],
) -> Option<SensorResponse> {
    let lag_ns = best_lag_ns(calls, trace)?;
    let pauses = pulses.windows(2).map(|pair| pair[0].end..pair[1].start).collect_vec();
    let [busy, idle] = [pulses, &pauses].map(|spans| {
        spans.iter().map(|span| trace.power(&shifted(span, lag_ns)).value).collect_vec()
    });
    let busy_points = busy.iter().map(|watts| (1.0, watts.abs()));
    let idle_points = idle.iter().map(|watts| (0.0, watts.abs()));
    let correlation = correlation(&busy_points.chain(idle_points).collect_vec())?;
    let idle_w = mean(idle)?;
    let rise_w = mean(busy)? - idle_w;
    let is_clear = correlation >= MIN_CORRELATION && rise_w.abs() >= MIN_RISE_SHARE * idle_w.abs();
    is_clear.then(|| SensorResponse {
        sensor: sensor.name.clone(),
        scope: sensor.spec.scope,
        simulated: sensor.spec.simulated,
        rise_w,
        lag_ns,
        correlation,
    })
}

/// The lag at which the power of each reading correlates best with how busy the device was.
fn best_lag_ns(calls: &[Span], trace: &Trace) -> Option<i64> {
    let windows = trace.windows_in(&(calls.first()?.start..calls.last()?.end)).collect_vec();
    let mut lags = LAGS_NS;
    for step in LAG_STEPS_NS {
        let (best, _) = lags
            .step_by(step as usize)
            .filter_map(|lag_ns| Some((lag_ns, correlation_at_lag(calls, &windows, lag_ns)?)))
            .max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        lags = best - step..best + step;
    }
    Some(lags.start.midpoint(lags.end))
}

fn correlation_at_lag(calls: &[Span], windows: &[Window], lag_ns: i64) -> Option<f64> {
    let points = windows.iter().map(|window| {
        let span = shifted(&window.span, -lag_ns);
        let first = calls.partition_point(|call| call.end <= span.start);
        let overlapping = calls[first..].iter().take_while(|call| call.start < span.end);
        let busy: Duration = overlapping.map(|call| overlap(call, &span)).sum();
        let busy_share = busy.div_duration_f64(length(&span).max(Duration::from_nanos(1)));
        (busy_share, window.watts.value.abs())
    });
    correlation(&points.collect_vec())
}
