//! Parses the keys `image_size`, `mean` and `std`. A model's input is `(pixel - mean) / std`.
//! Each `Err` is a text that tells the user what value to give.

use super::values::number;
use crate::steps::three_channels;

const MAX_SIDE_PIXELS: usize = 16_384;
const PIXEL_RANGE_HELP: &str = "give a number from 0 to 255";

pub(super) fn colour_means(text: &str) -> Result<[f64; 3], String> {
    let means = parse_any_rgb(text)?;
    // A mean of 0 is the same on every scale, so it needs no check.
    means.into_iter().filter(|&mean| mean != 0.0).try_for_each(check_pixel_range)?;
    Ok(means)
}

pub(super) fn colour_deviations(text: &str) -> Result<[f64; 3], String> {
    let deviations = parse_any_rgb(text)?;
    deviations.into_iter().try_for_each(check_pixel_range)?;
    Ok(deviations)
}

/// Parses a `mean` or a `std` for red, green and blue, and does not check the numbers' range.
pub(super) fn parse_any_rgb(text: &str) -> Result<[f64; 3], String> {
    let words = text.trim_matches(['[', ']', '(', ')']).split(',');
    let numbers: Result<Vec<f64>, _> = words.map(|word| word.trim().parse()).collect();
    let numbers = numbers.map_err(|_| PIXEL_RANGE_HELP)?;
    three_channels(&numbers).ok_or("give one number, or three for red, green and blue".into())
}

/// Returns the width and the height. A single number gives both.
pub(super) fn image_size(text: &str) -> Result<[usize; 2], String> {
    let text = text.trim_matches(['[', ']']);
    let (width, height) = text.split_once(['x', 'X', ',']).unwrap_or((text, text));
    Ok([image_side(width)?, image_side(height)?])
}

fn image_side(text: &str) -> Result<usize, String> {
    number(text.trim(), 1..=MAX_SIDE_PIXELS).map_err(|help| help + ", or a size like 640x480")
}

/// Refuses a number below 1, which was probably meant for pixel values from 0 to 1, as in
/// torchvision. wattrig would apply it to values from 0 to 255, and nobody would notice.
fn check_pixel_range(number: f64) -> Result<(), String> {
    match number {
        1.0..=255.0 => Ok(()),
        0.0..1.0 => Err("pixels are from 0 to 255: multiply values on a 0-1 scale by 255".into()),
        _ => Err(PIXEL_RANGE_HELP.into()),
    }
}
