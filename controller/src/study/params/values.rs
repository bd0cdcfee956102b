//! The types and parsers of study keys' values. A parser's error text is advice for the user.

use std::time::Duration;

use serde::{Serialize, Serializer};
use wattrig_types::TimeSpan;
use wattrig_types::text::suggest;
use wattrig_workload::keys::values::named;

const MLPERF_PRESET: &str = "mlperf-v6.1"; // As the key `preset`: MLPerf's run lengths and seeds.

/// The key `mode`: what a cell measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Performance,
    Accuracy,
    Both,
    /// A search for the highest query rate, or the most samples per query, with the verdict VALID.
    Peak,
}

/// The key `delivery`: how the samples reach the device's host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Delivery {
    /// The samples are uploaded before the run.
    Preloaded,
    /// Each query carries its samples.
    Inline,
}

pub(super) fn seconds(count: u64) -> TimeSpan {
    TimeSpan(Duration::from_secs(count))
}

pub(super) fn positive_time(text: &str) -> Result<TimeSpan, String> {
    match text.parse()? {
        TimeSpan(Duration::ZERO) => Err("give a time of more than 0".into()),
        time => Ok(time),
    }
}

/// Also accepts 0 and 1, as the settings of MLPerf's LoadGen do.
pub(super) fn boolean(text: &str) -> Result<bool, String> {
    match text {
        "0" => Ok(false),
        "1" => Ok(true),
        _ => named(text, [true, false]),
    }
}

pub(super) fn single_device_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains(',') {
        return Err("name one device, such as tflite".into());
    }
    Ok(text.into())
}

pub(super) fn mlperf_preset(text: &str) -> Result<&'static str, String> {
    if text == MLPERF_PRESET { Ok(MLPERF_PRESET) } else { Err(suggest(text, [MLPERF_PRESET])) }
}

/// Refuses `*`, which means "any model" in LoadGen's conf files.
pub(super) fn mlperf_model_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text == "*" {
        return Err("give a name, such as resnet50".into());
    }
    Ok(text.into())
}

/// Stores a seed as text, because JSON readers round large whole numbers.
pub(super) fn serialize_as_text<S: Serializer>(seed: &u64, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(seed)
}
