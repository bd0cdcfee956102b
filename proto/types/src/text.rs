//! Turns users' files into text, parses TOML with helpful errors, and suggests corrections.

use std::fmt;
use std::path::Path;

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Fault;

/// A word is suggested if its Jaro-Winkler similarity (0 to 1) to the typed word exceeds this.
const MIN_SIMILARITY: f64 = 0.85;

/// Reads the file at `path` as text. `help` is the advice for a file that cannot be opened.
pub fn read(path: &Path, help: &str) -> Result<String, Fault> {
    let bytes = crate::files::read(path).map_err(|error| {
        Fault::with_cause(format!("cannot read {}", path.display()), &error, help)
    })?;
    decode(path, &bytes)
}

/// Decodes UTF-8, or UTF-16 if a byte order mark says so, and drops the mark. Errors name `path`.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<String, Fault> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // A zero byte is an error too: UTF-16 with no byte order mark would otherwise pass as UTF-8.
    let first_error =
        text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER));
    let Some(position) = first_error else { return Ok(text.into_owned()) };
    let line = text[..position].split('\n').count();
    Err(Fault::new(format!("{}:{line}: this is not UTF-8", path.display()), "save it as UTF-8"))
}

/// Like [`decode`], but replaces invalid bytes. One bad byte must not spoil a whole log file.
pub fn decode_lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Returns each line with its number, from 1. A carriage return alone ends a line too.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
}

/// Parses `text`, the content of the TOML file at `path`. See [`toml_fault`] for the errors.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Fault> {
    toml::from_str(text).map_err(|error| toml_fault(path, text, &error))
}

/// Explains a TOML error: gives its line, and for an unknown key suggests the most similar one.
pub fn toml_fault(path: &Path, text: &str, error: &toml::de::Error) -> Fault {
    let start = error.span().map_or(0, |span| span.start);
    let line_index = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(line_index).unwrap_or_default().trim();
    let place = format!("{}:{}", path.display(), line_index + 1);
    // serde's message has the form: unknown field `a`, expected one of `b`, `c`
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    if let Some(key) = quoted.next()
        && error.message().starts_with("unknown field")
    {
        return Fault::new(format!("{place}: unknown key `{key}`"), suggest(key, quoted));
    }
    let help = advice_on_unusual_character(line).unwrap_or_else(|| {
        format!("correct the line `{line}`; docs/configuration.md and docs/study-keys.md describe the keys")
    });
    Fault::new(format!("{place}: {}", error.message().trim()), help)
}

/// Returns advice if `line` has an invisible character, or one that only looks like a plain space
/// or quote. Text that is pasted from a web page often has such characters.
pub fn advice_on_unusual_character(line: &str) -> Option<String> {
    const ZERO_WIDTH_SPACE: char = '\u{200b}';
    let character = line.trim_end_matches('\r').chars().find(|&c| {
        let is_unusual_space = c.is_whitespace() && !matches!(c, ' ' | '\t');
        is_unusual_space || matches!(c, ZERO_WIDTH_SPACE | '“' | '”' | '‘' | '’')
    })?;
    Some(match character {
        '\r' => "save the file with Unix or Windows line endings".into(),
        c => format!(
            "the line has the character U+{:04X}: retype its spaces and quotes",
            u32::from(c)
        ),
    })
}

/// Advice for someone who typed `word` where one of `known` was needed.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    if known.is_empty() {
        return "there are no choices available".into();
    }
    let choices = format!("the choices are `{}`", known.join("`, `"));
    let word = word.to_lowercase();
    let scored = known.iter().map(|name| (name, strsim::jaro_winkler(&word, &name.to_lowercase())));
    match scored.max_by(|(_, a), (_, b)| a.total_cmp(b)) {
        Some((name, similarity)) if similarity > MIN_SIMILARITY => {
            format!("did you mean `{name}`? ({choices})")
        }
        _ => choices,
    }
}

/// Rounds `value` to `digits` significant digits.
pub fn round_to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// Deserializes a list of names. A single name is accepted as a list of one.
pub fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name in quotes, or a list of them")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Names::deserialize(input)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}

/// Implements serde for a type, which is stored as its `Display` text and read with `FromStr`.
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                output.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $crate::text::string_or_number(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

/// Deserializes a string. A bare number becomes text too, so `FromStr` can say it lacks a unit.
pub(crate) fn string_or_number<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    struct Scalar;
    impl Visitor<'_> for Scalar {
        type Value = String;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a text in quotes")
        }
        fn visit_str<E>(self, text: &str) -> Result<String, E> {
            Ok(text.into())
        }
        fn visit_i64<E>(self, number: i64) -> Result<String, E> {
            Ok(number.to_string())
        }
        fn visit_f64<E>(self, number: f64) -> Result<String, E> {
            Ok(number.to_string())
        }
    }
    // Unless asked for a string, the crate `csv` would read a hash such as 123e45… as a number.
    input.deserialize_str(Scalar)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Ohms;

    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Sensor {
        address: u8,
        shunt: Ohms,
    }

    fn parse(text: &str) -> Result<Sensor, Fault> {
        parse_toml(Path::new("a.toml"), text)
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let want = Sensor { address: 64, shunt: Ohms(0.1) };
        assert_eq!(parse("\u{feff}address = 0x40\r\nshunt = \"0.1 ohm\"\r\n"), Ok(want));
    }

    #[test]
    fn errors_name_the_line_and_give_advice() {
        let cases = [
            ("shunt = '1 ohm'\nadress = 1", "a.toml:2: unknown key `adress`", "mean `address`"),
            ("address = 1\n\nshunt = 0.1", "a.toml:3: `0.1` is not a number with", "shunt = 0.1"),
            ("address = \n", "a.toml:1: ", "address ="),
            ("address =\u{a0}1", "a.toml:1: ", "U+00A0"),
            ("shunt = “1 ohm”", "a.toml:1: ", "U+201C"),
            ("address = 1\rshunt = '1 ohm'", "a.toml:1: ", "line endings"),
        ];
        for (text, message, help) in cases {
            let fault = parse(text).unwrap_err();
            assert!(fault.message.starts_with(message), "{fault:?}");
            assert!(fault.help.contains(help), "{fault:?}");
        }
    }
}
