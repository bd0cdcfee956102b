//! Converts a [`SensorSpec`] to and from its gRPC message. Also gives a reading's power, and
//! applies a calibration to a reading.

use wattrig_types::{Amps, Calibration, Fault, GainLimit, Ohms, Scope, SensorSpec, Volts};

use crate::v1;

impl v1::Sensor {
    /// `fault` is the reason why the sensor gives no readings at present, if there is one.
    pub fn new(name: String, spec: SensorSpec, fault: Option<Fault>) -> Self {
        let scope = if spec.scope == Scope::Host { v1::Scope::Host } else { v1::Scope::Device };
        Self {
            name,
            fault: fault.map(Into::into),
            kind: spec.kind,
            scope: scope.into(),
            offset_error_v: spec.offset_error_v, // In volts. The suffix `_a` means amperes.
            counter: spec.counter,               // Whether the sensor is an energy counter.
            assumed: spec.assumed, // A text with the assumptions behind the error limits.
            part: spec.part,       // What is measured, if that is only a part of the scope.
            description: spec.description,
            simulated: spec.simulated,
            period_ns: spec.period_ns, // The usual time from one reading to the next.
            gain_error: spec.gain_error, // A fraction, like `shunt_tolerance`.
            offset_error_a: spec.offset_error_a,
            full_scale_a: spec.full_scale_a, // The top of the sensor's range, or 0 if unknown.
            // The lowest and highest power of the measured hardware, as the user states them.
            power_range: spec.power_range.map(Into::into),
            // These are the separate errors that make up `gain_error`.
            gain_limits: spec.gain_limits.into_iter().map(Into::into).collect(),
            in_view: spec.in_view, // The share of each window in which a gauge measures.
            supply: spec.supply,   // The user's name for the supply line that the sensor is in.
            shunt_ohms: spec.shunt.map(|shunt| shunt.0),
            shunt_tolerance: spec.shunt_tolerance,
            calibration: spec.calibration.map(Into::into),
        }
    }
}

impl From<v1::Sensor> for SensorSpec {
    fn from(sensor: v1::Sensor) -> Self {
        Self {
            scope: if sensor.scope() == v1::Scope::Host { Scope::Host } else { Scope::Device },
            kind: sensor.kind,
            offset_error_v: sensor.offset_error_v,
            counter: sensor.counter,
            assumed: sensor.assumed,
            part: sensor.part,
            description: sensor.description,
            simulated: sensor.simulated,
            period_ns: sensor.period_ns,
            gain_error: sensor.gain_error,
            offset_error_a: sensor.offset_error_a,
            full_scale_a: sensor.full_scale_a,
            power_range: sensor.power_range.map(Into::into),
            gain_limits: sensor.gain_limits.into_iter().map(Into::into).collect(),
            in_view: sensor.in_view,
            supply: sensor.supply,
            shunt: sensor.shunt_ohms.map(Ohms),
            shunt_tolerance: sensor.shunt_tolerance,
            calibration: sensor.calibration.map(Into::into),
        }
    }
}

impl From<GainLimit> for v1::GainLimit {
    fn from(GainLimit { cause, limit }: GainLimit) -> Self {
        Self { cause: v1::GainCause::from(cause).into(), limit }
    }
}

impl From<v1::GainLimit> for GainLimit {
    fn from(message: v1::GainLimit) -> Self {
        Self { cause: message.cause().into(), limit: message.limit }
    }
}

impl From<Calibration> for v1::Calibration {
    fn from(calibration: Calibration) -> Self {
        Self {
            date: calibration.date,
            meter: calibration.meter,
            current_accuracy_percent: calibration.current_accuracy_percent,
            voltage_accuracy_percent: calibration.voltage_accuracy_percent,
            shunt_ohms: calibration.shunt.0,
            first_sensor_amps: calibration.sensor_currents[0].0, // At the first of two test loads.
            second_sensor_amps: calibration.sensor_currents[1].0,
            first_meter_amps: calibration.meter_currents[0].0,
            second_meter_amps: calibration.meter_currents[1].0,
            sensor_volts: calibration.sensor_voltage.0,
            meter_volts: calibration.meter_voltage.0,
        }
    }
}

impl From<v1::Calibration> for Calibration {
    fn from(message: v1::Calibration) -> Self {
        Self {
            date: message.date,
            meter: message.meter,
            current_accuracy_percent: message.current_accuracy_percent,
            voltage_accuracy_percent: message.voltage_accuracy_percent,
            shunt: Ohms(message.shunt_ohms),
            sensor_currents: [message.first_sensor_amps, message.second_sensor_amps].map(Amps),
            meter_currents: [message.first_meter_amps, message.second_meter_amps].map(Amps),
            sensor_voltage: Volts(message.sensor_volts),
            meter_voltage: Volts(message.meter_volts),
        }
    }
}

impl v1::Reading {
    /// Returns the power in watts: as the sensor gave it, or else as voltage times current.
    pub fn power_w(&self) -> f64 {
        self.watts.unwrap_or(self.volts * self.amps)
    }

    /// Returns the reading with its current and voltage corrected by the calibration.
    pub fn calibrated(self, calibration: &Calibration) -> Self {
        Self { amps: calibration.amps(self.amps), volts: calibration.volts(self.volts), ..self }
    }
}
