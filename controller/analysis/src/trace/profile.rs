//! The power profile of one inference: the mean power at each moment of a call to the runtime.
//!
//! A sensor takes only a few readings during one call, but at different moments in each call. So
//! the readings of many calls are placed by their time since the start of their call, and averaged.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use wattrig_types::{ControllerClock, Stamp, nanos};

use super::{Span, Trace, length};
use crate::statistics::{JointMoments, SortedIntegers, median};

/// The profile also shows these shares of a call's length before and after the call.
const SHARE_BEFORE_CALL: f64 = 0.25;
const SHARE_AFTER_CALL: f64 = 0.5;
/// Each point of the curve is the mean of the readings in one time interval (a bin).
const MAX_POINTS: f64 = 120.0;
const MAX_POINTS_PER_WINDOW: f64 = 5.0; // A window is the time that one reading averages.
const MIN_READINGS_PER_POINT: usize = 8;

#[derive(Clone, Debug)]
pub struct Profile {
    pub calls: usize,
    pub median_call: Duration,
    pub median_window: Duration,
    /// The median, over the windows, of the largest possible error of a window's start or end.
    pub edge_error: Duration,
    pub calls_overlap: bool,
    /// The curve. It is empty if calls overlap, or if the sensor is too slow to resolve a call.
    pub points: Vec<ProfilePoint>,
}

#[derive(Clone, Copy, Debug)]
pub struct ProfilePoint {
    /// The time since the start of the call.
    pub millis: f64,
    pub watts: f64,
    /// The ends of the 95% interval of `watts`.
    pub low: f64,
    pub high: f64,
}

/// The time around one call whose readings go into the profile.
struct AroundCall {
    call_start: Stamp<ControllerClock>,
    span: Span,
}

impl Profile {
    /// `calls` must be in order of time. Returns `None` if there are no calls or no readings.
    pub fn from_calls(calls: impl Iterator<Item = Span> + Clone, trace: &Trace) -> Option<Self> {
        let windows = trace.windows_in(&(calls.clone().next()?.start..calls.clone().last()?.end));
        let lengths: SortedIntegers = calls.clone().map(|call| nanos(length(&call))).collect();
        let mut profile = Self {
            calls: lengths.count(),
            median_call: Duration::from_nanos(lengths.quantile(0.5)? as u64),
            median_window: median(windows.clone().map(|window| window.length))?,
            edge_error: median(windows.map(|window| window.edge_error))?,
            calls_overlap: calls.clone().tuple_windows().any(|(call, next)| call.end > next.start),
            points: Vec::new(),
        };
        let resolution = profile.median_window.max(profile.edge_error);
        if profile.can_resolve(resolution) && !profile.calls_overlap {
            profile.points = profile.curve(calls, trace);
        }
        Some(profile)
    }

    /// Whether a sensor with this time resolution can measure the two halves of a call separately.
    pub fn can_resolve(&self, resolution: Duration) -> bool {
        2 * resolution <= self.median_call
    }

    fn curve(&self, calls: impl Iterator<Item = Span> + Clone, trace: &Trace) -> Vec<ProfilePoint> {
        let shown_time = self.median_call.mul_f64(SHARE_BEFORE_CALL)
            + self.median_call.mul_f64(1.0 + SHARE_AFTER_CALL);
        let surroundings = self.surroundings(calls.clone());
        let readings: usize = surroundings.map(|one| trace.windows_in(&one.span).len()).sum();
        // The average bin gets twice the readings that a point needs, so few bins have too few.
        let bin_count = (shown_time.div_duration_f64(self.median_window) * MAX_POINTS_PER_WINDOW)
            .min(MAX_POINTS)
            .min((readings / (2 * MIN_READINGS_PER_POINT)) as f64);
        let bin_millis = shown_time.as_secs_f64() * 1e3 / bin_count;

        // A bin has the times of its readings as `x`, and their watts as `y`.
        let mut bins = BTreeMap::<i64, JointMoments>::new();
        for AroundCall { call_start, span } in self.surroundings(calls) {
            for window in trace.windows_in(&span) {
                let millis = (window.middle().nanos() - call_start.nanos()) as f64 / 1e6;
                let bin = bins.entry((millis / bin_millis).floor() as i64).or_default();
                bin.add(millis, window.watts.value);
            }
        }
        let filled = bins.values().filter(|bin| bin.x.count() >= MIN_READINGS_PER_POINT);
        filled.filter_map(ProfilePoint::from_bin).collect()
    }

    /// Each span stops at the neighbouring calls, so that their power stays out of the profile.
    fn surroundings(&self, calls: impl Iterator<Item = Span>) -> impl Iterator<Item = AroundCall> {
        let before_start = self.median_call.mul_f64(SHARE_BEFORE_CALL);
        let after_start = self.median_call.mul_f64(1.0 + SHARE_AFTER_CALL);
        let padded = [None].into_iter().chain(calls.map(Some)).chain([None]);
        padded.tuple_windows().map(move |(previous, call, next)| {
            let call_start = call.expect("only the ends are padding").start;
            let start = call_start - before_start;
            let end = call_start + after_start;
            let start = previous.map_or(start, |previous| start.max(previous.end));
            let end = next.map_or(end, |next| end.min(next.start));
            AroundCall { call_start, span: start..end }
        })
    }
}

impl ProfilePoint {
    fn from_bin(bin: &JointMoments) -> Option<Self> {
        let (low, high) = bin.y.mean_interval()?;
        Some(Self { millis: bin.x.mean()?, watts: bin.y.mean()?, low, high })
    }
}
