//! Statistics of a sensor's readings in a span of time. They are all gathered together and cached,
//! because going through a day's readings takes seconds.

use std::ops::Range;

use itertools::Itertools;

use super::{Span, Trace, Window};
use crate::statistics::{JointMoments, Moments};

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub all_readings: ReadingMoments,
    /// The spot readings: an INA219's single conversions between its averaged readings.
    pub spots: ReadingMoments,
    /// All readings except the spot readings. If the trace has only spot readings, it is those.
    pub full: ReadingMoments,
    /// The power that an NVIDIA card's gauge showed. The other fields are from its energy counter.
    pub gauge_watts: Moments,
    lower_bound_watts: Moments, // Each reading's power, minus the sensor's largest error.
    /// The number of readings whose power is certainly below zero.
    pub negative_count: usize,
    pub clipped_count: usize, // The number of readings at the top of the range.
    lowest_volts: Vec<f64>,   // The two lowest voltages, in rising order.
}

/// Statistics of some readings. `Moments` holds a count, a mean, a variance and the extremes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadingMoments {
    pub watts: Moments,
    pub volts: Moments,
    pub amps: Moments,
    /// `x` is the amps and `y` is the volts, of the readings that have both.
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

    fn summary_at(&self, indices: Range<usize>) -> Summary {
        let mut cache = self.cache.summaries.borrow_mut();
        let summary = cache.entry(indices.clone()).or_insert_with(|| {
            let mut summary = Summary::default();
            self.windows.range(indices).for_each(|window| summary.add(&window, self));
            summary
        });
        summary.clone()
    }
}

impl Summary {
    fn add(&mut self, window: &Window, trace: &Trace) {
        self.all_readings.add(window);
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

    /// Skips the lowest voltage, which may be a false reading, unless there is no other voltage.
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
