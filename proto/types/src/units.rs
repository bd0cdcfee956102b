//! Quantities, parsed as people write them: `0.1 ohm`, `100 mΩ`, `1.5A`, `4 GiB`, `60 s`.

use std::fmt;
use std::ops::Mul;
use std::str::FromStr;
use std::time::Duration;

use crate::text::serde_as_text;

/// Declares a quantity whose text is a number (zero or more) and a unit. `$units` lists each unit
/// with the factor that converts it to the first unit. `$example` appears in error messages.
macro_rules! quantity {
    ($name:ident, $example:literal, $units:expr) => {
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
        pub struct $name(pub f64);

        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                parse_with_unit(text, &$units).map(Self).ok_or_else(|| parse_error(text, $example))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} {}", self.0, $units[0].0)
            }
        }

        serde_as_text!($name);
    };
}

quantity!(Watts, "2 W", [("W", 1.0), ("mW", 1e-3)]);
quantity!(Joules, "5 mJ", [("J", 1.0), ("mJ", 1e-3)]);
quantity!(Amps, "1.5 A", [("A", 1.0), ("mA", 1e-3)]);
quantity!(Volts, "5.02 V", [("V", 1.0), ("mV", 1e-3)]);
quantity!(Ohms, "0.1 ohm", [("ohm", 1.0), ("mohm", 1e-3)]);

impl Mul<Duration> for Watts {
    type Output = Joules;
    fn mul(self, span: Duration) -> Joules {
        Joules(self.0 * span.as_secs_f64())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

const BYTE_UNITS: [(&str, f64); 7] = [
    ("B", 1.0),
    ("kB", 1e3),
    ("MB", 1e6),
    ("GB", 1e9),
    ("KiB", 1024.0),
    ("MiB", 1_048_576.0),
    ("GiB", 1_073_741_824.0),
];

impl FromStr for ByteSize {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = parse_with_unit(text, &BYTE_UNITS).ok_or_else(|| parse_error(text, "4 GiB"))?;
        Ok(Self(bytes as u64))
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut binary_units = BYTE_UNITS.iter().filter(|(unit, _)| unit.ends_with("iB"));
        match binary_units.rfind(|(_, size)| self.0 as f64 >= *size) {
            Some((unit, size)) => write!(f, "{:.1} {unit}", self.0 as f64 / size),
            None => write!(f, "{} B", self.0),
        }
    }
}

serde_as_text!(ByteSize);

/// A [`Duration`] as people write it: `2.4ms`, `60 s`, `1m 30s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeSpan(pub Duration);

impl FromStr for TimeSpan {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        // A year is longer than any run, and short enough that sums of times cannot overflow.
        const MAX_SPAN: Duration = Duration::from_secs(366 * 24 * 3600);
        // humantime reads `M` as months. It is refused below, with advice that assumes minutes.
        let lowercase = text.trim().to_lowercase();
        let span = humantime::parse_duration(&lowercase).map_err(|_| parse_error(text, "10s"))?;
        if span > MAX_SPAN {
            return Err(format!("`{text}` is longer than a year"));
        }
        let mut units = lowercase.split(|c: char| !c.is_alphabetic());
        if units.any(|unit| unit.starts_with("month") || unit.starts_with('y')) {
            let advice = "write `1m` for a minute, `30d` for 30 days";
            return Err(format!("months and years vary in length: {advice}"));
        }
        if lowercase != text.trim() {
            let seconds = span.as_secs_f64();
            let plural = if seconds == 1.0 { "" } else { "s" };
            let advice = format!("write `{lowercase}` for {seconds} second{plural}");
            return Err(format!("units of time are in lower case: {advice}"));
        }
        Ok(Self(span))
    }
}

impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

serde_as_text!(TimeSpan);

/// Returns the number in `text` times the factor of its unit, or `None` if `text` is not valid.
fn parse_with_unit(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    // The ohm has many spellings, and Unicode has two signs for it. Case matters: mΩ is not MΩ.
    let unit = unit.replace(['\u{3a9}', '\u{2126}'], "ohm").replace("Ohm", "ohm");
    let unit = unit.replace("ohms", "ohm");
    let (_, scale) = units.iter().find(|(name, _)| *name == unit)?;
    let number: f64 = number.trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some(number * scale)
}

fn parse_error(text: &str, example: &str) -> String {
    format!("`{text}` is not a number with a known unit, such as \"{example}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_as_people_write_them() {
        for text in ["0.1 ohm", "0.1Ω", "0.1 \u{2126}", "100 mOhm", "100mΩ", " 1e-1 Ohms "] {
            assert_eq!(text.parse(), Ok(Ohms(0.1)), "{text}");
        }
        assert_eq!("1500 mA".parse(), Ok(Amps(1.5)));
        assert_eq!("1.5 GiB".parse(), Ok(ByteSize(3 << 29)));
        for (text, micros) in [("2.4ms", 2400), ("60 s", 60_000_000), ("1m", 60_000_000)] {
            assert_eq!(text.parse(), Ok(TimeSpan(Duration::from_micros(micros))), "{text}");
        }
    }

    #[test]
    fn text_that_could_be_misread_is_refused() {
        for text in ["0.1", "0,1 ohm", "100 MOhm", "-1 ohm", "inf ohm", "1 A", ""] {
            assert!(text.parse::<Ohms>().unwrap_err().contains("0.1 ohm"), "{text}");
        }
        for text in ["10", "-1s", "500years"] {
            assert!(text.parse::<TimeSpan>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_that_is_easily_mistaken_is_refused_with_the_correct_spelling() {
        let cases = [
            ("1M", "`1m` for 60 seconds"),
            ("90 M", "`90 m` for 5400 seconds"),
            ("1h30M", "`1h30m`"),
            ("500MS", "`500ms` for 0.5 seconds"),
            ("1S", "`1s` for 1 second"),
            ("1month", "`1m`"),
            ("2 months", "`1m`"),
            ("1y", "`1m`"),
            ("0.5 years", "`1m`"),
        ];
        for (text, want) in cases {
            let advice = text.parse::<TimeSpan>().unwrap_err();
            assert!(advice.contains(want), "{text}: {advice}");
        }
        assert_eq!("2 days".parse(), Ok(TimeSpan(Duration::from_secs(172_800))));
    }
}
