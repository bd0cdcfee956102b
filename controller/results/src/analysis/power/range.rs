//! Peaks that a sensor's converter may have cut off. It cuts each sample off before it averages
//! them, so an averaged reading can be far too low and yet far below the top of the range.

use super::checks::Checks;
use crate::summary::counted;
use crate::trace::Trace;

/// A peak may have been cut off if single conversions show it above this share of the range.
const MAX_PEAK: f64 = 0.9;
/// Where nothing shows the peaks, they may have been cut off if a mean is above this share.
const MAX_MEAN: f64 = 0.75;

pub(super) fn check(checks: &mut Checks, trace: &Trace) {
    let spec = &checks.sensor.spec;
    let top = spec.full_scale_a;
    // Only a run that was stored with a narrow range has anything to gain from a new one.
    let help = match spec.is_ina219() && !trace.has_probes() {
        true => "measure again with this release's power agent; past 320 mV, fit a smaller shunt",
        false => "fit a smaller shunt",
    };
    // The peaks of the warm-up are those of the timed phase, whose probes may miss them.
    let clipped = trace.windows().iter().filter(|window| window.clipped).count();
    if clipped > 0 {
        let readings = counted(clipped, "reading");
        let what = format!("read the top of its range, {top:.2} A, in {readings}");
        return checks.void("sensor-clipped", what, help);
    }
    let timed = &checks.pass.timed;
    let highest = trace.windows().iter().filter_map(|window| window.amps).fold(0.0, f64::max);
    let peak = match trace.has_probes() {
        true => Some(highest),
        false => checks.idle.first().and_then(|idle| trace.peak_amps_by_voltage(timed, idle)),
    };
    let what = match peak.map(|peak| peak.max(highest)) {
        _ if top <= 0.0 => return,
        Some(peak) if peak > MAX_PEAK * top => format!("saw peaks of {peak:.2} A"),
        None if highest > MAX_MEAN * top => format!("read a mean of {highest:.2} A"),
        _ => return,
    };
    let what = format!("{what} in a range of {top:.2} A, so shorter peaks may have been cut off");
    checks.void("sensor-near-top", what, help);
}
