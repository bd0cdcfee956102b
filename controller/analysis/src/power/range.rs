//! Peaks that a sensor's converter may have cut off. It cuts each sample off before it averages
//! them, so an averaged reading can be far too low and yet far below the top of the range.

use wattrig_types::SensorSpec;

use super::checks::Checks;
use crate::findings::FindingCode;
use crate::notation::counted;
use crate::trace::Trace;

/// A peak may have been cut off if single conversions show it above this share of the range.
const MAX_PEAK: f64 = 0.9;
/// Where nothing shows the peaks, they may have been cut off if a mean is above this share.
const MAX_MEAN: f64 = 0.75;
/// The share is far lower if the range ends below what a USB port can give.
const MAX_MEAN_IF_NARROW: f64 = 0.2;
const USB_PORT_AMPS: f64 = 1.5;

pub(super) fn check(checks: &mut Checks, trace: &Trace) {
    let spec = &checks.sensor.spec;
    let top = spec.full_scale_a;
    // Only a run that was stored with a narrow range has anything to gain from a new one.
    let help = match spec.is_ina219() && !trace.has_probes() {
        true => "measure again with this release's power agent; past 320 mV, fit a smaller shunt",
        false if checks.is_wired() => "fit a smaller shunt",
        false => "measure the supply with a sensor of a wider range",
    };
    // The peaks of the warm-up are those of the timed phase, whose probes may miss them.
    let whole = trace.whole_summary();
    if whole.clipped > 0 {
        let readings = counted(whole.clipped, "reading");
        let what = format!("read the top of its range, {top:.2} A, in {readings}");
        return checks.report(FindingCode::SensorClipped, what, help);
    }
    let highest = whole.all.amps.highest().unwrap_or(0.0).max(0.0);
    let is_narrow = top < USB_PORT_AMPS && has_averaged_voltage(spec);
    let max_mean = if is_narrow { MAX_MEAN_IF_NARROW } else { MAX_MEAN };
    let peak = if trace.has_probes() { Some(highest) } else { peak_by_voltage(checks, trace) };
    let what = match peak.map(|peak| peak.max(highest)) {
        _ if top <= 0.0 => return,
        Some(peak) if peak > MAX_PEAK * top => format!("saw signs of peaks of {peak:.2} A"),
        None if highest > max_mean * top => format!("read a mean of {highest:.2} A"),
        _ => return,
    };
    let what = format!("{what} in a range of {top:.2} A, so shorter peaks may have been cut off");
    checks.report(FindingCode::SensorNearTop, what, help);
}

/// For a sensor with no probes. `None` if its voltage does not show the peaks either.
fn peak_by_voltage(checks: &Checks, trace: &Trace) -> Option<f64> {
    let spec = &checks.sensor.spec;
    let idle = checks.idle.first().filter(|_| !has_averaged_voltage(spec))?;
    // A stored INA219 has its shunt only in its description: `INA219, 0.1 ohm, up to 0.80 A, 8x/1x`.
    let shunt = spec.description.split(", ").nth(1).and_then(|shunt| shunt.parse().ok());
    trace.peak_amps_by_voltage(&(idle.end..checks.pass.timed.end), idle, shunt)
}

/// A stored INA219 may have been set to such as `32x/32x`.
fn has_averaged_voltage(spec: &SensorSpec) -> bool {
    let counts = spec.description.split(", ").find_map(|part| part.split_once("x/"));
    spec.is_ina219() && counts.is_some_and(|(_, of_voltage)| of_voltage != "1x")
}
