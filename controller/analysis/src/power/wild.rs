//! Single readings that a working device on a working sensor cannot give.

use itertools::Itertools;
use wattrig_records::{RunRecord, SensorRecord};

use super::rails::Place;
use crate::pass::Pass;
use crate::statistics::quantile;
use crate::trace::{Span, Trace, Trust, Window, overlap};

/// No supply strays from its usual voltage by this factor.
const VOLTAGE_FACTOR: f64 = 2.0;
/// No device draws less than this share of its idle power.
const MIN_OF_IDLE: f64 = 0.1;
/// The most that one reading can be, in units of the power at work. A lost decimal point gives ten.
const SPIKE_FACTOR: f64 = 5.0;
/// A processor's counter also sees whatever else its host does.
const COUNTER_SPIKE_FACTOR: f64 = 50.0;

/// A spike of up to this many times that limit may yet be true.
const DOUBTFUL_FACTOR: f64 = 4.0;

/// What one sensor's readings can be. A limit that does not apply to the sensor is `None`.
pub(super) struct Limits {
    usual_volts: Option<f64>,
    idle_watts: Option<f64>,
    working_watts: Option<f64>,
    max_watts: f64,
}

impl Limits {
    pub fn new(
        record: &RunRecord,
        pass: &Pass,
        sensor: &SensorRecord,
        trace: &Trace,
        idle: &[Span],
    ) -> Self {
        let spec = &sensor.spec;
        let usual_volts = quantile(trace.windows().filter_map(|window| window.volts), 0.5);
        let idle = idle.iter().flat_map(|span| trace.inside(span));
        let is_powered = quantile(idle.clone().map(|window| window.watts.low), 0.5) > Some(0.0);
        let may_be_off = spec.counter || Place::of(spec).is_built_in() || !is_powered;
        // A sensor that has a range is held to that.
        let has_range = spec.full_scale_a > 0.0;
        let working_watts =
            if has_range { None } else { high_at_work(record, pass, sensor, trace) };
        let factor = if spec.counter { COUNTER_SPIKE_FACTOR } else { SPIKE_FACTOR };
        let stated = spec.power_range.map_or(0.0, |range| range.highest_w);
        Self {
            usual_volts: usual_volts.filter(|volts| *volts > 0.0),
            idle_watts: quantile(idle.map(|window| window.watts.value), 0.5)
                .filter(|_| !may_be_off),
            working_watts: working_watts.filter(|watts| *watts > 0.0),
            max_watts: stated.max(factor * working_watts.unwrap_or_default()),
        }
    }

    pub fn trust(&self, window: &Window) -> Trust {
        if self.objection(window).is_none() {
            return Trust::Sound;
        }
        let is_absurd =
            self.working_watts.is_some() && window.watts.low > DOUBTFUL_FACTOR * self.max_watts;
        if is_absurd || self.stray_voltage(window).is_some() {
            Trust::Corrupt
        } else {
            Trust::Doubtful
        }
    }

    /// What is wrong with the reading, if anything is.
    pub fn objection(&self, window: &Window) -> Option<String> {
        let watts = window.watts.value;
        if let Some(what) = self.stray_voltage(window) {
            return Some(what);
        }
        if let Some(idle) = self.idle_watts.filter(|idle| window.watts.high < MIN_OF_IDLE * idle) {
            return Some(format!("{watts:.3} W, though the idle device draws {idle:.3} W"));
        }
        let working = self.working_watts.filter(|_| window.watts.low > self.max_watts)?;
        Some(format!("{watts:.1} W, though the device at work draws {working:.2} W"))
    }

    fn stray_voltage(&self, window: &Window) -> Option<String> {
        let (usual, volts) = self.usual_volts.zip(window.volts)?;
        let is_possible = (usual / VOLTAGE_FACTOR..=usual * VOLTAGE_FACTOR).contains(&volts);
        (!is_possible).then(|| format!("{volts:.2} V of a supply that is usually at {usual:.2} V"))
    }
}

/// A high reading among those that saw a call: where calls are rare, the others are of an idle
/// device. With no aligned calls, it is among all the timed ones.
fn high_at_work(
    record: &RunRecord,
    pass: &Pass,
    sensor: &SensorRecord,
    trace: &Trace,
) -> Option<f64> {
    let calls = record.devices_on(sensor).flat_map(|device| pass.calls(device));
    let seeing = calls.flat_map(|call| {
        trace.around(&call).filter(move |window| !overlap(&window.span, &call).is_zero())
    });
    let busy = seeing.dedup_by(|a, b| a.middle() == b.middle());
    quantile(busy.map(|window| window.watts.value), 0.9)
        .or_else(|| quantile(trace.inside(&pass.timed).map(|window| window.watts.value), 0.9))
}
