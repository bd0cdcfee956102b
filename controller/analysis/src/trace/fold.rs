//! Many inferences laid over each other. One is seen by a few readings at most, but each is seen at
//! another point of its course.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use wattrig_types::{ControllerClock, Stamp, nanos};

use super::{Span, Trace, length};
use crate::statistics::{JointMoments, Ranked, median};

/// What is shown before a call and after it, as shares of its length.
const BEFORE: f64 = 0.25;
const AFTER: f64 = 0.5;
const MAX_POINTS: f64 = 120.0;
const POINTS_PER_WINDOW: f64 = 5.0;
const READINGS_PER_POINT: usize = 8;
/// A load's cycle is cut into this many parts, to see whether the sensor looks at each alike.
const PARTS: u32 = 16;
const MAX_CYCLES: usize = 20_000;
/// Unevenness below this moves the mean of a load that doubles by about a percent at most.
const MIN_LOCK: f64 = 0.04;

/// The mean power through one call.
#[derive(Clone, Debug)]
pub struct Profile {
    pub calls: usize,
    /// The usual length of a call, and of a reading's window, and how far that may be misplaced.
    pub call: Duration,
    pub window: Duration,
    pub edge_error: Duration,
    pub calls_overlap: bool,
    /// Empty unless [`Self::can_resolve`].
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// From the start of the call.
    pub millis: f64,
    /// With its 95% interval.
    pub watts: f64,
    pub low: f64,
    pub high: f64,
}

/// The time around one call whose readings go into the profile.
struct View {
    call_start: Stamp<ControllerClock>,
    span: Span,
}

impl Profile {
    /// `calls` are in order. `None` if the sensor saw none of them.
    pub fn fold(calls: impl Iterator<Item = Span> + Clone, trace: &Trace) -> Option<Self> {
        let windows = trace.inside(&(calls.clone().next()?.start..calls.clone().last()?.end));
        let lengths: Ranked = calls.clone().map(|call| nanos(length(&call))).collect();
        let mut profile = Self {
            calls: lengths.count(),
            call: Duration::from_nanos(lengths.at(0.5)? as u64),
            window: median(windows.clone().map(|window| window.length))?,
            edge_error: median(windows.map(|window| window.edge_error))?,
            calls_overlap: calls.clone().tuple_windows().any(|(one, next)| one.end > next.start),
            points: Vec::new(),
        };
        if profile.can_resolve(profile.window.max(profile.edge_error)) && !profile.calls_overlap {
            profile.points = profile.points(calls, trace);
        }
        Some(profile)
    }

    /// Whether a sensor that blurs time by this much can tell a call's start from its end.
    pub fn can_resolve(&self, blur: Duration) -> bool {
        2 * blur <= self.call
    }

    fn points(&self, calls: impl Iterator<Item = Span> + Clone, trace: &Trace) -> Vec<Point> {
        let shown = self.call.mul_f64(BEFORE) + self.call.mul_f64(1.0 + AFTER);
        let readings: usize =
            self.views(calls.clone()).map(|view| trace.inside(&view.span).len()).sum();
        let count = shown.div_duration_f64(self.window) * POINTS_PER_WINDOW;
        let count = count.min(MAX_POINTS).min((readings / (2 * READINGS_PER_POINT)) as f64);
        let width = shown.as_secs_f64() * 1e3 / count;

        // Each has the times of its readings in milliseconds, and their watts.
        let mut bins = BTreeMap::<i64, JointMoments>::new();
        for View { call_start, span } in self.views(calls) {
            for window in trace.inside(&span) {
                let millis = (window.middle().nanos() - call_start.nanos()) as f64 / 1e6;
                let bin = bins.entry((millis / width).floor() as i64).or_default();
                bin.add(millis, window.watts.value);
            }
        }
        let filled = bins.values().filter(|bin| bin.x.count() >= READINGS_PER_POINT);
        filled.filter_map(Point::of).collect()
    }

    fn views(&self, calls: impl Iterator<Item = Span>) -> impl Iterator<Item = View> {
        let before = self.call.mul_f64(BEFORE);
        let after = self.call.mul_f64(1.0 + AFTER);
        let padded = [None].into_iter().chain(calls.map(Some)).chain([None]);
        padded.tuple_windows().map(move |(earlier, call, later)| {
            let call = call.expect("only the ends are padding");
            // Its neighbours' own power is no part of its profile.
            let from = earlier.iter().fold(call.start - before, |from, c| from.max(c.end));
            let to = later.iter().fold(call.start + after, |to, c| to.min(c.start));
            View { call_start: call.start, span: from..to }
        })
    }
}

impl Point {
    fn of(bin: &JointMoments) -> Option<Self> {
        let (low, high) = bin.y.mean_interval()?;
        Some(Self { millis: bin.x.mean()?, watts: bin.y.mean()?, low, high })
    }
}

impl Trace {
    /// Whether the sensor's blind time keeps falling on the same part of the load's cycle, which
    /// runs from the start of one call to the start of the next.
    pub fn is_locked_to(&self, calls: impl Iterator<Item = Span> + Clone) -> bool {
        let cycles = calls.clone().count().saturating_sub(1);
        let looked_at = cycles.min(MAX_CYCLES);
        // Every nth cycle could itself be in step with the sensor. The golden ratio is with nothing.
        let scattered =
            |n: usize| ((n as f64 * 0.618_033_988_749_895).fract() * cycles as f64) as usize;
        let (mut seen, mut total, mut squares) = ([0.0; PARTS as usize], 0.0, 0.0);
        let chosen = (0..looked_at).map(|n| if cycles > looked_at { scattered(n) } else { n });
        let mut chosen = chosen.sorted().peekable();
        let all = calls.map(|call| call.start).tuple_windows().enumerate();
        let picked = all.flat_map(|(number, cycle)| {
            std::iter::repeat_n(cycle, chosen.peeking_take_while(|&one| one == number).count())
        });
        for (start, next) in picked {
            let part = next.since(start) / PARTS;
            for (number, seen) in (0..).zip(&mut seen) {
                *seen +=
                    self.seen(&(start + part * number..start + part * (number + 1))).as_secs_f64();
            }
            (total, squares) = (total + part.as_secs_f64(), squares + part.as_secs_f64().powi(2));
        }
        let shares = seen.map(|seen| seen / total);
        let duty = shares.iter().sum::<f64>() / f64::from(PARTS);
        let uneven =
            shares.iter().map(|share| (share - duty).abs()).sum::<f64>() / f64::from(PARTS);
        // What chance alone would give, were each cycle seen or missed at random.
        let chance = (duty * (1.0 - duty) * squares).sqrt() / total;
        total > 0.0 && duty < 1.0 && uneven > MIN_LOCK.max(3.0 * chance)
    }
}
