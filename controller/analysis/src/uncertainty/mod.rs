//! The uncertainty of a figure, made as the GUM (JCGM 100) says.
//!
//! A figure keeps a signed contribution from each of its inputs. So in a sum or a difference, an
//! error that two figures share adds up or cancels, and independent errors add in quadrature.

mod sensor;
mod source;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{Add, Mul, Sub};

use crate::statistics::{deviation, mean, student};

pub use sensor::{MeanReading, SensorErrors};
pub use source::ErrorSource;
pub use source::SensorClass;

/// A value, and what each input adds to its standard uncertainty.
#[derive(Clone, Debug, Default)]
pub struct Uncertain {
    pub value: f64,
    terms: BTreeMap<Input, Term>,
}

/// One error. Two figures that have the same input have the very same error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    source: ErrorSource,
    identity: u64,
}

#[derive(Clone, Copy, Debug)]
struct Term {
    /// How far the value moves if the input moves by its standard uncertainty.
    contribution: f64,
    degrees_of_freedom: f64,
}

impl Input {
    /// `identity` tells it from the other errors of that source.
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

    /// With an error that is equally likely to move the value by anything within `±limit`.
    pub fn with_limit(self, input: Input, limit: f64) -> Self {
        self.with_deviation(input, limit / 3_f64.sqrt(), f64::INFINITY)
    }

    /// With an error whose standard deviation is known to so many degrees of freedom.
    pub fn with_deviation(mut self, input: Input, deviation: f64, degrees_of_freedom: f64) -> Self {
        let term =
            self.terms.entry(input).or_insert(Term { contribution: 0.0, degrees_of_freedom });
        term.contribution += deviation;
        self
    }

    /// The combined standard uncertainty.
    pub fn standard(&self) -> f64 {
        self.variance_of(|_| true).sqrt()
    }

    /// By the formula of Welch and Satterthwaite. It is not rounded.
    pub fn degrees_of_freedom(&self) -> f64 {
        let terms = self.terms.values();
        let sum: f64 = terms.map(|term| term.contribution.powi(4) / term.degrees_of_freedom).sum();
        if sum > 0.0 { self.standard().powi(4) / sum } else { f64::INFINITY }
    }

    /// Half the width of the 95% interval.
    pub fn expanded(&self) -> f64 {
        student(self.degrees_of_freedom()) * self.standard()
    }

    /// Each source's share of the variance. The shares add up to 1.
    pub fn shares(&self) -> BTreeMap<ErrorSource, f64> {
        let whole = self.variance_of(|_| true);
        let mut shares = BTreeMap::new();
        for (input, term) in self.terms.iter().filter(|(_, term)| term.contribution != 0.0) {
            *shares.entry(input.source).or_default() += term.contribution.powi(2) / whole;
        }
        shares
    }

    pub fn reciprocal(self) -> Self {
        let value = self.value.recip();
        Self { value, ..self * -value.powi(2) }
    }

    /// The mean of a figure over runs. Only the sampling error shrinks with repeats. The spread of
    /// the runs holds that error too, so the larger of the two is counted.
    pub fn over_runs(runs: &[&Self]) -> Self {
        let count = runs.len() as f64;
        let mut whole = Self::default();
        for (number, run) in runs.iter().enumerate() {
            let is_own = |source| source == ErrorSource::Sampling;
            whole = whole + run.made_independent(number, is_own) * count.recip();
        }
        whole.value = mean(runs.iter().map(|run| run.value)).unwrap_or_default();
        let spread = deviation(runs.iter().map(|run| run.value)).unwrap_or_default() / count.sqrt();
        if spread.powi(2) <= whole.variance_of(|source| source == ErrorSource::Sampling) {
            return whole;
        }
        whole.terms.retain(|input, _| input.source != ErrorSource::Sampling);
        whole.with_deviation(Input::new(ErrorSource::Repeats, ()), spread, count - 1.0)
    }

    /// The logarithm of this figure over another cell's. A sensor that measured both has the same
    /// errors in each, which then largely cancel. Every other error is each cell's own.
    pub fn log_ratio_to(&self, other: &Self) -> Self {
        let ours = self.made_independent("ours", |source| !source.is_of_sensor());
        let value = (self.value / other.value).ln();
        Self { value, ..ours * self.value.recip() - other.clone() * other.value.recip() }
    }

    /// The same figure, with no error in common with any other.
    pub(crate) fn unrelated(&self) -> Self {
        self.made_independent("unrelated", |_| true)
    }

    /// With the inputs of the chosen sources renamed, so that no other figure shares them.
    fn made_independent(
        &self,
        name: impl Hash + Copy,
        is_own: impl Fn(ErrorSource) -> bool,
    ) -> Self {
        let terms = self.terms.iter().map(|(&input, &term)| match is_own(input.source) {
            true => (Input::new(input.source, (input.identity, name)), term),
            false => (input, term),
        });
        Self { value: self.value, terms: terms.collect() }
    }

    fn variance_of(&self, counts: impl Fn(ErrorSource) -> bool) -> f64 {
        let terms = self.terms.iter().filter(|(input, _)| counts(input.source));
        terms.map(|(_, term)| term.contribution.powi(2)).sum()
    }
}

impl Add for Uncertain {
    type Output = Self;
    fn add(mut self, other: Self) -> Self {
        self.value += other.value;
        for (input, term) in other.terms {
            self = self.with_deviation(input, term.contribution, term.degrees_of_freedom);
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
