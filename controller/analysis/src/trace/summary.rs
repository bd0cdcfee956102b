//! Statistics of a sensor's readings in a span of time. They are all gathered together and cached,
//! because going through a day's readings takes seconds.

use std::ops::Range;

use itertools::Itertools;

use super::{Span, Trace, Window};
use crate::statistics::{JointMoments, Moments};

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub all: ReadingMoments,
    /// The spot readings: an INA219's single conversions between its averaged readings.
    pub spots: ReadingMoments,
    /// The readings that are not spot readings, or all readings if all are spot readings.
    pub full: ReadingMoments,
    /// The power that an NVIDIA card's gauge showed, beside its energy counter.
    pub gauge_watts: Moments,
    lower_bound_watts: Moments, // Of the lowest power that each reading's error allows.
    /// The number of readings whose power is certainly below zero.
    pub negative_count: usize,
    /// The number of readings at the top of the sensor's range.
    pub clipped_count: usize,
    /// The two lowest voltages, in rising order.
    lowest_volts: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ReadingMoments {
    pub watts: Moments,
    pub volts: Moments,
    pub amps: Moments,
    /// The current `x` and the voltage `y` of the readings that have both.
    pub amps_and_volts: JointMoments,
}

impl Trace {
    /// Summarises the readings whose middle lies in `span`.
    pub(crate) fn summary(&self, span: &Span) -> Summary {
        self.summary_at(self.windows.positions(span))
    }

    pub(crate) fn whole_summary(&self) -> Summary {
        self.summary_at(0..self.windows.len())
    }

    fn summary_at(&self, positions: Range<usize>) -> Summary {
        let mut cache = self.cache.summaries.borrow_mut();
        let summary = cache.entry(positions.clone()).or_insert_with(|| {
            let mut summary = Summary::default();
            self.windows.range(positions).for_each(|window| summary.add(&window, self));
            summary
        });
        summary.clone()
    }
}

impl Summary {
    fn add(&mut self, window: &Window, trace: &Trace) {
        self.all.add(window);
        if window.is_spot {
            self.spots.add(window);
        }
        if trace.is_full(window) {
            self.full.add(window);
        }
        self.gauge_watts.extend(window.gauge_watts);
        self.lower_bound_watts.add(window.watts.low);
        self.negative_count += usize::from(window.watts.high < 0.0);
        self.clipped_count += usize::from(window.is_clipped);
        if let Some(volts) = window.volts
            && self.lowest_volts.get(1).is_none_or(|second_lowest| volts < *second_lowest)
        {
            let candidates = self.lowest_volts.drain(..).chain([volts]);
            self.lowest_volts = candidates.k_smallest_by(2, f64::total_cmp).collect();
        }
    }

    /// The very lowest voltage may be a false reading, so it is used only if it is the only one.
    pub(super) fn second_lowest_volts(&self) -> Option<f64> {
        self.lowest_volts.last().copied()
    }

    /// Whether there are readings, and none of them is certainly above 0 W.
    pub fn shows_no_power(&self) -> bool {
        self.lower_bound_watts.highest().is_some_and(|highest| highest <= 0.0)
    }
}

impl ReadingMoments {
    fn add(&mut self, window: &Window) {
        self.watts.add(window.watts.value);
        self.volts.extend(window.volts);
        self.amps.extend(window.amps);
        if let Some((amps, volts)) = window.amps.zip(window.volts) {
            self.amps_and_volts.add(amps, volts);
        }
    }
}
