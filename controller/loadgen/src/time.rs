//! Times as the original computes with them, and as JSON holds them.

use std::time::Duration;

/// One division, as in the original. `as_secs_f64` adds two parts, and can differ in the last bit:
/// enough to change the size of Offline's query by a sample.
pub(crate) fn seconds(span: Duration) -> f64 {
    span.as_nanos() as f64 / 1e9
}

/// Truncated to whole nanoseconds.
pub(crate) fn from_seconds(seconds: f64) -> Duration {
    Duration::from_nanos((seconds * 1e9) as u64)
}

pub(crate) mod nanoseconds {
    use serde::Deserialize;

    use super::Duration;

    pub fn serialize<S: serde::Serializer>(span: &Duration, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_u64(span.as_nanos().try_into().map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        u64::deserialize(input).map(Duration::from_nanos)
    }
}
