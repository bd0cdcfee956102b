//! The gain errors of a power sensor: the errors that grow in proportion to the value read.
//! All errors here are fractions. The room is assumed to be between 15 and 35 °C.

use serde::{Deserialize, Serialize};

use crate::Calibration;

/// The worst gain error of an INA219A, the usual version, at 25 °C. It applies once to the current,
/// and once to the voltage.
const INA219_GAIN_ERROR: f64 = 0.005;
/// The drift of the current's or the voltage's gain at 25 ± 10 °C, interpolated from the datasheet.
const INA219_DRIFT: f64 = 0.001;
/// The chip's error that is assumed to remain after a calibration, as a fraction of the power.
const INA219_NONLINEARITY: f64 = 0.001;
/// The assumed drift of a shunt at 25 ± 10 °C: 100 ppm for each degree, or 25 ppm if it is precise.
const SHUNT_DRIFT: f64 = 0.001;
const PRECISE_SHUNT_DRIFT: f64 = 0.000_25;
/// A shunt counts as precise up to this tolerance.
const PRECISE_SHUNT_TOLERANCE: f64 = 0.001;

/// The limit of one gain error, which is independent of the sensor's other errors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GainLimit {
    pub cause: GainCause,
    /// The worst case, as a fraction of the power that is read.
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GainCause {
    /// The gain error of the chip, or of the whole sensor if the causes are not known separately.
    Sensor,
    /// The tolerance of the shunt.
    Shunt,
    /// A change of temperature.
    Drift,
    /// The meter against which the sensor was calibrated.
    Reference,
}

impl GainLimit {
    /// Returns the limits of an INA219 that has not been calibrated.
    pub fn of_ina219(shunt_tolerance: f64) -> Vec<Self> {
        let errors_at_25_c = [
            Self { cause: GainCause::Shunt, limit: shunt_tolerance },
            Self { cause: GainCause::Sensor, limit: INA219_GAIN_ERROR },
            Self { cause: GainCause::Sensor, limit: INA219_GAIN_ERROR },
        ];
        [errors_at_25_c, Self::drifts(shunt_tolerance)].concat()
    }

    /// Returns the limits of a calibrated INA219. The errors of the reference meter replace the
    /// shunt's tolerance and the chip's gain errors.
    pub fn of_calibrated_ina219(shunt_tolerance: f64, record: &Calibration) -> Vec<Self> {
        let errors_at_25_c = [
            Self { cause: GainCause::Reference, limit: record.current_accuracy_percent / 100.0 },
            Self { cause: GainCause::Reference, limit: record.voltage_accuracy_percent / 100.0 },
            Self { cause: GainCause::Sensor, limit: INA219_NONLINEARITY },
        ];
        [errors_at_25_c, Self::drifts(shunt_tolerance)].concat()
    }

    /// Returns the total error, as a fraction of the reading, if each error lowers it by its limit.
    pub fn worst_total(limits: &[Self]) -> f64 {
        1.0 / limits.iter().map(|error| 1.0 - error.limit).product::<f64>() - 1.0
    }

    /// Returns the shunt's tolerance, if `total` is [`Self::worst_total`] of these errors: the
    /// shunt's tolerance, and the chip's gain errors for the current and for the voltage.
    pub(crate) fn shunt_tolerance_from_total(total: f64) -> f64 {
        1.0 - 1.0 / ((1.0 + total) * (1.0 - INA219_GAIN_ERROR).powi(2))
    }

    /// Returns the temperature drifts of the shunt, of the current and of the voltage.
    fn drifts(shunt_tolerance: f64) -> [Self; 3] {
        let is_precise = shunt_tolerance <= PRECISE_SHUNT_TOLERANCE + f64::EPSILON;
        let shunt = if is_precise { PRECISE_SHUNT_DRIFT } else { SHUNT_DRIFT };
        [shunt, INA219_DRIFT, INA219_DRIFT].map(|limit| Self { cause: GainCause::Drift, limit })
    }
}
