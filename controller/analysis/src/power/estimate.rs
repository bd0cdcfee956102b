//! A power or an energy with both measures of its error: worst-case bounds, and a statistical
//! uncertainty. Arithmetic on an [`Estimate`] updates both.

use std::iter::Sum;
use std::ops::{Add, Mul, Sub};

use crate::bounded::Bounded;
use crate::uncertainty::Uncertain;

#[derive(Clone, Default)]
pub(super) struct Estimate {
    pub bounded: Bounded,
    pub uncertain: Uncertain,
}

impl Add for Estimate {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { bounded: self.bounded + other.bounded, uncertain: self.uncertain + other.uncertain }
    }
}

impl Sub for Estimate {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { bounded: self.bounded - other.bounded, uncertain: self.uncertain - other.uncertain }
    }
}

/// The factor must not be negative.
impl Mul<f64> for Estimate {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { bounded: self.bounded * factor, uncertain: self.uncertain * factor }
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
