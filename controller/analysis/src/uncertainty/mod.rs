//! Values with their uncertainty, by the rules of the GUM (the Guide to the Expression of
//! Uncertainty in Measurement, JCGM 100).
//!
//! A value keeps a signed contribution from each independent error (an *input*, in the GUM). So
//! when values are added or subtracted, an error that they share adds up or cancels. Different
//! errors combine as the root of the sum of their squares. An error's *source* is its kind.

mod error_source;
mod sensor;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{Add, Mul, Sub};

pub use error_source::{ErrorSource, SensorClass};
pub use sensor::{MeanReading, SensorErrors};

use crate::statistics::{mean, std_dev, student_t_95};

/// A value with its *budget*: what each error contributes to its uncertainty.
#[derive(Clone, Debug, Default)]
pub struct Uncertain {
    pub value: f64,
    terms: BTreeMap<ErrorId, Term>,
}

/// Identifies one error. Two values whose budgets have an equal `ErrorId` share that error.
///
/// The hash `identity` sets the order in which terms are summed, and so their rounding. Hashing
/// another value, or another type, therefore changes the last digits of the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ErrorId {
    source: ErrorSource,
    identity: u64,
}

#[derive(Clone, Copy, Debug)]
struct Term {
    /// How far the value moves if the error moves by one standard deviation.
    contribution: f64,
    /// How well that standard deviation is known. Infinity means exactly.
    degrees_of_freedom: f64,
}

impl ErrorId {
    /// `identity` distinguishes the error from other errors of the same `source`.
    pub fn new(source: ErrorSource, identity: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        identity.hash(&mut hasher);
        Self { source, identity: hasher.finish() }
    }
}

impl Uncertain {
    pub fn exact(value: f64) -> Self {
        Self { value, terms: BTreeMap::new() }
    }

    /// Adds an error that is uniformly distributed from `-limit` to `limit`.
    pub fn with_limit(self, id: ErrorId, limit: f64) -> Self {
        self.with_deviation(id, limit / 3_f64.sqrt(), f64::INFINITY)
    }

    pub fn with_deviation(mut self, id: ErrorId, deviation: f64, degrees_of_freedom: f64) -> Self {
        let term = self.terms.entry(id).or_insert(Term { contribution: 0.0, degrees_of_freedom });
        term.contribution += deviation;
        self
    }

    /// The GUM's combined standard uncertainty: the standard deviation of the whole error.
    pub fn standard(&self) -> f64 {
        self.variance_from(|_| true).sqrt()
    }

    /// The effective degrees of freedom, by the Welch–Satterthwaite formula, without rounding.
    pub fn degrees_of_freedom(&self) -> f64 {
        let terms = self.terms.values();
        let sum: f64 = terms.map(|term| term.contribution.powi(4) / term.degrees_of_freedom).sum();
        if sum > 0.0 { self.standard().powi(4) / sum } else { f64::INFINITY }
    }

    /// The GUM's expanded uncertainty: half the width of the 95% interval.
    pub fn margin_95(&self) -> f64 {
        student_t_95(self.degrees_of_freedom()) * self.standard()
    }

    /// Each source's share of the variance. The shares add up to 1.
    pub fn shares(&self) -> BTreeMap<ErrorSource, f64> {
        let variance = self.variance_from(|_| true);
        let mut shares = BTreeMap::new();
        for (id, term) in self.terms.iter().filter(|(_, term)| term.contribution != 0.0) {
            *shares.entry(id.source).or_default() += term.contribution.powi(2) / variance;
        }
        shares
    }

    pub fn reciprocal(self) -> Self {
        let value = self.value.recip();
        let derivative = -value.powi(2);
        Self { value, ..self * derivative }
    }

    /// The mean of a metric over repeated runs. Only the error `Sampling` (the power is unknown
    /// between two readings) is made independent in each run, so that it shrinks with repeats. The
    /// standard error of the runs' mean includes it, so only the larger of the two is counted.
    pub fn over_runs(runs: &[&Self]) -> Self {
        let count = runs.len() as f64;
        let mut average = Self::default();
        for (number, run) in runs.iter().enumerate() {
            let run = run.decorrelated(number, |source| source == ErrorSource::Sampling);
            average = average + run * count.recip();
        }
        average.value = mean(runs.iter().map(|run| run.value)).unwrap_or_default();
        let spread = std_dev(runs.iter().map(|run| run.value)).unwrap_or_default();
        let standard_error = spread / count.sqrt();
        let sampling_variance = average.variance_from(|source| source == ErrorSource::Sampling);
        if standard_error.powi(2) <= sampling_variance {
            return average;
        }
        average.terms.retain(|id, _| id.source != ErrorSource::Sampling);
        average.with_deviation(ErrorId::new(ErrorSource::Repeats, ()), standard_error, count - 1.0)
    }

    /// Returns `ln(self / other)`, for one metric in two cells. If the same sensor measured both,
    /// its errors are the same in each, and largely cancel. All other errors are independent.
    pub fn log_ratio_to(&self, other: &Self) -> Self {
        let dividend = self.decorrelated("ours", |source| !source.is_sensor_error());
        let value = (self.value / other.value).ln();
        Self { value, ..dividend * self.value.recip() - other.clone() * other.value.recip() }
    }

    /// A copy whose errors are all independent of the errors of other values.
    pub(crate) fn independent_copy(&self) -> Self {
        self.decorrelated("unrelated", |_| true)
    }

    /// A copy in which the errors of the chosen sources are shared with no other value. `tag` is
    /// hashed with their identities, to make new identities.
    fn decorrelated(&self, tag: impl Hash + Copy, is_chosen: fn(ErrorSource) -> bool) -> Self {
        let terms = self.terms.iter().map(|(&id, &term)| match is_chosen(id.source) {
            true => (ErrorId::new(id.source, (id.identity, tag)), term),
            false => (id, term),
        });
        Self { value: self.value, terms: terms.collect() }
    }

    fn variance_from(&self, is_chosen: impl Fn(ErrorSource) -> bool) -> f64 {
        let terms = self.terms.iter().filter(|(id, _)| is_chosen(id.source));
        terms.map(|(_, term)| term.contribution.powi(2)).sum()
    }
}

impl Add for Uncertain {
    type Output = Self;
    fn add(mut self, other: Self) -> Self {
        self.value += other.value;
        for (id, term) in other.terms {
            self = self.with_deviation(id, term.contribution, term.degrees_of_freedom);
        }
        self
    }
}

impl Sub for Uncertain {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Uncertain {
    type Output = Self;
    fn mul(mut self, factor: f64) -> Self {
        self.value *= factor;
        self.terms.values_mut().for_each(|term| term.contribution *= factor);
        self
    }
}
