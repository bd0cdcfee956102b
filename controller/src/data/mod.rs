//! Data sets: where samples come from, and how each becomes a model's input.

mod answers;
mod combinations;
pub mod declared;
pub(crate) mod evidence;
mod images;
pub mod labels;
mod layout;
mod npy;
mod origins;
mod random;
mod sentences;
mod shape;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use answers::Reader;
use bytes::Bytes;
pub(crate) use combinations::Combine;
use declared::Declared;
use images::Images;
pub(crate) use images::{BinContent, Preset};
pub use images::{ChannelOrder, Interpolation, Resize, Steps};
use itertools::Itertools;
pub(crate) use layout::Layout;
use prost::Message;
use rayon::prelude::*;
use sha2::Digest;
pub use shape::{InputShape, InputShapes};
use wattrig_model::Interface;
use wattrig_proto::v1;
use wattrig_results::records::{DataRecord, Evidence, Origins, SampleRow, Scoring, Truth};
use wattrig_results::summary::counted;
use wattrig_types::{Fault, Sha256, Tensor, nanos};

use crate::params::DataKeys;
use crate::{Params, Progress};

/// The controller has so many samples in memory at once, or as many as make so many bytes.
const BATCH: usize = 64;
const BATCH_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(crate) struct DataSet {
    source: Arc<dyn Source>,
    /// `None` for random inputs.
    pub folder: Option<PathBuf>,
    /// Present if the answers are to be scored.
    pub reader: Option<Reader>,
    /// What was assumed about the model and the data, and is known before any run.
    pub notes: Vec<String>,
    pub sample_bytes: usize,
    keys: DataKeys,
    labels: Option<String>,
    /// These two are for images.
    origins: Option<Origins>,
    evidence: Option<Evidence>,
}

/// Samples, each known by its place among them.
trait Source: Send + Sync {
    fn len(&self) -> usize;
    /// The size of the largest one's tensors.
    fn sample_bytes(&self) -> usize;
    /// Of one sample's tensors. There are none if they vary.
    fn shapes(&self) -> Vec<Vec<usize>>;
    /// How a sample becomes the model's input, for people.
    fn describe(&self) -> String;
    fn sample(&self, index: usize) -> Result<Sample, Fault>;
    /// Finds any fault in it. The hashes stand for it and for its truth.
    fn check(&self, index: usize) -> Result<Vec<Sha256>, Fault>;

    /// Beyond a label.
    fn truth(&self, _index: usize) -> Result<Option<Truth>, Fault> {
        Ok(None)
    }

    fn images(&self) -> Option<&Images> {
        None
    }
}

/// With its reader, if one was asked for.
type Opened = (Box<dyn Source>, Option<Reader>);

#[derive(Default)]
struct Sample {
    tensors: Vec<Tensor>,
    file: Option<String>,
    label: Option<i64>,
    preprocessing: Option<Duration>,
}

/// A sample, ready to be sent.
pub(crate) struct Prepared {
    pub row: SampleRow,
    pub content: Bytes,
}

impl DataSet {
    pub fn open(
        params: &Params,
        model: &Interface,
        declared: &Declared,
        scored: bool,
    ) -> Result<Self, Fault> {
        let (model, size_note) = shape::sized(model, &params.data_keys, declared)?;
        let (source, reader) = open_source(params, &model, declared, scored)?;
        let images = source.images();
        let mut this = Self {
            folder: params.data.clone(),
            notes: Vec::from_iter(size_note),
            sample_bytes: source.sample_bytes(),
            keys: params.data_keys.clone(),
            labels: images.filter(|_| scored).map(|images| images.listing().origin()),
            origins: images
                .map(|images| origins::planned(images, params, declared, reader.as_ref())),
            evidence: None,
            source: source.into(),
            reader,
        };
        match this.folder {
            None => this.notes.extend(random_shapes(&model, params)),
            Some(_) if this.awaits_evidence() => {}
            Some(_) => this.notes.push(this.summary()),
        }
        this.notes.extend(this.labels.clone());
        Ok(this)
    }

    pub fn scoring(&self) -> Option<&Scoring> {
        self.reader.as_ref().map(|reader| &reader.scoring)
    }

    /// What a run does with the samples, for people.
    pub fn summary(&self) -> String {
        let steps = format!("{}: {}", counted(self.len(), "sample"), self.source.describe());
        let scoring = self.scoring().map(ToString::to_string);
        let origins = self.origins.as_ref().filter(|origins| !origins.steps.is_empty());
        [Some(steps), scoring, origins.map(ToString::to_string)].into_iter().flatten().join("; ")
    }

    /// See [`Source::shapes`].
    pub fn shapes(&self) -> Vec<Vec<usize>> {
        self.source.shapes()
    }

    pub fn len(&self) -> usize {
        self.source.len()
    }

    /// How many samples to prepare at once.
    pub fn batch(&self) -> usize {
        (BATCH_BYTES / self.sample_bytes.max(1)).clamp(1, BATCH)
    }

    /// Reads the first `count` samples, so that a bad one is found before hours are spent. Returns
    /// a hash of them and their truth, in order.
    pub fn check(&self, count: usize, progress: &Progress) -> Result<Sha256, Fault> {
        let (start, mut digest) = (Instant::now(), sha2::Sha256::new());
        let (mut first_fault, mut faults) = (None, 0);
        for done in (0..count).step_by(BATCH) {
            progress.step("checking the data", done as f64 / count as f64, start.elapsed());
            let batch = (done..count.min(done + BATCH)).into_par_iter();
            for checked in batch.map(|index| self.source.check(index)).collect::<Vec<_>>() {
                match checked {
                    Ok(hashes) => hashes.iter().for_each(|hash| digest.update(hash.0)),
                    Err(fault) => (first_fault, faults) = (first_fault.or(Some(fault)), faults + 1),
                }
            }
        }
        match first_fault {
            None => Ok(Sha256(digest.finalize().into())),
            Some(fault) if faults == 1 => Err(fault),
            Some(fault) => {
                Err(Fault::new(format!("{fault} (and {} more)", faults - 1), fault.help))
            }
        }
    }

    /// On every core.
    pub fn prepare(&self, indices: &[u32]) -> Result<Vec<Prepared>, Fault> {
        indices.par_iter().map(|&index| self.prepare_one(index)).collect()
    }

    fn prepare_one(&self, sample_index: u32) -> Result<Prepared, Fault> {
        let Sample { tensors, file, label, preprocessing } =
            self.source.sample(sample_index as usize)?;
        let content = v1::Sample::new(&tensors).encode_to_vec();
        let (sha256, preprocess_ns) = (Sha256::of(&content), preprocessing.map(nanos));
        let row = SampleRow { sample_index, file, label, sha256, preprocess_ns };
        Ok(Prepared { row, content: content.into() })
    }

    pub fn truth(&self, index: u32) -> Result<Option<Truth>, Fault> {
        self.source.truth(index as usize)
    }

    pub fn record(&self) -> DataRecord {
        DataRecord {
            folder: self.folder.as_ref().map(|folder| folder.display().to_string()),
            samples: self.len(),
            preprocessing: self.source.describe(),
            shapes: self.shapes(),
            origins: self.origins.clone(),
            evidence: self.evidence.clone(),
            labels: self.labels.clone(),
            scoring: self.scoring().cloned(),
        }
    }
}

fn open_source(
    params: &Params,
    model: &Interface,
    declared: &Declared,
    scored: bool,
) -> Result<Opened, Fault> {
    let keys = &params.data_keys;
    let Some(folder) = &params.data else {
        let count = params.samples.unwrap_or(1);
        return Ok((Box::new(random::RandomInputs::new(&model.inputs, count, params.seed)?), None));
    };
    match Layout::find(folder, keys.labels.as_deref())? {
        Layout::Images(labels) => {
            let listing = labels.read(folder, keys, declared, scored)?;
            images::open(listing, params, model, declared, scored)
        }
        Layout::Sentences { references } => sentences::open(folder, &references, model, scored),
        Layout::Combinations => combinations::open(folder, keys, model, scored),
    }
}

/// What a random sample is, for each input where that is not plain.
fn random_shapes(model: &Interface, params: &Params) -> Vec<String> {
    let notes = model.inputs.iter().filter_map(|input| match input.shape[..] {
        [None, ..] => Some(format!(
            "the open first dimension of {input} is taken to be 1; `shape` gives another size, and `batch` a batch"
        )),
        [Some(rows @ 2..), _, ..] if params.data_keys.shape.is_some() => Some(format!(
            "one sample is all {rows} rows of {input}; if they are a batch, use `batch`"
        )),
        _ => None,
    });
    notes.collect()
}
