//! A trace holds one power sensor's readings over time, on the controller's clock.
//!
//! Each reading is a `Window`: a span of time, and its mean power. There are three types of sensor:
//! - Most average the current over each window. Between such *full windows*, an INA219 also takes
//!   *spot readings*: single fast conversions at random times. It measures volts only in those.
//! - A *counter* adds up energy. Its window is the time between two updates of the count.
//! - A *gauge* shows its latest power, and measures during only a part of each window.

mod builder;
mod energy;
mod load_range;
mod lockstep;
mod profile;
mod store;
mod summary;
mod supply;
mod timing_errors;
mod window;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

pub(crate) use builder::TraceBuilder;
pub use energy::BoundParts;
use load_range::{LoadRange, RangeOrigin, ReadingExtremes};
pub use profile::Profile;
pub use store::Windows;
use store::{StoreBuilder, WindowStore};
use summary::Summary;
pub(crate) use timing_errors::GapTiming;
use wattrig_records::PowerRow;
use wattrig_types::{ControllerClock, PowerRange, SensorSpec, Stamp};
pub(crate) use window::Window;

use crate::alignment::Alignment;
use crate::bounded::Bounded;

pub type Span = Range<Stamp<ControllerClock>>;

/// One sensor's readings in order of time. A clone is cheap, because it shares the windows.
#[derive(Clone)]
pub struct Trace {
    /// The good readings. There is at least one.
    windows: Rc<WindowStore>,
    /// The readings that were discarded as [`ReadingQuality::Doubtful`].
    doubtful: Rc<WindowStore>,
    cache: Rc<SpanCache>,
    /// The sensor's nominal time from one reading to the next.
    period: Duration,
    is_counter: bool,
    /// The share of each window in which a gauge measures. `None` if the sensor is not a gauge.
    gauge_duty_cycle: Option<f64>,
    has_spot_readings: bool,
    has_only_spot_readings: bool,
    /// The median pause that a spot reading causes between two full windows.
    spot_gap: Duration,
    /// The power supply's internal resistance. [`Self::with_fitted_voltage`] sets it, or it is 0.
    supply_ohms: f64,
    /// A lag so small that the device may have caused it. It only adds to the uncertainty.
    uncorrected_lag: Duration,
    /// The sensor's `power_range` key: the lowest and highest power, as the user states them.
    stated_range: Option<PowerRange>,
    /// The highest current that the sensor can read, or 0 if that is unknown.
    full_scale_a: f64,
    /// The lowest and highest power that the load (the measured hardware) can draw.
    possible_power: LoadRange,
}

/// Values that are slow to compute from many windows, and that are needed more than once.
#[derive(Default)]
struct SpanCache {
    /// The key is the range of the windows' positions in the store.
    summaries: RefCell<HashMap<Range<usize>, Summary>>,
    /// The key is the span, in nanoseconds.
    joules: RefCell<HashMap<Range<i64>, f64>>,
}

/// Whether a reading is an outlier, and how sure that is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ReadingQuality {
    Good,
    /// The power is unlikely but possible. The reading only adds to the uncertainty and bounds.
    Doubtful,
    /// The reading is impossible, and is ignored.
    Corrupt,
}

impl Trace {
    /// Returns `None` if there are no readings.
    pub fn new<'a>(
        readings: impl IntoIterator<Item = &'a PowerRow>,
        sensor: &SensorSpec,
        alignment: &Alignment,
    ) -> Option<Self> {
        let mut builder = TraceBuilder::new(sensor, alignment);
        readings.into_iter().for_each(|row| builder.add(row));
        builder.finish()
    }

    /// Replaces each window that is not good with a gap. If no full window is good, the trace is
    /// returned unchanged, because a trace must not be empty.
    pub(crate) fn without_outliers(self, quality_of: impl Fn(&Window) -> ReadingQuality) -> Self {
        let mut full = self.windows().filter(|window| self.is_full(window));
        if full.all(|window| quality_of(&window) != ReadingQuality::Good)
            || self.windows().all(|window| quality_of(&window) == ReadingQuality::Good)
        {
            return self;
        }
        let mut good = StoreBuilder::default();
        let mut doubtful = StoreBuilder::default();
        let mut follows_gap = false;
        for mut window in self.windows() {
            let quality = quality_of(&window);
            window.joins_previous &= !follows_gap; // True if it starts where the previous ends.
            follows_gap = quality != ReadingQuality::Good;
            match quality {
                ReadingQuality::Good => good.push(&window),
                ReadingQuality::Doubtful => doubtful.push(&window),
                ReadingQuality::Corrupt => {}
            }
        }
        Self { doubtful: Rc::new(doubtful.finish()), ..self }.with_windows(good.finish())
    }

    /// The readings in `span` that were discarded, but that may be true.
    pub(crate) fn doubtful_windows(&self, span: &Span) -> Windows<'_> {
        self.doubtful.range(self.doubtful.positions(span))
    }

    fn with_windows(self, windows: WindowStore) -> Self {
        let mut extremes = ReadingExtremes::default();
        windows.all().chain(self.doubtful.all()).for_each(|window| extremes.add(&window));
        let possible_power = LoadRange::new(&extremes, self.stated_range, self.full_scale_a);
        Self { windows: Rc::new(windows), possible_power, cache: Rc::default(), ..self }
    }

    /// Moves every reading earlier by `lag_ns`. The true lag may differ from that by up to `error`.
    pub(crate) fn with_lag_removed(self, lag_ns: i64, error: Duration) -> Self {
        // `error` always adds to the uncertainty. If `lag_ns` is not 0, it also widens the bounds.
        if lag_ns == 0 {
            return Self { uncorrected_lag: error, ..self };
        }
        let [windows, doubtful] = [&self.windows, &self.doubtful].map(|store| {
            Rc::new(store.all().map(|window| window.shifted(-lag_ns, error)).collect())
        });
        Self { windows, doubtful, cache: Rc::default(), uncorrected_lag: Duration::ZERO, ..self }
    }

    /// The time in `span` for which readings are missing. Normal pauses between them do not count.
    pub(crate) fn missing_time(&self, span: &Span) -> Duration {
        let mut missing = Duration::ZERO;
        let mut covered_until = span.start;
        for window in self.windows_in_and_beside(span) {
            // A reading covers a little over half a period on each side of its middle, so that a
            // chip whose own clock runs slow does not seem to have gaps.
            let radius = (self.period.max(window.length) / 2) + self.period / 10;
            let radius = if window.is_spot { radius.max(self.spot_gap) } else { radius };
            missing += (window.middle() - radius).min(span.end).since(covered_until);
            covered_until = covered_until.max(window.middle() + radius);
        }
        missing + span.end.since(covered_until)
    }

    fn time_in_windows(&self, span: &Span) -> Duration {
        self.windows_in_and_beside(span).map(|window| overlap(&window.span, span)).sum()
    }

    /// The full window that is nearest to `at`.
    pub(crate) fn window_at(&self, at: Stamp<ControllerClock>) -> Window {
        let near = self.full_windows_in_and_beside(&(at..at));
        let nearest = near.min_by_key(|window| window.middle().nanos().abs_diff(at.nanos()));
        nearest.or_else(|| self.windows().next()).expect("a trace is never empty")
    }

    /// The mean power in `window`, with bounds that also allow for the error of its length.
    pub(crate) fn watts_in(&self, window: &Window) -> Bounded {
        let watts = window.watts;
        let error = self.relative_error_from_length(window);
        let highest_w = self.possible_power.watts.highest_w;
        let high = if error < 1.0 { watts.high / (1.0 - error) } else { highest_w };
        Bounded { low: watts.low / (1.0 + error), high: high.max(watts.high), ..watts }
    }

    /// A counter's power is an energy divided by the window's length, so it has the relative error
    /// of that length. For other sensors, this function returns 0.
    pub(crate) fn relative_error_from_length(&self, window: &Window) -> f64 {
        if self.is_counter { window.length_error.div_duration_f64(window.length) } else { 0.0 }
    }

    pub fn windows(&self) -> Windows<'_> {
        self.windows.all()
    }

    /// The windows whose middle lies in `span`.
    pub fn windows_in(&self, span: &Span) -> Windows<'_> {
        self.windows.range(self.windows.positions(span))
    }

    /// The windows whose middle lies in `span`, and one more on each side.
    pub(crate) fn windows_in_and_beside(&self, span: &Span) -> Windows<'_> {
        let Range { start, end } = self.windows.positions(span);
        self.windows.range(start.saturating_sub(1)..self.windows.len().min(end + 1))
    }

    /// The windows whose middle lies in `span`, without the spot readings between them.
    pub fn full_windows(&self, span: &Span) -> impl Iterator<Item = Window> + use<'_> {
        self.windows_in(span).filter(|window| self.is_full(window))
    }

    fn full_windows_in_and_beside(&self, span: &Span) -> impl Iterator<Item = Window> + use<'_> {
        let Range { start, end } = self.windows.positions(span);
        let before = self.windows.range(0..start).rfind(|window| self.is_full(window));
        let inside = self.windows.range(start..end).filter(|window| self.is_full(window));
        let after = self.windows.range(end..self.windows.len()).find(|window| self.is_full(window));
        before.into_iter().chain(inside).chain(after)
    }

    /// Spot readings count as full windows in a trace that has nothing else.
    fn is_full(&self, window: &Window) -> bool {
        !window.is_spot || self.has_only_spot_readings
    }

    pub(crate) fn has_spot_readings(&self) -> bool {
        self.has_spot_readings
    }

    pub fn period(&self) -> Duration {
        self.period
    }

    /// The time between the starts of two full windows that have a spot reading between them.
    pub fn longest_stride(&self) -> Duration {
        self.period + self.spot_gap
    }

    /// Whether the user gave a `power_range`, and a reading lies outside it.
    pub(crate) fn contradicts_stated_range(&self) -> bool {
        self.stated_range.is_some() && self.possible_power.origin != RangeOrigin::Stated
    }

    /// The load's assumed highest power. `None` if `power_range` or `full_scale_a` gives it.
    pub(crate) fn assumed_max_watts(&self) -> Option<f64> {
        (self.possible_power.origin == RangeOrigin::Assumed)
            .then_some(self.possible_power.watts.highest_w)
    }
}

pub fn length(span: &Span) -> Duration {
    span.end.since(span.start)
}

/// Moves `span` later by `nanos`, or earlier if `nanos` is negative.
pub fn shifted(span: &Span, nanos: i64) -> Span {
    Stamp::from_nanos(span.start.nanos() + nanos)..Stamp::from_nanos(span.end.nanos() + nanos)
}

pub fn overlap(a: &Span, b: &Span) -> Duration {
    a.end.min(b.end).since(a.start.max(b.start))
}

pub(crate) fn consecutive_spans(
    start: Stamp<ControllerClock>,
    step: Duration,
    count: u32,
) -> impl Iterator<Item = Span> {
    (0..count).map(move |number| start + step * number..start + step * (number + 1))
}

/// Converts nanoseconds to a duration. A negative number gives zero.
pub(crate) fn duration(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}
