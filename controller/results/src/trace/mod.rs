//! One sensor's readings on the controller's clock.

mod energy;
mod fold;
mod range;
mod supply;
mod unseen;
mod window;

use std::ops::Range;
use std::time::Duration;

pub use energy::BoundParts;
pub use fold::Profile;
use range::{Basis, LoadRange};
use wattrig_types::{ControllerClock, PowerRange, SensorSpec, Stamp};
pub(crate) use window::Window;

use crate::records::PowerRow;
use crate::{Alignment, Bounded};

pub(crate) type Span = Range<Stamp<ControllerClock>>;

#[derive(Clone, Debug)]
pub struct Trace {
    /// In order of time. Never empty.
    windows: Vec<Window>,
    /// Those that were left out for their power alone.
    doubtful: Vec<Window>,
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
        let mut last = None;
        let window = |reading| Window::new(reading, last.replace(reading), sensor, alignment);
        let mut windows: Vec<Window> = readings.into_iter().map(window).collect();
        windows.sort_by_key(Window::middle);

        let probes = match windows.iter().filter(|window| window.probe).count() {
            0 => Probes::None,
            count if count < windows.len() => Probes::Some,
            _ => Probes::All,
        };
        (!windows.is_empty()).then(|| Self {
            period: span(sensor.period_ns),
            counter: sensor.counter,
            gauge_in_view: sensor.gauge_in_view(),
            doubtful: Vec::new(),
            probes,
            probe_gap: unseen::usual_probe_gap(&windows),
            supply_ohms: 0.0,
            lag_error: Duration::ZERO,
            stated_range: sensor.power_range,
            full_scale_a: sensor.full_scale_a,
            range: LoadRange::new(windows.iter(), sensor.power_range, sensor.full_scale_a),
            windows,
        })
    }

    /// With gaps in place of the windows that are not sound, unless none is.
    pub(crate) fn screened(mut self, trust: impl Fn(&Window) -> Trust) -> Self {
        if !self.windows.iter().any(|window| self.is_full(window) && trust(window) == Trust::Sound)
        {
            return self;
        }
        let mut follows_gap = false;
        for mut window in std::mem::take(&mut self.windows) {
            let trust = trust(&window);
            window.joined &= !follows_gap;
            follows_gap = trust != Trust::Sound;
            match trust {
                Trust::Sound => self.windows.push(window),
                Trust::Doubtful => self.doubtful.push(window),
                Trust::Corrupt => {}
            }
        }
        self.with_range_renewed()
    }

    /// The readings in `span` that were left out, and yet may be true.
    pub(crate) fn doubtful(&self, span: &Span) -> impl Iterator<Item = &Window> {
        self.doubtful.iter().filter(|window| span.contains(&window.middle()))
    }

    fn with_range_renewed(self) -> Self {
        let windows = self.windows.iter().chain(&self.doubtful);
        Self { range: LoadRange::new(windows, self.stated_range, self.full_scale_a), ..self }
    }

    /// With every reading moved earlier by `lag_ns`, which is known to within `error`.
    pub(crate) fn earlier_by(mut self, lag_ns: i64, error: Duration) -> Self {
        for window in self.windows.iter_mut().chain(&mut self.doubtful).filter(|_| lag_ns != 0) {
            window.span = later(&window.span, -lag_ns);
            window.within =
                later(&(window.within.start - error..window.within.end + error), -lag_ns);
        }
        // The bounds allow for a lag that was corrected. The uncertainty allows for any.
        Self { lag_error: if lag_ns == 0 { error } else { Duration::ZERO }, ..self }
    }

    /// The time in `span` for which readings are missing.
    pub(crate) fn missing(&self, span: &Span) -> Duration {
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
    pub(crate) fn seen(&self, span: &Span) -> Duration {
        self.around(span).iter().map(|window| overlap(&window.span, span)).sum()
    }

    /// The full window that is nearest to `at`.
    pub(crate) fn window_at(&self, at: Stamp<ControllerClock>) -> &Window {
        let near = self.full_windows_around(&(at..at));
        let nearest = near.min_by_key(|window| window.middle().nanos().abs_diff(at.nanos()));
        nearest.unwrap_or(&self.windows[0])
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

    pub(crate) fn windows(&self) -> &[Window] {
        &self.windows
    }

    /// Those inside `span` that have the usual length, which leaves out the probes between them.
    pub(crate) fn full_windows(&self, span: &Span) -> impl Iterator<Item = &Window> + use<'_> {
        self.inside(span).iter().filter(|window| self.is_full(window))
    }

    /// Those, and the nearest one on either side.
    fn full_windows_around(&self, span: &Span) -> impl Iterator<Item = &Window> + use<'_> {
        let Range { start, end } = self.positions(span);
        let before = self.windows[..start].iter().rfind(|window| self.is_full(window));
        let after = self.windows[end..].iter().find(|window| self.is_full(window));
        before.into_iter().chain(self.full_windows(span)).chain(after)
    }

    pub(crate) fn has_probes(&self) -> bool {
        self.probes != Probes::None
    }

    fn is_full(&self, window: &Window) -> bool {
        !window.probe || self.probes == Probes::All
    }

    /// The windows whose middle lies in `span`.
    pub(crate) fn inside(&self, span: &Span) -> &[Window] {
        &self.windows[self.positions(span)]
    }

    /// Those inside, and one more on either side.
    pub(crate) fn around(&self, span: &Span) -> &[Window] {
        let Range { start, end } = self.positions(span);
        &self.windows[start.saturating_sub(1)..self.windows.len().min(end + 1)]
    }

    pub(crate) fn period(&self) -> Duration {
        self.period
    }

    /// The time from one full window to the next, where a probe comes between them.
    pub(crate) fn longest_stride(&self) -> Duration {
        self.period + self.probe_gap
    }

    pub(crate) fn contradicts_stated_range(&self) -> bool {
        self.stated_range.is_some() && self.range.basis != Basis::Stated
    }

    /// The most that the load is taken to draw, if nothing shows it.
    pub(crate) fn assumed_top(&self) -> Option<f64> {
        (self.range.basis == Basis::Assumed).then_some(self.range.watts.highest_w)
    }

    fn positions(&self, span: &Span) -> Range<usize> {
        let position = |at| self.windows.partition_point(|window| window.middle() < at);
        position(span.start)..position(span.end.max(span.start))
    }
}

pub(crate) fn length(span: &Span) -> Duration {
    span.end.since(span.start)
}

/// The span moved later, or earlier if `nanos` is negative.
pub(crate) fn later(span: &Span, nanos: i64) -> Span {
    Stamp::from_nanos(span.start.nanos() + nanos)..Stamp::from_nanos(span.end.nanos() + nanos)
}

pub(crate) fn overlap(a: &Span, b: &Span) -> Duration {
    a.end.min(b.end).since(a.start.max(b.start))
}

fn span(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}
