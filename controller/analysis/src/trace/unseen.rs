//! How far an energy may be off for the time that the sensor did not see, and at its two ends.
//!
//! A short gap that falls at a random point of the load hides ordinary load, so it is a sampling
//! error. A long gap may have been caused by the load, so it keeps its worst case.

use std::time::Duration;

use itertools::Itertools;
use wattrig_types::{ControllerClock, PowerRange, Stamp};

use super::summary::Summary;
use super::{Span, Trace, Windows, length, overlap};
use crate::statistics::{Moments, median, quantile};

/// A gap is long if it is over both of these, beside the time that a probe takes.
const LONG_GAP: Duration = Duration::from_millis(50);
const LONG_GAP_PERIODS: u32 = 10;
/// With fewer probes in a span, the load's spread is taken from all the trace's probes.
const MIN_PROBES: usize = 5;
/// The shortest runs of equal readings are this share of them all.
const SHORTEST_RUNS: f64 = 0.1;

/// In joules.
pub(crate) struct Unseen {
    /// The standard deviation of the error from short gaps.
    pub sampling: f64,
    pub degrees_of_freedom: f64,
    /// The worst case of the error from long gaps, and from readings that were left out.
    pub gaps: f64,
}

/// What the load's power does from one instant to the next.
struct Spread {
    deviation: f64,
    degrees_of_freedom: f64,
    range: PowerRange,
}

impl Trace {
    /// If the sensor `is_locked` to the load, no gap falls at a random point.
    pub(crate) fn unseen(&self, span: &Span, is_locked: bool) -> Unseen {
        let watts = self.mean_watts(span);
        let spread = self.measured_spread(span).unwrap_or_else(|| self.widest_spread(watts));
        let longest_short = LONG_GAP.max(self.period * LONG_GAP_PERIODS) + self.probe_gap;
        let mut squares = 0.0;
        let mut long_gaps = Duration::ZERO;
        self.for_each_gap(span, |gap| {
            if is_locked || gap > longest_short {
                long_gaps += gap;
            } else {
                squares += gap.as_secs_f64().powi(2);
            }
        });
        let farthest = (spread.range.highest_w - watts).max(watts - spread.range.lowest_w);
        // These gaps were chosen for their power, so they are no sample of the load.
        let left_out = self
            .doubtful(span)
            .map(|one| (one.watts.value - watts).abs() * one.length.as_secs_f64());
        let repeats = self.readings_per_value();
        Unseen {
            sampling: (spread.deviation * (squares * repeats).sqrt())
                .hypot(self.voltage_sampling(span)),
            degrees_of_freedom: (spread.degrees_of_freedom / repeats).max(1.0),
            gaps: farthest * long_gaps.as_secs_f64() + left_out.sum::<f64>(),
        }
    }

    /// The most that the energy up to or from `edge` can be off, in joules. The reading there may be
    /// out of place, and does not tell how its power was shared between the two sides.
    pub(crate) fn edge_limit(&self, edge: Stamp<ControllerClock>) -> f64 {
        let window = self.window_at(edge);
        let misplaced = window.span.start.since(window.within.start) + self.lag_error;
        let reach = misplaced + window.length / 2;
        let near =
            self.full_windows_around(&(edge - reach..edge + reach)).map(|one| one.watts.value);
        let step = near.minmax().into_option().map_or(0.0, |(low, high)| high - low);
        // A counter's steps are timed no better than that, and so is all the energy between them.
        let miscounted = if self.counter { window.edge_error } else { Duration::ZERO };
        step * reach.as_secs_f64() + window.watts.value.abs() * miscounted.as_secs_f64()
    }

    /// The stretches of `span` that no window sees. The one around a probe includes that probe.
    fn for_each_gap(&self, span: &Span, mut take: impl FnMut(Duration)) {
        let mut seen_until = span.start;
        for window in self.full_windows_around(span) {
            take(window.span.start.min(span.end).since(seen_until));
            seen_until = seen_until.max(window.span.end);
            take(overlap(&window.span, span).mul_f64(1.0 - self.in_view()));
        }
        take(span.end.since(seen_until));
    }

    /// A gauge that is polled faster than it measures repeats each value, and all those readings are
    /// one sample. The shortest runs of equal readings show how many that is.
    fn readings_per_value(&self) -> f64 {
        if self.gauge_in_view.is_none() {
            return 1.0;
        }
        let runs = self.windows().map(|window| window.watts.value).dedup_with_count();
        quantile(runs.map(|(count, _)| count as f64), SHORTEST_RUNS).unwrap_or(1.0)
    }

    /// From readings that are taken at random instants. Windows would not do: they smooth the load.
    fn measured_spread(&self, span: &Span) -> Option<Spread> {
        let summary = self.summary(span);
        let mut instants = self.watts_at_instants(&summary);
        if instants.count() < MIN_PROBES {
            instants = self.watts_at_instants(&self.whole_summary());
        }
        // The probes may all have missed a rare burst that a window saw.
        let inside = summary.all.watts;
        let lowest_w = inside.lowest().into_iter().fold(instants.lowest()?, f64::min);
        let highest_w = inside.highest().into_iter().fold(instants.highest()?, f64::max);
        Some(Spread {
            deviation: instants.deviation()?.max(inside.deviation().unwrap_or_default()),
            degrees_of_freedom: instants.count() as f64 - 1.0,
            range: PowerRange { lowest_w, highest_w },
        })
    }

    /// Each of a gauge's readings is of an instant. Of another sensor's, only the probes are.
    fn watts_at_instants(&self, summary: &Summary) -> Moments {
        if self.gauge_in_view.is_some() { summary.all.watts } else { summary.probes.watts }
    }

    /// The most that a load with this mean can vary within its range: the bound of Bhatia and Davis.
    fn widest_spread(&self, watts: f64) -> Spread {
        let range = self.range.watts;
        let variance = (range.highest_w - watts) * (watts - range.lowest_w);
        Spread { deviation: variance.max(0.0).sqrt(), degrees_of_freedom: f64::INFINITY, range }
    }

    /// The standard deviation of the energy's error, where only the probes read the voltage.
    fn voltage_sampling(&self, span: &Span) -> f64 {
        let probes = self.inside(span).filter(|window| window.probe);
        let unloaded: Moments = probes.filter_map(|probe| self.unloaded_volts(&probe)).collect();
        let amps = self.summary(span).all.amps.mean();
        let both = unloaded.standard_error().zip(amps);
        both.map_or(0.0, |(volts, amps)| volts * amps.abs() * length(span).as_secs_f64())
    }
}

/// The usual time between the two windows on either side of a probe.
pub(super) fn usual_probe_gap(windows: Windows) -> Duration {
    let around_probes = windows.tuple_windows().filter(|(_, middle, _)| middle.probe);
    let gaps = around_probes.map(|(before, _, after)| after.span.start.since(before.span.end));
    median(gaps).unwrap_or_default()
}
