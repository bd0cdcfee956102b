//! A linear scale with round ticks.

use std::ops::Range;

pub(super) struct Axis {
    values: Range<f64>,
    pixels: Range<f64>,
    step: f64,
}

impl Axis {
    pub fn new(values: Range<f64>, pixels: Range<f64>, ticks: f64) -> Self {
        let width = (values.end - values.start).max(1e-9);
        let decade = 10_f64.powf((width / ticks).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * decade);
        let step = steps.into_iter().find(|step| width / step <= ticks).unwrap_or(10.0 * decade);
        Self { values: values.start..values.start + width, pixels, step }
    }

    /// From zero, or below if the values go there, to a round number above them.
    pub fn from_zero(values: impl Iterator<Item = f64>, pixels: Range<f64>, ticks: f64) -> Self {
        let (least, most) = values.fold((0_f64, 0_f64), |(low, high), v| (low.min(v), high.max(v)));
        let axis = Self::new(least..most * 1.05, pixels, ticks);
        let round = |value: f64, way: fn(f64) -> f64| way(value / axis.step) * axis.step;
        Self {
            values: round(axis.values.start, f64::floor)..round(axis.values.end, f64::ceil),
            ..axis
        }
    }

    /// To a tenth of a pixel, which keeps the page small.
    pub fn pixel(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        ((self.pixels.start + share * (self.pixels.end - self.pixels.start)) * 10.0).round() / 10.0
    }

    /// The length of a range on the page, but enough to be seen.
    pub fn length(&self, range: &Range<f64>) -> f64 {
        (((self.pixel(range.end) - self.pixel(range.start)) * 10.0).round() / 10.0).max(0.5)
    }

    /// Each tick's place and label.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let places = (-self.step.log10().floor()).max(0.0) as usize;
        let first = (self.values.start / self.step - 1e-9).ceil() as i64;
        let last = (self.values.end / self.step + 1e-9).floor() as i64;
        (first..=last).map(move |count| {
            let value = count as f64 * self.step;
            (self.pixel(value), format!("{value:.places$}").replace('-', "−"))
        })
    }
}
