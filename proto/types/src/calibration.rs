//! An INA219 power sensor's calibration against a reference meter, and checks that it is plausible.
//!
//! Both instruments measure the currents of two steady electrical loads, and one voltage. The line
//! through the two points (sensor's current, meter's current) then corrects every reading. The chip
//! finds a current from the voltage across its shunt, a small resistor in the supply line.

use serde::{Deserialize, Deserializer, Serialize};

use crate::fault::Fault;
use crate::units::{Amps, Ohms, Volts};

/// The higher load must draw at least this many times the current of the lower load.
const MIN_LOAD_RATIO: f64 = 2.0;
/// A working chip's largest errors, as fractions of the value, including drift with temperature.
/// They exclude the shunt's own error. A larger error is most likely a mistake by the user.
const MAX_CURRENT_GAIN_ERROR: f64 = 0.007;
const MAX_VOLTAGE_GAIN_ERROR: f64 = 0.006;
/// A working chip's largest offsets in the shunt and supply voltages, with a margin for noise.
const MAX_SHUNT_OFFSET: Volts = Volts(250e-6); // The datasheet's limit is 200 µV.
const MAX_SUPPLY_OFFSET: Volts = Volts(0.008);
const MAX_METER_ERROR_PERCENT: f64 = 5.0;

/// The result of `wattrig calibrate`. The power agent's file holds it, and each run records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// The day of the calibration, such as `2026-12-31`.
    #[serde(deserialize_with = "date_as_text")]
    pub date: String,
    pub meter: String, // The name of the reference meter, as free text.
    /// The reference meter's worst errors, in percent of the value.
    pub current_accuracy_percent: f64,
    pub voltage_accuracy_percent: f64,
    /// The sensor's key `shunt` during the calibration. `sensor_currents` depend on it.
    pub shunt: Ohms,
    /// What the sensor and the meter read for each of the two loads.
    pub sensor_currents: [Amps; 2],
    pub meter_currents: [Amps; 2],
    pub sensor_voltage: Volts,
    pub meter_voltage: Volts,
}

impl Calibration {
    /// Returns the true current, given the sensor's reading of it.
    pub fn amps(&self, reading: f64) -> f64 {
        interpolate(reading, self.sensor_currents, self.meter_currents)
    }

    /// Returns the true voltage, given the sensor's reading of it.
    pub fn volts(&self, reading: f64) -> f64 {
        reading * self.meter_voltage.0 / self.sensor_voltage.0
    }

    /// Returns what the sensor reads for a true current. This is the inverse of [`Self::amps`].
    pub fn uncalibrated_amps(&self, amps: f64) -> f64 {
        interpolate(amps, self.meter_currents, self.sensor_currents)
    }

    /// Returns what the sensor reads for a true voltage. This is the inverse of [`Self::volts`].
    pub fn uncalibrated_volts(&self, volts: f64) -> f64 {
        volts * self.sensor_voltage.0 / self.meter_voltage.0
    }

    /// Returns a factor for each of the two loads. An error in measuring that load, times the
    /// factor, is the resulting error in a corrected current of `amps`.
    pub fn error_weights(&self, amps: f64) -> [f64; 2] {
        let second_weight = interpolate(amps, self.meter_currents, [Amps(0.0), Amps(1.0)]);
        [1.0 - second_weight, second_weight]
    }

    /// Refuses numbers that a working sensor cannot give. `shunt_tolerance` is a fraction.
    pub fn check(&self, shunt_tolerance: f64) -> Result<(), Fault> {
        Self::check_accuracy_in_range(self.current_accuracy_percent)?;
        Self::check_accuracy_in_range(self.voltage_accuracy_percent)?;
        let limits =
            AmpsErrorLimits::new(self.shunt, shunt_tolerance, self.current_accuracy_percent);
        for (sensor, meter) in self.sensor_currents.into_iter().zip(self.meter_currents) {
            limits.check_readings_agree(sensor, meter)?;
        }
        limits.check_both_loads(self.sensor_currents, self.meter_currents)?;
        Self::check_voltage(self.sensor_voltage, self.meter_voltage, self.voltage_accuracy_percent)
    }

    pub fn check_accuracy_in_range(percent: f64) -> Result<(), Fault> {
        if percent > 0.0 && percent <= MAX_METER_ERROR_PERCENT {
            return Ok(());
        }
        let help = format!("give its worst error: above 0%, at most {MAX_METER_ERROR_PERCENT}%");
        Err(Fault::new(format!("a reference meter cannot have an accuracy of {percent}%"), help))
    }

    pub fn check_voltage(sensor: Volts, meter: Volts, accuracy_percent: f64) -> Result<(), Fault> {
        let allowed =
            (MAX_VOLTAGE_GAIN_ERROR + accuracy_percent / 100.0) * meter.0 + MAX_SUPPLY_OFFSET.0;
        if meter.0 > 0.0 && (sensor.0 - meter.0).abs() <= allowed {
            return Ok(());
        }
        Err(Fault::new(
            format!("the sensor read {sensor} and the meter read {meter}; they are too far apart"),
            "check the number and its unit, and that the meter is between the chip's pins IN- and GND",
        ))
    }
}

/// How far the currents of a working sensor can be from those of a reference meter.
pub struct AmpsErrorLimits {
    /// The sum of the gain errors of the shunt, the chip and the meter, as a fraction.
    gain_error: f64,
    offset: Amps,
    /// The worst error of the meter alone, as a fraction.
    meter_error: f64,
}

impl AmpsErrorLimits {
    pub fn new(shunt: Ohms, shunt_tolerance: f64, meter_accuracy_percent: f64) -> Self {
        let meter_error = meter_accuracy_percent / 100.0;
        Self {
            gain_error: shunt_tolerance + MAX_CURRENT_GAIN_ERROR + meter_error,
            offset: Amps(MAX_SHUNT_OFFSET.0 / shunt.0),
            meter_error,
        }
    }

    pub fn check_readings_agree(&self, sensor: Amps, meter: Amps) -> Result<(), Fault> {
        if meter.0 > 0.0 && (sensor.0 - meter.0).abs() <= self.gain_error * meter.0 + self.offset.0
        {
            return Ok(());
        }
        Err(Fault::new(
            format!("the sensor read {sensor} and the meter read {meter}; they are too far apart"),
            "check the number and its unit, the key `shunt`, and that the meter is in series with the load; \
             if the shunt's error really is this large, raise `shunt_tolerance_percent`",
        ))
    }

    /// Checks that the two loads differ enough to give a line, and that the line's offset (what the
    /// chip would read at zero current) is possible for a working chip.
    pub fn check_both_loads(&self, sensor: [Amps; 2], meter: [Amps; 2]) -> Result<(), Fault> {
        let [first, second] = meter;
        let lower_amps = first.0.min(second.0);
        if first.0.max(second.0) < MIN_LOAD_RATIO * lower_amps {
            return Err(Fault::new(
                format!("loads of {first} and {second} are too alike for a calibration"),
                "use one load below the device's idle current, and one above its working current",
            ));
        }
        // The meter's errors also shift the line's offset. At worst, when the loads differ least,
        // the shift is `2 * MIN_LOAD_RATIO` times the meter's error at the lower load.
        let allowed = self.offset.0 + 2.0 * MIN_LOAD_RATIO * self.meter_error * lower_amps;
        let offset = interpolate(0.0, meter, sensor);
        if offset.abs() <= allowed {
            return Ok(());
        }
        let ma = offset * 1e3;
        Err(Fault::new(
            format!("the two loads imply an offset error of {ma:.1} mA, which is too large"),
            "check the two currents that you read from the meter; if the first current was wrong, start the calibration again",
        ))
    }
}

/// Reads a date that is in quotes, or is in TOML's own form without quotes.
fn date_as_text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

/// Maps `value` with the straight line that takes `from[0]` to `to[0]`, and `from[1]` to `to[1]`.
fn interpolate(value: f64, from: [Amps; 2], to: [Amps; 2]) -> f64 {
    to[0].0 + (to[1].0 - to[0].0) * (value - from[0].0) / (from[1].0 - from[0].0)
}

#[test]
fn two_plausible_loads_can_together_imply_an_impossible_offset() {
    let limits = AmpsErrorLimits::new(Ohms(0.1), 0.01, 0.2);
    let meter = [Amps(0.1), Amps(0.7)];
    // The offsets are 1.5 mA and 6.3 mA. The limit is 3.3 mA: the chip's 2.5 and the meter's 0.8.
    for (sensor, is_possible) in [([0.1025, 0.7085], true), ([0.104, 0.69], false)] {
        let sensor = sensor.map(Amps);
        for (reading, true_amps) in sensor.into_iter().zip(meter) {
            assert!(limits.check_readings_agree(reading, true_amps).is_ok());
        }
        assert_eq!(limits.check_both_loads(sensor, meter).is_ok(), is_possible);
    }
}
