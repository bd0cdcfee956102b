//! The results of one cell, over all its runs.

use std::collections::BTreeSet;

use serde::Serialize;
use wattrig_records::{CellRecord, DataRecord, ImportSource, Params, StepOrigins};
use wattrig_types::{Scope, Sha256};

use super::{
    DeviceResults, PairedComparison, PairedDifference, Run, Scorecard, SensorResults,
    SubsetAccuracy,
};
use crate::findings::{Finding, FindingCode, is_voided};
use crate::metrics::{Budgets, Metric, MetricName, Metrics, Statistic};
use crate::statistics::Ratio;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cell {
    pub index: usize,
    pub model: String,
    pub target: String,
    pub simulated: bool,
    /// The tool that made the measurement, if it was not wattrig.
    pub imported: Option<ImportSource>,
    pub valid: bool, // No finding is `invalid`.
    pub params: Params,
    /// `None` unless the samples are images.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preprocessing: Option<Preprocessing>,
    pub metrics: Metrics,
    /// Whether the power metrics cover only the devices, or their whole hosts.
    pub power_scope: Option<Scope>,
    pub per_run: Vec<Run>,
    pub per_device: Vec<DeviceResults>,
    pub per_sensor: Vec<SensorResults>,
    pub per_subset: Vec<SubsetAccuracy>, // The accuracy on each random part of the data.
    /// The cell's accuracy, compared with other cells or a reference device on the same samples.
    pub paired: Vec<PairedComparison>,
    pub findings: Vec<Finding>,
    /// The hash of the cell's samples and their ground truth.
    #[serde(skip)]
    pub data_digest: Option<Sha256>,
    /// The number of values in one sample, if all samples have the same size.
    #[serde(skip)]
    pub input_size: Option<usize>,
    /// The per-sample results. `None` unless another cell of the study was scored on the same data.
    #[serde(skip)]
    pub(crate) scorecard: Option<Scorecard>,
    #[serde(skip)]
    pub budgets: Budgets, // The causes of each metric's uncertainty.
}

/// How a cell's images became the model's input, and where each step's setting came from.
#[derive(Clone, Debug, Serialize)]
pub struct Preprocessing {
    pub description: String,
    pub origins: StepOrigins,
}

impl Cell {
    /// Returns a cell that has no results yet.
    pub fn planned(planned: &CellRecord) -> Self {
        let hashes = &planned.inputs;
        Self {
            index: planned.index,
            model: planned.model.clone(),
            target: planned.target.clone(),
            simulated: planned.simulated,
            valid: true,
            params: planned.params.clone(),
            data_digest: hashes.get(CellRecord::DATA).copied(),
            ..Self::default()
        }
    }

    /// Copies the description of the data that a run really used, which may differ from the plan.
    pub(crate) fn describe_data(&mut self, data: DataRecord) {
        if let Some(offset) = data.scoring.and_then(|scoring| scoring.label_offset()) {
            self.params.insert("label_offset".into(), offset.into());
        }
        let sizes = data.shapes.iter().map(|shape| shape.iter().product::<usize>());
        self.input_size = sizes.reduce(usize::saturating_add);
        let description = data.preprocessing;
        self.preprocessing = data.origins.map(|origins| Preprocessing { description, origins });
    }

    /// Returns `None` if the metric is missing or void.
    pub fn metric(&self, name: MetricName) -> Option<Metric> {
        self.metrics.get(&name).copied().filter(|metric| metric.value.is_some())
    }

    pub fn value(&self, name: MetricName) -> Option<f64> {
        self.metric(name)?.value
    }

    /// Returns the name of the cell's main accuracy metric, such as top-1, if it has a value.
    pub fn main_score(&self) -> Option<MetricName> {
        MetricName::main_scores().find(|&name| self.value(name).is_some())
    }

    pub(crate) fn run_values(&self, name: MetricName) -> Vec<f64> {
        self.per_run.iter().filter_map(|run| run.value(name)).collect()
    }

    /// This cell's score minus that of `old`, a cell of the same study. `None` if samples differ.
    pub fn paired_difference(&self, old: &Self, name: MetricName) -> Option<PairedDifference> {
        self.scorecard.as_ref()?.difference_from(old.scorecard.as_ref()?, name)
    }

    /// Divides this cell's metric by that of `old`. `None` if no 95% interval can be computed.
    pub fn ratio_to(&self, old: &Self, name: MetricName) -> Option<Ratio> {
        let before = old.metric(name)?;
        let after = self.metric(name)?;
        if name.spec().statistic == Statistic::ShareOfSamples {
            return Some(Ratio::of_proportions((after.value?, after.n), (before.value?, before.n)));
        }
        if name.is_accuracy() {
            return Ratio::of_estimates(after.value_and_margin()?, before.value_and_margin()?);
        }
        // The MLPerf score is a latency in one scenario and a rate in another.
        let scenarios_differ = old.text_param("scenario") != self.text_param("scenario");
        if name == MetricName::MlperfScore && scenarios_differ {
            return None;
        }
        let of_runs = Ratio::of_runs(&self.run_values(name), &old.run_values(name))?;
        Some(self.ratio_by_uncertainty(old, name).unwrap_or(of_runs))
    }

    /// The ratio of a positive metric with an uncertainty. Unlike `ratio_to`, it needs no repeats.
    pub fn ratio_by_uncertainty(&self, old: &Self, name: MetricName) -> Option<Ratio> {
        let after = self.budgets.get(&name).filter(|budget| budget.value > 0.0)?;
        let before = old.budgets.get(&name).filter(|budget| budget.value > 0.0)?;
        // A sensor's error cancels in the ratio only if both cells used the same sensor. Errors are
        // matched by a sensor's name and description, but sensors on two hosts are independent.
        let log_ratio = match self.sensor_hostnames() == old.sensor_hostnames() {
            true => after.log_ratio_to(before),
            false => after.log_ratio_to(&before.independent_copy()),
        };
        Some(Ratio::from_log(log_ratio.value, log_ratio.margin_95()))
    }

    /// Returns the host names of the sensors whose power is part of the target's total.
    pub fn sensor_hostnames(&self) -> BTreeSet<&str> {
        let counted = self.per_sensor.iter().filter(|sensor| sensor.counted);
        counted.map(|sensor| sensor.hostname.as_str()).collect()
    }

    /// Whether the load is the target's maximum (as a peak search finds), and so varies by target.
    pub fn is_at_full_load(&self) -> bool {
        self.text_param("scenario") == "Offline" || self.text_param("mode") == "peak"
    }

    /// Returns the value of a study key, or empty text if the key is missing or is not a string.
    pub fn text_param(&self, key: &str) -> &str {
        self.params.get(key).and_then(|value| value.as_str()).unwrap_or_default()
    }

    pub fn is_valid_ignoring_verdict(&self) -> bool {
        let mut invalid = self.findings.iter().filter(|f| f.is_invalid());
        invalid.all(|finding| finding.affects == [MetricName::MlperfScore])
    }

    /// Whether the runs are valid by MLPerf's rules, and the target sustained their load.
    pub fn is_mlperf_valid_and_kept_up(&self) -> bool {
        let codes = [FindingCode::MlperfInvalid, FindingCode::FallingBehind, FindingCode::NoPeak];
        !self.findings.iter().any(|finding| codes.contains(&finding.code))
    }

    /// Whether the scenario sends queries on a schedule, without waiting for answers.
    pub fn scenario_sets_query_rate(&self) -> bool {
        matches!(self.text_param("scenario"), "Server" | "PeriodicMultiStream")
    }

    /// Returns the devices of a pool. The slice is empty if the target is a single device.
    pub fn pool_devices(&self) -> &[DeviceResults] {
        if self.per_device.len() > 1 { &self.per_device } else { &[] }
    }

    /// Returns the sensors to list separately: none, if one sensor alone gives the cell's metrics.
    pub fn sensors_to_list(&self) -> &[SensorResults] {
        if matches!(&self.per_sensor[..], [only] if only.counted) { &[] } else { &self.per_sensor }
    }

    pub fn is_void(&self, name: MetricName) -> bool {
        is_voided(&self.findings, name)
    }

    /// `RunPending` means that the study is still running, and has not yet finished that run.
    pub fn missing_run_finding(&self) -> Option<&Finding> {
        use FindingCode::{BatchRefused, RunDamaged, RunMissing, RunPending};
        let codes = [RunMissing, RunDamaged, BatchRefused, RunPending];
        self.findings.iter().find(|finding| codes.contains(&finding.code))
    }
}
