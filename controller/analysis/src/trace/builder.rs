//! From a sensor's rows, one at a time, to its trace.

use std::rc::Rc;
use std::time::Duration;

use wattrig_records::PowerRow;
use wattrig_types::SensorSpec;

use super::range::{Extremes, LoadRange};
use super::store::StoreBuilder;
use super::window::{Predecessor, Window};
use super::{Probes, Trace, span, unseen};
use crate::Alignment;

pub(crate) struct TraceBuilder<'a> {
    sensor: &'a SensorSpec,
    alignment: &'a Alignment,
    windows: StoreBuilder,
    last: Option<Predecessor>,
    probes: usize,
    extremes: Extremes,
}

impl<'a> TraceBuilder<'a> {
    pub fn new(sensor: &'a SensorSpec, alignment: &'a Alignment) -> Self {
        Self {
            sensor,
            alignment,
            windows: StoreBuilder::default(),
            last: None,
            probes: 0,
            extremes: Extremes::default(),
        }
    }

    pub fn add(&mut self, row: &PowerRow) {
        let last = self.last.replace(Predecessor::of(row));
        let window = Window::new(row, last, self.sensor, self.alignment);
        self.probes += usize::from(window.probe);
        self.extremes.add(&window);
        self.windows.push(&window);
    }

    /// `None` if there were no rows.
    pub fn finish(self) -> Option<Trace> {
        let sensor = self.sensor;
        let windows = self.windows.finish();
        let probes = match self.probes {
            0 => Probes::None,
            count if count < windows.len() => Probes::Some,
            _ => Probes::All,
        };
        (windows.len() > 0).then(|| Trace {
            period: span(sensor.period_ns),
            counter: sensor.counter,
            gauge_in_view: sensor.gauge_in_view(),
            doubtful: Rc::new(StoreBuilder::default().finish()),
            probes,
            probe_gap: unseen::usual_probe_gap(windows.all()),
            supply_ohms: 0.0,
            lag_error: Duration::ZERO,
            stated_range: sensor.power_range,
            full_scale_a: sensor.full_scale_a,
            range: LoadRange::new(&self.extremes, sensor.power_range, sensor.full_scale_a),
            windows: Rc::new(windows),
            memo: Rc::default(),
        })
    }
}
