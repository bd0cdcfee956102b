use serde::{Deserialize, Serialize};

/// What a sensor's readings are worth: all that the analysis needs to know of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SensorSpec {
    /// The chip and its settings, for people.
    pub description: String,
    pub simulated: bool,
    /// The usual time from one reading to the next.
    pub period_ns: i64,
    /// The worst systematic error, as a share of the power read.
    pub gain_error: f64,
    /// The worst systematic error that does not depend on the current.
    pub offset_error_a: f64,
    /// The top of the range in use.
    pub full_scale_a: f64,
    /// What the lab says that the load can draw while the sensor is not looking.
    pub power_range: Option<PowerRange>,
}

/// The lowest and the highest power that a load can draw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PowerRange {
    pub lowest_w: f64,
    pub highest_w: f64,
}
