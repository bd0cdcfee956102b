//! Builds a sensor's trace from stored readings. It takes one row at a time, to save memory.

use std::rc::Rc;
use std::time::Duration;

use itertools::Itertools;
use wattrig_records::PowerRow;
use wattrig_types::SensorSpec;

use super::load_range::{LoadRange, ReadingExtremes};
use super::store::{StoreBuilder, Windows};
use super::window::{PreviousRow, Window};
use super::{Trace, duration};
use crate::alignment::Alignment;
use crate::statistics::median;

pub(crate) struct TraceBuilder<'a> {
    sensor: &'a SensorSpec,
    alignment: &'a Alignment,
    windows: StoreBuilder, // Each `Window` is one reading: a span of time, and its mean power.
    previous: Option<PreviousRow>,
    /// The number of spot readings: an INA219's single conversions between its averaged readings.
    spot_count: usize,
    extremes: ReadingExtremes,
}

impl<'a> TraceBuilder<'a> {
    pub fn new(sensor: &'a SensorSpec, alignment: &'a Alignment) -> Self {
        Self {
            sensor,
            alignment,
            windows: StoreBuilder::default(),
            previous: None,
            spot_count: 0,
            extremes: ReadingExtremes::default(),
        }
    }

    pub fn add(&mut self, row: &PowerRow) {
        let window = Window::new(row, self.previous, self.sensor, self.alignment);
        self.previous = Some(PreviousRow { sequence: row.sequence, end: row.end_ns });
        self.spot_count += usize::from(window.is_spot);
        self.extremes.add(&window);
        self.windows.push(&window);
    }

    /// Returns `None` if no row was added.
    pub fn finish(self) -> Option<Trace> {
        let sensor = self.sensor;
        let windows = self.windows.finish();
        (windows.len() > 0).then(|| Trace {
            period: duration(sensor.period_ns),
            is_counter: sensor.counter,
            gauge_duty_cycle: sensor.gauge_duty_cycle(), // The share of time in which it measures.
            // The outliers whose power is unlikely but possible. They are found later.
            doubtful: Rc::new(StoreBuilder::default().finish()),
            has_spot_readings: self.spot_count > 0,
            has_only_spot_readings: self.spot_count == windows.len(),
            spot_gap: median_spot_gap(windows.all()),
            supply_ohms: 0.0, // The supply's resistance, which is estimated later.
            uncorrected_lag: Duration::ZERO, // A lag that is too small to correct, found later.
            stated_range: sensor.power_range, // The user's limits for the hardware's power.
            full_scale_a: sensor.full_scale_a,
            possible_power: LoadRange::new(&self.extremes, sensor.power_range, sensor.full_scale_a),
            windows: Rc::new(windows),
            cache: Rc::default(),
        })
    }
}

/// The median pause between the two windows on either side of a spot reading.
fn median_spot_gap(windows: Windows) -> Duration {
    let around_spots = windows.tuple_windows().filter(|(_, middle, _)| middle.is_spot);
    let gaps = around_spots.map(|(before, _, after)| after.span.start.since(before.span.end));
    median(gaps).unwrap_or_default()
}
