//! Whether a sensor answers to pulses of work on a device, and how late.

use std::time::Duration;

use serde::Serialize;
use wattrig_records::{DeviceRecord, SensorRecord};
use wattrig_types::Scope;

use crate::pass::Pass;
use crate::statistics::{correlation, mean};
use crate::trace::{Span, Trace, later, length, overlap};

/// Queries that are scheduled this soon after the last answer are of the same pulse.
const LONGEST_BREAK: Duration = Duration::from_millis(40);
/// The lags that are tried. A sensor that filters its readings can be a second late.
const LAGS_NS: std::ops::Range<i64> = -500_000_000..1_500_000_000;
const LAG_STEPS_NS: [i64; 3] = [10_000_000, 500_000, 25_000];
/// Over 16 pulses and their pauses, chance gives this about once in 10,000 sensors.
const MIN_CORRELATION: f64 = 0.7;
const MIN_RISE: f64 = 0.02;
/// Sticks on one supply see each other a little.
const MIN_OF_STRONGEST: f64 = 0.1;

/// What a sensor that answers showed.
#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub sensor: String,
    pub scope: Scope,
    pub simulated: bool,
    /// The power in the pulses less that in the pauses. Negative if its leads are swapped.
    pub rise_w: f64,
    /// How long after the calls their power shows.
    pub lag_ns: i64,
    pub correlation: f64,
}

/// The sensors that follow the pulses of the pass's one device.
pub fn answers(pass: &Pass, device: &DeviceRecord, sensors: &[SensorRecord]) -> Vec<Answer> {
    let calls: Vec<Span> = pass.calls(device).collect();
    let pulses = pulses(pass, &calls);
    let answer = |sensor: &SensorRecord| {
        let trace = pass.trace(sensor)?;
        let lag_ns = lag(&calls, &trace)?;
        let (rise_w, correlation) = contrast(&pulses, lag_ns, &trace)?;
        let (scope, simulated) = (sensor.spec.scope, sensor.spec.simulated || device.simulated);
        Some(Answer { sensor: sensor.name.clone(), scope, simulated, rise_w, lag_ns, correlation })
    };
    let mut answers: Vec<Answer> = sensors.iter().filter_map(answer).collect();
    let own = answers.iter().filter(|answer| answer.scope == Scope::Device);
    let floor = MIN_OF_STRONGEST * own.map(|answer| answer.rise_w.abs()).fold(0.0, f64::max);
    answers.retain(|answer| answer.scope == Scope::Host || answer.rise_w.abs() >= floor);
    answers
}

fn pulses(pass: &Pass, calls: &[Span]) -> Vec<Span> {
    let calls: Vec<_> = pass.answers.timings().zip(calls).collect();
    let pulses = calls.chunk_by(|(a, _), (b, _)| b.scheduled < a.completed + LONGEST_BREAK);
    pulses.map(|pulse| pulse[0].1.start..pulse[pulse.len() - 1].1.end).collect()
}

/// The lag at which the readings best follow the share of each window that calls fill.
fn lag(calls: &[Span], trace: &Trace) -> Option<i64> {
    let windows: Vec<_> = trace.inside(&(calls.first()?.start..calls.last()?.end)).collect();
    let fit = |lag_ns: i64| {
        let pairs = windows.iter().map(|window| {
            let seen = later(&window.span, -lag_ns);
            let near = &calls[calls.partition_point(|call| call.end <= seen.start)..];
            let near = near.iter().take_while(|call| call.start < seen.end);
            let busy: Duration = near.map(|call| overlap(call, &seen)).sum();
            (
                busy.div_duration_f64(length(&seen).max(Duration::from_nanos(1))),
                window.watts.value.abs(),
            )
        });
        Some((lag_ns, correlation(&pairs.collect::<Vec<_>>())?))
    };
    let mut lags = LAGS_NS;
    for step in LAG_STEPS_NS {
        let (best, _) =
            lags.step_by(step as usize).filter_map(fit).max_by(|a, b| a.1.total_cmp(&b.1))?;
        lags = best - step..best + step;
    }
    Some(lags.start.midpoint(lags.end))
}

/// The rise and its correlation, if the pulses stand out from the pauses. Each is one mean, which
/// quiets a noisy sensor.
fn contrast(pulses: &[Span], lag_ns: i64, trace: &Trace) -> Option<(f64, f64)> {
    let watts = |span: &Span| trace.power(&later(span, lag_ns)).value;
    let busy: Vec<f64> = pulses.iter().map(watts).collect();
    let idle: Vec<f64> =
        pulses.windows(2).map(|pair| watts(&(pair[0].end..pair[1].start))).collect();
    let marked = busy
        .iter()
        .map(|watts| (1.0, watts.abs()))
        .chain(idle.iter().map(|watts| (0.0, watts.abs())));
    let correlation = correlation(&marked.collect::<Vec<_>>())?;
    let (busy, idle) = (mean(busy)?, mean(idle)?);
    let clear = correlation >= MIN_CORRELATION && (busy - idle).abs() >= MIN_RISE * idle.abs();
    clear.then_some((busy - idle, correlation))
}
