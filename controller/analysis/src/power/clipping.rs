//! Checks whether peaks of the current exceeded a sensor's range, and were cut off (*clipped*).
//!
//! The chip clips each single measurement before it averages them. So an averaged reading can be
//! too low although it is far below the top of the range. Peaks show only in spot readings, or as
//! dips in a voltage that is not averaged.

use wattrig_types::SensorSpec;

use super::checks::CheckContext;
use crate::findings::FindingCode;
use crate::notation::counted;
use crate::trace::Trace;

/// Shorter peaks may have been clipped if a known peak exceeds this share of the range.
const MAX_PEAK_SHARE: f64 = 0.9;
/// If no peak is known, peaks may have been clipped if a reading exceeds this share of the range.
const MAX_MEAN_SHARE: f64 = 0.75;
/// Replaces `MAX_MEAN_SHARE` for an INA219 with an averaged voltage and a range < `USB_PORT_AMPS`.
const MAX_MEAN_SHARE_OF_NARROW_RANGE: f64 = 0.2;
/// The most that a USB port can supply.
const USB_PORT_AMPS: f64 = 1.5;

pub(super) fn check(checks: &mut CheckContext, trace: &Trace) {
    let spec = &checks.sensor.spec;
    let range_a = spec.full_scale_a;
    // An INA219 with no spot readings was read by an old power agent, which allowed a narrow range.
    let help = if spec.is_ina219() && !trace.has_spot_readings() {
        "upgrade the power agent and rerun; if the voltage across the shunt exceeds 320 mV, \
         fit a smaller shunt"
    } else if checks.location().is_wired() {
        "fit a smaller shunt" // The user wired this sensor in, and so can change its shunt.
    } else {
        "measure the supply with a sensor that has a wider range"
    };
    // The whole trace is used: the warm-up may show a peak that the timed phase's readings missed.
    let whole = trace.whole_summary();
    if whole.clipped_count > 0 {
        let readings = counted(whole.clipped_count, "reading");
        let problem = format!("read the top of its range, {range_a:.2} A, in {readings}");
        return checks.report(FindingCode::SensorClipped, &problem, help);
    }
    let highest_a = whole.all.amps.highest().unwrap_or(0.0).max(0.0);
    let is_narrow = range_a < USB_PORT_AMPS && has_averaged_voltage(spec);
    let max_mean_share = if is_narrow { MAX_MEAN_SHARE_OF_NARROW_RANGE } else { MAX_MEAN_SHARE };
    let peak_a = match trace.has_spot_readings() {
        true => Some(highest_a),
        false => peak_amps_from_voltage(checks, trace).map(|peak| peak.max(highest_a)),
    };
    let evidence = match peak_a {
        _ if range_a <= 0.0 => return,
        Some(a) if a > MAX_PEAK_SHARE * range_a => format!("indicates peaks of about {a:.2} A"),
        None if highest_a > max_mean_share * range_a => format!("read a mean of {highest_a:.2} A"),
        _ => return,
    };
    let problem =
        format!("{evidence} (its limit is {range_a:.2} A), so shorter peaks may have been cut off");
    checks.report(FindingCode::SensorNearTop, &problem, help);
}

/// Returns `None` if the sensor's voltage does not show the peaks.
fn peak_amps_from_voltage(checks: &CheckContext, trace: &Trace) -> Option<f64> {
    let spec = &checks.sensor.spec;
    if has_averaged_voltage(spec) {
        return None;
    }
    let idle = checks.idle.first()?; // The measured part of the first idle phase.
    // The resistance is only in the description: `INA219, 0.1 ohm, up to 0.80 A, 8x/1x`.
    let shunt = spec.description.split(", ").nth(1).and_then(|shunt| shunt.parse().ok());
    trace.peak_amps(&(idle.end..checks.pass.timed.end), idle, shunt)
}

/// In an INA219's description, `8x/1x` means that it averages 8 currents and 1 voltage.
fn has_averaged_voltage(spec: &SensorSpec) -> bool {
    let counts = spec.description.split(", ").find_map(|part| part.split_once("x/"));
    spec.is_ina219() && counts.is_some_and(|(_, voltage_count)| voltage_count != "1x")
}
