//! A linear scale with round ticks.

use std::ops::Range;

pub(super) struct Axis {
    values: Range<f64>,
    pixels: Range<f64>,
    step: f64,
    /// What a value is divided by, to be one of `values`.
    unit: f64,
}

impl Axis {
    pub fn new(values: Range<f64>, pixels: Range<f64>, ticks: f64) -> Self {
        let width = (values.end - values.start).max(1e-9);
        let decade = 10_f64.powf((width / ticks).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * decade);
        let step = steps.into_iter().find(|step| width / step <= ticks).unwrap_or(10.0 * decade);
        Self { values: values.start..values.start + width, pixels, step, unit: 1.0 }
    }

    /// From zero, or below if the values go there, to a round number above them.
    pub fn from_zero(values: impl Iterator<Item = f64>, pixels: Range<f64>, ticks: f64) -> Self {
        let (least, most) = values.fold((0_f64, 0_f64), |(low, high), v| (low.min(v), high.max(v)));
        Self::around(least..most * 1.05, pixels, ticks)
    }

    /// From a round number below the values to one above them.
    pub fn around(values: Range<f64>, pixels: Range<f64>, ticks: f64) -> Self {
        let least_width = values.start.abs().max(1e-6) * 1e-3;
        let axis =
            Self::new(values.start..values.end.max(values.start + least_width), pixels, ticks);
        let round = |value: f64, way: fn(f64) -> f64| way(value / axis.step) * axis.step;
        Self {
            values: round(axis.values.start + axis.step * 1e-6, f64::floor)
                ..round(axis.values.end - axis.step * 1e-6, f64::ceil),
            ..axis
        }
    }

    /// Its ticks stay as they are, and it takes values that are `unit` times theirs.
    pub fn in_units_of(self, unit: f64) -> Self {
        Self { unit, ..self }
    }

    /// To a tenth of a pixel, which keeps the page small.
    pub fn pixel(&self, value: f64) -> f64 {
        (self.exact(value) * 10.0).round() / 10.0
    }

    /// Fine enough to zoom in on.
    pub fn fine(&self, value: f64) -> f64 {
        (self.exact(value) * 1e4).round() / 1e4
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.values.start..=self.values.end).contains(&(value / self.unit))
    }

    /// At the axis's end, for a value beyond it.
    pub fn clamped(&self, value: f64) -> f64 {
        self.pixel(value.clamp(self.values.start * self.unit, self.values.end * self.unit))
    }

    pub fn middle(&self) -> f64 {
        self.pixels.start.midpoint(self.pixels.end)
    }

    /// The length of a range on the page, but enough to be seen.
    pub fn length(&self, range: &Range<f64>) -> f64 {
        (((self.pixel(range.end) - self.pixel(range.start)) * 10.0).round() / 10.0).max(0.5)
    }

    fn exact(&self, value: f64) -> f64 {
        let share = (value / self.unit - self.values.start) / (self.values.end - self.values.start);
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// Each tick's place and label.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let places = (-self.step.log10().floor()).max(0.0) as usize;
        let first = (self.values.start / self.step - 1e-9).ceil() as i64;
        let last = (self.values.end / self.step + 1e-9).floor() as i64;
        (first..=last).map(move |count| {
            let value = count as f64 * self.step;
            (self.pixel(value * self.unit), format!("{value:.places$}").replace('-', "−"))
        })
    }
}
