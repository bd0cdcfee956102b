//! The errors of a sensor that grow in proportion to what it reads.

use serde::{Deserialize, Serialize};

/// An INA219's worst gain error at 25 °C, in grade A: for the current, and again for the voltage.
const INA219_GAIN: f64 = 0.005;
/// How far each of those gains moves between 15 and 35 °C, interpolated from the datasheet.
const INA219_DRIFT: f64 = 0.001;
/// Assumed. Without a calibration, the datasheet's gain error covers it.
const INA219_NONLINEARITY: f64 = 0.001;
/// A shunt's drift between 15 and 35 °C is assumed: 100 ppm/K, or 25 ppm/K for a precise one.
const SHUNT_DRIFT: f64 = 0.001;
const PRECISE_SHUNT_DRIFT: f64 = 0.000_25;
const PRECISE_SHUNT_TOLERANCE: f64 = 0.001;

/// One error. It is independent of the sensor's others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GainLimit {
    pub cause: GainCause,
    /// Its worst case, as a share of the power read.
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GainCause {
    /// The sensor's own gain, or all of its errors where they are not told apart.
    Sensor,
    /// The tolerance of the shunt.
    Shunt,
    /// A change of temperature.
    Drift,
    /// The meter against which the sensor was calibrated.
    Reference,
}

impl GainLimit {
    /// Those of an INA219 as it is sold.
    pub fn of_ina219(shunt_tolerance: f64) -> Vec<Self> {
        let own = [
            Self { cause: GainCause::Shunt, limit: shunt_tolerance },
            Self { cause: GainCause::Sensor, limit: INA219_GAIN },
            Self { cause: GainCause::Sensor, limit: INA219_GAIN },
        ];
        [own, Self::drifts(shunt_tolerance)].concat()
    }

    /// A calibration replaces the shunt's tolerance and the chip's gains with the meter's errors.
    pub fn of_calibrated_ina219(
        shunt_tolerance: f64,
        meter_current: f64,
        meter_voltage: f64,
    ) -> Vec<Self> {
        let own = [
            Self { cause: GainCause::Reference, limit: meter_current },
            Self { cause: GainCause::Reference, limit: meter_voltage },
            Self { cause: GainCause::Sensor, limit: INA219_NONLINEARITY },
        ];
        [own, Self::drifts(shunt_tolerance)].concat()
    }

    /// The worst share by which the power read can be wrong, if all the errors add up.
    pub fn worst(limits: &[Self]) -> f64 {
        1.0 / limits.iter().map(|one| 1.0 - one.limit).product::<f64>() - 1.0
    }

    /// The shunt's tolerance, from the worst case of that and an INA219's two gains.
    pub(crate) fn shunt_tolerance_in(worst: f64) -> f64 {
        1.0 - 1.0 / ((1.0 + worst) * (1.0 - INA219_GAIN).powi(2))
    }

    fn drifts(shunt_tolerance: f64) -> [Self; 3] {
        let is_precise = shunt_tolerance <= PRECISE_SHUNT_TOLERANCE + f64::EPSILON;
        let shunt = if is_precise { PRECISE_SHUNT_DRIFT } else { SHUNT_DRIFT };
        [shunt, INA219_DRIFT, INA219_DRIFT].map(|limit| Self { cause: GainCause::Drift, limit })
    }
}
