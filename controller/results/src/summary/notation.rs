//! Numbers and settings as people read them.

use serde_json::Value;

use super::Entry;
use crate::metrics::Metric;
use crate::records::Params;

#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Nanoseconds,
    Watts,
    Joules,
    PerSecond,
    Percent,
    Share,
    /// Hundredths, as BLEU is quoted.
    Points,
    Streams,
    Tops,
    TopsPerWatt,
    /// A latency, a rate or a number of streams, as the cell's scenario has it.
    Score,
}

/// A key's value without JSON's quotes. `None` for null.
pub fn plain(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(items.iter().filter_map(plain).collect::<Vec<_>>().join(",")),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|real| real.to_string()),
        other => Some(other.to_string()),
    }
}

/// Those of these keys that have a value, such as `clock = std, batch = 4`.
pub fn settings(keys: &[String], params: &Params) -> String {
    let pair = |key: &String| Some(format!("{key} = {}", plain(params.get(key)?)?));
    keys.iter().filter_map(pair).collect::<Vec<_>>().join(", ")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A peak search's load, such as `420/s` or `8 streams`.
pub fn load(load: f64, streams: bool) -> String {
    format!(
        "{load}{}",
        Scale::new(if streams { Unit::Streams } else { Unit::PerSecond }, load).symbol
    )
}

/// A time in nanoseconds, such as `2.43 ms`.
pub fn time(nanos: f64) -> String {
    let scale = Scale::new(Unit::Nanoseconds, nanos);
    format!("{:.*}{}", decimals(nanos / scale.size, 3), nanos / scale.size, scale.symbol)
}

pub(crate) fn written(value: f64, metric: Metric, unit: Unit) -> Entry {
    // A difference near zero is written on the scale of its bounds.
    let reach = metric.bound_high.filter(|_| matches!(unit, Unit::Joules));
    let magnitude = value.abs().max(reach.unwrap_or_default() / 10.0);
    let Scale { size, symbol } = Scale::new(unit, magnitude);
    let whole = matches!(unit, Unit::Streams) && metric.low == metric.high;
    let places = match unit {
        _ if whole => 0,
        Unit::Share | Unit::Points => decimals(magnitude / size, 3).min(1),
        _ => decimals(magnitude / size, 3),
    };
    let number = |value: f64| {
        let text = format!("{:.places$}", value / size);
        // What rounds to nothing has no sign.
        if text.contains(|digit| ('1'..='9').contains(&digit)) {
            text
        } else {
            text.replace('-', "")
        }
    };
    // Rounded outwards, so that what is printed claims no more than is known.
    let step = size / 10_f64.powi(places as i32);
    let up = |value: f64| number((value / step - 1e-9).ceil() * step);
    let down = |value: f64| number((value / step + 1e-9).floor() * step);
    let mut spread = Vec::new();
    match (metric.low.zip(metric.high), unit) {
        (Some((low, high)), Unit::Share | Unit::Points) => {
            spread.push(format!("({} to {}, n = {})", number(low), number(high), metric.n));
        }
        (Some((low, high)), _) => spread.push(format!("± {}", up((high - low) / 2.0))),
        (None, _) => {}
    }
    if let Some(low) = metric.bound_low {
        spread.push(format!("[{}, {}]", down(low), metric.bound_high.map_or("∞".into(), up)));
    }
    Entry { figure: format!("{}{symbol}", number(value)), spread: spread.join(" ") }
}

pub(crate) struct Scale {
    pub size: f64,
    pub symbol: &'static str,
}

impl Scale {
    /// The largest multiple of the unit that `value` reaches.
    pub fn new(unit: Unit, value: f64) -> Self {
        let multiples: &[(f64, &str)] = match unit {
            Unit::Nanoseconds => &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")],
            Unit::Joules => &[(1e-6, " µJ"), (1e-3, " mJ"), (1.0, " J")],
            Unit::Tops => &[(1e-3, " GOPS"), (1.0, " TOPS")],
            Unit::TopsPerWatt => &[(1e-3, " GOPS/W"), (1.0, " TOPS/W")],
            Unit::Watts => &[(1e-6, " µW"), (1e-3, " mW"), (1.0, " W")],
            Unit::PerSecond | Unit::Score => &[(1.0, "/s")],
            Unit::Streams if value == 1.0 => &[(1.0, " stream")],
            Unit::Streams => &[(1.0, " streams")],
            Unit::Percent => &[(1.0, "%")],
            Unit::Share => &[(0.01, "%")],
            Unit::Points => &[(0.01, "")],
        };
        // A stick's idle and busy powers lie on either side of a watt, and read best in one unit.
        let value = if matches!(unit, Unit::Watts) { value * 10.0 } else { value };
        let reached = multiples.iter().rfind(|(size, _)| value.abs() >= *size);
        let (size, symbol) = *reached.unwrap_or(&multiples[0]);
        Self { size, symbol }
    }

    /// For an axis, such as `latency (ms)`.
    pub fn title(&self, quantity: &str) -> String {
        format!("{quantity} ({})", self.symbol.trim())
    }
}

/// The decimals that show `value` to `digits` significant digits.
pub(super) fn decimals(value: f64, digits: i32) -> usize {
    // 0.9996 is about to be rounded up to 1.00.
    let magnitude = (value.abs() * 1.0005).log10().floor().max(-1.0) as i32;
    (digits - 1 - magnitude).max(0) as usize
}

#[test]
fn an_interval_is_never_rounded_to_less_than_it_is() {
    let spread = |half: f64| {
        let metric =
            Metric { low: Some(1.05 - half), high: Some(1.05 + half), ..Metric::default() };
        written(1.05, metric, Unit::Watts).spread
    };
    assert_eq!([0.001, 0.02, 0.021, 0.0].map(spread), ["± 0.01", "± 0.02", "± 0.03", "± 0.00"]);
}
