//! The variants of a cell's model. A variant is the model in one format, with the data prepared for
//! that format. A pool may need several, since a Coral and an NCS2, for example, share no format.

use std::cell::OnceCell;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use wattrig_model::{Model, WorkCount};
use wattrig_proto::{hash_to_wire, v1};
use wattrig_records::{ModelRecord, PreprocessingSearch, Scoring, WorkRecord};
use wattrig_types::{Fault, ModelFormat, Sha256, Work};
use wattrig_workload::DataSet;

use crate::lab::Target;
use crate::plan::cache::{PlanCache, SharedEvidence};
use crate::plan::model_source::{ModelInFormat, ModelSource};
use crate::study::LoadgenSettings;
use crate::study::params::Params;

pub(crate) struct Variant {
    /// The hash and the content of each of the model's files. The file with the graph is first.
    pub files: Vec<(Sha256, Bytes)>,
    pub record: ModelRecord,
    /// The preprocessing search's result, if conclusive. Cells with this model and data share it.
    pub shared_evidence: SharedEvidence,
    data_before_search: Arc<DataSet>,
    data_after_search: OnceCell<Arc<DataSet>>,
    work: Option<Work>, // The multiply-adds and weights, which set a simulated stick's speed.
}

/// The variants of one cell. There is at least one.
pub(crate) struct Variants {
    pub all: Vec<Variant>,
    /// For each device of the target, the index of its variant in `all`.
    pub index_by_device: Vec<usize>,
}

impl Variants {
    /// A `ModelSource` is a model file or a built-in model, before a format is chosen for it.
    /// A device gets `default_source`, unless the study key `files.KIND` gives its kind a file.
    pub fn prepare(
        default_source: &ModelSource,
        params: &Params,
        target: &Target,
        loadgen_settings: &LoadgenSettings,
        cache: &mut PlanCache,
    ) -> Result<Self, Fault> {
        let mut sources = vec![default_source.clone()];
        // For each device of the target, the index of its model in `sources`.
        let mut source_of_device = vec![0; target.devices.len()];
        for (kind, path) in &params.files {
            if !target.has_kind(kind) {
                let message = format!("`files.{kind}` would have no effect on this run");
                let help = format!("no device of the target is a `{kind}`, so do not set that key");
                return Err(Fault::new(message, help));
            }
            for (device, source) in target.devices.iter().zip(&mut source_of_device) {
                if device.agent_info.kind == *kind {
                    *source = sources.len();
                }
            }
            sources.push(cache.open_model(path)?);
        }

        // Each distinct pair of an index in `sources` and a format becomes a variant.
        let mut pairs = Vec::new();
        let mut index_by_device = Vec::new();
        for (device, &source) in target.devices.iter().zip(&source_of_device) {
            let formats = device.runnable_formats(&sources[source]).map_err(|mut fault| {
                if target.devices.len() > 1 {
                    let flag = format!("--set files.{}=FILE", device.agent_info.kind);
                    fault.help += &format!("; or give this device its own model file, with {flag}");
                }
                fault
            })?;
            // `formats` is in order of preference. Prefer one that all devices of this source read.
            let shared_format = formats.iter().find(|&&format| {
                let mut devices = target.devices.iter().zip(&source_of_device);
                devices.all(|(other, &other_source)| {
                    other_source != source || other.supports_format(format)
                })
            });
            let pair = (source, *shared_format.unwrap_or(&formats[0]));
            if !pairs.contains(&pair) {
                pairs.push(pair);
            }
            index_by_device.extend(pairs.iter().position(|known| *known == pair));
        }
        // A built-in model is not trained: its weights are random.
        let is_trained = pairs.iter().all(|&(source, _)| sources[source].is_trained());
        let is_scored =
            loadgen_settings.logs_answers() && is_trained && !target.has_simulated_device();
        let mut variants = Self { all: Vec::new(), index_by_device };
        for (source, format) in pairs {
            variants.all.push(Variant::new(&sources[source], format, params, is_scored, cache)?);
        }
        let first = variants.first();
        if let Some(other) = variants.all.iter().find(|other| !other.has_classes_of(first)) {
            let names = format!("{} and {}", first.record.name, other.record.name);
            let help = "a pool's files must all hold the same model, in different formats";
            return Err(Fault::new(format!("{names} do not have the same classes"), help));
        }
        Ok(variants)
    }

    pub fn first(&self) -> &Variant {
        &self.all[0]
    }

    pub fn on_device(&self, device: usize) -> &Variant {
        &self.all[self.index_by_device[device]]
    }

    pub fn name(&self) -> String {
        self.all.iter().map(|variant| &variant.record.name).dedup().join(",")
    }
}

impl Variant {
    fn new(
        source: &ModelSource,
        format: ModelFormat,
        params: &Params,
        is_scored: bool,
        cache: &mut PlanCache,
    ) -> Result<Self, Fault> {
        let model_in_format = cache.model_in_format(source, format);
        let ModelInFormat { model, files, .. } = &*model_in_format;
        let data = cache.data_set(params, &model_in_format, is_scored)?;
        let count = &*model_in_format.work_count(&data.shapes());
        let edge_tpu = count.edge_tpu.as_ref(); // Which operators are left on the CPU.
        let uncompiled_file = edge_tpu.and_then(|split| split.twin.as_ref());
        let record = ModelRecord {
            name: source.name().into(),
            format,
            sha256: model_in_format.sha256,
            weights_sha256: model_in_format.weights_sha256, // Of a separate file of weights.
            trained: source.is_trained(),
            inputs: model.interface.inputs.clone(),
            outputs: model.interface.outputs.clone(),
            work: Some(WorkRecord {
                given: params.multiply_adds, // The user's own count, from a study key.
                counted: count.work.as_ref().ok().map(|work| work.multiply_adds),
                uncounted: count.work.clone().err(), // Why the multiply-adds could not be counted.
                twin: uncompiled_file.map(|path| path.display().to_string()),
                left_on_cpu: edge_tpu.map(|split| split.on_cpu.clone()).unwrap_or_default(),
            }),
        };
        Ok(Self {
            files: files.clone(),
            record,
            shared_evidence: cache.evidence(params, &model_in_format),
            data_before_search: data,
            data_after_search: OnceCell::new(),
            work: simulated_work(model, count, params),
        })
    }

    /// Returns the data with the preprocessing that is currently in effect.
    pub fn data(&self) -> &Arc<DataSet> {
        self.data_after_search.get().unwrap_or(&self.data_before_search)
    }

    /// Adopts the result of a preprocessing search. Other cells share the result only if it is
    /// conclusive, because an inconclusive result may come from a broken device.
    pub fn adopt_search_result(&self, evidence: PreprocessingSearch) -> Result<(), Fault> {
        let data = self.data_before_search.with_search_result(&evidence)?;
        let _ = self.data_after_search.set(data.into());
        if evidence.is_conclusive {
            let _ = self.shared_evidence.set(evidence);
        }
        Ok(())
    }

    /// Returns true if both have the same `Scoring`. For classifiers it compares only the class
    /// counts, because label offsets may differ until the preprocessing search has run.
    pub fn has_classes_of(&self, other: &Self) -> bool {
        match (self.data().scoring(), other.data().scoring()) {
            (Some(Scoring::Classification(ours)), Some(Scoring::Classification(theirs))) => {
                ours.classes == theirs.classes
            }
            (ours, theirs) => ours == theirs,
        }
    }

    pub fn hashes(&self) -> Vec<Sha256> {
        self.files.iter().map(|(hash, _)| *hash).collect()
    }

    /// Returns the shapes of one sample's tensors, or an empty list if the model fixes them all.
    fn shapes_if_open(&self) -> Vec<Vec<usize>> {
        let shapes = self.data().shapes();
        let in_file = self.record.inputs.iter().map(|input| input.sample_shape());
        if in_file.eq(shapes.iter().cloned().map(Some)) { Vec::new() } else { shapes }
    }

    /// Returns the gRPC message that describes the model to an agent.
    pub fn to_wire(&self) -> v1::Model {
        v1::Model {
            format: v1::ModelFormat::from(self.record.format).into(),
            sha256: self.hashes().into_iter().map(hash_to_wire).collect(),
            work: self.work.map(Into::into),
            input_shapes: self.shapes_if_open().into_iter().map(Into::into).collect(),
        }
    }
}

/// Returns the counts that a simulated stick needs, or `None` if the multiply-adds are unknown.
/// If the weights cannot be counted, each byte of the file counts as one weight.
fn simulated_work(model: &Model, count: &WorkCount, params: &Params) -> Option<Work> {
    let counted = count.work.as_ref().ok();
    Some(Work {
        multiply_adds: params.multiply_adds.or(counted.map(|work| work.multiply_adds))?,
        weights: counted.map_or(model.bytes.len() as u64, |work| work.weights),
    })
}
