//! Checks whether a sensor's readings as a whole can be true. It finds swapped leads, a frozen
//! sensor, a wrong resistance in the sensor's key `shunt`, and similar mistakes.

use std::time::Duration;

use itertools::Itertools;
use wattrig_records::Phase;
use wattrig_types::{DeviceKind, Scope, SimStick};

use super::checks::CheckContext;
use super::corrected::DiscardedReadings;
use super::location::SensorLocation;
use super::trusted::TrustedSensor;
use crate::findings::{Finding, FindingCode};
use crate::metrics::Source;
use crate::trace::{Trace, Window};

/// A sensor is implausible if its outliers exceed both this number and this share of its readings.
const MAX_OUTLIERS: usize = 3;
const MAX_OUTLIER_SHARE: f64 = 0.01;
/// A sensor is noisy (no fault) if at least this share of its idle readings show a change.
const MIN_NOISY_SHARE: f64 = 0.8;
/// A noisy sensor is frozen if it gives this many equal readings in a row.
const MIN_FROZEN_READINGS: usize = 50;
/// The most power that a USB port of type A gives: 1.5 A at 5 V. Sticks are rated lower: 0.9 A.
const MAX_PORT_WATTS: f64 = 7.5;
/// A working Coral or Neural Compute Stick 2 draws several times this power.
const MIN_STICK_WATTS: f64 = 0.35;
/// A graphics card has an energy counter and a power gauge. The gauge may average over this time.
const GAUGE_AVERAGING: Duration = Duration::from_secs(1);
const MIN_GAUGE_READINGS: usize = 5;
/// The mean powers of the counter and the gauge may differ by the sum of these two tolerances.
const GAUGE_TOLERANCE_SHARE: f64 = 0.15; // Of the higher power.
const GAUGE_TOLERANCE_STANDARD_ERRORS: f64 = 4.0; // Of the gauge's mean.

const HELP_FOR_OUTLIERS: &str = "check the sensor's wires, and a serial sensor's `baud` and \
                                 cable; if the hardware can draw such power, set `power_range`";
const HELP_FOR_NO_POWER: &str =
    "check that the device draws its supply through this sensor, and that both use the same ground";
/// Advice for a sensor inside a host or a card. A RAPL zone is an energy counter of a processor.
const HELP_FOR_BUILT_IN: &str = "check that the sensor reads the right rail, RAPL zone or \
                                 graphics card, and that its driver is up to date; or measure the \
                                 supply with a sensor of your own";

/// Reports the first serious problem of the sensor in `checks`, or else its lesser problems.
pub(super) fn check(checks: &mut CheckContext, trace: &Trace, discarded: &DiscardedReadings) {
    let timed = trace.summary(&checks.pass.timed_span);
    let timed_count = timed.all_readings.watts.count();
    let idle_count: usize = checks.idle_spans.iter().map(|span| trace.windows_in(span).len()).sum();
    let count = timed_count + idle_count + discarded.count;
    let max_outliers = MAX_OUTLIERS.max((MAX_OUTLIER_SHARE * count as f64) as usize);
    let has_too_many = discarded.count > max_outliers;
    let outlier_text = discarded.first_description.as_ref().map(|first| {
        format!("{} of its {count} readings, of which the first is {first}", discarded.count)
    });
    // Zeros and equal readings are normal for a sensor on the host's own board, because a board
    // switches an idle rail off, and its sensors read in coarse steps.
    let is_on_host_board = checks.sensor_location().is_on_host_board();

    if timed.negative_count > timed_count / 2 {
        let problem = "saw the current flow from the device to its supply";
        let help = "swap the shunt's leads: the supply goes to IN+, and the device to IN-";
        checks.report(FindingCode::SensorReversed, problem, help_for_sensor(checks, help));
    } else if has_too_many && let Some(outliers) = &outlier_text {
        let problem = format!("gave an implausible value in {outliers}");
        let help = help_for_sensor(checks, HELP_FOR_OUTLIERS);
        checks.report(FindingCode::SensorImplausible, &problem, help);
    } else if !is_on_host_board && timed.shows_no_power() {
        let help = help_for_sensor(checks, HELP_FOR_NO_POWER);
        checks.report(FindingCode::NoPower, "saw no power flow to the device", help);
    } else if !is_on_host_board && let Some(problem) = find_frozen_readings(checks, trace) {
        let help = help_for_sensor(checks, "check the sensor's wires and its supply");
        checks.report(FindingCode::SensorImplausible, &problem, help);
    } else if let Some(problem) = find_impossible_stick_power(checks, trace) {
        let help =
            "check `shunt` against the resistor's marking: R100 is 0.1 ohm, and R010 is 0.01 ohm";
        checks.report(FindingCode::PowerImpossible, &problem, help);
    } else if let Some(problem) = find_disagreement_with_gauge(checks, trace) {
        let help =
            "update the card's driver, stop other programs that poll it, or use an external sensor";
        checks.report(FindingCode::SensorDisagrees, &problem, help);
    } else {
        if let Some(outliers) = outlier_text {
            let problem = format!("has gaps because wattrig discarded {outliers}");
            let help = help_for_sensor(checks, HELP_FOR_OUTLIERS);
            checks.report(FindingCode::ReadingsDiscarded, &problem, help);
        }
        if !is_on_host_board {
            check_idle_power(checks, trace);
        }
    }
}

/// Reports a target if all `sensors`, which passed `check`, show no power. An unused rail is fine.
pub(super) fn check_no_power(sensors: &[TrustedSensor]) -> Option<Finding> {
    let first = sensors.first()?.context;
    let all_off =
        sensors.iter().all(|each| each.trace.summary(&first.pass.timed_span).shows_no_power());
    let help = "in the lab file, list the rails that supply the device";
    let finding = first.finding(FindingCode::NoPower, "saw no power flow to the device", help);
    all_off.then(|| finding.invalid())
}

fn help_for_sensor(checks: &CheckContext, for_wired_sensor: &'static str) -> &'static str {
    if checks.sensor_location().is_wired_by_user() { for_wired_sensor } else { HELP_FOR_BUILT_IN }
}

fn check_idle_power(checks: &mut CheckContext, trace: &Trace) {
    let idle = checks.idle_spans.iter().flat_map(|span| trace.windows_in(span));
    let highest_certain_watts = idle.map(|window| window.watts.low).reduce(f64::max);
    if highest_certain_watts.is_some_and(|watts| watts <= 0.0) {
        let help = help_for_sensor(checks, HELP_FOR_NO_POWER);
        let problem = "saw no power flow to the idle device";
        let finding = checks.finding(FindingCode::NoPower, problem, help);
        checks.findings.push(finding.affecting_only(Source::IdlePower));
    }
}

/// Describes a long series of equal readings in the timed phase, if the sensor is noisy while idle.
fn find_frozen_readings(checks: &CheckContext, trace: &Trace) -> Option<String> {
    let idle = checks.idle_spans.iter().flat_map(|span| trace.windows_in(span));
    let changes = idle.clone().tuple_windows().filter(|(a, b)| !are_equal(trace, a, b)).count();
    if changes == 0 || (changes as f64) < MIN_NOISY_SHARE * idle.count() as f64 {
        return None;
    }
    let timed = trace.windows_in(&checks.pass.timed_span);
    let mut series = timed.dedup_by_with_count(|a, b| are_equal(trace, a, b));
    let (count, first) = series.find(|(count, _)| *count >= MIN_FROZEN_READINGS)?;
    Some(format!("reported exactly {:.3} W for {count} readings in a row", first.watts.value))
}

fn are_equal(trace: &Trace, a: &Window, b: &Window) -> bool {
    // With spot readings, `watts` uses an estimate of the voltage, which varies even if frozen.
    let has_same_value =
        if trace.has_spot_readings() { a.amps == b.amps } else { a.watts.value == b.watts.value };
    has_same_value && a.volts == b.volts
}

/// Describes a power that the USB sticks on the sensor cannot draw. A wrong `shunt` causes that.
fn find_impossible_stick_power(checks: &CheckContext, trace: &Trace) -> Option<String> {
    let devices = checks.record.devices_of_sensor(checks.sensor).collect_vec();
    let is_in_their_supply = checks.sensor_location() == SensorLocation::Wired(Scope::Device);
    if !is_in_their_supply || !devices.iter().all(|device| device.is_stick()) {
        return None;
    }
    let busy_spans = checks.pass.spans(Phase::Pulse).chain(checks.pass.spans(Phase::WarmUp));
    let busy_spans = busy_spans.chain([checks.pass.timed_span.clone()]);
    let watts = busy_spans.map(|span| trace.mean_watts(&span)).fold(0.0, f64::max);
    let max_watts = MAX_PORT_WATTS * (devices.len() + checks.sensor.bystanders.len()) as f64;
    if watts > max_watts {
        return Some(format!("read {watts:.1} W, but USB can supply no more than {max_watts} W"));
    }
    // A simulated stick with a fixed call time imitates no real stick, so its power can be
    // anything. The key `supply` names a sensor's supply line, so the stick may have others.
    let has_known_power = devices.iter().all(|device| {
        let is_fixed = matches!(device.kind.parse(), Ok(DeviceKind::Sim(SimStick::Fixed(_))));
        !is_fixed && checks.sensor.spec.supply.is_none()
    });
    let highest = trace.whole_summary().all_readings.watts.highest()?.max(0.0);
    (has_known_power && highest < MIN_STICK_WATTS).then(|| {
        format!("read at most {highest:.2} W, which is far less than a stick draws when it works")
    })
}

/// Describes the first phase in which a card's energy counter and its power gauge disagree.
fn find_disagreement_with_gauge(checks: &CheckContext, trace: &Trace) -> Option<String> {
    checks.phases().into_iter().find_map(|phase| {
        let span = phase.span.start + GAUGE_AVERAGING..phase.span.end;
        let readings = trace.summary(&span).gauge_watts;
        if readings.count() < MIN_GAUGE_READINGS {
            return None;
        }
        let gauge = readings.mean()?;
        let counter = trace.mean_watts(&span);
        // All readings within the gauge's averaging time count as one independent reading.
        let independent_readings =
            readings.count() as f64 * trace.period().div_duration_f64(GAUGE_AVERAGING);
        let standard_error = readings.deviation()? / independent_readings.max(1.0).sqrt();
        let tolerance = GAUGE_TOLERANCE_SHARE * gauge.max(counter)
            + GAUGE_TOLERANCE_STANDARD_ERRORS * standard_error;
        let text = format!("counted an average of {counter:.1} W in the {} phase", phase.name);
        ((gauge - counter).abs() > tolerance)
            .then(|| format!("{text}, while its gauge showed {gauge:.1} W"))
    })
}
