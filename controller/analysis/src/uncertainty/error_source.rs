//! The causes of uncertainty in a power or an energy, and advice on how to reduce each one.

use serde::Serialize;
use wattrig_types::GainCause;

/// A cause of uncertainty. Its name is a key of a sensor's `budget` in `results.json`.
/// [`Self::label`] says briefly what each one is, and `docs/uncertainty.md` gives the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorSource {
    Shunt,
    Gain,
    Offset,
    Drift,
    Reference, // The meter with which the sensor was calibrated.
    Sampling,  // The short gaps between readings.
    Gaps,      // The long gaps, in which readings are missing.
    Supply,
    Edges, // The error in the times at which a phase starts and ends.
    Idle,  // The change of the idle power within and between the idle phases.
    Repeats,
}

/// The type of a sensor. The later the variant, the less the user can change about the sensor.
/// Advice for several sensors uses the maximum of their classes, because it suits all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SensorClass {
    Ina219,
    /// Any other sensor that the user has wired into a supply line.
    UserWired,
    /// A sensor that is part of a host or of a graphics card.
    BuiltIn,
}

impl ErrorSource {
    /// Whether the error is the sensor's own, and so is the same in every run that it measures.
    pub(crate) fn is_sensor_error(self) -> bool {
        matches!(self, Self::Shunt | Self::Gain | Self::Offset | Self::Drift | Self::Reference)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Shunt => "the shunt's tolerance",
            Self::Gain => "the sensor's gain",
            Self::Offset => "the sensor's offset",
            Self::Drift => "drift with temperature",
            Self::Reference => "the calibration's reference meter",
            Self::Sampling => "unmeasured time between readings",
            Self::Gaps => "long gaps in the readings",
            Self::Supply => "the correction for a soft supply",
            Self::Edges => "the timing of each phase's start and end",
            Self::Idle => "change in the idle power",
            Self::Repeats => "the spread of the repeats",
        }
    }

    /// Advice on how to reduce the error. wattrig can calibrate only a sensor of the kind `ina219`,
    /// not such a chip that another kind reads. The keys `idle` and `warmup` are lengths of phases.
    pub fn remedy(self, sensor: SensorClass) -> &'static str {
        let is_ina219 = sensor == SensorClass::Ina219;
        let is_built_in = sensor == SensorClass::BuiltIn;
        match self {
            Self::Shunt | Self::Offset | Self::Drift | Self::Supply if is_built_in => {
                "measure the supply with a better sensor of your own"
            }
            Self::Sampling if is_built_in => "run for longer",
            Self::Shunt if is_ina219 => {
                "run `wattrig calibrate`, or use a shunt with 0.1% tolerance and set `shunt_tolerance_percent`"
            }
            Self::Shunt => "use a shunt with 0.1% tolerance, and set `shunt_tolerance_percent`",
            Self::Gain if is_ina219 => "run `wattrig calibrate`",
            Self::Gain => {
                "use a better sensor, or set this sensor's `accuracy_percent` to its true accuracy"
            }
            Self::Offset if is_ina219 => {
                "run `wattrig calibrate`, or use a shunt of higher resistance"
            }
            Self::Offset => "use a shunt of higher resistance",
            Self::Drift => "use a sensor and a shunt that drift less",
            Self::Reference => "run `wattrig calibrate` with a better meter",
            Self::Sampling if is_ina219 => "run for longer, or raise the speed of the sensor's bus",
            Self::Sampling => {
                "run for longer; if the chip is an INA219, set the sensor's `kind` to \"ina219\""
            }
            Self::Gaps => {
                "stop other programs on the power agent's host, and check that host's network connection"
            }
            Self::Supply => "use a shorter or thicker cable, or a shunt of lower resistance",
            Self::Edges => "run for longer, and raise `idle`",
            Self::Idle => "raise `warmup` and `idle`, so that the device's temperature settles",
            Self::Repeats => "raise `repeats`",
        }
    }
}

impl From<GainCause> for ErrorSource {
    fn from(cause: GainCause) -> Self {
        match cause {
            GainCause::Sensor => Self::Gain,
            GainCause::Shunt => Self::Shunt,
            GainCause::Drift => Self::Drift,
            GainCause::Reference => Self::Reference,
        }
    }
}
