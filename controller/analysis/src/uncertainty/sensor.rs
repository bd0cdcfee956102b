//! Gives a measured power the uncertainty that comes from the sensor's errors of gain and offset.
//! Powers with an equal `ErrorId` share that error.
//! `with_limit` adds an error that is equally likely to be anywhere within plus or minus a limit.

use std::hash::{DefaultHasher, Hash, Hasher};

use wattrig_records::SensorRecord;
use wattrig_types::SensorSpec;

use super::{ErrorId, ErrorSource, Uncertain};

/// The means of a sensor's readings over some time. If the sensor gives only the power, then
/// `volts` and `amps` are 0.
#[derive(Clone, Copy, Debug)]
pub struct MeanReading {
    pub watts: f64,
    pub volts: f64,
    pub amps: f64,
}

pub struct SensorErrors<'a> {
    spec: &'a SensorSpec,
    /// Identifies the errors that only this sensor has.
    own_id: u64,
    /// Identifies the errors that are the same in all sensors whose powers are added together.
    shared_id: u64,
}

impl<'a> SensorErrors<'a> {
    /// The errors of a sensor that shares none with another sensor.
    pub fn new(sensor: &'a SensorRecord) -> Self {
        let own_id = identity([sensor]);
        Self { spec: &sensor.spec, own_id, shared_id: own_id }
    }

    /// Marks the sensor as one of `all`, whose powers are added. Two errors may be common to them:
    /// those of shunts that were made together, and of the calibration meter (`Reference` below).
    pub fn shared_with(self, all: &[&SensorRecord]) -> Self {
        Self { shared_id: identity(all.iter().copied()), ..self }
    }

    /// The power of `reading` in watts, with a term for each of the sensor's errors.
    pub fn power(&self, reading: MeanReading) -> Uncertain {
        let mut power = Uncertain::exact(reading.watts);
        for (index, gain) in self.spec.gain_error_parts().into_iter().enumerate() {
            let source = ErrorSource::from(gain.cause);
            let is_shared = matches!(source, ErrorSource::Shunt | ErrorSource::Reference);
            let id = if is_shared { self.shared_id } else { self.own_id };
            power = power.with_limit(ErrorId::new(source, (id, index)), gain.limit * reading.watts);
        }
        // An uncalibrated sensor has one offset of the current. A calibration is made at two
        // currents, and leaves an error at each. The one nearer to `reading.amps` counts more.
        let calibration = self.spec.calibration.as_ref();
        let weights = calibration.map_or([1.0, 0.0], |points| points.error_weights(reading.amps));
        for (index, weight) in weights.into_iter().enumerate() {
            let limit = weight * self.spec.offset_error_a * reading.volts;
            power =
                power.with_limit(ErrorId::new(ErrorSource::Offset, (self.own_id, index)), limit);
        }
        let voltage_offset = ErrorId::new(ErrorSource::Offset, (self.own_id, "voltage"));
        power.with_limit(voltage_offset, self.spec.offset_error_v * reading.amps)
    }
}

/// Hashes the names and descriptions of `sensors`. A description includes the shunt and the
/// calibration, so a sensor with a new shunt or calibration counts as a different sensor.
fn identity<'a>(sensors: impl IntoIterator<Item = &'a SensorRecord>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for sensor in sensors {
        (&sensor.name, &sensor.spec.description).hash(&mut hasher);
    }
    hasher.finish()
}
