//! An INA219's readings of two steady loads, beside those of a reference meter.

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Amps, Fault, Ohms, Volts};

/// The higher load draws at least this many times the current of the lower.
const MIN_LOAD_RATIO: f64 = 2.0;
/// The most by which a sound chip's gain is off, with the drifts: on the current beside the shunt's
/// tolerance, and on the voltage. Anything beyond its datasheet is far more likely a slip.
const MAX_CURRENT_GAIN_ERROR: f64 = 0.007;
const MAX_VOLTAGE_GAIN_ERROR: f64 = 0.006;
/// Its offsets, with some room for noise: across the shunt, and on the voltage.
const MAX_SHUNT_OFFSET: Volts = Volts(250e-6);
const MAX_BUS_OFFSET: Volts = Volts(0.008);
const MAX_METER_ERROR_PERCENT: f64 = 5.0;

/// What `wattrig calibrate` found. The power agent's file holds it, and each run records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// Such as `2026-12-31`.
    #[serde(deserialize_with = "quoted_or_not")]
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
    pub fn check(&self, shunt_tolerance: f64) -> Result<(), Fault> {
        Self::check_accuracy(self.current_accuracy_percent)?;
        Self::check_accuracy(self.voltage_accuracy_percent)?;
        let limits = CurrentLimits::new(self.shunt, shunt_tolerance, self.current_accuracy_percent);
        for (sensor, meter) in self.sensor_currents.into_iter().zip(self.meter_currents) {
            limits.check_load(sensor, meter)?;
        }
        limits.check_line(self.sensor_currents, self.meter_currents)?;
        Self::check_voltage(self.sensor_voltage, self.meter_voltage, self.voltage_accuracy_percent)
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

    pub fn check_voltage(sensor: Volts, meter: Volts, accuracy_percent: f64) -> Result<(), Fault> {
        let allowed =
            (MAX_VOLTAGE_GAIN_ERROR + accuracy_percent / 100.0) * meter.0 + MAX_BUS_OFFSET.0;
        if meter.0 > 0.0 && (sensor.0 - meter.0).abs() <= allowed {
            return Ok(());
        }
        Err(Fault::new(
            format!("the sensor read {sensor} and the meter {meter}, which is too far apart"),
            "check the number and its unit, and that the meter is between the chip's own IN- and GND",
        ))
    }
}

/// How far a sound sensor's currents can be from a meter's.
pub struct CurrentLimits {
    gain: f64,
    offset: Amps,
    meter: f64,
}

impl CurrentLimits {
    pub fn new(shunt: Ohms, shunt_tolerance: f64, meter_accuracy_percent: f64) -> Self {
        let meter = meter_accuracy_percent / 100.0;
        Self {
            gain: shunt_tolerance + MAX_CURRENT_GAIN_ERROR + meter,
            offset: Amps(MAX_SHUNT_OFFSET.0 / shunt.0),
            meter,
        }
    }

    pub fn check_load(&self, sensor: Amps, meter: Amps) -> Result<(), Fault> {
        if meter.0 > 0.0 && (sensor.0 - meter.0).abs() <= self.gain * meter.0 + self.offset.0 {
            return Ok(());
        }
        Err(Fault::new(
            format!("the sensor read {sensor} and the meter {meter}, which is too far apart"),
            "check the number and its unit, that the meter is in series with the load, and `shunt`; \
             if the shunt is truly that far off, raise `shunt_tolerance_percent`",
        ))
    }

    /// The line through the two loads must have a slope, and an offset that the chip can have.
    pub fn check_line(&self, sensor: [Amps; 2], meter: [Amps; 2]) -> Result<(), Fault> {
        let [first, second] = meter;
        let lighter = first.0.min(second.0);
        if first.0.max(second.0) < MIN_LOAD_RATIO * lighter {
            return Err(Fault::new(
                format!("loads of {first} and {second} are too alike to give a slope"),
                "use one load below the device's idle current, and one above its working current",
            ));
        }
        // At the least ratio of the loads, the meter's error moves the offset by this many times itself.
        let allowed = self.offset.0 + 2.0 * MIN_LOAD_RATIO * self.meter * lighter;
        let offset = interpolate(0.0, meter, sensor);
        if offset.abs() <= allowed {
            return Ok(());
        }
        Err(Fault::new(
            format!(
                "the two loads give the chip an offset of {:.1} mA, which it cannot have",
                offset * 1e3
            ),
            "check both of the meter's numbers; if the first was wrong, start again",
        ))
    }
}

/// TOML has dates of its own, which are written with no quotes.
fn quoted_or_not<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

/// The point of the line through `to` that matches `value` on the line through `from`.
fn interpolate(value: f64, from: [Amps; 2], to: [Amps; 2]) -> f64 {
    to[0].0 + (to[1].0 - to[0].0) * (value - from[0].0) / (from[1].0 - from[0].0)
}

#[test]
fn two_loads_that_are_each_possible_may_together_give_an_offset_that_is_not() {
    let limits = CurrentLimits::new(Ohms(0.1), 0.01, 0.2);
    let meter = [Amps(0.1), Amps(0.7)];
    // The line meets zero at 1.5 mA, and at 6.3 mA. The datasheet allows 2 mA.
    for (sensor, is_possible) in [([0.1025, 0.7085], true), ([0.104, 0.69], false)] {
        let sensor = sensor.map(Amps);
        assert!(
            sensor.iter().zip(meter).all(|(one, other)| limits.check_load(*one, other).is_ok())
        );
        assert_eq!(limits.check_line(sensor, meter).is_ok(), is_possible);
    }
}
