//! How late a sensor's readings are.
//!
//! The idle phase before the timed one lies between two pulses of work. So the power falls at one
//! known time, and rises at another.

use std::time::Duration;

use itertools::Itertools;
use wattrig_records::Phase;
use wattrig_types::{ControllerClock, Stamp, nanos};

use crate::pass::Pass;
use crate::statistics::deviation;
use crate::trace::{Trace, later, length};

/// A device's own power may follow its calls by this long, and a reading is placed to within a
/// period. Only a lag beyond both is corrected.
const DEVICE_DELAY: Duration = Duration::from_millis(5);
const MIN_SEARCH_STEP: Duration = Duration::from_millis(1);
/// A step in the power shows a lag if it is this share of the idle power, and this many times the
/// noise of an idle reading.
const MIN_STEP_SHARE: f64 = 0.02;
const MIN_STEP_OVER_NOISE: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Lag {
    /// By how much the readings are moved earlier.
    pub corrected_ns: i64,
    /// How far they may still be out of place.
    pub error: Duration,
}

/// The lag at which the readings step most at some edge.
struct Step {
    lag_ns: i64,
    watts: f64,
    /// How much of that the timing of a counter's polls could make.
    poll_error: f64,
}

/// `None` if the run has no pulses, or the sensor does not show them clearly.
pub(super) fn measure(pass: &Pass, trace: &Trace) -> Option<Lag> {
    let (first, second) = pass.spans(Phase::Pulse).next_tuple()?;
    let quiet = length(&(first.end..second.start));
    let side = length(&first).min(length(&second)).min(quiet / 2);
    let stride = nanos(MIN_SEARCH_STEP.max(trace.period() / 4)) as usize;
    let lags = (-nanos(quiet / 4)..=nanos(quiet / 2)).step_by(stride);
    let falls = lags.clone().map(|lag_ns| step_at(trace, first.end, side, lag_ns));
    let rises = lags.map(|lag_ns| step_at(trace, second.start, side, lag_ns));
    let fall = falls.min_by(|a, b| a.watts.total_cmp(&b.watts))?;
    let rise = rises.max_by(|a, b| a.watts.total_cmp(&b.watts))?;

    // A device's tail delays only the fall, and a slow start only the rise. A sensor delays both.
    let lag_ns = match fall.lag_ns.signum() == rise.lag_ns.signum() {
        true => std::cmp::min_by_key(fall.lag_ns, rise.lag_ns, |lag_ns| lag_ns.abs()),
        false => 0,
    };
    let still = later(&(first.end + quiet / 2..second.start - quiet / 4), lag_ns);
    let noise = deviation(trace.inside(&still).map(|window| window.watts.value))?;
    let least = (MIN_STEP_SHARE * trace.mean_watts(&still).abs()).max(MIN_STEP_OVER_NOISE * noise);
    if rise.watts <= least.max(rise.poll_error) || -fall.watts <= least.max(fall.poll_error) {
        return None;
    }
    let lag = Duration::from_nanos(lag_ns.unsigned_abs());
    if lag <= DEVICE_DELAY + trace.period() {
        return Some(Lag { corrected_ns: 0, error: lag });
    }
    // A filter smears an edge as well as delaying it, and moving the readings does not undo that.
    Some(Lag { corrected_ns: lag_ns, error: trace.period() + lag / 2 })
}

/// The mean power for the time `side` after `edge`, less that before it.
fn step_at(trace: &Trace, edge: Stamp<ControllerClock>, side: Duration, lag_ns: i64) -> Step {
    let before = later(&(edge - side..edge), lag_ns);
    let after = later(&(edge..edge + side), lag_ns);
    Step {
        lag_ns,
        watts: trace.mean_watts(&after) - trace.mean_watts(&before),
        poll_error: trace.poll_error(&after) + trace.poll_error(&before),
    }
}
