//! The results of one run, which is one execution of a cell's model, target and settings.

use serde::Serialize;
use wattrig_records::{Params, Trial};

use super::SensorResults;
use crate::findings::Finding;
use crate::health::HostHealth;
use crate::metrics::{Budgets, Metric, MetricName, Metrics, Source};

/// The scores on one of the random parts into which the study key `subsets` splits the data.
#[derive(Clone, Debug, Serialize)]
pub struct SubsetAccuracy {
    pub subset: usize, // The part's index, from 0.
    pub metrics: Metrics,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Run {
    pub repeat: usize, // The run's index in its cell, from 0.
    /// `queries`, `samples` and `duration_ns` describe the timed phase of the performance pass.
    pub queries: usize,
    pub samples: usize,
    pub duration_ns: i64,
    pub metrics: Metrics,
    pub clocks: Vec<ClockOffset>,
    pub health: Vec<HostHealth>,
    pub per_sensor: Vec<SensorResults>,
    pub findings: Vec<Finding>,
    /// The trials of the peak search that chose the load of this run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<Trial>,
    /// The peak load that this run found, as study keys. The cell shows the lowest of its runs'.
    #[serde(skip)]
    pub peak_params: Params,
    #[serde(skip)]
    pub per_subset: Vec<SubsetAccuracy>,
    #[serde(skip)]
    pub budgets: Budgets, // The uncertainty budget of each metric that has one.
}

/// How far a host's clock was ahead of the controller's, in the middle of the timed phase.
#[derive(Clone, Debug, Serialize)]
pub struct ClockOffset {
    pub host: String,
    pub offset_ns: i64,
    /// The largest possible error of `offset_ns`.
    pub bound_ns: i64,
}

impl Run {
    pub fn value(&self, name: MetricName) -> Option<f64> {
        self.metrics.get(&name)?.value
    }

    pub fn set(&mut self, name: MetricName, value: impl Into<Option<f64>>) {
        self.metrics.insert(name, Metric::of_one_run(value));
    }

    /// Returns this run's metrics that are correct only if `source` is, sorted as in the results.
    pub(crate) fn metrics_needing(&self, source: Source) -> Vec<MetricName> {
        self.metrics.keys().copied().filter(|name| name.needs(source)).collect()
    }

    /// Removes the values of the metrics. The results then show them as null.
    pub fn void(&mut self, names: &[MetricName]) {
        self.metrics.extend(names.iter().map(|&name| (name, Metric::default())));
    }
}
