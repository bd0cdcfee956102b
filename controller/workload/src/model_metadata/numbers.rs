//! Parses the numbers in a model's metadata, and converts them to wattrig's preprocessing steps.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wattrig_types::text::round_to_digits;

use crate::steps::{FLOAT32_DIGITS, PreprocessingSteps, Scaling, three_channels};

/// A JSON value that has one number for all colour channels, or a list of numbers.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a number, or one for each channel")]
pub(super) enum PerChannel {
    Number(f64),
    List(Vec<f64>),
}

impl PerChannel {
    pub fn values(&self) -> Result<[f64; 3], String> {
        match self {
            Self::Number(number) => Ok([*number; 3]),
            Self::List(list) => three_channels(list)
                .ok_or_else(|| format!("{list:?} is neither one number nor three")),
        }
    }
}

/// Parses JSON in which an integer may be written as `224.0`. serde alone would refuse that.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    whole_floats_to_integers(&mut value);
    serde_json::from_value(value).map_err(|error| error.to_string())
}

fn whole_floats_to_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Value::Object(fields) => fields.values_mut().for_each(whole_floats_to_integers),
        _ => match value.as_f64() {
            Some(number) if f64::from(number as u32) == number => *value = (number as u32).into(),
            _ => {}
        },
    }
}

/// Returns the steps that compute `(pixel * factor - mean) / std`, for pixels from 0 to 255.
pub(super) fn mean_std_steps(
    factor: f64,
    mean: [f64; 3],
    std: [f64; 3],
) -> Result<PreprocessingSteps, String> {
    let pixel_mean = mean.map(|mean| round_to_digits(mean / factor, FLOAT32_DIGITS));
    let pixel_std = std.map(|std| round_to_digits(std / factor, FLOAT32_DIGITS));
    let are_finite = pixel_mean.iter().chain(&pixel_std).all(|number| number.is_finite());
    if !are_finite || pixel_std.iter().any(|&std| std <= 0.0) {
        return Err(format!("pixels cannot be scaled with mean {mean:?} and std {std:?}"));
    }
    // `steps()` does not read the `name`.
    Ok(Scaling { name: "the model's", mean: pixel_mean, std: pixel_std }.steps())
}

/// Returns the `crop_share` that keeps `kept` pixels of a side that is `resized` pixels long.
pub(super) fn crop_share_for(kept: usize, resized: usize) -> f64 {
    let share = kept as f64 / resized as f64;
    // Resizing computes `kept / share` and rounds down, so a rounding error could lose one pixel.
    let loses_a_pixel = ((kept as f64 / share) as usize) < resized;
    if loses_a_pixel { share.next_down() } else { share }
}

/// `None` outside the range of the key `crop_share`. Over 1 means padding, which wattrig cannot do.
pub(super) fn checked_crop_share(share: f64) -> Option<f64> {
    (0.1..=1.0).contains(&share).then_some(share)
}
