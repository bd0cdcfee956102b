//! The value of a metric, with its intervals, in one run or over the runs of a cell.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{MetricName, Statistic};
use crate::Bounded;
use crate::statistics::{bootstrap_margin, mean, mean_interval, proportion_interval};
use crate::uncertainty::Uncertain;

/// The uncertainty budget of each metric that has one: all that contributes to its uncertainty.
pub type Budgets = BTreeMap<MetricName, Uncertain>;

pub type Metrics = BTreeMap<MetricName, Metric>;

/// Each metric that any of `runs` has, over them all. `budgets` are over them all too.
pub fn over_runs<'a>(
    runs: impl Iterator<Item = &'a Metrics> + Clone,
    budgets: &Budgets,
) -> Metrics {
    let over = |&name: &MetricName| {
        let each: Vec<Metric> = runs.clone().flat_map(|run| run.get(&name)).copied().collect();
        let metric = Metric::over_runs(name, &each);
        let uncertainty = metric.value.and(budgets.get(&name)).map(Uncertain::expanded);
        (name, Metric { uncertainty, ..metric })
    };
    runs.clone().flat_map(Metrics::keys).map(over).collect()
}

/// Each figure that all of `runs` have, over them all.
pub(crate) fn budgets_over_runs<'a>(runs: impl Iterator<Item = &'a Budgets> + Clone) -> Budgets {
    let names = runs.clone().take(1).flat_map(Budgets::keys);
    let over_all = names.filter_map(|name| {
        let each: Option<Vec<_>> = runs.clone().map(|run| run.get(name)).collect();
        Some((*name, Uncertain::over_runs(&each?)))
    });
    over_all.collect()
}

/// A figure. The default is a missing one: null, and never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Metric {
    #[serde(serialize_with = "plainly")]
    pub value: Option<f64>,
    /// For a power or an energy, half the width of its 95% interval from all causes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<f64>,
    /// The 95% interval: over repeats, or over samples for an accuracy.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The number of those repeats or samples.
    pub n: usize,
    /// The worst case from clocks, windows, gaps and the datasheet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_low: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_high: Option<f64>,
    /// The time over which a peak was averaged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub averaging_ns: Option<i64>,
}

impl Metric {
    /// What one run measured.
    pub fn single(value: impl Into<Option<f64>>) -> Self {
        let value = value.into().filter(|value| value.is_finite());
        Self { value, n: value.iter().count(), ..Self::default() }
    }

    /// The share of `n` samples that were right.
    pub fn proportion(hits: usize, n: usize) -> Self {
        let (low, high) = proportion_interval(hits, n);
        Self { low: Some(low), high: Some(high), n, ..Self::single(hits as f64 / n as f64) }
    }

    /// A figure from 0 to 1 that is no mean over its `n` samples. `of` gives it with each sample
    /// counted so many times.
    pub(crate) fn resampled(n: usize, of: impl Fn(&[u32]) -> Option<f64>) -> Self {
        let Some(value) = of(&vec![1; n]) else { return Self::default() };
        let half = bootstrap_margin(n, of);
        let [low, high] = [-1.0, 1.0].map(|side| Some((value + side * half?).clamp(0.0, 1.0)));
        Self { low, high, n, ..Self::single(value) }
    }

    pub(crate) fn bounded(Bounded { value, low, high }: Bounded) -> Self {
        Self { bound_low: Some(low), bound_high: Some(high), ..Self::single(value) }
    }

    /// The mean over a cell's runs. It is missing if any run's is: leaving out the runs that went
    /// badly would flatter the rest.
    fn over_runs(name: MetricName, runs: &[Self]) -> Self {
        let all =
            |part: fn(&Self) -> Option<f64>| runs.iter().map(part).collect::<Option<Vec<_>>>();
        let (Some(values), [first, _, ..]) = (all(|run| run.value), runs) else {
            return if let [only] = runs { *only } else { Self::default() };
        };
        // The same samples again are no further evidence.
        if name.is_accuracy() {
            return *first;
        }
        if name.spec().statistic == Statistic::HighestOfRuns {
            return Self { n: runs.len(), ..Self::single(values.into_iter().reduce(f64::max)) };
        }
        Self {
            // These errors are systematic, so repeats do not shrink them.
            bound_low: all(|run| run.bound_low).and_then(mean),
            bound_high: all(|run| run.bound_high).and_then(mean),
            averaging_ns: first.averaging_ns,
            ..Self::mean_of_runs(&values)
        }
    }

    /// The 95% interval that people see: the uncertainty's, if it has one.
    pub fn interval(self) -> Option<(f64, f64)> {
        match self.value.zip(self.uncertainty) {
            Some((value, half)) => Some((value - half, value + half)),
            None => self.low.zip(self.high),
        }
    }

    pub fn mean_of_runs(values: &[f64]) -> Self {
        let (low, high) = mean_interval(values).unzip();
        Self { value: mean(values.iter().copied()), low, high, n: values.len(), ..Self::default() }
    }
}

/// Writes 4310000, not 4310000.0.
fn plainly<S: Serializer>(value: &Option<f64>, output: S) -> Result<S::Ok, S::Error> {
    match *value {
        Some(value) if value == (value as i64) as f64 => output.serialize_i64(value as i64),
        value => value.serialize(output),
    }
}
