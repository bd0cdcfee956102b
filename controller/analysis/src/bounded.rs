//! Arithmetic on values with worst-case bounds. The true value always lies between the bounds.

use std::ops::{Add, Mul, Sub};

/// An estimate, with the lowest and the highest that the true value can be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounded {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Bounded {
    /// Replaces the estimate, and moves both bounds by the same amount.
    pub(crate) fn moved_to(self, value: f64) -> Self {
        let shift = value - self.value;
        Self { value, low: self.low + shift, high: self.high + shift }
    }

    pub(crate) fn widened_by(self, on_each_side: f64) -> Self {
        Self { low: self.low - on_each_side, high: self.high + on_each_side, ..self }
    }
}

impl Add for Bounded {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let Self { value, low, high } = self;
        Self { value: value + other.value, low: low + other.low, high: high + other.high }
    }
}

impl Sub for Bounded {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        let Self { value, low, high } = self;
        Self { value: value - other.value, low: low - other.high, high: high - other.low }
    }
}

/// The factor must not be negative.
impl Mul<f64> for Bounded {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { value: self.value * factor, low: self.low * factor, high: self.high * factor }
    }
}

impl std::iter::Sum for Bounded {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
