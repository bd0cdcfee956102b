//! What the numbers on a line of text stand for.

use serde::Deserialize;
use wattrig_proto::v1;
use wattrig_types::text::one_of;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quantity {
    Time,
    Voltage,
    Current,
    Power,
}

use Quantity::{Current, Power, Time, Voltage};

pub(super) const SKIP: &str = "skip";
const NAMES: [(&str, Quantity, f64); 12] = [
    ("time_s", Time, 1.0),
    ("time_ms", Time, 1e-3),
    ("time_us", Time, 1e-6),
    ("time_ns", Time, 1e-9),
    ("voltage_v", Voltage, 1.0),
    ("voltage_mv", Voltage, 1e-3),
    ("current_a", Current, 1.0),
    ("current_ma", Current, 1e-3),
    ("current_ua", Current, 1e-6),
    ("power_w", Power, 1.0),
    ("power_mw", Power, 1e-3),
    ("power_uw", Power, 1e-6),
];

/// Each column's quantity and unit, or `None` to skip it. They hold a time, and give a power.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Columns(Vec<Option<(Quantity, f64)>>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub seconds: f64,
    /// Without its times.
    pub value: v1::Reading,
}

impl Columns {
    pub fn knows(name: &str) -> bool {
        NAMES.iter().any(|(known, ..)| known.eq_ignore_ascii_case(name))
    }

    /// The unit of the time column, in seconds.
    pub fn tick(&self) -> f64 {
        let time = self.0.iter().flatten().find(|(quantity, _)| *quantity == Time);
        time.map_or(1.0, |(_, unit)| *unit)
    }

    /// `None` unless every column has its field, and they give a time and a power.
    pub fn read<'a>(&self, fields: impl IntoIterator<Item = &'a str>) -> Option<Line> {
        let mut fields = fields.into_iter();
        let mut values = [None; 4];
        for column in &self.0 {
            if let (Some((quantity, unit)), field @ [_, ..]) = (column, fields.next()?.as_bytes()) {
                let number: f64 = str::from_utf8(field).ok()?.parse().ok()?;
                values[*quantity as usize] = Some(number.is_finite().then_some(number * unit)?);
            }
        }
        let [seconds, volts, amps, watts] = values;
        let whole = fields.next().is_none() && (watts.is_some() || volts.and(amps).is_some());
        let (volts, amps) = (volts.unwrap_or_default(), amps.unwrap_or_default());
        let value = v1::Reading { volts, amps, watts, ..v1::Reading::default() };
        (whole && (volts * amps).is_finite()).then_some(Line { seconds: seconds?, value })
    }
}

impl TryFrom<Vec<String>> for Columns {
    type Error = String;
    fn try_from(names: Vec<String>) -> Result<Self, String> {
        let column =
            |name: &String| match NAMES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))
            {
                Some(&(_, quantity, unit)) => Ok(Some((quantity, unit))),
                None if name == SKIP => Ok(None),
                None => {
                    let known = NAMES.iter().map(|(known, ..)| *known).chain([SKIP]);
                    Err(format!("`{name}` is no column: {}", one_of(name, known)))
                }
            };
        let columns = names.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        let count = |wanted| columns.iter().flatten().filter(|(is, _)| *is == wanted).count();
        match [Time, Voltage, Current, Power].map(count) {
            [1, 0 | 1, 0 | 1, 1] | [1, 1, 1, 0] => Ok(Self(columns)),
            _ => Err("the columns need one time, such as time_ms, and one power, such as \
                      power_mw, or one voltage and one current, such as voltage_v and current_ma"
                .into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(names: &str) -> Result<Columns, String> {
        names.split(' ').map(String::from).collect::<Vec<_>>().try_into()
    }

    #[test]
    fn fields_are_scaled_by_their_columns_and_anything_else_is_refused() {
        let columns = columns("time_ms skip voltage_mv current_mA").unwrap();
        let Line { seconds, value } = columns.read("1500,ok,5000,-250".split(',')).unwrap();
        assert_eq!((seconds, value.volts, value.amps, value.watts), (1.5, 5.0, -0.25, None));
        for bad in ["1,ok,5000", "1,ok,5000,250,7", "1,ok,5000,nan", "1,ok,,250", "1,ok,5V,250"] {
            assert_eq!(columns.read(bad.split(',')), None, "{bad}");
        }
    }

    #[test]
    fn columns_must_give_a_time_and_a_power() {
        for bad in ["power_w", "time_s current_a", "time_s time_ms power_w", "time_s watts"] {
            assert!(columns(bad).is_err(), "{bad}");
        }
    }
}
