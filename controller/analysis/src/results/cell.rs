//! The results of one cell, over all its runs.

use std::collections::BTreeSet;

use serde::Serialize;
use wattrig_records::{CellRecord, DataRecord, ImportSource, Origins, Params};
use wattrig_types::{Scope, Sha256};

use super::{
    DeviceResults, PairedComparison, PairedDifference, Run, Scorecard, SensorResults,
    SubsetAccuracy,
};
use crate::findings::{Finding, FindingCode, is_voided};
use crate::metrics::{Budgets, Metric, MetricName, Metrics, Statistic};
use crate::statistics::Ratio;

#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    pub index: usize,
    pub model: String,
    pub target: String,
    pub simulated: bool,
    /// The tool whose run and method these are, if not wattrig.
    pub imported: Option<ImportSource>,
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
    pub per_device: Vec<DeviceResults>,
    pub per_sensor: Vec<SensorResults>,
    pub per_subset: Vec<SubsetAccuracy>,
    /// Its accuracy against each baseline that was scored on the same samples.
    pub paired: Vec<PairedComparison>,
    pub findings: Vec<Finding>,
    /// Of its samples and their truth.
    #[serde(skip)]
    pub data_digest: Option<Sha256>,
    /// The number of values in one sample, if all have the same.
    #[serde(skip)]
    pub input_size: Option<usize>,
    /// It has one if another cell of its folder was scored on the same data.
    #[serde(skip)]
    pub(crate) scorecard: Option<Scorecard>,
    #[serde(skip)]
    pub budgets: Budgets,
}

/// How a cell's images became the model's input, and what said so.
#[derive(Clone, Debug, Serialize)]
pub struct Preprocessing {
    /// For people.
    pub description: String,
    pub origins: Origins,
}

impl Cell {
    /// With nothing measured yet.
    pub fn planned(planned: &CellRecord) -> Self {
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

    pub fn metric(&self, name: MetricName) -> Option<Metric> {
        self.metrics.get(&name).copied().filter(|metric| metric.value.is_some())
    }

    pub fn value(&self, name: MetricName) -> Option<f64> {
        self.metric(name)?.value
    }

    /// Its workload's headline accuracy, if it has one.
    pub fn main_score(&self) -> Option<MetricName> {
        MetricName::main_scores().find(|&name| self.value(name).is_some())
    }

    /// Those of its runs that have the metric.
    pub(crate) fn run_values(&self, name: MetricName) -> Vec<f64> {
        self.per_run.iter().filter_map(|run| run.value(name)).collect()
    }

    /// Its score less that of `old`, a cell of its folder, if both had the same samples.
    pub fn paired_difference(&self, old: &Self, name: MetricName) -> Option<PairedDifference> {
        self.scorecard.as_ref()?.difference_from(old.scorecard.as_ref()?, name)
    }

    /// How many times the metric of `old` its own is. `None` if that has no interval.
    pub fn ratio_to(&self, old: &Self, name: MetricName) -> Option<Ratio> {
        let (was, is) = old.metric(name).zip(self.metric(name))?;
        match name {
            _ if name.spec().statistic == Statistic::ShareOfSamples => {
                Some(Ratio::of_proportions((is.value?, is.n), (was.value?, was.n)))
            }
            _ if name.is_accuracy() => {
                let margin = |Metric { value, low, high, .. }| {
                    Some((value?, (high? - value?).max(value? - low?)))
                };
                Ratio::of_margins(margin(is)?, margin(was)?)
            }
            // A latency in one scenario, and a rate in another.
            MetricName::MlperfScore
                if old.text_param("scenario") != self.text_param("scenario") =>
            {
                None
            }
            _ => {
                let of_runs = Ratio::of_runs(&self.run_values(name), &old.run_values(name))?;
                Some(self.ratio_by_uncertainty(old, name).unwrap_or(of_runs))
            }
        }
    }

    /// As [`Self::ratio_to`], for a figure above zero that has an uncertainty. One run is enough.
    pub fn ratio_by_uncertainty(&self, old: &Self, name: MetricName) -> Option<Ratio> {
        let is = self.budgets.get(&name).filter(|figure| figure.value > 0.0)?;
        let was = old.budgets.get(&name).filter(|figure| figure.value > 0.0)?;
        // Two labs may give their sensors the same names.
        let is_one_lab = self.sensor_hostnames() == old.sensor_hostnames();
        let log = if is_one_lab { is.log_ratio_to(was) } else { is.log_ratio_to(&was.unrelated()) };
        Some(Ratio::from_log(log.value, log.expanded()))
    }

    /// Of the machines that read the sensors which are counted.
    pub fn sensor_hostnames(&self) -> BTreeSet<&str> {
        let counted = self.per_sensor.iter().filter(|sensor| sensor.counted);
        counted.map(|sensor| sensor.hostname.as_str()).collect()
    }

    /// Its load may have been fitted to its target, so that a slower target's queries take no longer.
    pub fn is_at_full_load(&self) -> bool {
        self.text_param("scenario") == "Offline" || self.text_param("mode") == "peak"
    }

    pub fn text_param(&self, key: &str) -> &str {
        self.params.get(key).and_then(|word| word.as_str()).unwrap_or_default()
    }

    /// Nothing but its MLPerf score is void.
    pub fn is_only_mlperf_invalid(&self) -> bool {
        let mut invalid = self.findings.iter().filter(|f| f.is_invalid());
        invalid.all(|finding| finding.affects == [MetricName::MlperfScore])
    }

    /// Its runs are valid by MLPerf's rules, and its target sustained their load.
    pub fn kept_up(&self) -> bool {
        let codes = [FindingCode::MlperfInvalid, FindingCode::FallingBehind, FindingCode::NoPeak];
        !self.findings.iter().any(|finding| codes.contains(&finding.code))
    }

    pub fn is_paced(&self) -> bool {
        matches!(self.text_param("scenario"), "Server" | "PeriodicMultiStream")
    }

    /// The devices of a pool; none for a device alone.
    pub fn pool_devices(&self) -> &[DeviceResults] {
        if self.per_device.len() > 1 { &self.per_device } else { &[] }
    }

    /// Its sensors, unless the cell's own figures are just those of one.
    pub fn separate_sensors(&self) -> &[SensorResults] {
        if matches!(&self.per_sensor[..], [only] if only.counted) { &[] } else { &self.per_sensor }
    }

    /// Whether one of the cell's findings voids the metric.
    pub fn voids(&self, name: MetricName) -> bool {
        is_voided(&self.findings, name)
    }

    /// The finding that says why a planned run is missing.
    pub fn missing_run(&self) -> Option<&Finding> {
        let codes = [
            FindingCode::RunMissing,
            FindingCode::RunDamaged,
            FindingCode::BatchRefused,
            FindingCode::RunPending,
        ];
        self.findings.iter().find(|finding| codes.contains(&finding.code))
    }
}
