//! The content of `run.json`: the settings, model, data, devices and sensors of one run.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use wattrig_loadgen::{Scenario, Settings};
use wattrig_types::{
    DeviceKind, Fault, Link, ModelFormat, SensorSpec, Setting, Setup, Sha256, TensorSpec,
};

use crate::{HostRecord, LoadgenRecord, PeakRecord, PreprocessingSearch, Scoring, StepOrigins};

/// A cell's study keys, with every default filled in.
pub type Params = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub format_version: u32,
    /// The `id` of the run's study. A run from an early release has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub study_id: Option<String>,
    pub cell: usize,   // The cell's index in the study.
    pub repeat: usize, // Counts the cell's runs from 0.
    /// The start's date and time, for display only: nothing is computed from the wall clock.
    pub started_utc: String,
    pub simulated: bool, // At least one of the target's devices or sensors is simulated.
    pub params: Params,
    /// LoadGen's settings for each of the two passes. `None` unless that pass finished.
    pub performance: Option<Settings>,
    pub accuracy: Option<Settings>,
    /// What gave those settings. wattrig needs this to write MLPerf's logs. Old runs lack it.
    pub loadgen: Option<LoadgenRecord>,
    /// The peak search that led to this run.
    pub peak: Option<PeakRecord>,
    pub model: ModelRecord, // In a pool, the model of the first device.
    pub data: DataRecord,
    pub controller: HostRecord,
    pub hosts: BTreeMap<String, HostRecord>,
    pub devices: Vec<DeviceRecord>,
    pub sensors: Vec<SensorRecord>,
    /// The real device that ran the accuracy pass, if the target's sticks are simulated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answerer: Option<HelperRecord>,
    /// The reference device. Its accuracy pass is the run's last pass, and is in `reference/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<HelperRecord>,
    /// What ended the run early. The results of a pass that had finished by then are still used.
    pub failure: Option<Fault>,
    /// The fault that ended each earlier attempt at this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setbacks: Vec<Fault>,
    /// The hash of each raw file of the run, except `run.json`. Empty in an early release's run.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Sha256>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HelperRecord {
    pub device: DeviceRecord,
    pub hosts: BTreeMap<String, HostRecord>,
    pub model: ModelRecord,
    pub data: DataRecord,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelRecord {
    pub name: String,
    pub format: ModelFormat,
    /// The main file's hash. For an ONNX model with weights in other files, it covers those too.
    pub sha256: Sha256,
    /// The hash of separate weights: an IR's `.bin`, ONNX's other files, or a manifest's file.
    pub weights_sha256: Option<Sha256>,
    /// False for a built-in model, whose weights are random.
    pub trained: bool,
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    pub work: Option<WorkRecord>, // The multiply-adds. Old runs lack this.
}

/// The multiply-adds of one sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkRecord {
    pub given: Option<u64>, // The value of the study key `multiply_adds`.
    /// The count from the model's graph. If there is none, `uncounted` says why.
    pub counted: Option<u64>,
    pub uncounted: Option<String>,
    /// For an Edge TPU model: the path of the uncompiled file, whose graph was counted.
    pub twin: Option<String>,
    /// How many operators of each kind an Edge TPU model leaves to the host's processor.
    pub left_on_cpu: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataRecord {
    pub folder: Option<String>, // `None` for random inputs.
    pub samples: usize,         // The size of the data set.
    /// How a sample became the model's input, in words.
    pub preprocessing: String,
    /// The shapes of one sample's tensors. Empty if the shapes vary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<Vec<usize>>,
    /// For images: what decided each preprocessing step, such as a study key or the search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origins: Option<StepOrigins>,
    /// The result of the preprocessing search, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<PreprocessingSearch>,
    /// Where the labels came from, and which files were skipped for having no label, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// How answers are checked against labels. `None` if they cannot be checked.
    pub scoring: Option<Scoring>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceRecord {
    pub name: String,
    pub host: String,
    pub kind: String,
    pub simulated: bool,
    pub runtime: BTreeMap<String, String>, // The facts that the backend reported.
    /// The settings that the device was given. In a pool, it gets only those that it supports.
    pub setup: Option<Setup>, // Old runs lack this.
    /// A stick's USB link before the stick was opened. `link` is the link afterwards.
    pub link_before: Option<Link>,
    pub link: Option<Link>,
    /// The model that the device ran, if it differs from the run's `model`.
    pub model: Option<ModelRecord>,
    /// How the data was prepared for the device's own `model`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<DataRecord>,
    pub sensors: Vec<String>, // The names of the sensors that measure this device.
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SensorRecord {
    pub name: String, // In the form `host/sensor`.
    pub host: String,
    /// The devices outside the target that this sensor also measures.
    #[serde(default)]
    pub bystanders: Vec<String>,
    #[serde(flatten)]
    pub spec: SensorSpec,
}

impl RunRecord {
    /// The Server rate, or a peak search's query size, if wattrig chose it. Resuming reuses it.
    pub fn chosen_load(&self) -> Option<f64> {
        let has_rate = self.params.get("target_qps").is_some_and(|rate| !rate.is_null());
        match (self.performance.as_ref()?.scenario, &self.peak) {
            (Scenario::Server { .. }, None) if has_rate => None,
            (Scenario::Server { target_qps, .. }, _) => Some(target_qps),
            (Scenario::PeriodicMultiStream { samples_per_query, .. }, Some(_)) => {
                Some(samples_per_query as f64)
            }
            _ => None,
        }
    }

    /// Returns the record of the accuracy pass, in which `answerer` replaces the target.
    pub fn for_accuracy_pass(&self) -> Self {
        let Some(HelperRecord { device, hosts, model, data }) = self.answerer.clone() else {
            return self.clone();
        };
        Self { devices: vec![device], hosts, model, data, sensors: Vec::new(), ..self.clone() }
    }

    pub fn model_of_device<'a>(&'a self, device: &'a DeviceRecord) -> &'a ModelRecord {
        device.model.as_ref().unwrap_or(&self.model)
    }

    pub fn devices_of_sensor(&self, sensor: &SensorRecord) -> impl Iterator<Item = &DeviceRecord> {
        self.devices.iter().filter(|device| device.sensors.contains(&sensor.name))
    }

    /// Returns each model that the run's devices ran, without duplicates.
    pub fn models(&self) -> Vec<&ModelRecord> {
        let others = self.devices.iter().filter_map(|device| device.model.as_ref());
        std::iter::once(&self.model).chain(others).unique_by(|model| model.sha256.0).collect()
    }
}

impl WorkRecord {
    pub fn multiply_adds(&self) -> Option<u64> {
        self.given.or(self.counted)
    }
}

impl DeviceRecord {
    pub fn is_stick(&self) -> bool {
        self.kind.parse().is_ok_and(DeviceKind::is_stick)
    }

    pub fn supports(&self, setting: Setting) -> bool {
        self.kind.parse().is_ok_and(|kind: DeviceKind| kind.settings().contains(&setting))
    }

    /// The device's speed setting (the key `clock`), as the backend reported it.
    pub fn clock(&self) -> Option<&str> {
        self.runtime.get("clock").map(String::as_str)
    }
}

/// Whether the study key `polling` is on. The first releases had no such key, and never polled.
pub fn is_polling(params: &Params) -> bool {
    params.get("polling").is_some_and(|polling| polling == true)
}
