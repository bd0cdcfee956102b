//! `results.json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use wattrig_types::{Calibration, Fault, Link, Scope, Sha256};

use crate::analysis::{Paired, PairedDifference, Scorecard};
use crate::metrics::{Metric, Metrics, Name};
use crate::records::{CellRecord, DataRecord, Origins, Params, Source, Trial};
use crate::statistics::Ratio;
use crate::uncertainty::{self, Budgets, SensorClass};
use crate::{BoundParts, HostHealth};

#[derive(Clone, Debug, Serialize)]
pub struct Results {
    pub format_version: u32,
    /// The name of the study's file.
    pub study: Option<String>,
    /// The keys whose values tell the cells apart, beside model and target.
    pub varied: Vec<String>,
    /// The study was still running, so these are the results so far.
    pub running: bool,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    pub index: usize,
    pub model: String,
    pub target: String,
    pub simulated: bool,
    /// The tool whose run and method these are, if not wattrig.
    pub imported: Option<Source>,
    /// No finding is `invalid`.
    pub valid: bool,
    pub params: Params,
    /// For images.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preprocessing: Option<Preprocessing>,
    pub metrics: Metrics,
    /// What the power metrics enclose.
    pub power_scope: Option<Scope>,
    pub per_run: Vec<Run>,
    pub per_device: Vec<DeviceShare>,
    pub per_sensor: Vec<SensorShare>,
    pub per_subset: Vec<Subset>,
    /// Its accuracy against each baseline that was scored on the same samples.
    pub paired: Vec<Paired>,
    pub findings: Vec<Finding>,
    /// Of its samples and their truth.
    #[serde(skip)]
    pub(crate) data_digest: Option<Sha256>,
    /// The number of values in one sample, if all have the same.
    #[serde(skip)]
    pub(crate) input_size: Option<usize>,
    /// It has one if another cell of its folder was scored on the same data.
    #[serde(skip)]
    pub(crate) scorecard: Option<Scorecard>,
    #[serde(skip)]
    pub(crate) budgets: Budgets,
}

/// How a cell's images became the model's input, and what said so.
#[derive(Clone, Debug, Serialize)]
pub struct Preprocessing {
    /// For people.
    pub description: String,
    pub origins: Origins,
}

/// The accuracy on one part of the data.
#[derive(Clone, Debug, Serialize)]
pub struct Subset {
    pub subset: usize,
    pub metrics: Metrics,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Run {
    pub repeat: usize,
    /// Of the performance pass's timed phase.
    pub queries: usize,
    pub samples: usize,
    pub duration_ns: i64,
    pub metrics: Metrics,
    pub clocks: Vec<ClockOffset>,
    pub health: Vec<HostHealth>,
    pub per_sensor: Vec<SensorShare>,
    pub findings: Vec<Finding>,
    /// The peak search's, before this run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<Trial>,
    /// The keys in which it may differ from its cell: the load that its own search found.
    #[serde(skip)]
    pub(crate) own_params: Params,
    #[serde(skip)]
    pub(crate) per_subset: Vec<Subset>,
    #[serde(skip)]
    pub(crate) budgets: Budgets,
}

/// How far a host's clock was ahead of the controller's, in the middle of the timed phase.
#[derive(Clone, Debug, Serialize)]
pub struct ClockOffset {
    pub host: String,
    pub offset_ns: i64,
    pub bound_ns: i64,
}

/// One device's part in all of a cell's performance passes.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceShare {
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
pub struct SensorShare {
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
    pub budget: Option<BTreeMap<uncertainty::Source, f64>>,
    /// The distance between the bounds of its energy, as a percentage of that energy.
    pub bound_width_percent: Option<BoundParts>,
    #[serde(skip)]
    pub(crate) budgets: Budgets,
    #[serde(skip)]
    pub(crate) class: SensorClass,
    #[serde(skip)]
    pub(crate) hostname: String,
}

/// Something seen that bears on a result.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub severity: Severity,
    pub affects: Vec<Name>,
    pub message: String,
    pub help: String,
    /// The device, sensor or host that it is about, where a run may have it for many.
    #[serde(skip)]
    pub(crate) subject: Option<Box<Subject>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subject {
    /// Such as `device`.
    pub kind: &'static str,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    /// The metrics that it affects are null.
    Invalid,
}

impl Finding {
    pub(crate) const RUN_MISSING: &str = "run-missing";
    pub(crate) const RUN_DAMAGED: &str = "run-damaged";
    pub(crate) const RUN_PENDING: &str = "run-pending";
    pub(crate) const RUNS_DIFFER: &str = "runs-differ";
    pub(crate) const MLPERF_INVALID: &str = "mlperf-invalid";
    pub(crate) const FALLING_BEHIND: &str = "falling-behind";
    pub(crate) const NO_PEAK: &str = "no-peak";
    pub(crate) const RESULTS_WRONG: &str = "results-wrong";
    pub(crate) const OTHER_LOAD: &str = "other-load";
    pub(crate) const NO_POWER_RISE: &str = "no-power-rise";
    pub(crate) const PART_MEASURED: &'static str = "part-measured";

    pub(crate) fn warning(
        code: &'static str,
        affects: &[Name],
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        let (affects, message, help) = (affects.into(), message.into(), help.into());
        Self { code, severity: Severity::Warning, affects, message, help, subject: None }
    }

    pub(crate) fn invalid(
        code: &'static str,
        affects: &[Name],
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Invalid, ..Self::warning(code, affects, message, help) }
    }

    pub(crate) fn about(self, kind: &'static str, name: &str) -> Self {
        Self { subject: Some(Box::new(Subject { kind, name: name.into() })), ..self }
    }
}

impl Cell {
    /// With nothing measured yet.
    pub(crate) fn planned(planned: &CellRecord) -> Self {
        Self {
            index: planned.index,
            model: planned.model.clone(),
            target: planned.target.clone(),
            simulated: planned.simulated,
            imported: None,
            valid: true,
            params: planned.params.clone(),
            preprocessing: None,
            metrics: Metrics::new(),
            power_scope: None,
            per_run: Vec::new(),
            per_device: Vec::new(),
            per_sensor: Vec::new(),
            per_subset: Vec::new(),
            paired: Vec::new(),
            findings: Vec::new(),
            data_digest: planned.inputs.get(CellRecord::DATA).copied(),
            input_size: None,
            scorecard: None,
            budgets: Budgets::new(),
        }
    }

    /// Takes what a run found out of its data, which may differ from what was planned.
    pub(crate) fn note_data(&mut self, data: DataRecord) {
        if let Some(offset) = data.scoring.and_then(|scoring| scoring.label_offset()) {
            self.params.insert("label_offset".into(), offset.into());
        }
        let sizes = data.shapes.iter().map(|shape| shape.iter().product::<usize>());
        self.input_size = sizes.reduce(usize::saturating_add);
        let description = data.preprocessing;
        self.preprocessing = data.origins.map(|origins| Preprocessing { description, origins });
    }

    pub(crate) fn metric(&self, name: Name) -> Option<Metric> {
        self.metrics.get(&name).copied().filter(|metric| metric.value.is_some())
    }

    pub(crate) fn value(&self, name: Name) -> Option<f64> {
        self.metric(name)?.value
    }

    /// Its workload's headline accuracy, if it has one.
    pub(crate) fn score(&self) -> Option<Name> {
        Name::SCORES.into_iter().find(|&name| self.value(name).is_some())
    }

    /// Those of its runs that have the metric.
    pub(crate) fn run_values(&self, name: Name) -> Vec<f64> {
        self.per_run.iter().filter_map(|run| run.value(name)).collect()
    }

    /// Its score less that of `old`, a cell of its folder, if both had the same samples.
    pub(crate) fn paired_difference(&self, old: &Self, name: Name) -> Option<PairedDifference> {
        self.scorecard.as_ref()?.difference_from(old.scorecard.as_ref()?, name)
    }

    /// How many times the metric of `old` its own is. `None` if that has no interval.
    pub(crate) fn ratio_to(&self, old: &Self, name: Name) -> Option<Ratio> {
        let (was, is) = old.metric(name).zip(self.metric(name))?;
        match name {
            Name::Top1 | Name::Top5 | Name::WithinTolerance | Name::Agreement => {
                Some(Ratio::of_proportions((is.value?, is.n), (was.value?, was.n)))
            }
            _ if name.is_accuracy() => {
                let margin = |Metric { value, low, high, .. }| {
                    Some((value?, (high? - value?).max(value? - low?)))
                };
                Ratio::of_margins(margin(is)?, margin(was)?)
            }
            // A latency in one scenario, and a rate in another.
            Name::MlperfScore if old.word("scenario") != self.word("scenario") => None,
            _ => {
                let of_runs = Ratio::of_runs(&self.run_values(name), &old.run_values(name))?;
                Some(self.ratio_by_uncertainty(old, name).unwrap_or(of_runs))
            }
        }
    }

    /// As [`Self::ratio_to`], for a figure above zero that has an uncertainty. One run is enough.
    pub(crate) fn ratio_by_uncertainty(&self, old: &Self, name: Name) -> Option<Ratio> {
        let is = self.budgets.get(&name).filter(|figure| figure.value > 0.0)?;
        let was = old.budgets.get(&name).filter(|figure| figure.value > 0.0)?;
        // Two labs may give their sensors the same names.
        let is_one_lab = self.sensor_hostnames() == old.sensor_hostnames();
        let log = if is_one_lab { is.log_ratio_to(was) } else { is.log_ratio_to(&was.unrelated()) };
        Some(Ratio::from_log(log.value, log.expanded()))
    }

    /// Of the machines that read the sensors which are counted.
    pub(crate) fn sensor_hostnames(&self) -> BTreeSet<&str> {
        let counted = self.per_sensor.iter().filter(|sensor| sensor.counted);
        counted.map(|sensor| sensor.hostname.as_str()).collect()
    }

    /// The finding that says why a planned run is missing.
    pub(crate) fn missing_run(&self) -> Option<&Finding> {
        let codes = [
            Finding::RUN_MISSING,
            Finding::RUN_DAMAGED,
            Fault::BATCH_REFUSED,
            Finding::RUN_PENDING,
        ];
        self.findings.iter().find(|finding| codes.contains(&finding.code))
    }
}

impl SensorShare {
    pub(crate) fn void(&mut self) {
        self.metrics.values_mut().for_each(|metric| *metric = Metric::default());
        self.budget = None;
        self.budgets.clear();
        self.bound_width_percent = None;
    }

    /// For a sensor whose power is not that of the target's inferences.
    pub(crate) fn void_energies(&mut self) {
        let names = [Name::EnergyPerSampleJ, Name::EnergyAboveIdlePerSampleJ];
        self.metrics.extend(names.map(|name| (name, Metric::default())));
    }
}

impl Run {
    pub(crate) fn value(&self, name: Name) -> Option<f64> {
        self.metrics.get(&name)?.value
    }

    pub(crate) fn set(&mut self, name: Name, value: impl Into<Option<f64>>) {
        self.metrics.insert(name, Metric::single(value));
    }

    pub(crate) fn void(&mut self, names: &[Name]) {
        self.metrics.extend(names.iter().map(|&name| (name, Metric::default())));
    }
}

impl Results {
    pub fn to_json(&self) -> String {
        crate::files::to_json(self)
    }

    /// A run that is yet to be made is not lacking.
    pub fn lacks_a_run(&self) -> bool {
        let mut missing = self.cells.iter().filter_map(Cell::missing_run);
        missing.any(|finding| finding.code != Finding::RUN_PENDING)
    }

    pub fn is_valid(&self) -> bool {
        self.cells.iter().all(|cell| cell.valid)
    }
}
