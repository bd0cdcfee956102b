//! What the windows of a span come to. One pass gathers it all, since a pass over a day's readings
//! takes seconds.

use itertools::Itertools;

use super::{Span, Trace, Window};
use crate::statistics::{JointMoments, Moments};

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub all: Readings,
    pub probes: Readings,
    /// The windows that have the usual length.
    pub full: Readings,
    pub gauge_watts: Moments,
    /// The lower and the upper bounds of the windows' power.
    pub low_watts: Moments,
    pub high_watts: Moments,
    /// The windows whose power is certainly below zero.
    pub negative: usize,
    pub clipped: usize,
    /// The two lowest voltages, the lowest first.
    dips: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Readings {
    pub watts: Moments,
    pub volts: Moments,
    pub amps: Moments,
    /// The current and the voltage of the readings that have both.
    pub amps_and_volts: JointMoments,
}

impl Trace {
    /// Of the windows whose middle lies in `span`.
    pub fn summary(&self, span: &Span) -> Summary {
        self.summary_at(self.windows.positions(span))
    }

    /// Of every window.
    pub(crate) fn whole_summary(&self) -> Summary {
        self.summary_at(0..self.windows.len())
    }

    fn summary_at(&self, positions: std::ops::Range<usize>) -> Summary {
        let mut known = self.memo.summaries.borrow_mut();
        let summary = known.entry(positions.clone()).or_insert_with(|| {
            let mut summary = Summary::default();
            for window in self.windows.range(positions) {
                summary.add(&window, self.is_full(&window));
            }
            summary
        });
        summary.clone()
    }
}

impl Summary {
    fn add(&mut self, window: &Window, is_full: bool) {
        self.all.add(window);
        if window.probe {
            self.probes.add(window);
        }
        if is_full {
            self.full.add(window);
        }
        window.gauge_watts.into_iter().for_each(|watts| self.gauge_watts.add(watts));
        self.low_watts.add(window.watts.low);
        self.high_watts.add(window.watts.high);
        self.negative += usize::from(window.watts.high < 0.0);
        self.clipped += usize::from(window.clipped);
        if let Some(volts) = window.volts
            && self.dip().is_none_or(|dip| volts < dip || self.dips.len() < 2)
        {
            let lowest = self.dips.drain(..).chain([volts]).k_smallest_by(2, f64::total_cmp);
            self.dips = lowest.collect();
        }
    }

    /// The second lowest voltage, since the lowest may be a fluke.
    pub(super) fn dip(&self) -> Option<f64> {
        self.dips.last().copied()
    }

    /// Whether there are readings, and none of them can be told from 0.
    pub fn is_nothing(&self) -> bool {
        self.low_watts.highest().is_some_and(|highest| highest <= 0.0)
    }
}

impl Readings {
    fn add(&mut self, window: &Window) {
        self.watts.add(window.watts.value);
        window.volts.into_iter().for_each(|volts| self.volts.add(volts));
        window.amps.into_iter().for_each(|amps| self.amps.add(amps));
        if let Some((amps, volts)) = window.amps.zip(window.volts) {
            self.amps_and_volts.add(amps, volts);
        }
    }
}
