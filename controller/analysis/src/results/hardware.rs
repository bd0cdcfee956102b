//! The results of each device and each power sensor of a target.

use std::collections::BTreeMap;

use serde::Serialize;
use wattrig_types::{Calibration, Link, Scope};

use crate::metrics::{Budgets, Metric, Metrics, Source};
use crate::trace::BoundParts;
use crate::uncertainty::{ErrorSource, SensorClass};

/// What one device did, over all the performance passes of a cell.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceResults {
    pub name: String,
    pub simulated: bool,
    pub samples: usize,
    pub host: String,
    pub share: f64, // The device's share of all the target's samples, from 0 to 1.
    pub throughput_per_s: Option<f64>,
    pub device_busy_percent: Option<f64>, // How much of the timed phase had a call under way.
    pub device_mean_ns: Option<i64>,      // The mean duration of a call.
    /// A Coral's clock speed: `std` (standard), `max`, or `unconfirmed` if it was not reported.
    pub clock: Option<String>,
    pub link: Option<Link>,
}

/// What one sensor measured, in one run or in a whole cell. A cell sums its runs' reading counts.
#[derive(Clone, Debug, Serialize)]
pub struct SensorResults {
    pub name: String,
    pub kind: String,
    pub description: String,
    pub scope: Scope,
    pub simulated: bool,
    /// The sensor's power is part of the target's total.
    pub counted: bool,
    pub calibration: Option<Calibration>, // The agent has already applied it to the readings.
    /// The number of readings in the timed phase.
    pub readings: u64,
    /// Readings that the sensor made, but that its agent did not fetch in time.
    pub missed: u64,
    /// Readings that were lost between the agent and the controller.
    pub lost: u64,
    /// Readings with impossible values. They count as gaps.
    pub discarded: u64,
    /// The sensor's delay. Its readings were moved earlier by this time. A cell has the runs' mean.
    pub lag_ns: i64,
    pub metrics: Metrics,
    /// The share that each cause of error has in the variance of the average power, from 0 to 1.
    pub budget: Option<BTreeMap<ErrorSource, f64>>,
    /// The distance between the energy's two bounds, split by cause, in percent of the energy.
    pub bound_width_percent: Option<BoundParts>,
    #[serde(skip)]
    pub budgets: Budgets, // The full uncertainty budget of each metric that has one.
    #[serde(skip)]
    pub class: SensorClass, // An INA219, another user-wired sensor, or part of a host or GPU.
    #[serde(skip)]
    pub hostname: String, // What the sensor's host calls itself, not its name in the lab file.
}

impl SensorResults {
    /// Removes every value that was computed from the sensor's readings.
    pub fn void(&mut self) {
        self.metrics.values_mut().for_each(|metric| *metric = Metric::default());
        self.budget = None;
        self.budgets.clear();
        self.bound_width_percent = None;
    }

    /// Removes the metrics that assume that the measured energy was spent on the inferences.
    pub(crate) fn void_inference_energy(&mut self) {
        let energies = self.metrics.iter_mut().filter(|(name, _)| name.needs(Source::OwnEnergy));
        energies.for_each(|(_, metric)| *metric = Metric::default());
    }
}
