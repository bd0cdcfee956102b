//! The results of each single device and sensor of a target.

use std::collections::BTreeMap;

use serde::Serialize;
use wattrig_types::{Calibration, Link, Scope};

use crate::metrics::{Budgets, Metric, Metrics, Source};
use crate::trace::BoundParts;
use crate::uncertainty::{ErrorSource, SensorClass};

/// One device's part in all of a cell's performance passes.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceResults {
    pub name: String,
    pub simulated: bool,
    pub samples: usize,
    pub host: String,
    /// Of all the samples, from 0 to 1.
    pub share: f64,
    pub throughput_per_s: Option<f64>,
    pub device_busy_percent: Option<f64>,
    pub device_mean_ns: Option<i64>,
    /// A Coral's: `std` or `max` as its library confirmed it, or `unconfirmed`.
    pub clock: Option<String>,
    pub link: Option<Link>,
}

/// What one sensor saw, in a run or in all of a cell's.
#[derive(Clone, Debug, Serialize)]
pub struct SensorResults {
    pub name: String,
    pub kind: String,
    pub description: String,
    pub scope: Scope,
    pub simulated: bool,
    /// It is part of the power metrics of the whole.
    pub counted: bool,
    pub calibration: Option<Calibration>,
    /// In the timed phase: readings, conversions that its agent missed, and readings that were lost
    /// on the way here.
    pub readings: u64,
    pub missed: u64,
    pub lost: u64,
    /// Readings that could not be right, and count as gaps.
    pub discarded: u64,
    /// By how much its readings were moved earlier.
    pub lag_ns: i64,
    pub metrics: Metrics,
    /// Each source's share of the variance of its average power.
    pub budget: Option<BTreeMap<ErrorSource, f64>>,
    /// The distance between the bounds of its energy, as a percentage of that energy.
    pub bound_width_percent: Option<BoundParts>,
    #[serde(skip)]
    pub budgets: Budgets,
    #[serde(skip)]
    pub class: SensorClass,
    #[serde(skip)]
    pub hostname: String,
}

impl SensorResults {
    pub fn void(&mut self) {
        self.metrics.values_mut().for_each(|metric| *metric = Metric::default());
        self.budget = None;
        self.budgets.clear();
        self.bound_width_percent = None;
    }

    /// For a sensor whose power is not that of the target's inferences.
    pub(crate) fn void_energies(&mut self) {
        for (name, metric) in &mut self.metrics {
            if name.needs(Source::OwnEnergy) {
                *metric = Metric::default();
            }
        }
    }
}
