//! The value of a metric, with its intervals, in one run or over the runs of a cell.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{MetricName, Statistic};
use crate::Bounded;
use crate::statistics::{bootstrap_margin, mean, mean_interval, proportion_interval};
use crate::uncertainty::Uncertain;

/// Each metric that has an uncertainty: its value, and its budget (the causes of its error).
pub type Budgets = BTreeMap<MetricName, Uncertain>;

pub type Metrics = BTreeMap<MetricName, Metric>;

/// Combines each metric that any run has. `budgets` must come from `combine_budgets`.
pub fn combine_runs<'a>(
    runs: impl Iterator<Item = &'a Metrics> + Clone,
    budgets: &Budgets,
) -> Metrics {
    let combined = runs.clone().flat_map(Metrics::keys).map(|&name| {
        let per_run: Vec<Metric> = runs.clone().flat_map(|run| run.get(&name)).copied().collect();
        let metric = Metric::over_runs(name, &per_run);
        let margin_95 = metric.value.and(budgets.get(&name)).map(Uncertain::margin_95);
        (name, Metric { uncertainty: margin_95, ..metric })
    });
    combined.collect()
}

/// Returns the budget of the mean over the runs, for each metric that has a budget in every run.
pub(crate) fn combine_budgets<'a>(runs: impl Iterator<Item = &'a Budgets> + Clone) -> Budgets {
    let names = runs.clone().take(1).flat_map(Budgets::keys);
    let combined = names.filter_map(|name| {
        let per_run: Option<Vec<_>> = runs.clone().map(|run| run.get(name)).collect();
        Some((*name, Uncertain::over_runs(&per_run?)))
    });
    combined.collect()
}

/// A value with its intervals. The default is a missing value, which is stored as null, never as 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Metric {
    #[serde(serialize_with = "whole_as_integer")]
    pub value: Option<f64>,
    /// For a power or an energy, half the width of its 95% interval, from all causes of error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<f64>,
    /// The 95% interval, from the variation between repeats, or for an accuracy, between samples.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The number of repeats or samples behind the interval.
    pub n: usize,
    /// The worst cases, from clock errors and the sensor's averaging, gaps and datasheet limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_low: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_high: Option<f64>,
    /// For a peak power, the time over which the power was averaged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub averaging_ns: Option<i64>,
}

impl Metric {
    /// Returns the value of one run, with no interval. A value that is not finite is missing.
    pub fn of_one_run(value: impl Into<Option<f64>>) -> Self {
        let value = value.into().filter(|value| value.is_finite());
        Self { value, n: value.iter().count(), ..Self::default() }
    }

    /// Returns the share of correct answers, `hits / n`, with its 95% interval.
    pub fn proportion(hits: usize, n: usize) -> Self {
        let (low, high) = proportion_interval(hits, n);
        Self { low: Some(low), high: Some(high), n, ..Self::of_one_run(hits as f64 / n as f64) }
    }

    /// Returns a score from 0 to 1, with an interval from a bootstrap over its `n` samples.
    /// `score(weights)` computes the score with sample `i` counted `weights[i]` times.
    pub(crate) fn resampled(n: usize, score: impl Fn(&[u32]) -> Option<f64>) -> Self {
        let Some(value) = score(&vec![1; n]) else { return Self::default() };
        let margin = bootstrap_margin(n, score);
        let low = margin.map(|margin| (value - margin).clamp(0.0, 1.0));
        let high = margin.map(|margin| (value + margin).clamp(0.0, 1.0));
        Self { low, high, n, ..Self::of_one_run(value) }
    }

    pub(crate) fn bounded(Bounded { value, low, high }: Bounded) -> Self {
        Self { bound_low: Some(low), bound_high: Some(high), ..Self::of_one_run(value) }
    }

    /// Combines the runs of a cell. The result is missing if any run's value is missing, because
    /// leaving out the bad runs would make the result look better than it is.
    fn over_runs(name: MetricName, runs: &[Self]) -> Self {
        if let [only] = runs {
            return *only;
        }
        let Some(first) = runs.first() else { return Self::default() };
        let Some(values) = from_every_run(runs, |run| run.value) else { return Self::default() };
        // Every run scores the same samples, so more runs add no information about an accuracy.
        if name.is_accuracy() {
            return *first;
        }
        if name.spec().statistic == Statistic::HighestOfRuns {
            return Self { n: runs.len(), ..Self::of_one_run(values.into_iter().reduce(f64::max)) };
        }
        Self {
            // The errors behind the bounds are systematic, so repeats do not narrow the bounds.
            bound_low: from_every_run(runs, |run| run.bound_low).and_then(mean),
            bound_high: from_every_run(runs, |run| run.bound_high).and_then(mean),
            averaging_ns: first.averaging_ns,
            ..Self::mean_of_runs(&values)
        }
    }

    /// Returns the 95% interval to show. It comes from the uncertainty, if the metric has one.
    pub fn interval(self) -> Option<(f64, f64)> {
        match self.value.zip(self.uncertainty) {
            Some((value, margin)) => Some((value - margin, value + margin)),
            None => self.low.zip(self.high),
        }
    }

    /// Returns the value, and its distance from `low` or from `high`, whichever is larger.
    pub(crate) fn value_and_margin(self) -> Option<(f64, f64)> {
        let value = self.value?;
        Some((value, (self.high? - value).max(value - self.low?)))
    }

    pub fn mean_of_runs(values: &[f64]) -> Self {
        let (low, high) = mean_interval(values).unzip();
        Self { value: mean(values.iter().copied()), low, high, n: values.len(), ..Self::default() }
    }
}

fn from_every_run(runs: &[Metric], field: fn(&Metric) -> Option<f64>) -> Option<Vec<f64>> {
    runs.iter().map(field).collect()
}

/// Writes 4310000, not 4310000.0.
fn whole_as_integer<S: Serializer>(value: &Option<f64>, output: S) -> Result<S::Ok, S::Error> {
    match *value {
        Some(value) if value == (value as i64) as f64 => output.serialize_i64(value as i64),
        value => value.serialize(output),
    }
}
