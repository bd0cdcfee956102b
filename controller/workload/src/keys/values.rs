//! Parses a study key's value, as in `--set KEY=VALUE`. An `Err` tells the user what to write.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use strum::VariantArray;
use wattrig_types::number::{self, may_separate_thousands};
use wattrig_types::text::suggest;

const WORD_SEPARATORS: [char; 3] = ['-', '_', ' '];

/// Parses a number that must be in `range`.
pub fn number<T: FromStr + PartialOrd + Display>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    if let Some(number) = number::parse(text).filter(|number| range.contains(number)) {
        return Ok(number);
    }
    let takes_fractions = "0.5".parse::<T>().is_ok();
    let kind = if takes_fractions { "number" } else { "whole number" };
    let help = format!("give a {kind} from {} to {}", range.start(), range.end());
    if !takes_fractions && may_separate_thousands(text, '.') {
        return Err(format!("{help}, with no `.`, because a `.` could mark decimals or thousands"));
    }
    Err(help)
}

/// Finds `text` among the names. `single-stream` and `single_stream` both match `SingleStream`.
pub fn choice<T: Copy>(text: &str, choices: &[(impl AsRef<str>, T)]) -> Result<T, String> {
    let wanted = text.replace(WORD_SEPARATORS, "");
    for (name, value) in choices {
        if name.as_ref().replace(WORD_SEPARATORS, "").eq_ignore_ascii_case(&wanted) {
            return Ok(*value);
        }
    }
    Err(suggest(text, choices.iter().map(|(name, _)| name.as_ref())))
}

/// Finds the value among `values` that is displayed as `text`, by the rules of [`choice`].
pub fn named<T: Copy + Display>(
    text: &str,
    values: impl IntoIterator<Item = T>,
) -> Result<T, String> {
    choice(text, &Vec::from_iter(values.into_iter().map(|value| (value.to_string(), value))))
}

/// Finds the variant of an enum that is displayed as `text`, by the rules of [`choice`].
pub fn enum_value<T: Copy + Display + VariantArray>(text: &str) -> Result<T, String> {
    named(text, T::VARIANTS.iter().copied())
}

pub fn file_path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("give the name of a file".into()) } else { Ok(text.into()) }
}
