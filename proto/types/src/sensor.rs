//! The description of a power sensor: what it measures, how often, and with what errors. A power
//! agent sends it, each run records it, and the analysis computes the uncertainty from it.

use serde::{Deserialize, Serialize};

use crate::calibration::Calibration;
use crate::gain::{GainCause, GainLimit};
use crate::units::Ohms;

/// The lowest known duty cycles, for runs that do not store [`SensorSpec::in_view`]. They are those
/// of an INA219 with its kernel driver (the kind `hwmon`), and of NVIDIA's A100 (the kind `nvml`).
const HWMON_DUTY_CYCLE: f64 = 0.05;
const NVML_DUTY_CYCLE: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SensorSpec {
    /// The value of `kind` in the power agent's configuration.
    #[serde(default = "default_kind")]
    pub kind: String,
    /// The chip and its settings, for people. This text also identifies the sensor, so a study
    /// cannot be resumed after this text has changed.
    pub description: String,
    pub simulated: bool,
    #[serde(default)]
    pub scope: Scope,
    /// The usual time from one reading to the next.
    pub period_ns: i64,
    /// The worst systematic error that grows with the power, as a fraction of the power.
    pub gain_error: f64,
    /// The worst constant error of the current, in amperes.
    pub offset_error_a: f64,
    /// The worst constant error of the voltage, in volts.
    #[serde(default)]
    pub offset_error_v: f64,
    /// The highest current that the sensor can read, or 0 if that is not known.
    pub full_scale_a: f64,
    /// The user's limits for the measured hardware's power. They bound the energy in the gaps.
    pub power_range: Option<PowerRange>,
    /// Whether the readings come from an energy counter, so that each starts where the last ended.
    #[serde(default)]
    pub counter: bool,
    /// The unproven assumptions behind the gain and offset errors, as text for people.
    pub assumed: Option<String>,
    /// What the sensor measures, if that is only a part of its scope, such as "the rail VDD_CPU".
    pub part: Option<String>,
    /// The limit of each error that is part of `gain_error`. Empty if the parts are not known.
    #[serde(default)]
    pub gain_limits: Vec<GainLimit>,
    /// The duty cycle: the share of each reading's time in which the sensor measures. It is set
    /// only for a gauge, which is a sensor that gives its latest value when it is polled.
    pub in_view: Option<f64>,
    /// The user's name for the sensor's supply line. wattrig adds up sensors on different lines.
    pub supply: Option<String>,
    /// The resistor across which an INA219 chip measures the current.
    pub shunt: Option<Ohms>,
    /// The worst error of `shunt`, as a fraction.
    pub shunt_tolerance: Option<f64>,
    /// The calibration that the agent has already applied to the readings.
    pub calibration: Option<Calibration>,
}

/// What a sensor measures. A host's power includes that of its devices, so the two are never added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    #[default]
    Device,
    Host,
}

/// The lowest and the highest power that the measured hardware can draw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PowerRange {
    pub lowest_w: f64,
    pub highest_w: f64,
}

impl SensorSpec {
    /// Explains to the user why a sensor's `description` can change with no new configuration.
    pub const WHY_INA219_AVERAGING_VARIES: &str = "an agent chooses an INA219's `averaging` again each time \
        the agent starts, unless its configuration sets one";

    /// Returns whether wattrig's own INA219 driver reads the sensor. `buspirate` is an INA219
    /// behind a USB adapter. Only these kinds have the keys `averaging` and `calibration`.
    pub fn is_ina219(&self) -> bool {
        matches!(self.kind.as_str(), "ina219" | "sim:ina219" | "buspirate")
    }

    /// Returns the separate gain errors. If only their total is stored, an INA219's is split into
    /// the chip's known errors and the shunt's tolerance. Any other sensor's total is one part.
    pub fn gain_error_parts(&self) -> Vec<GainLimit> {
        if !self.gain_limits.is_empty() {
            return self.gain_limits.clone();
        }
        let shunt_tolerance = GainLimit::shunt_tolerance_from_total(self.gain_error);
        if self.is_ina219() && shunt_tolerance > 0.0 {
            return GainLimit::of_ina219(shunt_tolerance);
        }
        vec![GainLimit { cause: GainCause::Sensor, limit: self.gain_error }]
    }

    /// Returns `in_view`, or its lowest known value if it is not stored. `None` if not a gauge.
    pub fn gauge_duty_cycle(&self) -> Option<f64> {
        self.in_view.or(match self.kind.as_str() {
            "hwmon" => Some(HWMON_DUTY_CYCLE),
            "nvml" if !self.counter => Some(NVML_DUTY_CYCLE),
            _ => None,
        })
    }
}

/// A stored run that names no kind was measured with an INA219.
fn default_kind() -> String {
    "ina219".into()
}
