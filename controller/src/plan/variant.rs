//! A cell's model, in the forms that its devices run. A Coral and an NCS2 share no format, so a
//! pool may need several, each with the data in the shape that it takes.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use wattrig_model::{Census, Model};
use wattrig_proto::{hash_to_wire, v1};
use wattrig_records::{Evidence, ModelRecord, Scoring, WorkRecord};
use wattrig_types::{Fault, ModelFormat, Sha256, Work};
use wattrig_workload::DataSet;

use crate::lab::{Device, Target};
use crate::plan::cache::PlanCache;
use crate::plan::model_source::{ModelInFormat, ModelSource};
use crate::study::params::Params;

pub(crate) struct Variant {
    /// The graph first.
    pub files: Vec<(Sha256, Bytes)>,
    pub record: ModelRecord,
    /// What the labelled images have shown, to any cell of this model and data.
    pub shared_evidence: Rc<OnceCell<Evidence>>,
    /// The data as it is prepared until the labelled images have been asked, and from then on.
    planned_data: Arc<DataSet>,
    settled_data: OnceCell<Arc<DataSet>>,
    work: Option<Work>,
}

/// Never empty.
pub(crate) struct Variants {
    pub all: Vec<Variant>,
    /// Each device's place in `all`.
    pub of_device: Vec<usize>,
}

impl Variants {
    /// `keeps_answers` says whether the run has a use for what the model gives.
    pub fn prepare(
        main: &ModelSource,
        params: &Params,
        target: &Target,
        keeps_answers: bool,
        cache: &mut PlanCache,
    ) -> Result<Self, Fault> {
        let mut sources = vec![(None, main.clone())];
        for (kind, path) in &params.files {
            if !target.has_kind(kind) {
                let message = format!("`files.{kind}` would have no effect on this run");
                return Err(Fault::new(
                    message,
                    format!("no device of the target is a `{kind}`: leave it out"),
                ));
            }
            sources.push((Some(kind), cache.source(path)?));
        }
        let source_of = |device: &Device| {
            sources.iter().position(|(kind, _)| *kind == Some(&device.described.kind)).unwrap_or(0)
        };

        let (mut chosen, mut of_device) = (Vec::<(usize, ModelFormat)>::new(), Vec::new());
        for device in &target.devices {
            let (source, pooled) = (source_of(device), target.devices.len() > 1);
            let formats = device.formats_for(&sources[source].1, pooled)?;
            let sharers = || target.devices.iter().filter(|other| source_of(other) == source);
            let common = formats.iter().find(|&&format| sharers().all(|other| other.reads(format)));
            let choice = (source, *common.unwrap_or(&formats[0]));
            of_device.push(chosen.iter().position(|known| *known == choice).unwrap_or_else(|| {
                chosen.push(choice);
                chosen.len() - 1
            }));
        }
        let trained = chosen.iter().all(|&(source, _)| sources[source].1.is_trained());
        let scored = keeps_answers && trained && !target.has_simulated_device();
        let make = |&(source, format): &(usize, _)| {
            Variant::new(&sources[source].1, format, params, scored, cache)
        };
        let this = Self { all: chosen.iter().map(make).collect::<Result<_, _>>()?, of_device };
        this.require_same_classes()?;
        Ok(this)
    }

    pub fn first(&self) -> &Variant {
        &self.all[0]
    }

    pub fn on(&self, device: usize) -> &Variant {
        &self.all[self.of_device[device]]
    }

    pub fn name(&self) -> String {
        let mut names: Vec<&str> =
            self.all.iter().map(|variant| variant.record.name.as_str()).collect();
        names.dedup();
        names.join(",")
    }

    fn require_same_classes(&self) -> Result<(), Fault> {
        match self.all.iter().find(|other| !other.has_classes_of(self.first())) {
            None => Ok(()),
            Some(other) => Err(Fault::new(
                format!(
                    "{} and {} do not have the same classes",
                    self.first().record.name,
                    other.record.name
                ),
                "a pool's files must be forms of one model",
            )),
        }
    }
}

impl Variant {
    fn new(
        source: &ModelSource,
        format: ModelFormat,
        params: &Params,
        scored: bool,
        cache: &mut PlanCache,
    ) -> Result<Self, Fault> {
        let model_in_format = cache.model_in_format(source, format);
        let ModelInFormat { model, files, .. } = &*model_in_format;
        let data = cache.data(params, &model_in_format, scored)?;
        let census = &*model_in_format.census(&data.shapes());
        let work = work(model, census, params.multiply_adds);
        let record = ModelRecord {
            name: source.name().into(),
            format,
            sha256: model_in_format.sha256,
            weights_sha256: model_in_format.weights_sha256,
            trained: source.is_trained(),
            inputs: model.interface.inputs.clone(),
            outputs: model.interface.outputs.clone(),
            work: Some(WorkRecord {
                given: params.multiply_adds,
                counted: census.work.as_ref().ok().map(|work| work.multiply_adds),
                uncounted: census.work.clone().err(),
                twin: census
                    .edge_tpu
                    .as_ref()
                    .and_then(|split| Some(split.twin.as_ref()?.display().to_string())),
                left_on_cpu: census
                    .edge_tpu
                    .as_ref()
                    .map(|split| split.on_cpu.clone())
                    .unwrap_or_default(),
            }),
        };
        Ok(Self {
            files: files.clone(),
            record,
            shared_evidence: cache.evidence(params, &model_in_format),
            planned_data: data,
            settled_data: OnceCell::new(),
            work,
        })
    }

    pub fn data(&self) -> &Arc<DataSet> {
        self.settled_data.get().unwrap_or(&self.planned_data)
    }

    /// Evidence that is not conclusive may come from a broken device, so other cells seek their own.
    pub fn follow(&self, evidence: Evidence) -> Result<(), Fault> {
        let _ = self.settled_data.set(self.planned_data.following(&evidence)?.into());
        if evidence.is_conclusive {
            let _ = self.shared_evidence.set(evidence);
        }
        Ok(())
    }

    pub fn scoring(&self) -> Option<&Scoring> {
        self.data().scoring()
    }

    /// Their label offsets may differ as yet, if only one's file names its classes.
    pub fn has_classes_of(&self, other: &Self) -> bool {
        match (self.scoring(), other.scoring()) {
            (Some(Scoring::Classification(ours)), Some(Scoring::Classification(theirs))) => {
                ours.classes == theirs.classes
            }
            (ours, theirs) => ours == theirs,
        }
    }

    pub fn hashes(&self) -> Vec<Sha256> {
        self.files.iter().map(|(hash, _)| *hash).collect()
    }

    /// One sample's, if the model does not say what they are.
    fn open_shapes(&self) -> Vec<Vec<usize>> {
        let shapes = self.data().shapes();
        let stated = self.record.inputs.iter().map(|input| input.sample_shape());
        if stated.eq(shapes.iter().cloned().map(Some)) { Vec::new() } else { shapes }
    }

    pub fn to_wire(&self) -> v1::Model {
        v1::Model {
            format: v1::ModelFormat::from(self.record.format).into(),
            sha256: self.hashes().into_iter().map(hash_to_wire).collect(),
            work: self.work.map(Into::into),
            input_shapes: self.open_shapes().into_iter().map(Into::into).collect(),
        }
    }
}

/// For a simulated stick. Where the weights cannot be counted, each is taken to be a byte of the file.
fn work(model: &Model, census: &Census, given: Option<u64>) -> Option<Work> {
    let counted = census.work.as_ref().ok();
    Some(Work {
        multiply_adds: given.or(counted.map(|work| work.multiply_adds))?,
        weights: counted.map_or(model.bytes.len() as u64, |work| work.weights),
    })
}
