//! A window is one reading of a power sensor, with the span of time that the reading averages.

use std::time::Duration;

use wattrig_records::PowerRow;
use wattrig_types::{AgentClock, ControllerClock, SensorSpec, Stamp, nanos};

use super::{Span, duration, shifted};
use crate::alignment::{Alignment, MAX_CLOCK_DRIFT};
use crate::bounded::Bounded;

/// To save memory, a trace packs each window into this many integers, and compresses them.
pub(super) const INTEGERS_PER_WINDOW: usize = 16;
/// The packed form of `None`. As a float, these bits are a NaN, so no real value has them.
const PACKED_NONE: i64 = -1;
/// The flags of a window take the lowest bits of the packed integer that also holds `missed`.
const FLAG_BITS: u32 = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The best estimate of the time that the reading averages, on the controller's clock.
    pub span: Span,
    /// `span`, widened by all errors of timing. The true window lies inside it.
    pub(super) outer_span: Span,
    /// The window's length by the clock of the sensor's host. `length_error` is its largest error.
    pub(crate) length: Duration,
    pub(super) length_error: Duration,
    /// The largest error of the start, and of the end, without the error of the clocks' alignment.
    pub(super) edge_error: Duration,
    /// The window starts exactly where the previous window ended.
    pub(super) joins_previous: bool,
    /// The mean power, with the worst errors that the sensor's datasheet allows.
    pub watts: Bounded,
    pub volts: Option<f64>,
    pub amps: Option<f64>,
    /// The reading is at the top of the sensor's range.
    pub is_clipped: bool,
    /// The reading is a spot reading: one fast conversion of an INA219, at a random time.
    pub is_spot: bool,
    /// The value of an NVIDIA card's power gauge, which is read along with its energy counter.
    pub gauge_watts: Option<f64>,
    /// The number of conversions since the previous window that the power agent did not read.
    pub missed: u64,
    /// The number of readings since the previous window that never reached the controller.
    pub lost: u64,
    /// The sensor reset itself since the previous window.
    pub follows_reset: bool,
}

/// What a window needs to know about the same sensor's previous row in `power.csv`.
#[derive(Clone, Copy)]
pub(super) struct PreviousRow {
    pub sequence: u64, // The reading's sequence number.
    pub end: Stamp<AgentClock>,
}

impl Window {
    pub(super) fn new(
        row: &PowerRow,
        previous: Option<PreviousRow>,
        sensor: &SensorSpec,
        alignment: &Alignment,
    ) -> Self {
        let (start, start_error) = alignment.to_controller(row.start_ns);
        let (end, end_error) = alignment.to_controller(row.end_ns);
        // The error is in the agent's time, which may run slower than the controller's.
        let edge_error = duration(row.edge_error_ns).mul_f64(1.0 + MAX_CLOCK_DRIFT);
        let volts = row.voltage_v.unwrap_or(0.0).abs();
        let amps = row.current_a.unwrap_or(0.0).abs();
        let offset_error_w =
            sensor.offset_error_a * (volts + sensor.offset_error_v) + sensor.offset_error_v * amps;
        let value = row.watts();
        let error = (value.abs() + offset_error_w) * sensor.gain_error + offset_error_w;
        Self {
            span: start..end,
            outer_span: start - (start_error + edge_error)..end + (end_error + edge_error),
            length: row.end_ns.since(row.start_ns),
            length_error: duration(row.length_error_ns),
            edge_error,
            joins_previous: previous.is_some_and(|previous| previous.end == row.start_ns),
            watts: Bounded { value, low: value - error, high: value + error },
            volts: row.voltage_v,
            amps: row.current_a,
            is_clipped: row.clipped,
            is_spot: row.probe,
            gauge_watts: row.gauge_w,
            missed: row.missed.into(),
            lost: previous.map_or(0, |previous| row.sequence.saturating_sub(previous.sequence + 1)),
            follows_reset: row.after_reset,
        }
    }

    pub fn middle(&self) -> Stamp<ControllerClock> {
        self.span.start.midpoint(self.span.end)
    }

    pub(super) fn is_certainly_in(&self, span: &Span) -> bool {
        span.start <= self.outer_span.start && self.outer_span.end <= span.end
    }

    /// Moves the window later by `nanos`, and adds `error` to the error of its timing.
    pub(super) fn shifted(self, nanos: i64, error: Duration) -> Self {
        let widened = self.outer_span.start - error..self.outer_span.end + error;
        Self { span: shifted(&self.span, nanos), outer_span: shifted(&widened, nanos), ..self }
    }

    /// The middle comes first, so that packed windows sort by time. The other times are stored as
    /// differences, which change little between windows, and so compress well.
    pub(super) fn pack(&self) -> [i64; INTEGERS_PER_WINDOW] {
        let middle = self.middle().nanos();
        let flags = [self.joins_previous, self.is_clipped, self.is_spot, self.follows_reset];
        let flags = flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | i64::from(flag));
        [
            middle,
            middle - self.span.start.nanos(),
            self.span.end.nanos() - middle,
            self.span.start.nanos() - self.outer_span.start.nanos(),
            self.outer_span.end.nanos() - self.span.end.nanos(),
            nanos(self.length),
            nanos(self.length_error),
            nanos(self.edge_error),
            (self.missed as i64) << FLAG_BITS | flags,
            self.lost as i64,
            to_bits(self.watts.value),
            to_bits(self.watts.low),
            to_bits(self.watts.high),
            self.volts.map_or(PACKED_NONE, to_bits),
            self.amps.map_or(PACKED_NONE, to_bits),
            self.gauge_watts.map_or(PACKED_NONE, to_bits),
        ]
    }

    pub(super) fn unpack(numbers: [i64; INTEGERS_PER_WINDOW]) -> Self {
        let [middle, first_half, second_half, margin_before, margin_after, rest @ ..] = numbers;
        let [length, length_error, edge_error, missed_and_flags, lost, rest @ ..] = rest;
        let [watts, low, high, volts, amps, gauge_watts] = rest;
        let start = middle - first_half;
        let end = middle + second_half;
        let [joins_previous, is_clipped, is_spot, follows_reset] =
            [1, 2, 4, 8].map(|bit| missed_and_flags & bit != 0);
        let outer_start = Stamp::from_nanos(start - margin_before);
        Self {
            span: Stamp::from_nanos(start)..Stamp::from_nanos(end),
            outer_span: outer_start..Stamp::from_nanos(end + margin_after),
            length: duration(length),
            length_error: duration(length_error),
            edge_error: duration(edge_error),
            joins_previous,
            watts: Bounded { value: from_bits(watts), low: from_bits(low), high: from_bits(high) },
            volts: optional_from_bits(volts),
            amps: optional_from_bits(amps),
            is_clipped,
            is_spot,
            gauge_watts: optional_from_bits(gauge_watts),
            missed: (missed_and_flags >> FLAG_BITS) as u64,
            lost: lost as u64,
            follows_reset,
        }
    }
}

fn to_bits(value: f64) -> i64 {
    value.to_bits() as i64
}

fn from_bits(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

fn optional_from_bits(bits: i64) -> Option<f64> {
    (bits != PACKED_NONE).then(|| from_bits(bits))
}

#[test]
fn a_packed_window_unpacks_as_it_was() {
    let window = Window {
        span: Stamp::from_nanos(-101)..Stamp::from_nanos(900),
        outer_span: Stamp::from_nanos(-170)..Stamp::from_nanos(955),
        length: duration(1002),
        length_error: duration(3),
        edge_error: duration(40),
        joins_previous: true,
        watts: Bounded { value: -0.1, low: -0.3, high: 0.2 },
        volts: Some(5.0),
        amps: Some(-0.02),
        is_clipped: false,
        is_spot: true,
        gauge_watts: None,
        missed: u32::MAX.into(),
        lost: u64::MAX,
        follows_reset: false,
    };
    let other =
        Window { joins_previous: false, is_spot: false, follows_reset: true, ..window.clone() };
    for window in [window, other] {
        assert_eq!(Window::unpack(window.pack()), window);
    }
}
