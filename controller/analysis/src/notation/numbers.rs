//! Formats numbers with their units, uncertainties and intervals.

use std::fmt;

use wattrig_types::text::round_to_digits;

use crate::metrics::{Metric, MetricName, Unit};

/// An uncertainty below this share of its value is shown in percent, a larger one in its unit.
const PERCENT_FORMAT_LIMIT: f64 = 0.5;
/// Without this slack, a floating-point error could move a rounded number's last digit by one.
pub(super) const FLOAT_EPSILON: f64 = 1e-9;

/// A formatted metric, such as `1.90 W` and `± 1.5%`.
#[derive(Default)]
pub struct MetricText {
    pub value: String,
    /// The uncertainty or the interval. It is empty if the metric has neither.
    pub spread: String,
}

impl fmt::Display for MetricText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.value, self.spread).trim_end())
    }
}

/// Writes an accuracy with its label, such as `top-1 82.4%`.
pub(crate) fn format_name_and_score(name: MetricName, metric: Metric) -> String {
    let spec = name.spec();
    let value = metric.value.unwrap_or_default();
    format!("{} {}", spec.label, format_metric(value, metric, spec.unit).value)
}

/// Formats a load: the samples per query, such as `8 streams`, or a query rate, such as `420/s`.
pub fn format_load(load: f64, is_streams: bool) -> String {
    let unit = if is_streams { Unit::Streams } else { Unit::PerSecond };
    format!("{load}{}", Scale::new(unit, load).symbol)
}

/// Formats a time in a suitable unit, such as `2.43 ms`.
pub fn time(nanos: f64) -> String {
    let scale = Scale::new(Unit::Nanoseconds, nanos);
    format!("{:.*}{}", decimals_needed(nanos / scale.size, 3), nanos / scale.size, scale.symbol)
}

/// Formats `value` with `metric`'s uncertainty, or else its 95% interval from `n` runs or samples.
pub fn format_metric(value: f64, metric: Metric, unit: Unit) -> MetricText {
    let format = NumberFormat::new(value, metric, unit);
    let spread = match (metric.uncertainty, metric.low.zip(metric.high), unit) {
        (Some(0.0), ..) => String::new(),
        (Some(margin), ..) if margin < PERCENT_FORMAT_LIMIT * value.abs() => {
            let percent = round_to_digits(100.0 * margin / value.abs(), 2);
            format!("± {percent:.*}%", decimals_needed(percent, 2))
        }
        (Some(margin), ..) => format!("± {}{}", format.rounded_up(margin), format.scale.symbol),
        (_, Some((low, high)), Unit::Share | Unit::Points) => {
            format!("({} to {}, n = {})", format.number(low), format.number(high), metric.n)
        }
        (_, Some((low, high)), _) => format!("± {}", format.rounded_up((high - low) / 2.0)),
        _ => String::new(),
    };
    MetricText { value: format!("{}{}", format.number(value), format.scale.symbol), spread }
}

/// Formats a metric's worst-case bounds, such as `1.85 to 2.31 W`.
pub fn format_bounds(metric: Metric, unit: Unit) -> String {
    range(metric, metric.bound_low, metric.bound_high, unit)
}

/// Formats a metric's 95% interval over the runs of a cell, such as `1.85 to 2.31 W`.
pub fn interval_of_runs(metric: Metric, unit: Unit) -> String {
    range(metric, metric.low, metric.high, unit)
}

fn range(metric: Metric, low: Option<f64>, high: Option<f64>, unit: Unit) -> String {
    let Some((value, low)) = metric.value.zip(low) else { return "-".into() }; // There is no range.
    let format = NumberFormat::new(value, metric, unit);
    let high = high.map_or("∞".into(), |high| format.rounded_up(high));
    format!("{} to {high}{}", format.rounded_down(low), format.scale.symbol)
}

/// The unit and the precision that a value shares with its uncertainty and its bounds.
struct NumberFormat {
    scale: Scale,
    decimals: usize,
}

impl NumberFormat {
    fn new(value: f64, metric: Metric, unit: Unit) -> Self {
        // If the value is smaller than its uncertainty, the uncertainty decides the unit.
        let margin = metric.uncertainty.unwrap_or_default();
        let magnitude = value.abs().max(margin);
        let scale = Scale::new(unit, magnitude);
        let usual_decimals = decimals_needed(magnitude / scale.size, 3);
        // A value must not be rounded by more than its uncertainty.
        let needs_extra_decimal =
            margin > 0.0 && margin / scale.size < 10_f64.powi(-(usual_decimals as i32));
        let decimals = match unit {
            Unit::Streams if metric.low == metric.high => 0,
            Unit::Share | Unit::Points => usual_decimals.min(1),
            _ => usual_decimals + usize::from(needs_extra_decimal),
        };
        Self { scale, decimals }
    }

    fn number(&self, value: f64) -> String {
        let text = format!("{:.*}", self.decimals, value / self.scale.size);
        // A value that rounds to zero has no sign.
        let is_zero = !text.contains(|digit| ('1'..='9').contains(&digit));
        if is_zero { text.replace('-', "") } else { text }
    }

    /// The ends of a range are rounded outwards, so that they claim no more than is known.
    fn rounded_up(&self, value: f64) -> String {
        self.number((value / self.step() - FLOAT_EPSILON).ceil() * self.step())
    }

    fn rounded_down(&self, value: f64) -> String {
        self.number((value / self.step() + FLOAT_EPSILON).floor() * self.step())
    }

    /// Returns the place value of the last digit shown, in stored units: 0.01 for `1.90 W`.
    fn step(&self) -> f64 {
        self.scale.size / 10_f64.powi(self.decimals as i32)
    }
}

/// A multiple of a unit, such as milliseconds.
pub struct Scale {
    /// The size in stored units. A millisecond is 1e6, since times are stored in nanoseconds.
    pub size: f64,
    pub symbol: &'static str,
}

impl Scale {
    /// Returns the largest multiple of `unit` that `value` reaches. `Score` is taken to be a rate:
    /// if MLPerf's score is a latency, for example, the caller must pass `Nanoseconds` instead.
    pub fn new(unit: Unit, value: f64) -> Self {
        // `Share` and `Points` (BLEU) are stored as 0 to 1, and `Percent` as 0 to 100.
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
        // Watts are used from 0.1 W, so that a USB stick's idle and busy powers have the same unit.
        let value = if matches!(unit, Unit::Watts) { value * 10.0 } else { value };
        let largest = multiples.iter().rfind(|(size, _)| value.abs() >= *size);
        let (size, symbol) = *largest.unwrap_or(&multiples[0]);
        Self { size, symbol }
    }

    /// Returns the title of an axis, such as `latency (ms)`.
    pub fn title(&self, quantity: &str) -> String {
        format!("{quantity} ({})", self.symbol.trim())
    }
}

/// Returns the decimals that show `value` to `digits` significant digits, but at most `digits`.
pub fn decimals_needed(value: f64, digits: i32) -> usize {
    // 0.9996 rounds to 1.00, so it needs the same decimals as 1. The factor 1.0005 ensures that.
    let magnitude = (value.abs() * 1.0005).log10().floor().max(-1.0) as i32;
    (digits - 1 - magnitude).max(0) as usize
}

#[test]
fn rounding_never_makes_an_interval_narrower() {
    let spreads = [0.001, 0.02, 0.021, 0.0].map(|margin| {
        let metric =
            Metric { low: Some(1.05 - margin), high: Some(1.05 + margin), ..Metric::default() };
        format_metric(1.05, metric, Unit::Watts).spread
    });
    assert_eq!(spreads, ["± 0.01", "± 0.02", "± 0.03", "± 0.00"]);
}

#[test]
fn an_uncertainty_is_in_percent_to_two_significant_digits_unless_the_value_is_near_zero() {
    let cases = [
        (1.9, 0.02891, Unit::Watts, "1.90 W ± 1.5%"),
        (1.9, 0.006249, Unit::Watts, "1.900 W ± 0.33%"),
        (1.9, 0.018_99, Unit::Watts, "1.90 W ± 1.0%"),
        (4.48e-3, 0.55e-3, Unit::Joules, "4.48 mJ ± 12%"),
        (0.0, 0.0, Unit::TopsPerWatt, "0.000 GOPS/W"),
        (-2e-6, 41.2e-6, Unit::Joules, "-2.0 µJ ± 41.2 µJ"),
    ];
    for (value, margin, unit, want) in cases {
        let metric = Metric { uncertainty: Some(margin), ..Metric::of_one_run(value) };
        assert_eq!(format_metric(value, metric, unit).to_string(), want);
    }
}
