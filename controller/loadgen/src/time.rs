//! Converts durations to and from numbers, with the same rounding as MLPerf's LoadGen.

use std::time::Duration;

/// Divides the total nanoseconds, as LoadGen does. `Duration::as_secs_f64` can differ in the last
/// bit, which can change the number of samples in the Offline scenario's query by one.
pub(crate) fn seconds(span: Duration) -> f64 {
    span.as_nanos() as f64 / 1e9
}

/// Truncates to whole nanoseconds.
pub(crate) fn from_seconds(seconds: f64) -> Duration {
    Duration::from_nanos((seconds * 1e9) as u64)
}

/// Saturates at `u64::MAX`.
pub(crate) fn nanos(span: Duration) -> u64 {
    span.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Stores a duration as a number of nanoseconds.
pub(crate) mod as_nanoseconds {
    use serde::Deserialize;

    use super::Duration;

    pub fn serialize<S: serde::Serializer>(span: &Duration, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_u64(span.as_nanos().try_into().map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        u64::deserialize(input).map(Duration::from_nanos)
    }
}
