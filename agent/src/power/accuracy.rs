//! Reads a sensor's errors, in percent, from the agent's file. Assumes values for missing keys.

use std::time::Duration;

use wattrig_types::{Fault, SensorSpec, nanos};

/// The gain error of a sensor for which neither the user nor a datasheet gives one.
const ASSUMED_GAIN_ERROR: f64 = 0.05;
const DEFAULT_SHUNT_TOLERANCE: f64 = 0.01;
pub(super) const MAX_PERCENT: f64 = 50.0;

/// A sensor's worst gain error as a fraction, or `None` if it is not known.
#[derive(Clone, Copy)]
pub(super) struct Accuracy(pub Option<f64>);

impl Accuracy {
    pub fn from_percent(percent: Option<f64>) -> Result<Self, Fault> {
        to_fraction("accuracy_percent", percent, 0.0).map(Self)
    }

    /// Describes a sensor of this accuracy that gives a reading every `period`. `assumes` is a text
    /// for users: a condition that must be true for the stated errors to hold.
    pub fn spec(self, description: String, period: Duration, assumes: Option<&str>) -> SensorSpec {
        let percent = ASSUMED_GAIN_ERROR * 100.0;
        let assumed_error = format!("its error is at most {percent}% (set `accuracy_percent`)");
        let assumptions = [self.0.is_none().then_some(assumed_error), assumes.map(String::from)];
        SensorSpec {
            description,
            period_ns: nanos(period),
            gain_error: self.0.unwrap_or(ASSUMED_GAIN_ERROR),
            assumed: join_assumptions(assumptions),
            ..SensorSpec::default()
        }
    }
}

/// Joins assumptions into one text that can follow the words "assumes that".
pub(super) fn join_assumptions(texts: [Option<String>; 2]) -> Option<String> {
    texts.into_iter().flatten().reduce(|all, next| format!("{all}; and that {next}"))
}

/// Checks the key `shunt_tolerance_percent`, and returns it as a fraction. Its sign is ignored.
pub(super) fn shunt_tolerance(percent: Option<f64>) -> Result<f64, Fault> {
    let given = to_fraction("shunt_tolerance_percent", percent, -MAX_PERCENT)?;
    Ok(given.map_or(DEFAULT_SHUNT_TOLERANCE, f64::abs))
}

/// Checks that `percent` is from `min` to [`MAX_PERCENT`], and returns it as a fraction.
pub fn to_fraction(key: &str, percent: Option<f64>, min: f64) -> Result<Option<f64>, Fault> {
    let Some(percent) = percent else { return Ok(None) };
    if !(min..=MAX_PERCENT).contains(&percent) {
        let help = format!("give a percentage from {min} to {MAX_PERCENT}");
        return Err(Fault::new(format!("`{key}` is {percent}"), help));
    }
    Ok(Some(percent / 100.0))
}
