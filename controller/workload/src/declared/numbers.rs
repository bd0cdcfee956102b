//! The numbers in a model's metadata, on the scale of the keys.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wattrig_types::text::to_digits;

use crate::steps::Steps;

/// A float32 has about so many.
const DIGITS: usize = 7;

/// In JSON, one number or a list of them.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a number, or one for each channel")]
pub(super) enum PerChannel {
    One(f64),
    Each(Vec<f64>),
}

impl PerChannel {
    pub fn colours(&self) -> Result<[f64; 3], String> {
        match self {
            Self::One(all) => Ok([*all; 3]),
            Self::Each(each) => for_each_colour(each)
                .ok_or_else(|| format!("{each:?} is neither one number nor three")),
        }
    }
}

/// A size may be written `224.0`, which serde would not take for a whole number.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    drop_points(&mut value);
    serde_json::from_value(value).map_err(|error| error.to_string())
}

fn drop_points(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_points),
        Value::Object(fields) => fields.values_mut().for_each(drop_points),
        _ => {
            if let Some(whole) = value.as_f64().filter(|&number| f64::from(number as u32) == number)
            {
                *value = (whole as u32).into();
            }
        }
    }
}

pub(super) fn for_each_colour(numbers: &[f64]) -> Option<[f64; 3]> {
    match *numbers {
        [all] => Some([all; 3]),
        [red, green, blue] => Some([red, green, blue]),
        _ => None,
    }
}

/// For `(pixel * factor - mean) / std`.
pub(super) fn scaling(factor: f64, mean: [f64; 3], std: [f64; 3]) -> Result<Steps, String> {
    let [for_mean, for_std] =
        [mean, std].map(|each| each.map(|number| to_digits(number / factor, DIGITS)));
    if !for_mean.iter().all(|mean| mean.is_finite()) || !for_std.iter().all(is_positive) {
        return Err(format!("a mean of {mean:?} and a std of {std:?} scale no pixel"));
    }
    Ok(Steps { mean: Some(for_mean), std: Some(for_std), ..Steps::default() })
}

/// The `crop_share` that keeps `kept` of `resized` pixels. `None` unless that is a crop.
pub(super) fn crop_share(kept: usize, resized: usize) -> Option<f64> {
    let share = kept as f64 / resized as f64;
    // The resized side is found again by dividing, and rounding down.
    let falls_short = ((kept as f64 / share) as usize) < resized;
    as_crop_share(if falls_short { share.next_down() } else { share })
}

/// Over 1 the image would be padded, which wattrig does not do.
pub(super) fn as_crop_share(share: f64) -> Option<f64> {
    (0.1..=1.0).contains(&share).then_some(share)
}

fn is_positive(number: &f64) -> bool {
    number.is_finite() && *number > 0.0
}
