//! Reads a time and a power from a line of text, given the names of its columns, such as `time_ms`
//! and `power_w`. The `serial` and `replay` sensors both read such lines.

use serde::Deserialize;
use wattrig_proto::v1;
use wattrig_types::text::suggest;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quantity {
    Time,
    Voltage,
    Current,
    Power,
}

use Quantity::{Current, Power, Time, Voltage};

#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    name: &'static str,
    quantity: Quantity,
    unit: f64, // Multiplying by this gives seconds, volts, amperes or watts.
}

/// The name of a column that is ignored.
pub(super) const SKIP: &str = "skip";
const KNOWN_COLUMNS: [Column; 12] = [
    Column { name: "time_s", quantity: Time, unit: 1.0 },
    Column { name: "time_ms", quantity: Time, unit: 1e-3 },
    Column { name: "time_us", quantity: Time, unit: 1e-6 },
    Column { name: "time_ns", quantity: Time, unit: 1e-9 },
    Column { name: "voltage_v", quantity: Voltage, unit: 1.0 },
    Column { name: "voltage_mv", quantity: Voltage, unit: 1e-3 },
    Column { name: "current_a", quantity: Current, unit: 1.0 },
    Column { name: "current_ma", quantity: Current, unit: 1e-3 },
    Column { name: "current_ua", quantity: Current, unit: 1e-6 },
    Column { name: "power_w", quantity: Power, unit: 1.0 },
    Column { name: "power_mw", quantity: Power, unit: 1e-3 },
    Column { name: "power_uw", quantity: Power, unit: 1e-6 },
];

/// The columns of a line, with `None` for each one that is skipped. They always include a time,
/// and either a power or both a voltage and a current.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Columns(Vec<Option<Column>>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ParsedLine {
    /// The timestamp in the line of text, on the clock of whatever wrote the line.
    pub seconds: f64,
    /// Only what the line gives. A missing power is `None`, and all other missing fields are 0.
    pub value: v1::Reading,
}

impl Columns {
    pub fn time_unit_seconds(&self) -> f64 {
        let time = self.0.iter().flatten().find(|column| column.quantity == Time);
        time.map_or(1.0, |column| column.unit)
    }

    /// Returns `None` unless there is one field for each column, and the fields give a finite time
    /// and power. An empty field is allowed only if the time and the power are known without it.
    pub fn read<'a>(&self, fields: impl IntoIterator<Item = &'a str>) -> Option<ParsedLine> {
        let mut fields = fields.into_iter();
        let mut by_quantity = [None; 4];
        for column in &self.0 {
            let field = fields.next()?;
            if let Some(column) = column
                && !field.is_empty()
            {
                let number = field.parse::<f64>().ok().filter(|number| number.is_finite())?;
                by_quantity[column.quantity as usize] = Some(number * column.unit);
            }
        }
        let [seconds, volts, amps, watts] = by_quantity;
        let has_power = watts.is_some() || (volts.is_some() && amps.is_some());
        let volts = volts.unwrap_or_default();
        let amps = amps.unwrap_or_default();
        if fields.next().is_some() || !has_power || !(volts * amps).is_finite() {
            return None;
        }
        let value = v1::Reading { volts, amps, watts, ..v1::Reading::default() };
        Some(ParsedLine { seconds: seconds?, value })
    }
}

impl TryFrom<Vec<String>> for Columns {
    type Error = String;
    fn try_from(names: Vec<String>) -> Result<Self, String> {
        let mut columns = Self(Vec::new());
        for name in &names {
            let column = known_column_named(name);
            if column.is_none() && name != SKIP {
                let known = KNOWN_COLUMNS.iter().map(|column| column.name).chain([SKIP]);
                return Err(format!("`{name}` is not a known column: {}", suggest(name, known)));
            }
            columns.0.push(column);
        }
        let quantities = Vec::from_iter(columns.0.iter().flatten().map(|column| column.quantity));
        let counts = [Time, Voltage, Current, Power]
            .map(|wanted| quantities.iter().filter(|quantity| **quantity == wanted).count());
        match counts {
            [1, 0 | 1, 0 | 1, 1] | [1, 1, 1, 0] => Ok(columns), // A power, or its two factors.
            _ => Err("the columns need exactly one time (such as time_ms), and either one power \
                      (power_mw), or one voltage and one current (voltage_v and current_ma)"
                .into()),
        }
    }
}

pub(super) fn known_column_named(name: &str) -> Option<Column> {
    KNOWN_COLUMNS.into_iter().find(|column| column.name.eq_ignore_ascii_case(name))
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
        let ParsedLine { seconds, value } = columns.read("1500,ok,5000,-250".split(',')).unwrap();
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
