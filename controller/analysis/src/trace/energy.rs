//! Estimates the energy that a sensor measured in a span of time, and gives its worst-case bounds.
//!
//! A `Window` is one reading, with the time that it averages. It is *full* if it is not a spot
//! reading. The estimate gives each instant the power of the nearest reading. The bounds use only
//! windows that certainly lie in the span, with their shortest possible length and the datasheet's
//! worst error. In the remaining time, the hardware may draw any power in `possible_power`: the
//! range that the user states, or else 0 to the sensor's limit or to an assumed maximum.

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use wattrig_types::{PowerRange, Watts};

use super::{Span, Trace, Window, length, overlap};
use crate::alignment::MAX_CLOCK_DRIFT;
use crate::bounded::Bounded;
use crate::statistics::quantile;

/// Spans shorter than this are many, and quick to integrate, so their energy is not cached.
const MIN_CACHED_SPAN: Duration = Duration::from_secs(60);

/// The distance between the two bounds of an energy, split by cause, in percent of the energy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct BoundParts {
    /// Each window's start and end (its edges) are uncertain, and so are the clocks.
    pub clocks_and_edges: f64,
    /// The sensor does not measure all the time, even if no reading is missing.
    pub between_windows: f64,
    /// Some readings are missing.
    pub gaps: f64,
    /// Each reading may have the errors that the sensor's datasheet allows.
    pub datasheet: f64,
}

impl Trace {
    /// The energy of `span`, in joules.
    pub fn energy(&self, span: &Span) -> Bounded {
        // The bounds start at the lowest and highest possible power. Windows in `span` narrow them.
        let PowerRange { lowest_w, highest_w } = self.possible_power.watts;
        let mut low = joules(lowest_w, length(span));
        let mut high = joules(highest_w, length(span));
        for window in self.windows_certainly_in(span) {
            low += joules((window.watts.low - lowest_w).max(0.0), self.certain_time(&window));
            high -= joules((highest_w - window.watts.high).max(0.0), self.certain_time(&window));
        }
        let time_error = self.counter_time_error(span);
        low -= joules(lowest_w, time_error);
        high += joules(highest_w, time_error);
        let value = self.estimated_joules(span);
        Bounded { value, low: low.min(value), high: high.max(value) }
    }

    /// The mean power of `span`, in watts.
    pub fn power(&self, span: &Span) -> Bounded {
        self.energy(span) * length(span).as_secs_f64().recip()
    }

    pub fn mean_watts(&self, span: &Span) -> f64 {
        match length(span).as_secs_f64() {
            0.0 => self.window_at(span.start).watts.value,
            seconds => self.estimated_joules(span) / seconds,
        }
    }

    /// The power of a short span, for deciding whether the power has changed.
    ///
    /// If an energy counter is read late, a steady power seems too low in one window and too high
    /// in the next. So this takes the median of the span's windows and one more on each side.
    /// That hides a late read, and still shows a true change.
    pub(crate) fn typical_watts(&self, span: &Span) -> f64 {
        if !self.is_counter {
            return self.mean_watts(span);
        }
        let nearest = self.window_at(span.start.midpoint(span.end));
        let covered = span.start.min(nearest.span.start)..span.end.max(nearest.span.end);
        let watts = self.windows_in_and_beside(&covered).map(|window| window.watts.value);
        quantile(watts, 0.5).unwrap_or(nearest.watts.value)
    }

    /// The largest error in the mean power of `span` from reading an energy counter late. Each of
    /// the span's two ends may be wrong by `edge_error`, the error in a window's start or end.
    pub(crate) fn late_read_error_watts(&self, span: &Span) -> f64 {
        if !self.is_counter {
            return 0.0;
        }
        let edge_error = self.windows_in_and_beside(span).map(|window| window.edge_error).max();
        let relative_error = 2.0 * edge_error.unwrap_or_default().div_duration_f64(length(span));
        relative_error * self.mean_watts(span).abs()
    }

    pub fn bound_parts(&self, span: &Span) -> BoundParts {
        let PowerRange { lowest_w, highest_w } = self.possible_power.watts;
        let mut datasheet = 0.0;
        let mut certain_time = Duration::ZERO;
        for window in self.windows_certainly_in(span) {
            let width_w = window.watts.high.min(highest_w) - window.watts.low.max(lowest_w);
            datasheet += joules(width_w, self.certain_time(&window));
            certain_time += self.certain_time(&window);
        }
        let measured_time = self.time_in_windows(span).mul_f64(self.duty_cycle());
        let unmeasured_time = length(span).saturating_sub(measured_time.max(certain_time));
        let missing_time = self.missing_time(span).min(unmeasured_time);
        let between_windows = joules(highest_w - lowest_w, unmeasured_time - missing_time);
        let gaps = joules(highest_w - lowest_w, missing_time);
        let Bounded { value, low, high } = self.energy(span);
        let clocks_and_edges = (high - low - datasheet - between_windows - gaps).max(0.0);
        let parts = [clocks_and_edges, between_windows, gaps, datasheet];
        BoundParts::from_array(parts.map(|part| 100.0 * part / value))
    }

    fn estimated_joules(&self, span: &Span) -> f64 {
        if length(span) < MIN_CACHED_SPAN {
            return self.integrate(span);
        }
        let mut cache = self.cache.joules.borrow_mut();
        *cache.entry(span.start.nanos()..span.end.nanos()).or_insert_with(|| self.integrate(span))
    }

    fn integrate(&self, span: &Span) -> f64 {
        let mut windows = self.full_windows_in_and_beside(span).peekable();
        let mut total = 0.0;
        let mut from = span.start;
        while let Some(window) = windows.next() {
            let next = windows.peek();
            let until = next.map_or(span.end, |next| window.span.end.midpoint(next.span.start));
            let until = until.min(span.end).max(from);
            total += joules(window.watts.value, until.since(from));
            from = until;
        }
        // A spot reading counts only for its own short time, not for the pause around it.
        for spot in self.windows_in(span).filter(|window| !self.is_full(window)) {
            let nearest_full_watts = self.window_at(spot.middle()).watts.value;
            total += joules(spot.watts.value - nearest_full_watts, overlap(&spot.span, span));
        }
        total
    }

    fn windows_certainly_in(&self, span: &Span) -> impl Iterator<Item = Window> {
        self.windows_in(span).filter(|window| window.is_certainly_in(span))
    }

    /// The shortest time for which the load must have drawn the window's power. For a counter, it
    /// is the whole length, because the power was computed as the energy divided by that length.
    fn certain_time(&self, window: &Window) -> Duration {
        if self.is_counter {
            return window.length;
        }
        let shortest = window.length.saturating_sub(window.length_error);
        shortest.mul_f64((1.0 - MAX_CLOCK_DRIFT) * self.duty_cycle())
    }

    /// The share of each window in which the sensor measures.
    pub(super) fn duty_cycle(&self) -> f64 {
        self.gauge_duty_cycle.map_or(1.0, |share| share.clamp(0.0, 1.0))
    }

    /// The largest error in the recorded total length of a counter's windows. Errors cancel where
    /// one window ends and the next starts, so a chain of such windows has errors only at its ends.
    fn counter_time_error(&self, span: &Span) -> Duration {
        if !self.is_counter {
            return Duration::ZERO;
        }
        let mut error = Duration::ZERO;
        let mut windows = self.windows_in(span).peekable();
        while let Some(first) = windows.find(|window| window.is_certainly_in(span)) {
            let chain = windows
                .peeking_take_while(|next| next.joins_previous && next.is_certainly_in(span));
            let last = chain.last().unwrap_or_else(|| first.clone());
            let drift = last.span.end.since(first.span.start).mul_f64(MAX_CLOCK_DRIFT);
            error += first.edge_error + last.edge_error + drift;
        }
        error
    }
}

impl BoundParts {
    pub fn to_array(self) -> [f64; 4] {
        [self.clocks_and_edges, self.between_windows, self.gaps, self.datasheet]
    }

    pub fn mean(runs: &[Self]) -> Self {
        Self::from_array(std::array::from_fn(|cause| {
            runs.iter().map(|run| run.to_array()[cause]).sum::<f64>() / runs.len() as f64
        }))
    }

    fn from_array([clocks_and_edges, between_windows, gaps, datasheet]: [f64; 4]) -> Self {
        Self { clocks_and_edges, between_windows, gaps, datasheet }
    }
}

fn joules(watts: f64, time: Duration) -> f64 {
    (Watts(watts) * time).0
}
