//! The energy under a trace, and its worst case.
//!
//! The estimate gives each instant the power of the nearest reading. The bounds use only what is
//! certain: windows that must lie inside the span, at their shortest, with the datasheet's worst
//! error. For all the rest of the time the load may be anywhere in its range.

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use wattrig_types::{PowerRange, Watts};

use super::{Span, Trace, Window, length, overlap};
use crate::Bounded;
use crate::alignment::MAX_DRIFT;
use crate::statistics::quantile;

/// The energy of a shorter span is computed afresh. There are many such spans, and each is quick.
const MIN_REMEMBERED_SPAN: Duration = Duration::from_secs(60);

/// The distance between an energy's two bounds, by its causes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct BoundParts {
    /// Not knowing just when each window was.
    pub clocks_and_edges: f64,
    /// The part of each cycle in which the sensor does not look at the current.
    pub between_windows: f64,
    /// Readings that are missing.
    pub gaps: f64,
    pub datasheet: f64,
}

impl Trace {
    /// In joules.
    pub fn energy(&self, span: &Span) -> Bounded {
        let PowerRange { lowest_w, highest_w } = self.range.watts;
        let (mut low, mut high) = (joules(lowest_w, length(span)), joules(highest_w, length(span)));
        for window in self.certain(span) {
            low += joules((window.watts.low - lowest_w).max(0.0), self.credit(&window));
            high -= joules((highest_w - window.watts.high).max(0.0), self.credit(&window));
        }
        let (slack, value) = (self.chain_slack(span), self.estimate(span));
        let (low, high) = (low - joules(lowest_w, slack), high + joules(highest_w, slack));
        Bounded { value, low: low.min(value), high: high.max(value) }
    }

    /// The mean, in watts.
    pub fn power(&self, span: &Span) -> Bounded {
        self.energy(span) * length(span).as_secs_f64().recip()
    }

    /// The estimate alone.
    pub fn mean_watts(&self, span: &Span) -> f64 {
        match length(span).as_secs_f64() {
            0.0 => self.window_at(span.start).watts.value,
            seconds => self.estimate(span) / seconds,
        }
    }

    /// The power over a short span, in watts, for telling whether it has changed.
    ///
    /// A counter's step that is seen late makes a dip in one window and a peak in the next, though
    /// the power is steady. A median of three windows or more leaves those out, and keeps a true fall.
    pub fn level(&self, span: &Span) -> f64 {
        if !self.counter {
            return self.mean_watts(span);
        }
        let nearest = self.window_at(span.start.midpoint(span.end));
        let covered = span.start.min(nearest.span.start)..span.end.max(nearest.span.end);
        let watts = self.around(&covered).map(|window| window.watts.value);
        quantile(watts, 0.5).unwrap_or(nearest.watts.value)
    }

    /// The most by which the timing of a counter's steps can move the mean power of `span`, in
    /// watts. It is 0 for any other sensor.
    pub(crate) fn poll_error(&self, span: &Span) -> f64 {
        if !self.counter {
            return 0.0;
        }
        let edge_error = self.around(span).map(|window| window.edge_error).max();
        let share = 2.0 * edge_error.unwrap_or_default().div_duration_f64(length(span));
        share * self.mean_watts(span).abs()
    }

    /// As percentages of the energy. They add up to the distance between its bounds.
    pub fn bound_parts(&self, span: &Span) -> BoundParts {
        let PowerRange { lowest_w, highest_w } = self.range.watts;
        let (mut datasheet, mut known) = (0.0, Duration::ZERO);
        for window in self.certain(span) {
            let width = window.watts.high.min(highest_w) - window.watts.low.max(lowest_w);
            datasheet += joules(width, self.credit(&window));
            known += self.credit(&window);
        }
        let seen = self.seen(span).mul_f64(self.in_view());
        let unseen = length(span).saturating_sub(seen.max(known));
        let missing = self.missing(span).min(unseen);
        let [between_windows, gaps] =
            [unseen - missing, missing].map(|time| joules(highest_w - lowest_w, time));
        let Bounded { value, low, high } = self.energy(span);
        let clocks_and_edges = (high - low - datasheet - between_windows - gaps).max(0.0);
        BoundParts { clocks_and_edges, between_windows, gaps, datasheet }
            .map(|part| 100.0 * part / value)
    }

    fn estimate(&self, span: &Span) -> f64 {
        if length(span) < MIN_REMEMBERED_SPAN {
            return self.integral(span);
        }
        let mut known = self.memo.estimates.borrow_mut();
        *known.entry(span.start.nanos()..span.end.nanos()).or_insert_with(|| self.integral(span))
    }

    fn integral(&self, span: &Span) -> f64 {
        // A probe stands only for its own time. For the rest of its gap, the windows do better.
        let mut windows = self.full_windows_around(span).peekable();
        let mut value = 0.0;
        let mut from = span.start;
        while let Some(window) = windows.next() {
            let next = windows.peek();
            let until = next.map_or(span.end, |next| window.span.end.midpoint(next.span.start));
            let until = until.min(span.end).max(from);
            value += joules(window.watts.value, until.since(from));
            from = until;
        }
        for probe in self.inside(span).filter(|window| !self.is_full(window)) {
            let assumed = self.window_at(probe.middle()).watts.value;
            value += joules(probe.watts.value - assumed, overlap(&probe.span, span));
        }
        value
    }

    fn certain(&self, span: &Span) -> impl Iterator<Item = Window> {
        self.inside(span).filter(|window| window.lies_in(span))
    }

    /// The time that a window's power accounts for. A counter's is exact, whatever its true length.
    fn credit(&self, window: &Window) -> Duration {
        if self.counter {
            return window.length;
        }
        window
            .length
            .saturating_sub(window.length_error)
            .mul_f64((1.0 - MAX_DRIFT) * self.in_view())
    }

    /// The share of each window in which the sensor looks at the load.
    pub(super) fn in_view(&self) -> f64 {
        self.gauge_in_view.map_or(1.0, |share| share.clamp(0.0, 1.0))
    }

    /// How far a counter's windows can truly cover more or less time than they say. Where two join,
    /// their errors cancel, so only the ends of each chain count.
    fn chain_slack(&self, span: &Span) -> Duration {
        if !self.counter {
            return Duration::ZERO;
        }
        let mut slack = Duration::ZERO;
        let mut windows = self.inside(span).peekable();
        while let Some(first) = windows.find(|window| window.lies_in(span)) {
            let rest = windows.peeking_take_while(|next| next.joined && next.lies_in(span));
            let last = rest.last().unwrap_or_else(|| first.clone());
            let drift = last.span.end.since(first.span.start).mul_f64(MAX_DRIFT);
            slack += first.edge_error + last.edge_error + drift;
        }
        slack
    }
}

impl Window {
    fn lies_in(&self, span: &Span) -> bool {
        span.start <= self.within.start && self.within.end <= span.end
    }
}

impl BoundParts {
    pub fn to_array(self) -> [f64; 4] {
        [self.clocks_and_edges, self.between_windows, self.gaps, self.datasheet]
    }

    pub fn mean(all: &[Self]) -> Self {
        let part =
            |at: usize| all.iter().map(|one| one.to_array()[at]).sum::<f64>() / all.len() as f64;
        Self::from_array([0, 1, 2, 3].map(part))
    }

    fn from_array([clocks_and_edges, between_windows, gaps, datasheet]: [f64; 4]) -> Self {
        Self { clocks_and_edges, between_windows, gaps, datasheet }
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self::from_array(self.to_array().map(change))
    }
}

fn joules(watts: f64, time: Duration) -> f64 {
    (Watts(watts) * time).0
}
