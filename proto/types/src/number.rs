//! Parses whole numbers in forms such as `2.0` and `1e3`, and removes thousands separators.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{Error, IntoDeserializer, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

/// At this size and above, an `f64` cannot hold every whole number.
const EXACT_INTEGER_LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Like [`str::parse`], but accepts `2.0` and `1e3` as whole numbers too. `10.000` is refused as a
/// whole number, because many countries write ten thousand in that way.
pub fn parse<T: FromStr>(text: &str) -> Option<T> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    if may_separate_thousands(text, '.') {
        return None;
    }
    exactly_whole(text.parse().ok()?)?.to_string().parse().ok()
}

/// Whether `separator` could separate thousands in `text`, as in `1,250` and `12,000,000`.
pub fn may_separate_thousands(text: &str, separator: char) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    let Some((first, rest)) = unsigned.split_once(separator) else { return false };
    let first_fits = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
    first_fits && rest.split(separator).all(|group| group.len() == 3 && is_digits(group))
}

pub(crate) fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Removes thousands separators: `1,000,000` and `1_000_000` become `1000000`. A comma that cannot
/// be such a separator stays, so that `1,5e9` is later refused as a number.
pub fn without_separators(text: &str) -> String {
    if may_separate_thousands(text, ',') { text.replace(',', "") } else { text.replace('_', "") }
}

fn exactly_whole(real: f64) -> Option<i64> {
    (real.fract() == 0.0 && real.abs() < EXACT_INTEGER_LIMIT).then_some(real as i64)
}

/// A whole number in a settings file or an environment variable, written as `2`, `2.0` or `2e3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Whole<T>(pub T);

impl<T> Whole<T> {
    pub fn get(self) -> T {
        self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(WholeVisitor(PhantomData)).map(Self)
    }
}

struct WholeVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for WholeVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        T::deserialize(number.into_deserializer())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        T::deserialize(number.into_deserializer())
    }

    fn visit_f64<E: Error>(self, real: f64) -> Result<T, E> {
        match exactly_whole(real) {
            Some(number) => self.visit_i64(number),
            None => Err(E::invalid_value(Unexpected::Float(real), &self)),
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        match parse(text.trim()) {
            Some(number) => self.visit_i64(number),
            None => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_may_be_written_as_a_float() {
        let cases =
            [("2", 2), ("2.0", 2), ("2.00", 2), ("1e3", 1000), ("1.5E3", 1500), ("-1.0", -1)];
        for (text, want) in cases {
            assert_eq!(parse::<i64>(text), Some(want), "{text}");
        }
        assert_eq!(parse("18446744073709551615"), Some(u64::MAX));
        assert_eq!(parse("10.000"), Some(10.0));
    }

    #[test]
    fn nothing_is_rounded_or_guessed() {
        for text in
            ["2.5", "1e-1", "true", "inf", "nan", "", "-1.0", "10.000", "9007199254740993.0"]
        {
            assert_eq!(parse::<u64>(text), None, "{text}");
        }
    }

    #[test]
    fn only_thousands_separators_are_dropped() {
        assert_eq!(without_separators("149,497,600"), "149497600");
        assert_eq!(without_separators("1_000"), "1000");
        for text in ["1,5e9", "2,5", "0,500"] {
            assert_eq!(without_separators(text), text);
        }
    }
}
