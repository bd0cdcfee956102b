//! One sensor's readings on the controller's clock.

mod builder;
mod energy;
mod fold;
mod range;
mod store;
mod summary;
mod supply;
mod unseen;
mod window;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use range::{Basis, Extremes, LoadRange};
use store::{StoreBuilder, WindowStore};
use summary::Summary;
use wattrig_records::PowerRow;
use wattrig_types::{ControllerClock, PowerRange, SensorSpec, Stamp};

use crate::{Alignment, Bounded};

pub(crate) use builder::TraceBuilder;
pub use energy::BoundParts;
pub use fold::Profile;
pub use store::Windows;
pub(crate) use window::Window;

pub type Span = Range<Stamp<ControllerClock>>;

/// A clone shares the windows.
#[derive(Clone)]
pub struct Trace {
    /// Never empty.
    windows: Rc<WindowStore>,
    /// Those that were left out for their power alone.
    doubtful: Rc<WindowStore>,
    memo: Rc<Memo>,
    period: Duration,
    counter: bool,
    /// For a gauge, the share of each window in which it looks at the load.
    gauge_in_view: Option<f64>,
    probes: Probes,
    /// The usual time between the two windows on either side of a probe.
    probe_gap: Duration,
    /// The resistance of the supply, once it has been fitted.
    supply_ohms: f64,
    /// How far a lag of the sensor may leave its readings out of place.
    lag_error: Duration,
    /// What the lab says that the load can draw, and the top of the sensor's range.
    stated_range: Option<PowerRange>,
    full_scale_a: f64,
    range: LoadRange,
}

/// What has been computed from many of a trace's windows, and will be asked for again.
#[derive(Default)]
struct Memo {
    /// By the positions of the windows.
    summaries: RefCell<HashMap<Range<usize>, Summary>>,
    /// The joules in a span, by its ends in nanoseconds.
    estimates: RefCell<HashMap<Range<i64>, f64>>,
}

/// How far a reading can be believed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trust {
    Sound,
    /// Its power is unlikely, and yet the load may have drawn it.
    Doubtful,
    Corrupt,
}

/// How many of a trace's readings are probes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Probes {
    None,
    Some,
    All,
}

impl Trace {
    /// `None` if there are no readings.
    pub fn new<'a>(
        readings: impl IntoIterator<Item = &'a PowerRow>,
        sensor: &SensorSpec,
        alignment: &Alignment,
    ) -> Option<Self> {
        let mut builder = TraceBuilder::new(sensor, alignment);
        readings.into_iter().for_each(|row| builder.add(row));
        builder.finish()
    }

    /// With gaps in place of the windows that are not sound, unless none is.
    pub(crate) fn screened(self, trust: impl Fn(&Window) -> Trust) -> Self {
        let is_sound = |window: Window| trust(&window) == Trust::Sound;
        let mut full = self.windows().filter(|window| self.is_full(window));
        if !full.any(is_sound) || self.windows().all(is_sound) {
            return self;
        }
        let mut sound = StoreBuilder::default();
        let mut doubtful = StoreBuilder::default();
        let mut follows_gap = false;
        for mut window in self.windows() {
            let trust = trust(&window);
            window.joined &= !follows_gap;
            follows_gap = trust != Trust::Sound;
            match trust {
                Trust::Sound => sound.push(&window),
                Trust::Doubtful => doubtful.push(&window),
                Trust::Corrupt => {}
            }
        }
        Self { doubtful: Rc::new(doubtful.finish()), ..self }.with_windows(sound.finish())
    }

    /// The readings in `span` that were left out, and yet may be true.
    pub fn doubtful(&self, span: &Span) -> Windows<'_> {
        self.doubtful.range(self.doubtful.positions(span))
    }

    /// With these in place of its sound windows.
    fn with_windows(self, windows: WindowStore) -> Self {
        let mut extremes = Extremes::default();
        windows.all().chain(self.doubtful.all()).for_each(|window| extremes.add(&window));
        let range = LoadRange::new(&extremes, self.stated_range, self.full_scale_a);
        Self { windows: Rc::new(windows), range, memo: Rc::default(), ..self }
    }

    /// With every reading moved earlier by `lag_ns`, which is known to within `error`.
    pub(crate) fn earlier_by(self, lag_ns: i64, error: Duration) -> Self {
        // The bounds allow for a lag that was corrected. The uncertainty allows for any.
        if lag_ns == 0 {
            return Self { lag_error: error, ..self };
        }
        let moved = |window: Window| Window {
            span: later(&window.span, -lag_ns),
            within: later(&(window.within.start - error..window.within.end + error), -lag_ns),
            ..window
        };
        Self {
            windows: Rc::new(self.windows.all().map(moved).collect()),
            doubtful: Rc::new(self.doubtful.all().map(moved).collect()),
            memo: Rc::default(),
            lag_error: Duration::ZERO,
            ..self
        }
    }

    /// The time in `span` for which readings are missing.
    pub fn missing(&self, span: &Span) -> Duration {
        let (mut missing, mut covered_until) = (Duration::ZERO, span.start);
        for window in self.around(span) {
            // A little over half a period, so that a slow chip's readings still join up.
            let reach = (self.period.max(window.length) / 2) + self.period / 10;
            let reach = if window.probe { reach.max(self.probe_gap) } else { reach };
            missing += (window.middle() - reach).min(span.end).since(covered_until);
            covered_until = covered_until.max(window.middle() + reach);
        }
        missing + span.end.since(covered_until)
    }

    /// The time in `span` that lies in some window.
    pub fn seen(&self, span: &Span) -> Duration {
        self.around(span).map(|window| overlap(&window.span, span)).sum()
    }

    /// The full window that is nearest to `at`.
    pub(crate) fn window_at(&self, at: Stamp<ControllerClock>) -> Window {
        let near = self.full_windows_around(&(at..at));
        let nearest = near.min_by_key(|window| window.middle().nanos().abs_diff(at.nanos()));
        nearest.or_else(|| self.windows().next()).expect("a trace is never empty")
    }

    /// The mean power over one of its windows.
    pub(crate) fn watts_in(&self, window: &Window) -> Bounded {
        let watts = window.watts;
        let slack = self.length_slack(window);
        let high =
            if slack < 1.0 { watts.high / (1.0 - slack) } else { self.range.watts.highest_w };
        Bounded { low: watts.low / (1.0 + slack), high: high.max(watts.high), ..watts }
    }

    /// A counter gives an energy, so a window's power is no better known than its length.
    pub(crate) fn length_slack(&self, window: &Window) -> f64 {
        if self.counter { window.length_error.div_duration_f64(window.length) } else { 0.0 }
    }

    pub fn windows(&self) -> Windows<'_> {
        self.windows.all()
    }

    /// Those inside `span` that have the usual length, which leaves out the probes between them.
    pub fn full_windows(&self, span: &Span) -> impl Iterator<Item = Window> + use<'_> {
        self.inside(span).filter(|window| self.is_full(window))
    }

    /// Those, and the nearest one on either side.
    fn full_windows_around(&self, span: &Span) -> impl Iterator<Item = Window> + use<'_> {
        let Range { start, end } = self.windows.positions(span);
        let is_full = |window: &Window| self.is_full(window);
        let before = self.windows.range(0..start).rfind(is_full);
        let after = self.windows.range(end..self.windows.len()).find(is_full);
        before.into_iter().chain(self.windows.range(start..end).filter(is_full)).chain(after)
    }

    pub(crate) fn has_probes(&self) -> bool {
        self.probes != Probes::None
    }

    fn is_full(&self, window: &Window) -> bool {
        !window.probe || self.probes == Probes::All
    }

    /// The windows whose middle lies in `span`.
    pub fn inside(&self, span: &Span) -> Windows<'_> {
        self.windows.range(self.windows.positions(span))
    }

    /// Those inside, and one more on either side.
    pub fn around(&self, span: &Span) -> Windows<'_> {
        let Range { start, end } = self.windows.positions(span);
        self.windows.range(start.saturating_sub(1)..self.windows.len().min(end + 1))
    }

    pub fn period(&self) -> Duration {
        self.period
    }

    /// The time from one full window to the next, where a probe comes between them.
    pub fn longest_stride(&self) -> Duration {
        self.period + self.probe_gap
    }

    pub(crate) fn contradicts_stated_range(&self) -> bool {
        self.stated_range.is_some() && self.range.basis != Basis::Stated
    }

    /// The most that the load is taken to draw, if nothing shows it.
    pub(crate) fn assumed_top(&self) -> Option<f64> {
        (self.range.basis == Basis::Assumed).then_some(self.range.watts.highest_w)
    }
}

pub fn length(span: &Span) -> Duration {
    span.end.since(span.start)
}

/// The span moved later, or earlier if `nanos` is negative.
pub fn later(span: &Span, nanos: i64) -> Span {
    Stamp::from_nanos(span.start.nanos() + nanos)..Stamp::from_nanos(span.end.nanos() + nanos)
}

pub fn overlap(a: &Span, b: &Span) -> Duration {
    a.end.min(b.end).since(a.start.max(b.start))
}

fn span(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}
