//! One reading, on the controller's clock.

use std::time::Duration;

use wattrig_records::PowerRow;
use wattrig_types::{AgentClock, ControllerClock, SensorSpec, Stamp, nanos};

use super::{Span, span};
use crate::alignment::MAX_DRIFT;
use crate::{Alignment, Bounded};

pub(super) const PACKED_NUMBERS: usize = 16;
/// Stands for a value that the sensor does not give. As a float, it is one of the NaNs.
const ABSENT: i64 = -1;

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The best estimate of when the current was averaged.
    pub span: Span,
    /// The true window lies inside this.
    pub(super) within: Span,
    /// On the sensor's clock, as it gave them.
    pub(super) length: Duration,
    pub(super) length_error: Duration,
    pub(super) edge_error: Duration,
    /// It starts just where the one before it ended.
    pub(super) joined: bool,
    pub watts: Bounded,
    pub volts: Option<f64>,
    pub amps: Option<f64>,
    pub clipped: bool,
    /// It is a single conversion, made at a random time.
    pub probe: bool,
    pub gauge_watts: Option<f64>,
    /// Since the one before it.
    pub missed: u64,
    pub lost: u64,
    pub after_reset: bool,
}

/// What a window needs to know of the sensor's row before its own.
#[derive(Clone, Copy)]
pub(super) struct Predecessor {
    sequence: u64,
    end: Stamp<AgentClock>,
}

impl Predecessor {
    pub fn of(row: &PowerRow) -> Self {
        Self { sequence: row.sequence, end: row.end_ns }
    }
}

impl Window {
    pub(super) fn new(
        row: &PowerRow,
        last: Option<Predecessor>,
        sensor: &SensorSpec,
        clock: &Alignment,
    ) -> Self {
        let (start, start_error) = clock.to_controller(row.start_ns);
        let (end, end_error) = clock.to_controller(row.end_ns);
        let edge_error = span(row.edge_error_ns).mul_f64(1.0 + MAX_DRIFT);
        let [volts, amps] = [row.voltage_v, row.current_a].map(|part| part.unwrap_or(0.0).abs());
        let offset =
            sensor.offset_error_a * (volts + sensor.offset_error_v) + sensor.offset_error_v * amps;
        let value = row.watts();
        let error = (value.abs() + offset) * sensor.gain_error + offset;
        Self {
            span: start..end,
            within: start - (start_error + edge_error)..end + (end_error + edge_error),
            length: row.end_ns.since(row.start_ns),
            length_error: span(row.length_error_ns),
            edge_error,
            joined: last.is_some_and(|last| last.end == row.start_ns),
            watts: Bounded { value, low: value - error, high: value + error },
            volts: row.voltage_v,
            amps: row.current_a,
            clipped: row.clipped,
            probe: row.probe,
            gauge_watts: row.gauge_w,
            missed: row.missed.into(),
            lost: last.map_or(0, |last| row.sequence.saturating_sub(last.sequence + 1)),
            after_reset: row.after_reset,
        }
    }

    pub fn middle(&self) -> Stamp<ControllerClock> {
        self.span.start.midpoint(self.span.end)
    }

    pub fn length(&self) -> Duration {
        self.length
    }

    /// Packed windows sort by their middles. Each other time is a distance, which changes little
    /// from one window to the next, and so takes little room.
    pub(super) fn pack(&self) -> [i64; PACKED_NUMBERS] {
        let middle = self.middle().nanos();
        let flags = [self.joined, self.clipped, self.probe, self.after_reset];
        let flags = flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | i64::from(flag));
        [
            middle,
            middle - self.span.start.nanos(),
            self.span.end.nanos() - middle,
            self.span.start.nanos() - self.within.start.nanos(),
            self.within.end.nanos() - self.span.end.nanos(),
            nanos(self.length),
            nanos(self.length_error),
            nanos(self.edge_error),
            (self.missed as i64) << 4 | flags,
            self.lost as i64,
            to_bits(self.watts.value),
            to_bits(self.watts.low),
            to_bits(self.watts.high),
            self.volts.map_or(ABSENT, to_bits),
            self.amps.map_or(ABSENT, to_bits),
            self.gauge_watts.map_or(ABSENT, to_bits),
        ]
    }

    pub(super) fn unpack(numbers: [i64; PACKED_NUMBERS]) -> Self {
        let [middle, first_half, second_half, margin_before, margin_after, rest @ ..] = numbers;
        let [length, length_error, edge_error, missed_and_flags, lost, rest @ ..] = rest;
        let [watts, low, high, volts, amps, gauge_watts] = rest;
        let start = middle - first_half;
        let end = middle + second_half;
        let [joined, clipped, probe, after_reset] =
            [1, 2, 4, 8].map(|bit| missed_and_flags & bit != 0);
        Self {
            span: Stamp::from_nanos(start)..Stamp::from_nanos(end),
            within: Stamp::from_nanos(start - margin_before)..Stamp::from_nanos(end + margin_after),
            length: span(length),
            length_error: span(length_error),
            edge_error: span(edge_error),
            joined,
            watts: Bounded { value: from_bits(watts), low: from_bits(low), high: from_bits(high) },
            volts: optional(volts),
            amps: optional(amps),
            clipped,
            probe,
            gauge_watts: optional(gauge_watts),
            missed: (missed_and_flags >> 4) as u64,
            lost: lost as u64,
            after_reset,
        }
    }
}

fn to_bits(value: f64) -> i64 {
    value.to_bits() as i64
}

fn from_bits(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

fn optional(bits: i64) -> Option<f64> {
    (bits != ABSENT).then(|| from_bits(bits))
}

#[test]
fn a_packed_window_unpacks_as_it_was() {
    let window = Window {
        span: Stamp::from_nanos(-101)..Stamp::from_nanos(900),
        within: Stamp::from_nanos(-170)..Stamp::from_nanos(955),
        length: span(1002),
        length_error: span(3),
        edge_error: span(40),
        joined: true,
        watts: Bounded { value: -0.1, low: -0.3, high: 0.2 },
        volts: Some(5.0),
        amps: Some(-0.02),
        clipped: false,
        probe: true,
        gauge_watts: None,
        missed: u32::MAX.into(),
        lost: u64::MAX,
        after_reset: false,
    };
    let other = Window { joined: false, probe: false, after_reset: true, ..window.clone() };
    for window in [window, other] {
        assert_eq!(Window::unpack(window.pack()), window);
    }
}
