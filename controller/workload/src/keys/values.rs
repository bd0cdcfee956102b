//! Parses the text of a key's value, as `--set` takes it. An error is the help for the user.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use wattrig_types::number::{self, may_be_grouped};
use wattrig_types::text::one_of;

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
    if !takes_fractions && may_be_grouped(text, '.') {
        return Err(format!("{help}, without the point, which may mark decimals or thousands"));
    }
    Err(help)
}

/// Finds `text` among the names. `single-stream` and `single_stream` both match `SingleStream`.
pub fn choice<T: Copy>(text: &str, choices: &[(impl AsRef<str>, T)]) -> Result<T, String> {
    let bare = |word: &str| word.replace(['-', '_', ' '], "");
    let found =
        choices.iter().find(|(name, _)| bare(name.as_ref()).eq_ignore_ascii_case(&bare(text)));
    found
        .map(|(_, value)| *value)
        .ok_or_else(|| one_of(text, choices.iter().map(|(name, _)| name.as_ref())))
}

/// Serialises a path as text, even if the path is not valid UTF-8.
pub fn lossily<S: Serializer>(path: &Option<PathBuf>, output: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(output)
}
