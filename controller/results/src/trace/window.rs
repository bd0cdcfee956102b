//! One reading, on the controller's clock.

use std::time::Duration;

use wattrig_types::{ControllerClock, SensorSpec, Stamp};

use super::{Span, span};
use crate::alignment::MOST_DRIFT;
use crate::records::PowerRow;
use crate::{Alignment, Bounded};

#[derive(Clone, Debug)]
pub(crate) struct Window {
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

impl Window {
    pub(super) fn new(
        row: &PowerRow,
        last: Option<&PowerRow>,
        sensor: &SensorSpec,
        clock: &Alignment,
    ) -> Self {
        let (start, start_error) = clock.to_controller(row.start_ns);
        let (end, end_error) = clock.to_controller(row.end_ns);
        let edge_error = span(row.edge_error_ns).mul_f64(1.0 + MOST_DRIFT);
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
            joined: last.is_some_and(|last| last.end_ns == row.start_ns),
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
}
