//! How a sensor's readings relate to the work of its devices.

use super::checks::Checks;
use crate::statistics::{mean, mean_interval};
use crate::trace::{Span, Trace, overlap};

/// A rise is real if it is over this share of the idle power, and clear of that power's noise.
const LEAST_RISE: f64 = 0.01;

pub(super) fn check(checks: &mut Checks, trace: &Trace) {
    let highest = power_at_work(checks, trace);
    let idle = checks.idle.iter().flat_map(|idle| trace.inside(idle)).map(|w| w.watts.value);
    let idle: Vec<f64> = idle.collect();
    if let Some((device, busy)) = highest
        && let Some((idle, (_, noisy))) = mean(idle.iter().copied()).zip(mean_interval(&idle))
        && busy <= (idle * (1.0 + LEAST_RISE)).max(idle + 2.0 * (noisy - idle))
    {
        checks.warn(
            "no-power-rise",
            format!("read {busy:.3} W while `{device}` worked, and {idle:.3} W idle: it may be wired to something else"),
            "check with `wattrig doctor --wiring`",
        );
    }

    let mut devices = checks.record.devices_on(checks.sensor);
    if let Some(locked) = devices.find(|device| trace.is_locked_to(checks.pass.calls(device))) {
        let device = &locked.name;
        checks.warn(
            "load-locked",
            format!("converts in step with `{device}`, and never sees some part of its work: the true figures may be anywhere in their bounds"),
            "change the sensor's `averaging`, or the rate of the queries",
        );
    }
}

/// The highest mean power during the calls of one of the sensor's devices, with that device.
fn power_at_work<'a>(checks: &Checks<'a>, trace: &Trace) -> Option<(&'a str, f64)> {
    let devices = checks.record.devices_on(checks.sensor);
    let during = |device| power_during(checks.pass.calls(device), trace);
    let each = devices.filter_map(|device| Some((device.name.as_str(), during(device)?)));
    each.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The mean of the readings, each counting for the time that it shares with a call.
fn power_during(calls: impl Iterator<Item = Span>, trace: &Trace) -> Option<f64> {
    let (mut joules, mut seconds) = (0.0, 0.0);
    for call in calls {
        for window in trace.around(&call) {
            let shared = overlap(&window.span, &call).as_secs_f64();
            (joules, seconds) = (joules + window.watts.value * shared, seconds + shared);
        }
    }
    (seconds > 0.0).then(|| joules / seconds)
}
