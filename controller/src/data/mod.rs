//! Data sets: where samples come from, and how each becomes a model's input.

mod answers;
mod combinations;
mod images;
pub mod labels;
mod layout;
mod npy;
mod random;
mod sentences;
mod shape;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub(crate) use answers::Reader;
use bytes::Bytes;
pub(crate) use images::{ChannelOrder, Interpolation, Preset, Resize};
pub(crate) use layout::Layout;
use prost::Message;
use rayon::prelude::*;
use sha2::Digest;
use wattrig_model::Interface;
use wattrig_proto::v1;
use wattrig_results::records::{DataRecord, SampleRow, Truth};
use wattrig_results::summary::counted;
use wattrig_types::{Fault, Sha256, Tensor, nanos};

use crate::{Params, Progress};

/// The controller has so many samples in memory at once, or as many as make so many bytes.
const BATCH: usize = 64;
const BATCH_BYTES: usize = 64 << 20;

pub(crate) struct DataSet {
    source: Box<dyn Source>,
    /// `None` for random inputs.
    pub folder: Option<PathBuf>,
    /// Present if the answers are to be scored.
    pub reader: Option<Reader>,
    /// What was assumed about the model and the data, on which the accuracy depends.
    pub notes: Vec<String>,
    pub sample_bytes: usize,
    preprocessing: String,
    labels: Option<String>,
}

/// Samples, each known by its place among them.
trait Source: Send + Sync {
    fn len(&self) -> usize;
    /// The size of the largest one's tensors.
    fn sample_bytes(&self) -> usize;
    /// How a sample becomes the model's input, for people.
    fn describe(&self) -> String;
    fn sample(&self, index: usize) -> Result<Sample, Fault>;
    /// Finds any fault in it. The hashes stand for it and for its truth.
    fn check(&self, index: usize) -> Result<Vec<Sha256>, Fault>;

    /// Beyond a label.
    fn truth(&self, _index: usize) -> Result<Option<Truth>, Fault> {
        Ok(None)
    }

    /// Where its truth came from, if there was a choice, and what that leaves out.
    fn origin(&self) -> Option<String> {
        None
    }

    /// The same samples, made as a model might rather have them; each with the keys that do so.
    fn variations(&self) -> Vec<(Vec<String>, Box<dyn Source>)> {
        Vec::new()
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
    pub fn open(params: &Params, model: &Interface, scored: bool) -> Result<Self, Fault> {
        let (keys, folder) = (&params.data_keys, params.data.clone());
        let model = &shape::with_image_size(model, keys.image_size)?;
        let Some(path) = &folder else {
            let count = params.samples.unwrap_or(1);
            let source = Box::new(random::RandomInputs::new(&model.inputs, count, params.seed)?);
            return Ok(Self::new((source, None), folder));
        };
        let opened = match Layout::find(path, keys.labels.as_deref())? {
            Layout::Labelled(labels) => {
                images::open(labels.read(path, keys)?, params, model, scored)?
            }
            Layout::Sentences { references } => sentences::open(path, &references, model, scored)?,
            Layout::Combinations => combinations::open(path, keys, model, scored)?,
        };
        Ok(Self::new(opened, folder))
    }

    fn new((source, reader): Opened, folder: Option<PathBuf>) -> Self {
        let (preprocessing, mut notes) = (source.describe(), Vec::new());
        let labels = reader.as_ref().and_then(|_| source.origin());
        if let Some(Reader { scoring, .. }) = &reader {
            notes.push(format!("{}: {preprocessing}; {scoring}", counted(source.len(), "sample")));
            notes.extend(labels.clone());
        }
        Self {
            sample_bytes: source.sample_bytes(),
            source,
            folder,
            reader,
            notes,
            preprocessing,
            labels,
        }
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

    /// See [`Source::variations`].
    pub fn variations(&self) -> Vec<(Vec<String>, Self)> {
        let set = |(keys, source)| (keys, Self::new((source, None), self.folder.clone()));
        self.source.variations().into_iter().map(set).collect()
    }

    pub fn record(&self) -> DataRecord {
        DataRecord {
            folder: self.folder.as_ref().map(|folder| folder.display().to_string()),
            samples: self.len(),
            preprocessing: self.preprocessing.clone(),
            labels: self.labels.clone(),
            scoring: self.reader.as_ref().map(|reader| reader.scoring.clone()),
        }
    }
}
