//! Measures a sensor's *lag*: how long after a change of the power its readings show that change.
//!
//! Before the timed phase, a run has a pulse of work, an idle phase, and a second pulse. So the
//! power falls at one known time and rises at another. Each such change is called a *step*. Many
//! lags are tried, to find the one at which each step in the readings is largest.

use std::time::Duration;

use itertools::Itertools;
use wattrig_records::Phase;
use wattrig_types::{ControllerClock, Stamp, nanos};

use crate::pass::Pass;
use crate::statistics::std_dev;
use crate::trace::{Trace, length, shifted};

/// A device's real power may change up to this long after a call starts or ends. So a lag is
/// corrected only if it exceeds this delay plus the time between two readings.
const MAX_DEVICE_DELAY: Duration = Duration::from_millis(5);
/// The lags that are tried are at least this far apart.
const MIN_LAG_SPACING: Duration = Duration::from_millis(1);
/// A step of the power is clear if it exceeds both this share of the idle power, and this many
/// standard deviations of the idle readings.
const MIN_STEP_SHARE: f64 = 0.02;
const MIN_STEP_DEVIATIONS: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Lag {
    /// The readings are to be moved earlier by this time. It is negative if they were too early.
    pub correction_ns: i64,
    pub remaining_time_error: Duration, // How far the readings' times may still be wrong after that.
}

/// The change of the mean power at the start or the end of a pulse, if the lag is `lag_ns`.
struct Step {
    lag_ns: i64,
    watts: f64,
    /// The largest error in `watts` from not knowing exactly when an energy counter was read.
    read_error_w: f64,
}

/// Returns `None` if the run has no pulses, or if the sensor does not show them clearly.
pub(super) fn measure(pass: &Pass, trace: &Trace) -> Option<Lag> {
    let (pulse_1, pulse_2) = pass.spans(Phase::Pulse).next_tuple()?;
    let pause = length(&(pulse_1.end..pulse_2.start));
    let width = length(&pulse_1).min(length(&pulse_2)).min(pause / 2);
    let spacing_ns = nanos(MIN_LAG_SPACING.max(trace.period() / 4)) as usize;
    let lags = (-nanos(pause / 4)..=nanos(pause / 2)).step_by(spacing_ns);
    let falls = lags.clone().map(|lag_ns| step_at(trace, pulse_1.end, width, lag_ns));
    let rises = lags.map(|lag_ns| step_at(trace, pulse_2.start, width, lag_ns));
    let fall = falls.min_by(|a, b| a.watts.total_cmp(&b.watts))?;
    let rise = rises.max_by(|a, b| a.watts.total_cmp(&b.watts))?;

    // A device that is slow to become idle delays only the fall, and one that is slow to start
    // delays only the rise. A sensor delays both, so its lag is the smaller of the two delays.
    let lag_ns = match fall.lag_ns.signum() == rise.lag_ns.signum() {
        true => std::cmp::min_by_key(fall.lag_ns, rise.lag_ns, |lag_ns| lag_ns.abs()),
        false => 0, // One step is early and one is late, which no lag can explain.
    };
    // The third quarter of the pause is used as idle time, because it is away from both steps.
    let idle_span = shifted(&(pulse_1.end + pause / 2..pulse_2.start - pause / 4), lag_ns);
    let noise_w = std_dev(trace.windows_in(&idle_span).map(|window| window.watts.value))?;
    let idle_w = trace.mean_watts(&idle_span).abs();
    let min_step_w = (MIN_STEP_SHARE * idle_w).max(MIN_STEP_DEVIATIONS * noise_w);
    if rise.watts <= min_step_w.max(rise.read_error_w)
        || -fall.watts <= min_step_w.max(fall.read_error_w)
    {
        return None;
    }
    let lag = Duration::from_nanos(lag_ns.unsigned_abs());
    if lag <= MAX_DEVICE_DELAY + trace.period() {
        return Some(Lag { correction_ns: 0, remaining_time_error: lag });
    }
    // A sensor's filter also blurs a step. No shift undoes that, so half the lag stays uncertain.
    Some(Lag { correction_ns: lag_ns, remaining_time_error: trace.period() + lag / 2 })
}

/// Compares the mean power before and after `edge + lag_ns`. Each mean covers the time `width`.
fn step_at(trace: &Trace, edge: Stamp<ControllerClock>, width: Duration, lag_ns: i64) -> Step {
    let before = shifted(&(edge - width..edge), lag_ns);
    let after = shifted(&(edge..edge + width), lag_ns);
    let watts = trace.mean_watts(&after) - trace.mean_watts(&before);
    let read_error_w = trace.late_read_error_watts(&after) + trace.late_read_error_watts(&before);
    Step { lag_ns, watts, read_error_w }
}
