//! Checks that a sensor really measures the device that the lab file names for it. The sensor's
//! power must rise when that device works.
//!
//! A run has *pulses* for this check: short times in which all devices are busy. A pool is also
//! split into halves that work in *turns*, so that each device can be told from the others.

use std::time::Duration;

use itertools::Itertools;
use wattrig_records::{DeviceRecord, Event, Phase};
use wattrig_types::Scope;

use super::checks::CheckContext;
use super::corrected::is_replay;
use super::trusted::TrustedSensor;
use crate::findings::{Finding, FindingCode};
use crate::statistics::mean;
use crate::trace::{Span, Trace, consecutive_spans, length, overlap};

/// A rise must exceed the smaller of this share of the idle power and this many watts. For a large
/// load, such as a whole host, the share alone could be more than the device adds.
const MIN_RISE_SHARE: f64 = 0.01;
const SUFFICIENT_RISE_WATTS: f64 = 0.1;
/// The rise in each pulse must also exceed this many standard deviations of the idle power.
const MIN_PULSE_RISE_DEVIATIONS: f64 = 3.0;
/// A rise in the warm-up or the timed calls must exceed this many standard errors of idle power.
const MIN_WORK_RISE_STANDARD_ERRORS: f64 = 5.0;
/// Noise is measured on slices of each idle phase: as long as a pulse, or shorter to get this many.
const MIN_IDLE_SLICES: u32 = 4;
/// How much more a sensor may read in other devices' turn than in its own, as a share of its rise.
const MAX_RISE_SHARE_FROM_OTHERS: f64 = 0.25;
/// A supply line with less than this share of the device's power need not rise with the work.
const MINOR_SUPPLY_SHARE: f64 = 0.1;

struct BusyAndIdlePower {
    busy_w: f64,
    idle_w: f64,
    /// The difference is too large to be noise.
    is_clear_rise: bool,
}

/// Reports the first sensor of `device` that seems miswired. `sensors` passed the other checks.
pub(super) fn check(device: &DeviceRecord, sensors: &[TrustedSensor]) -> Option<Finding> {
    let wired = sensors.iter().filter(|each| device.sensors.contains(&each.context.sensor.name));
    let watts = wired.clone().map(|each| each.trace.mean_watts(&each.context.pass.timed_span));
    let ignore_below_w = MINOR_SUPPLY_SHARE * watts.sum::<f64>();
    let message = wired
        .filter(|each| !is_replay(each.context.sensor) && !is_built_in(each.context))
        .find_map(|sensor| describe_miswiring(&device.name, sensor, ignore_below_w))?;
    let help = "run `wattrig doctor --wiring`, and check that the model really runs on the device";
    Some(Finding::new(FindingCode::NoPowerRise, message, help).with_subject("device", &device.name))
}

/// Returns `None` if there is no sign that the sensor is wired wrongly.
fn describe_miswiring(device: &str, sensor: &TrustedSensor, ignore_below_w: f64) -> Option<String> {
    let TrustedSensor { context: checks, trace, .. } = sensor;
    let name = &checks.sensor.name;
    let BusyAndIdlePower { busy_w, idle_w, is_clear_rise } = busy_and_idle_power(checks, trace)?;
    if !is_clear_rise {
        let message = format!(
            "`{name}` read {busy_w:.3} W while `{device}` worked, and {idle_w:.3} W idle, which is \
             no clear rise: the sensor seems to be wired to something else"
        );
        return (trace.mean_watts(&checks.pass.timed_span) >= ignore_below_w).then_some(message);
    }
    let excess_w = excess_in_others_turns(checks, trace)?;
    let message = format!(
        "`{name}` read {excess_w:.3} W more while other devices worked than while `{device}` did: \
         it seems to be wired to one of them"
    );
    (excess_w > MAX_RISE_SHARE_FROM_OTHERS * (busy_w - idle_w)).then_some(message)
}

/// Whether the sensor is on the main board of its devices' machine, and so cannot be miswired.
fn is_built_in(checks: &CheckContext) -> bool {
    let hosts = &checks.record.hosts;
    let sensor_hostname = hosts.get(&checks.sensor.host).map(|host| &host.hostname);
    let mut devices = checks.record.devices_of_sensor(checks.sensor);
    checks.sensor_location().is_on_host_board()
        && devices
            .all(|device| hosts.get(&device.host).map(|host| &host.hostname) == sensor_hostname)
}

/// The pulses are used first, as they show a rise even if the timed phase has little work. Every
/// pulse must show it: a sensor on a wrong device may rise once, if another run uses that device.
///
/// A host's sensor may be too noisy to show every pulse, and older versions of wattrig recorded no
/// pulses. In those two cases, a rise in the warm-up or in the timed calls is enough.
fn busy_and_idle_power(checks: &CheckContext, trace: &Trace) -> Option<BusyAndIdlePower> {
    let CheckContext { record, pass, sensor, .. } = checks;
    let idle_w = checks.idle_spans.iter().map(|span| trace.mean_watts(span)).reduce(f64::max)?;
    let min_rise_w = (MIN_RISE_SHARE * idle_w).min(SUFFICIENT_RISE_WATTS);
    let pulse_length = pass.spans(Phase::Pulse).map(|span| length(&span)).min();
    let changes = idle_changes(checks, trace, pulse_length);
    // The difference of two slices has twice the variance of one slice.
    let deviation_w = (mean(changes.iter().map(|change| change.powi(2)))? / 2.0).sqrt();

    let in_pulses = pass.spans(Phase::Pulse).map(|span| trace.mean_watts(&span));
    if let Some(busy_w) = in_pulses.reduce(f64::min) {
        let is_clear_rise =
            busy_w - idle_w > min_rise_w.max(MIN_PULSE_RISE_DEVIATIONS * deviation_w);
        if is_clear_rise || sensor.spec.scope == Scope::Device {
            return Some(BusyAndIdlePower { busy_w, idle_w, is_clear_rise });
        }
    }
    let in_calls =
        record.devices_of_sensor(sensor).map(|device| watts_during(pass.calls(device), trace));
    let in_warm_up = watts_during(pass.spans(Phase::WarmUp), trace);
    let busy_w = in_calls.chain([in_warm_up]).flatten().reduce(f64::max)?;
    let noise_w = MIN_WORK_RISE_STANDARD_ERRORS * deviation_w / (changes.len() as f64).sqrt();
    let is_clear_rise = busy_w - idle_w > min_rise_w.max(noise_w);
    Some(BusyAndIdlePower { busy_w, idle_w, is_clear_rise })
}

/// The change of the power from each slice of an idle phase to the next.
fn idle_changes(checks: &CheckContext, trace: &Trace, pulse_length: Option<Duration>) -> Vec<f64> {
    let mut changes = Vec::new();
    for span in &checks.idle_spans {
        let pulses_that_fit =
            pulse_length.map_or(0.0, |pulse| length(span).div_duration_f64(pulse));
        let count = MIN_IDLE_SLICES.max(pulses_that_fit as u32);
        let slices = consecutive_spans(span.start, length(span) / count, count);
        let watts = slices.map(|slice| trace.mean_watts(&slice));
        changes.extend(watts.tuple_windows().map(|(earlier, later)| later - earlier));
    }
    changes
}

/// Each bit of the devices' indices has a pair of turns: one for the devices that have the bit set,
/// and one for the rest. Returns the sensor's power in the other turn minus that in its own, for
/// the pair in which this is largest. A pair is ignored if the sensor has devices in both turns.
fn excess_in_others_turns(checks: &CheckContext, trace: &Trace) -> Option<f64> {
    let devices = checks.record.devices.iter();
    let own_indices = devices.positions(|device| device.sensors.contains(&checks.sensor.name));
    let turns = checks.pass.events.iter().filter(|event| matches!(event, Event::Turn { .. }));
    let excesses = turns.tuples().filter_map(|(first, second)| {
        let &Event::Turn { bit, set: is_set, start_ns, end_ns } = first else { return None };
        let first_w = trace.mean_watts(&(start_ns..end_ns));
        let &Event::Turn { start_ns, end_ns, .. } = second else { return None };
        let excess_w = trace.mean_watts(&(start_ns..end_ns)) - first_w;
        let mut own_bits =
            own_indices.clone().map(|index| index.checked_shr(bit).unwrap_or(0) & 1 == 1);
        let own_turn_is_first = own_bits.all_equal_value().ok()? == is_set;
        Some(if own_turn_is_first { excess_w } else { -excess_w })
    });
    excesses.reduce(f64::max)
}

/// The mean of the readings, each weighted by the time for which it overlaps one of `spans`.
fn watts_during(spans: impl Iterator<Item = Span>, trace: &Trace) -> Option<f64> {
    let mut joules = 0.0;
    let mut seconds = 0.0;
    for span in spans {
        for window in trace.windows_in_and_beside(&span) {
            let overlap_seconds = overlap(&window.span, &span).as_secs_f64();
            joules += window.watts.value * overlap_seconds;
            seconds += overlap_seconds;
        }
    }
    (seconds > 0.0).then(|| joules / seconds)
}
