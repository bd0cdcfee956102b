//! `run.json`: how one run was made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wattrig_loadgen::{Scenario, Settings};
use wattrig_types::{
    DeviceKind, Fault, Link, ModelFormat, SensorSpec, Setting, Setup, Sha256, TensorSpec,
};

use crate::{Evidence, HostRecord, LoadgenRecord, Origins, PeakRecord, Scoring};

/// A cell's study keys, with every default filled in.
pub type Params = serde_json::Map<String, serde_json::Value>;

/// `run.json`: how one run was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub format_version: u32,
    /// The `id` of its study. A stored run may lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub study_id: Option<String>,
    pub cell: usize,
    pub repeat: usize,
    /// A label only: nothing is computed from the wall clock.
    pub started_utc: String,
    pub simulated: bool,
    pub params: Params,
    /// The settings of each pass that finished.
    pub performance: Option<Settings>,
    pub accuracy: Option<Settings>,
    /// Where those came from. Without it a run has no MLPerf logs.
    #[serde(default)]
    pub loadgen: Option<LoadgenRecord>,
    /// The search that led to this run.
    #[serde(default)]
    pub peak: Option<PeakRecord>,
    pub model: ModelRecord,
    pub data: DataRecord,
    pub controller: HostRecord,
    pub hosts: BTreeMap<String, HostRecord>,
    pub devices: Vec<DeviceRecord>,
    pub sensors: Vec<SensorRecord>,
    /// What made the accuracy pass in place of simulated sticks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answerer: Option<AnswererRecord>,
    /// What made the pass in `reference/`, the last of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<AnswererRecord>,
    /// What ended the run early. A pass that had finished by then still counts.
    pub failure: Option<Fault>,
    /// What spoiled each earlier attempt at this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setbacks: Vec<Fault>,
    /// The SHA-256 of each of its other files. A stored run may lack them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Sha256>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswererRecord {
    pub device: DeviceRecord,
    pub hosts: BTreeMap<String, HostRecord>,
    pub model: ModelRecord,
    pub data: DataRecord,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelRecord {
    pub name: String,
    pub format: ModelFormat,
    /// For ONNX with external data, it is the hash of all its files' hashes.
    pub sha256: Sha256,
    /// Of an IR's second file, of the one that a manifest names, or of ONNX's external data.
    #[serde(default)]
    pub weights_sha256: Option<Sha256>,
    /// False for a built-in model, whose weights are random.
    pub trained: bool,
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    #[serde(default)]
    pub work: Option<WorkRecord>,
}

/// The multiply-adds of one sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkRecord {
    /// The key `multiply_adds`.
    pub given: Option<u64>,
    /// From the graph, or else why not.
    pub counted: Option<u64>,
    pub uncounted: Option<String>,
    /// The uncompiled file whose graph was counted, for a model compiled for the Edge TPU.
    pub twin: Option<String>,
    /// The operators that such a model leaves to the host.
    pub left_on_cpu: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataRecord {
    /// None for random inputs.
    pub folder: Option<String>,
    pub samples: usize,
    /// How a sample became the model's input, for people.
    pub preprocessing: String,
    /// Of one sample's tensors, unless they vary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<Vec<usize>>,
    /// Where each step of the preprocessing came from, for images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origins: Option<Origins>,
    /// What the labelled samples showed of it, if they were scored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// Where a scored run's came from, and what they left out, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// How answers are held against labels. None if they cannot be.
    pub scoring: Option<Scoring>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceRecord {
    pub name: String,
    pub host: String,
    pub kind: String,
    pub simulated: bool,
    pub runtime: BTreeMap<String, String>,
    /// What it was asked for: in a pool, only those of the cell's settings that it has.
    #[serde(default)]
    pub setup: Option<Setup>,
    /// A stick's, before and after it was opened.
    #[serde(default)]
    pub link_before: Option<Link>,
    #[serde(default)]
    pub link: Option<Link>,
    /// What it ran, if not the run's own `model`.
    #[serde(default)]
    pub model: Option<ModelRecord>,
    /// How that model got the data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<DataRecord>,
    pub sensors: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SensorRecord {
    /// `host/sensor`
    pub name: String,
    pub host: String,
    /// The devices outside the target that the lab wires to it too.
    #[serde(default)]
    pub bystanders: Vec<String>,
    #[serde(flatten)]
    pub spec: SensorSpec,
}

impl RunRecord {
    /// The rate or the number of streams that wattrig chose, and that later repeats start from.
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

    /// The record as the accuracy pass has it.
    pub fn answering(&self) -> Self {
        let Some(AnswererRecord { device, hosts, model, data }) = self.answerer.clone() else {
            return self.clone();
        };
        Self { devices: vec![device], hosts, model, data, sensors: Vec::new(), ..self.clone() }
    }

    pub fn model_on<'a>(&'a self, device: &'a DeviceRecord) -> &'a ModelRecord {
        device.model.as_ref().unwrap_or(&self.model)
    }

    pub fn devices_on(&self, sensor: &SensorRecord) -> impl Iterator<Item = &DeviceRecord> {
        self.devices.iter().filter(|device| device.sensors.contains(&sensor.name))
    }

    /// Each once.
    pub fn models(&self) -> Vec<&ModelRecord> {
        let mut models = vec![&self.model];
        for model in self.devices.iter().filter_map(|device| device.model.as_ref()) {
            if models.iter().all(|known| known.sha256 != model.sha256) {
                models.push(model);
            }
        }
        models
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

    pub fn takes(&self, setting: Setting) -> bool {
        self.kind.parse().is_ok_and(|kind: DeviceKind| kind.settings().contains(&setting))
    }

    pub fn clock(&self) -> Option<&str> {
        self.runtime.get("clock").map(String::as_str)
    }
}

/// The first releases have no such key, and never polled.
pub fn is_polling(params: &Params) -> bool {
    params.get("polling").is_some_and(|polling| polling == true)
}
