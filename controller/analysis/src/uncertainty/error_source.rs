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
    Reference,
    Sampling,
    Gaps,
    /// The correction for a *soft supply*, whose voltage falls as the current rises.
    Supply,
    Edges,
    Idle,
    Repeats,
}

/// The type of a sensor, by what the user can change about it. Each class allows fewer changes
/// than the one before it, so advice for several sensors uses the last of their classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SensorClass {
    Ina219,
    /// Any other sensor that the user has wired into a supply line.
    Wired,
    /// A sensor that is part of a host or of a graphics card.
    BuiltIn,
}

impl ErrorSource {
    /// Whether the error is the sensor's own, and so is the same in every run that it measures.
    pub(crate) fn is_of_sensor(self) -> bool {
        matches!(self, Self::Shunt | Self::Gain | Self::Offset | Self::Drift | Self::Reference)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Shunt => "the shunt's tolerance",
            Self::Gain => "the sensor's gain",
            Self::Offset => "the sensor's offset",
            Self::Drift => "drift with temperature",
            Self::Reference => "the reference meter",
            Self::Sampling => "time that the sensor did not see",
            Self::Gaps => "long gaps in the readings",
            Self::Supply => "the correction for a soft supply",
            Self::Edges => "clocks, and the edges of the phases",
            Self::Idle => "change in the idle power",
            Self::Repeats => "the spread of the repeats",
        }
    }

    /// Advice on how to reduce the error. wattrig can calibrate only an INA219.
    pub fn remedy(self, sensor: SensorClass) -> &'static str {
        let is_ina219 = sensor == SensorClass::Ina219;
        let is_built_in = sensor == SensorClass::BuiltIn;
        match self {
            Self::Shunt | Self::Offset | Self::Drift | Self::Supply if is_built_in => {
                "measure the supply with a better sensor of your own"
            }
            Self::Sampling if is_built_in => "run for longer",
            Self::Shunt if is_ina219 => {
                "run `wattrig calibrate`, or fit a shunt of 0.1% and set `shunt_tolerance_percent`"
            }
            Self::Shunt => "fit a shunt of 0.1%, and set `shunt_tolerance_percent`",
            Self::Gain if is_ina219 => "run `wattrig calibrate`",
            Self::Gain => "use a better sensor, or give its true `accuracy_percent`",
            Self::Offset if is_ina219 => "run `wattrig calibrate`, or fit a larger shunt",
            Self::Offset => "fit a larger shunt",
            Self::Drift => "use a sensor and a shunt that drift less",
            Self::Reference => "run `wattrig calibrate` with a better meter",
            Self::Sampling if is_ina219 => "run for longer, or speed up the sensor's bus",
            Self::Sampling => {
                "run for longer; if the chip is an INA219, read it as kind = \"ina219\""
            }
            Self::Gaps => "take other load off the power agent's host, and check its link",
            Self::Supply => "use a shorter or thicker cable, or a smaller shunt",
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
