use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Calibration, GainCause, GainLimit, Ohms};

/// The least of its time that a gauge is known to see: an INA219 under its kernel driver, and an
/// NVIDIA A100.
const HWMON_IN_VIEW: f64 = 0.05;
const NVML_IN_VIEW: f64 = 0.25;

/// What a sensor's readings are worth: all that the analysis needs to know of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SensorSpec {
    /// As in the agent's configuration.
    #[serde(default = "first_kind")]
    pub kind: String,
    /// The chip and its settings, for people. It also tells one sensor from another, so a study
    /// cannot be resumed across a change of its wording.
    pub description: String,
    pub simulated: bool,
    #[serde(default)]
    pub scope: Scope,
    /// The usual time from one reading to the next.
    pub period_ns: i64,
    /// The worst systematic error, as a share of the power read.
    pub gain_error: f64,
    /// The worst systematic errors that do not depend on what is read.
    pub offset_error_a: f64,
    #[serde(default)]
    pub offset_error_v: f64,
    /// The top of the range in use, or 0 if it is not known.
    pub full_scale_a: f64,
    /// What the lab says that the load can draw while the sensor is not looking.
    pub power_range: Option<PowerRange>,
    /// Its readings are steps of an energy counter, each starting where the last one ended.
    #[serde(default)]
    pub counter: bool,
    /// What these errors take for granted that no datasheet or measurement shows.
    #[serde(default)]
    pub assumed: Option<String>,
    /// What it sees, if that is only a part of its scope.
    #[serde(default)]
    pub part: Option<String>,
    /// The errors that make up `gain_error`, if they are known one by one.
    #[serde(default)]
    pub gain_limits: Vec<GainLimit>,
    /// For a gauge, the share of a reading's window in which the sensor looks at the load.
    #[serde(default)]
    pub in_view: Option<f64>,
    /// The lab's name for the supply line that it is on. Sensors on different lines can be added.
    #[serde(default)]
    pub supply: Option<String>,
    /// An INA219's, and the share by which it may be off.
    #[serde(default)]
    pub shunt: Option<Ohms>,
    #[serde(default)]
    pub shunt_tolerance: Option<f64>,
    /// Its readings have been corrected by this.
    #[serde(default)]
    pub calibration: Option<Calibration>,
}

/// What a sensor encloses. A host's power includes its devices', so the two are never added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Device,
    Host,
}

/// The lowest and the highest power that a load can draw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PowerRange {
    pub lowest_w: f64,
    pub highest_w: f64,
}

impl SensorSpec {
    /// For a description that has changed with nobody's doing.
    pub const PIN_AVERAGING: &str = "an agent chooses an INA219's `averaging` anew at each start, unless its configuration sets one";

    /// Whether `averaging` sets its windows.
    pub fn is_ina219(&self) -> bool {
        matches!(self.kind.as_str(), "ina219" | "sim:ina219" | "buspirate")
    }

    /// Its gain errors one by one. A stored run may have only their worst case.
    pub fn each_gain_limit(&self) -> Vec<GainLimit> {
        if !self.gain_limits.is_empty() {
            return self.gain_limits.clone();
        }
        let shunt_tolerance = GainLimit::shunt_tolerance_in(self.gain_error);
        if self.is_ina219() && shunt_tolerance > 0.0 {
            return GainLimit::of_ina219(shunt_tolerance);
        }
        vec![GainLimit { cause: GainCause::Sensor, limit: self.gain_error }]
    }

    /// As `in_view`, which a stored run may lack. `None` for a sensor that is not a gauge.
    pub fn gauge_in_view(&self) -> Option<f64> {
        self.in_view.or(match self.kind.as_str() {
            "hwmon" => Some(HWMON_IN_VIEW),
            "nvml" if !self.counter => Some(NVML_IN_VIEW),
            _ => None,
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Device => "device",
            Self::Host => "host",
        })
    }
}

/// The earliest runs were recorded with no kind.
fn first_kind() -> String {
    "ina219".into()
}
