//! Checks whether peaks of the current exceeded a sensor's range, and were cut off (*clipped*).
//!
//! The chip clips each conversion before it averages the conversions. So an averaged reading can be
//! too low although it is far below the top of the range. Peaks show only in spot readings, or as
//! dips in the supply's voltage, if the chip does not average that voltage.

use wattrig_types::SensorSpec;

use super::checks::CheckContext;
use crate::findings::FindingCode;
use crate::notation::count_of;
use crate::trace::Trace;

/// If a known peak exceeds this share of the range, peaks too short to see may have been clipped.
const MAX_PEAK_SHARE: f64 = 0.9;
/// If no peak is known, an averaged reading above this share of the range may hide clipped peaks.
const MAX_MEAN_SHARE: f64 = 0.75;
/// Replaces `MAX_MEAN_SHARE` if an INA219's range is less than a USB device may draw, and the chip
/// also averages its voltage, so that nothing can show the peaks.
const MAX_MEAN_SHARE_OF_NARROW_RANGE: f64 = 0.2;
const USB_PORT_AMPS: f64 = 1.5; // The most that a USB port can supply.

pub(super) fn check(checks: &mut CheckContext, trace: &Trace) {
    let spec = &checks.sensor.spec;
    let top_amps = spec.full_scale_a;
    // Only an old power agent takes no spot readings. It may not use the widest range, 320 mV.
    let help = if spec.is_ina219() && !trace.has_spot_readings() {
        "upgrade the power agent and rerun; if the voltage across the shunt exceeds 320 mV, \
         fit a smaller shunt"
    } else if checks.sensor_location().is_wired_by_user() {
        "fit a smaller shunt"
    } else {
        "measure the supply with a sensor that has a wider range"
    };
    // The whole trace is used: the warm-up may show a peak that the timed phase's readings missed.
    let whole = trace.whole_summary();
    if whole.clipped_count > 0 {
        let readings = count_of(whole.clipped_count, "reading");
        let problem = format!("reached the maximum of its range, {top_amps:.2} A, in {readings}");
        return checks.report(FindingCode::SensorClipped, &problem, help);
    }
    let max_amps = whole.all_readings.amps.highest().unwrap_or(0.0).max(0.0);
    let is_narrow = top_amps < USB_PORT_AMPS && has_averaged_voltage(spec);
    let max_mean_share = if is_narrow { MAX_MEAN_SHARE_OF_NARROW_RANGE } else { MAX_MEAN_SHARE };
    let peak_amps = match trace.has_spot_readings() {
        true => Some(max_amps),
        false => peak_amps_from_voltage(checks, trace).map(|peak| peak.max(max_amps)),
    };
    let peak_limit = MAX_PEAK_SHARE * top_amps;
    let symptom = match peak_amps {
        _ if top_amps <= 0.0 => return, // The range is not known.
        Some(amps) if amps > peak_limit => format!("indicates peaks of about {amps:.2} A"),
        None if max_amps > max_mean_share * top_amps => format!("read a mean of {max_amps:.2} A"),
        _ => return,
    };
    let problem =
        format!("{symptom} (its limit is {top_amps:.2} A), so shorter peaks may have been cut off");
    checks.report(FindingCode::SensorNearTop, &problem, help);
}

/// Estimates the peak current from how far the voltage dips below idle. `None` if it cannot.
fn peak_amps_from_voltage(checks: &CheckContext, trace: &Trace) -> Option<f64> {
    let spec = &checks.sensor.spec;
    if has_averaged_voltage(spec) {
        return None;
    }
    let idle = checks.idle_spans.first()?; // The time span of the idle phase before the timed phase.
    // The supply's resistance converts a dip to a current. If it cannot be measured, the shunt's
    // is used, which is only in the description: `INA219, 0.1 ohm, up to 0.80 A, 8x/1x`.
    let shunt = spec.description.split(", ").nth(1).and_then(|shunt| shunt.parse().ok());
    trace.peak_amps(&(idle.end..checks.pass.timed_span.end), idle, shunt)
}

/// In an INA219's description, `8x/1x` means that a reading is the mean of 8 conversions of the
/// current, and 1 conversion of the voltage.
fn has_averaged_voltage(spec: &SensorSpec) -> bool {
    let counts = spec.description.split(", ").find_map(|part| part.split_once("x/"));
    spec.is_ina219() && counts.is_some_and(|(_, voltage_count)| voltage_count != "1x")
}
