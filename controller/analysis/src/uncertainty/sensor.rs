//! What a sensor's own errors do to a power that it has read.

use std::hash::{DefaultHasher, Hash, Hasher};

use wattrig_records::SensorRecord;
use wattrig_types::SensorSpec;

use super::{ErrorSource, Input, Uncertain};

/// The means of a sensor's readings over some time. One that gives only a power has 0 for the rest.
#[derive(Clone, Copy, Debug)]
pub struct MeanReading {
    pub watts: f64,
    pub volts: f64,
    pub amps: f64,
}

pub struct SensorErrors<'a> {
    spec: &'a SensorSpec,
    own: u64,
    /// Names the errors that it has in common with the sensors that it is added to.
    shared: u64,
}

impl<'a> SensorErrors<'a> {
    /// A sensor that shares no error with another.
    pub fn new(sensor: &'a SensorRecord) -> Self {
        let own = identity([sensor]);
        Self { spec: &sensor.spec, own, shared: own }
    }

    /// The shunts of sensors that are added up may come from one reel, and their calibrations from
    /// one meter. So each of those errors is taken to be the same in all of them.
    pub fn added_to(self, all: &[&SensorRecord]) -> Self {
        Self { shared: identity(all.iter().copied()), ..self }
    }

    pub fn power(&self, read: MeanReading) -> Uncertain {
        let mut power = Uncertain::exact(read.watts);
        for (number, gain) in self.spec.each_gain_limit().into_iter().enumerate() {
            let source = ErrorSource::from(gain.cause);
            let is_shared = matches!(source, ErrorSource::Shunt | ErrorSource::Reference);
            let owner = if is_shared { self.shared } else { self.own };
            power = power.with_limit(Input::new(source, (owner, number)), gain.limit * read.watts);
        }
        // A calibration leaves an error at each of its two loads, in place of the one offset.
        let weights = self.spec.calibration.as_ref().map_or([1.0, 0.0], |by| by.weights(read.amps));
        for (load, weight) in weights.into_iter().enumerate() {
            let limit = weight * self.spec.offset_error_a * read.volts;
            power = power.with_limit(Input::new(ErrorSource::Offset, (self.own, load)), limit);
        }
        let of_voltage = Input::new(ErrorSource::Offset, (self.own, "voltage"));
        power.with_limit(of_voltage, self.spec.offset_error_v * read.amps)
    }
}

/// A sensor's description changes with its shunt and its calibration, and so with its errors.
fn identity<'a>(sensors: impl IntoIterator<Item = &'a SensorRecord>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for sensor in sensors {
        (&sensor.name, &sensor.spec.description).hash(&mut hasher);
    }
    hasher.finish()
}
