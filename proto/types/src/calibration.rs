//! An INA219's readings of two steady loads, beside those of a reference meter.

use serde::{Deserialize, Serialize};

use crate::{Amps, Fault, Ohms, Volts};

/// The higher load draws at least this many times the current of the lower.
const MIN_LOAD_RATIO: f64 = 2.0;
/// A chip and its shunt are never further from the truth than this share.
const MAX_DISAGREEMENT: f64 = 0.1;
/// Nor does the chip's offset exceed this, in volts across the shunt: 2.5 times its datasheet's.
const MAX_OFFSET_VOLTS: f64 = 500e-6;
const MAX_METER_ERROR_PERCENT: f64 = 5.0;

/// What `wattrig calibrate` found. The power agent's file holds it, and each run records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// Such as `2026-12-31`.
    pub date: String,
    /// The reference meter, for people.
    pub meter: String,
    /// The reference meter's worst errors.
    pub current_accuracy_percent: f64,
    pub voltage_accuracy_percent: f64,
    /// The sensor's `shunt` at the time. The sensor's currents depend on it.
    pub shunt: Ohms,
    /// One for each load.
    pub sensor_currents: [Amps; 2],
    pub meter_currents: [Amps; 2],
    pub sensor_voltage: Volts,
    pub meter_voltage: Volts,
}

impl Calibration {
    /// The true current, from the sensor's reading of it.
    pub fn amps(&self, read: f64) -> f64 {
        interpolate(read, self.sensor_currents, self.meter_currents)
    }

    /// The true voltage, from the sensor's reading of it.
    pub fn volts(&self, read: f64) -> f64 {
        read * self.meter_voltage.0 / self.sensor_voltage.0
    }

    /// The inverse of [`Self::amps`].
    pub fn amps_as_read(&self, amps: f64) -> f64 {
        interpolate(amps, self.meter_currents, self.sensor_currents)
    }

    /// The inverse of [`Self::volts`].
    pub fn volts_as_read(&self, volts: f64) -> f64 {
        volts * self.sensor_voltage.0 / self.meter_voltage.0
    }

    /// How much of an error at each of the two loads reaches a current of `amps`.
    pub fn weights(&self, amps: f64) -> [f64; 2] {
        let second = interpolate(amps, self.meter_currents, [Amps(0.0), Amps(1.0)]);
        [1.0 - second, second]
    }

    /// Refuses numbers that a slip gives, and a sound sensor does not.
    pub fn check(&self) -> Result<(), Fault> {
        Self::check_accuracy(self.current_accuracy_percent)?;
        Self::check_accuracy(self.voltage_accuracy_percent)?;
        for (sensor, meter) in self.sensor_currents.into_iter().zip(self.meter_currents) {
            Self::check_current(sensor, meter, self.shunt)?;
        }
        Self::check_voltage(self.sensor_voltage, self.meter_voltage)?;
        Self::check_loads(self.sensor_currents)
    }

    pub fn check_accuracy(percent: f64) -> Result<(), Fault> {
        if percent > 0.0 && percent <= MAX_METER_ERROR_PERCENT {
            return Ok(());
        }
        Err(Fault::new(
            format!("a reference meter cannot have an accuracy of {percent}%"),
            format!("give its worst error, above 0 and up to {MAX_METER_ERROR_PERCENT}%"),
        ))
    }

    pub fn check_current(sensor: Amps, meter: Amps, shunt: Ohms) -> Result<(), Fault> {
        let allowed = MAX_DISAGREEMENT * meter.0 + MAX_OFFSET_VOLTS / shunt.0;
        if meter.0 > 0.0 && (sensor.0 - meter.0).abs() <= allowed {
            return Ok(());
        }
        Err(Fault::new(
            format!("the sensor read {sensor} and the meter {meter}, which is too far apart"),
            "check the number and its unit, that the meter is in series with the load, and `shunt`",
        ))
    }

    pub fn check_voltage(sensor: Volts, meter: Volts) -> Result<(), Fault> {
        if meter.0 > 0.0 && (sensor.0 - meter.0).abs() <= MAX_DISAGREEMENT * meter.0 {
            return Ok(());
        }
        Err(Fault::new(
            format!("the sensor read {sensor} and the meter {meter}, which is too far apart"),
            "check the number and its unit, and that the meter is between IN- and ground",
        ))
    }

    pub fn check_loads([first, second]: [Amps; 2]) -> Result<(), Fault> {
        if first.0.max(second.0) >= MIN_LOAD_RATIO * first.0.min(second.0) {
            return Ok(());
        }
        Err(Fault::new(
            format!("loads of {first} and {second} are too alike to give a slope"),
            "use one load below the device's idle current, and one above its working current",
        ))
    }
}

/// The point of the line through `to` that matches `value` on the line through `from`.
fn interpolate(value: f64, from: [Amps; 2], to: [Amps; 2]) -> f64 {
    to[0].0 + (to[1].0 - to[0].0) * (value - from[0].0) / (from[1].0 - from[0].0)
}
