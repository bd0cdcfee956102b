//! One sensor's readings on the controller's clock, and the energy under them.

use std::ops::{Add, Mul, Range, Sub};
use std::time::Duration;

use wattrig_types::{ControllerClock, PowerRange, SensorSpec, Stamp, Watts, nanos};

use crate::Alignment;
use crate::alignment::MOST_DRIFT;
use crate::records::PowerRow;

pub(crate) type Span = Range<Stamp<ControllerClock>>;

#[derive(Clone, Debug)]
pub struct Trace {
    /// In order of time. Never empty.
    windows: Vec<Window>,
    period: Duration,
    /// What the load can draw where no window sees it.
    range: PowerRange,
    contradicts_stated_range: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Window {
    /// The best estimate of when the current was averaged.
    pub span: Span,
    /// The true window lies inside this.
    within: Span,
    shortest: Duration,
    pub watts: Bounded,
    pub amps: f64,
    pub clipped: bool,
}

/// An estimate, and the worst case on either side of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounded {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Trace {
    /// `None` if there are no readings.
    pub fn new<'a>(
        readings: impl IntoIterator<Item = &'a PowerRow>,
        sensor: &SensorSpec,
        alignment: &Alignment,
    ) -> Option<Self> {
        let span = |nanos: i64| Duration::from_nanos(nanos.max(0) as u64);
        let mut highest_volts = 0_f64;
        let mut windows = Vec::new();
        for reading in readings {
            let (start, start_error) = alignment.to_controller(reading.start_ns);
            let (end, end_error) = alignment.to_controller(reading.end_ns);
            let edge_error = span(reading.edge_error_ns).mul_f64(1.0 + MOST_DRIFT);
            let length = reading.end_ns.since(reading.start_ns);
            let value = reading.voltage_v * reading.current_a;
            let offset = sensor.offset_error_a * reading.voltage_v;
            let error = (value.abs() + offset) * sensor.gain_error + offset;
            highest_volts = highest_volts.max(reading.voltage_v);
            windows.push(Window {
                span: start..end,
                within: start - (start_error + edge_error)..end + (end_error + edge_error),
                shortest: length
                    .saturating_sub(span(reading.length_error_ns))
                    .mul_f64(1.0 - MOST_DRIFT),
                watts: Bounded { value, low: value - error, high: value + error },
                amps: reading.current_a,
                clipped: reading.clipped,
            });
        }
        windows.sort_by_key(Window::middle);

        let agrees = |range: &PowerRange| {
            windows.iter().all(|w| w.watts.high >= range.lowest_w && w.watts.low <= range.highest_w)
        };
        let stated = sensor.power_range.filter(agrees);
        let whole_scale =
            PowerRange { lowest_w: 0.0, highest_w: sensor.full_scale_a * highest_volts };
        (!windows.is_empty()).then(|| Self {
            windows,
            period: span(sensor.period_ns),
            range: stated.unwrap_or(whole_scale),
            contradicts_stated_range: stated != sensor.power_range,
        })
    }

    /// The energy drawn in `span`, in joules.
    ///
    /// The estimate gives each instant the power of the nearest reading. The bounds use only what
    /// is certain: windows that must lie inside the span, at their shortest, with the datasheet's
    /// worst error; for all the rest of the time the load may be anywhere in its range.
    pub fn energy(&self, span: &Span) -> Bounded {
        let joules = |watts: f64, time: Duration| (Watts(watts) * time).0;
        let PowerRange { lowest_w, highest_w } = self.range;
        let length = span.end.since(span.start);
        let (mut value, mut low, mut high) =
            (0.0, joules(lowest_w, length), joules(highest_w, length));
        let windows = self.around(span);
        let mut from = span.start;
        for (index, window) in windows.iter().enumerate() {
            let next = windows.get(index + 1);
            let until = next.map_or(span.end, |next| window.middle().midpoint(next.middle()));
            let until = until.min(span.end).max(from);
            value += joules(window.watts.value, until.since(from));
            from = until;
            if span.start <= window.within.start && window.within.end <= span.end {
                low += joules((window.watts.low - lowest_w).max(0.0), window.shortest);
                high -= joules((highest_w - window.watts.high).max(0.0), window.shortest);
            }
        }
        Bounded { value, low: low.min(value), high: high.max(value) }
    }

    /// The share of `span` for which readings are missing.
    pub(crate) fn missing_share(&self, span: &Span) -> f64 {
        // A little over half a period, so that a slow chip's readings still join up.
        let reach = self.period.mul_f64(0.6);
        let (mut missing, mut covered_until) = (Duration::ZERO, span.start);
        for middle in self.around(span).iter().map(Window::middle) {
            missing += (middle - reach).min(span.end).since(covered_until);
            covered_until = covered_until.max(middle + reach);
        }
        (missing + span.end.since(covered_until)).div_duration_f64(span.end.since(span.start))
    }

    /// The reading nearest to `at`.
    pub(crate) fn at(&self, at: Stamp<ControllerClock>) -> &Window {
        let distance = |window: &&Window| (window.middle().nanos() - at.nanos()).abs();
        self.around(&(at..at)).iter().min_by_key(distance).expect("a trace has a reading")
    }

    /// The windows whose middle lies in `span`.
    pub(crate) fn inside(&self, span: &Span) -> &[Window] {
        &self.windows[self.positions(span)]
    }

    pub(crate) fn period(&self) -> Duration {
        self.period
    }

    pub(crate) fn contradicts_stated_range(&self) -> bool {
        self.contradicts_stated_range
    }

    /// Those inside, and one more on either side.
    fn around(&self, span: &Span) -> &[Window] {
        let Range { start, end } = self.positions(span);
        &self.windows[start.saturating_sub(1)..self.windows.len().min(end + 1)]
    }

    fn positions(&self, span: &Span) -> Range<usize> {
        let position = |at| self.windows.partition_point(|window| window.middle() < at);
        position(span.start)..position(span.end.max(span.start))
    }
}

impl Window {
    pub fn middle(&self) -> Stamp<ControllerClock> {
        self.span.start.midpoint(self.span.end)
    }

    pub fn length_ns(&self) -> i64 {
        nanos(self.span.end.since(self.span.start))
    }
}

impl Add for Bounded {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            low: self.low + other.low,
            high: self.high + other.high,
        }
    }
}

impl Sub for Bounded {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self {
            value: self.value - other.value,
            low: self.low - other.high,
            high: self.high - other.low,
        }
    }
}

/// By a factor of zero or more.
impl Mul<f64> for Bounded {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { value: self.value * factor, low: self.low * factor, high: self.high * factor }
    }
}

impl std::iter::Sum for Bounded {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
