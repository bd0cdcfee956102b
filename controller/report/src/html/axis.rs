//! An axis of a plot: a linear scale from values to pixels, with ticks at round numbers.

use std::ops::Range;

/// [`Axis::from_zero`] extends the axis to at least this multiple of the highest value.
pub(super) const HEADROOM_FACTOR: f64 = 1.05;

pub(super) struct Axis {
    values: Range<f64>, // The numbers at the two ends, as the ticks show them.
    pixels: Range<f64>,
    step: f64, // The difference between the numbers of two neighbouring ticks.
    unit: f64, // A value is divided by this to get the number that the axis shows.
}

impl Axis {
    pub fn new(values: Range<f64>, pixels: Range<f64>, max_ticks: f64) -> Self {
        let width = (values.end - values.start).max(1e-9);
        let power_of_ten = 10_f64.powf((width / max_ticks).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power_of_ten);
        let step =
            steps.into_iter().find(|step| width / step <= max_ticks).unwrap_or(10.0 * power_of_ten);
        Self { values: values.start..values.start + width, pixels, step, unit: 1.0 }
    }

    /// Covers zero and all the values. Both ends of the axis are round numbers.
    pub fn from_zero(
        values: impl Iterator<Item = f64>,
        pixels: Range<f64>,
        max_ticks: f64,
    ) -> Self {
        let range =
            values.fold(0_f64..0_f64, |range, value| range.start.min(value)..range.end.max(value));
        Self::covering(range.start..range.end * HEADROOM_FACTOR, pixels, max_ticks)
    }

    /// Covers `values`, and is extended to a round number at each end.
    pub fn covering(values: Range<f64>, pixels: Range<f64>, max_ticks: f64) -> Self {
        let min_width = values.start.abs().max(1e-6) * 1e-3;
        let axis =
            Self::new(values.start..values.end.max(values.start + min_width), pixels, max_ticks);
        // The margin stops a rounding error from adding a whole step.
        let margin = axis.step * 1e-6;
        let start = ((axis.values.start + margin) / axis.step).floor() * axis.step;
        let end = ((axis.values.end - margin) / axis.step).ceil() * axis.step;
        Self { values: start..end, ..axis }
    }

    /// Keeps the ticks, but divides each value by `unit`: with 1000, 2000 is drawn at the tick 2.
    pub fn in_units_of(self, unit: f64) -> Self {
        Self { unit, ..self }
    }

    /// Returns a value's position, rounded to a tenth of a pixel to keep the page small.
    pub fn pixel(&self, value: f64) -> f64 {
        (self.unrounded_pixel(value) * 10.0).round() / 10.0
    }

    /// Returns a value's position with enough digits for a plot that can be zoomed.
    pub fn precise_pixel(&self, value: f64) -> f64 {
        (self.unrounded_pixel(value) * 1e4).round() / 1e4
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.values.start..=self.values.end).contains(&(value / self.unit))
    }

    /// Returns a value's position, or the nearer end of the axis if the value is outside it.
    pub fn clamped_pixel(&self, value: f64) -> f64 {
        self.pixel(value.clamp(self.values.start * self.unit, self.values.end * self.unit))
    }

    pub fn middle_pixel(&self) -> f64 {
        self.pixels.start.midpoint(self.pixels.end)
    }

    /// Returns a range's length in pixels. It is at least half a pixel, so that it can be seen.
    pub fn length(&self, range: &Range<f64>) -> f64 {
        (((self.pixel(range.end) - self.pixel(range.start)) * 10.0).round() / 10.0).max(0.5)
    }

    fn unrounded_pixel(&self, value: f64) -> f64 {
        let share = (value / self.unit - self.values.start) / (self.values.end - self.values.start);
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// Returns each tick's position in pixels, and its label.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let first = (self.values.start / self.step - 1e-9).ceil() as i64;
        let last = (self.values.end / self.step + 1e-9).floor() as i64;
        (first..=last).map(move |multiple| {
            let value = multiple as f64 * self.step;
            (self.pixel(value * self.unit), format!("{value:.decimals$}").replace('-', "−"))
        })
    }
}
