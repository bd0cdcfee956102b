//! Numbers and their units, as people read them.

use std::fmt;

use wattrig_types::text::to_digits;

use crate::metrics::{Metric, MetricName, Unit};

/// An uncertainty over this share of its figure is written in the figure's unit, not in percent.
const MAX_RELATIVE: f64 = 0.5;

#[derive(Default)]
pub struct MetricText {
    pub value: String,
    /// Its uncertainty, or its interval.
    pub spread: String,
}

impl fmt::Display for MetricText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.value, self.spread).trim_end())
    }
}

/// Writes an accuracy with its label, such as `top-1 82.4%`.
pub(crate) fn labelled_score(name: MetricName, metric: Metric) -> String {
    let spec = name.spec();
    let value = metric.value.unwrap_or_default();
    format!("{} {}", spec.label, format_metric(value, metric, spec.unit).value)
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

/// A figure with its uncertainty, or else with its interval.
pub fn format_metric(value: f64, metric: Metric, unit: Unit) -> MetricText {
    let format = Format::new(value, metric, unit);
    let spread = match (metric.uncertainty, metric.low.zip(metric.high), unit) {
        (Some(0.0), ..) => String::new(),
        (Some(half), ..) if half < MAX_RELATIVE * value.abs() => {
            let percent = to_digits(100.0 * half / value.abs(), 2);
            format!("± {percent:.*}%", decimals(percent, 2))
        }
        (Some(half), ..) => format!("± {}{}", format.rounded_up(half), format.scale.symbol),
        (_, Some((low, high)), Unit::Share | Unit::Points) => {
            format!("({} to {}, n = {})", format.number(low), format.number(high), metric.n)
        }
        (_, Some((low, high)), _) => format!("± {}", format.rounded_up((high - low) / 2.0)),
        _ => String::new(),
    };
    MetricText { value: format!("{}{}", format.number(value), format.scale.symbol), spread }
}

/// A figure's worst case, such as `1.85 to 2.31 W`.
pub fn bounds(metric: Metric, unit: Unit) -> String {
    range(metric, metric.bound_low, metric.bound_high, unit)
}

/// The same for the interval over its runs.
pub fn interval_of_runs(metric: Metric, unit: Unit) -> String {
    range(metric, metric.low, metric.high, unit)
}

fn range(metric: Metric, low: Option<f64>, high: Option<f64>, unit: Unit) -> String {
    let Some((value, low)) = metric.value.zip(low) else { return "-".into() };
    let format = Format::new(value, metric, unit);
    let high = high.map_or("∞".into(), |high| format.rounded_up(high));
    format!("{} to {high}{}", format.rounded_down(low), format.scale.symbol)
}

/// How a figure and the numbers beside it are written.
struct Format {
    scale: Scale,
    places: usize,
}

impl Format {
    fn new(value: f64, metric: Metric, unit: Unit) -> Self {
        // A difference near zero is written on the scale of its uncertainty.
        let half = metric.uncertainty.unwrap_or_default();
        let magnitude = value.abs().max(half);
        let scale = Scale::new(unit, magnitude);
        let usual = decimals(magnitude / scale.size, 3);
        // A figure must not be rounded by more than its uncertainty.
        let is_finer = half > 0.0 && half / scale.size < 10_f64.powi(-(usual as i32));
        let places = match unit {
            Unit::Streams if metric.low == metric.high => 0,
            Unit::Share | Unit::Points => usual.min(1),
            _ => usual + usize::from(is_finer),
        };
        Self { scale, places }
    }

    fn number(&self, value: f64) -> String {
        let text = format!("{:.*}", self.places, value / self.scale.size);
        // What rounds to nothing has no sign.
        if text.contains(|digit| ('1'..='9').contains(&digit)) {
            text
        } else {
            text.replace('-', "")
        }
    }

    /// The ends of a range are rounded outwards, so that they claim no more than is known.
    fn rounded_up(&self, value: f64) -> String {
        self.number((value / self.step() - 1e-9).ceil() * self.step())
    }

    fn rounded_down(&self, value: f64) -> String {
        self.number((value / self.step() + 1e-9).floor() * self.step())
    }

    fn step(&self) -> f64 {
        self.scale.size / 10_f64.powi(self.places as i32)
    }
}

pub struct Scale {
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
            Unit::TokensPerSecond => &[(1.0, " tokens/s")],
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
pub fn decimals(value: f64, digits: i32) -> usize {
    // 0.9996 is about to be rounded up to 1.00.
    let magnitude = (value.abs() * 1.0005).log10().floor().max(-1.0) as i32;
    (digits - 1 - magnitude).max(0) as usize
}

#[test]
fn an_interval_is_never_rounded_to_less_than_it_is() {
    let spread = |half: f64| {
        let metric =
            Metric { low: Some(1.05 - half), high: Some(1.05 + half), ..Metric::default() };
        format_metric(1.05, metric, Unit::Watts).spread
    };
    assert_eq!([0.001, 0.02, 0.021, 0.0].map(spread), ["± 0.01", "± 0.02", "± 0.03", "± 0.00"]);
}

#[test]
fn an_uncertainty_is_a_percentage_of_two_digits_unless_the_figure_is_near_zero() {
    let cases = [
        (1.9, 0.02891, Unit::Watts, "1.90 W ± 1.5%"),
        (1.9, 0.006249, Unit::Watts, "1.900 W ± 0.33%"),
        (1.9, 0.018_99, Unit::Watts, "1.90 W ± 1.0%"),
        (4.48e-3, 0.55e-3, Unit::Joules, "4.48 mJ ± 12%"),
        (0.0, 0.0, Unit::TopsPerWatt, "0.000 GOPS/W"),
        (-2e-6, 41.2e-6, Unit::Joules, "-2.0 µJ ± 41.2 µJ"),
    ];
    for (value, half, unit, want) in cases {
        let metric = Metric { uncertainty: Some(half), ..Metric::single(value) };
        assert_eq!(format_metric(value, metric, unit).to_string(), want);
    }
}
