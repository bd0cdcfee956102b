//! Data sets: where samples come from, and how each becomes a model's input.

mod classifier;
mod decode;
mod labels;
mod preprocess;
mod random;

use std::path::{Path, PathBuf};
use std::time::Instant;

use bytes::Bytes;
pub(crate) use classifier::Classifier;
use labels::Entry;
use preprocess::Preprocessing;
use prost::Message;
use random::RandomInputs;
use rayon::prelude::*;
use wattrig_model::Interface;
use wattrig_proto::{MAX_MESSAGE_BYTES, v1};
use wattrig_results::records::{DataRecord, SampleRow};
use wattrig_types::{ByteSize, Fault, Sha256, TensorSpec, nanos};

use crate::{Params, Progress};

/// How many samples are in the controller's memory at once.
pub(crate) const BATCH: usize = 64;

pub(crate) struct DataSet {
    source: Source,
    /// The size of one sample's tensors.
    pub sample_bytes: usize,
    /// Present if the answers are to be scored.
    pub classifier: Option<Classifier>,
}

enum Source {
    Images { folder: PathBuf, entries: Vec<Entry>, preprocessing: Preprocessing },
    Random { count: usize, inputs: RandomInputs },
}

/// A sample, ready to be sent.
pub(crate) struct Prepared {
    pub row: SampleRow,
    pub content: Bytes,
}

impl DataSet {
    pub fn open(params: &Params, model: &Interface, scored: bool) -> Result<Self, Fault> {
        let Some(folder) = &params.data else {
            let inputs = RandomInputs::new(&model.inputs, params.seed)?;
            let source = Source::Random { count: params.samples.unwrap_or(1), inputs };
            return Ok(Self { source, sample_bytes: sample_bytes(model)?, classifier: None });
        };
        let entries = labels::read(folder)?;
        let preprocessing = Preprocessing::fitting(&model.inputs)?;
        let classifier =
            scored.then(|| Classifier::new(&model.outputs, &entries, params.label_offset));
        let classifier = classifier.transpose()?;
        Ok(Self {
            source: Source::Images { folder: folder.clone(), entries, preprocessing },
            sample_bytes: sample_bytes(model)?,
            classifier,
        })
    }

    pub fn len(&self) -> usize {
        match &self.source {
            Source::Images { entries, .. } => entries.len(),
            Source::Random { count, .. } => *count,
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        match &self.source {
            Source::Images { folder, .. } => Some(folder),
            Source::Random { .. } => None,
        }
    }

    /// Decodes the first `count` images, so that a bad one is found before hours are spent. Returns
    /// a hash of their files and labels, in order.
    pub fn check(&self, count: usize, progress: &Progress) -> Result<Sha256, Fault> {
        let Source::Images { folder, entries, .. } = &self.source else {
            return Ok(Sha256::of(&[]));
        };
        let (start, mut checked) = (Instant::now(), Vec::new());
        for (done, batch) in (0..).step_by(BATCH).zip(entries[..count].chunks(BATCH)) {
            progress.step("checking images", done as f64 / count as f64, start.elapsed());
            let check = |entry: &Entry| {
                Ok([
                    decode::check(&folder.join(&entry.file))?,
                    Sha256::of(&entry.label.to_le_bytes()),
                ])
            };
            checked.par_extend(batch.par_iter().map(check));
        }
        let digest = Sha256::of_all(checked.iter().flatten().flatten().copied());
        let faults: Vec<Fault> = checked.into_iter().filter_map(Result::err).collect();
        let others = faults.len().saturating_sub(1);
        match faults.into_iter().next() {
            None => Ok(digest),
            Some(fault) if others == 0 => Err(fault),
            Some(fault) => Err(Fault::new(format!("{fault} (and {others} more)"), fault.help)),
        }
    }

    /// On every core.
    pub fn prepare(&self, indices: &[u32]) -> Result<Vec<Prepared>, Fault> {
        indices.par_iter().map(|&index| self.prepare_one(index)).collect()
    }

    fn prepare_one(&self, sample_index: u32) -> Result<Prepared, Fault> {
        let start = Instant::now();
        let (tensors, entry) = match &self.source {
            Source::Images { folder, entries, preprocessing } => {
                let entry = &entries[sample_index as usize];
                (vec![preprocessing.apply(&decode::read(&folder.join(&entry.file))?)], Some(entry))
            }
            Source::Random { inputs, .. } => (inputs.sample(sample_index), None),
        };
        let preprocess_ns = entry.map(|_| nanos(start.elapsed()));
        let content = v1::Sample::new(&tensors).encode_to_vec();
        let row = SampleRow {
            sample_index,
            file: entry.map(|entry| entry.file.clone()),
            label: entry.map(|entry| entry.label),
            sha256: Sha256::of(&content),
            preprocess_ns,
        };
        Ok(Prepared { row, content: content.into() })
    }

    pub fn record(&self) -> DataRecord {
        let (folder, preprocessing) = match &self.source {
            Source::Images { folder, preprocessing, .. } => {
                (Some(folder.display().to_string()), preprocessing.to_string())
            }
            Source::Random { .. } => (None, "seeded random values".into()),
        };
        let scoring = self.classifier.as_ref().map(|classifier| classifier.scoring);
        DataRecord { folder, samples: self.len(), preprocessing, scoring }
    }

    /// What was assumed about the model, on which its accuracy depends.
    pub fn note(&self) -> Option<String> {
        let DataRecord { samples, preprocessing, scoring, .. } = self.record();
        let offset = scoring?.label_offset;
        Some(format!(
            "{samples} images: {preprocessing}; label 0 is the model's class {offset} (`label_offset`)"
        ))
    }
}

fn sample_bytes(model: &Interface) -> Result<usize, Fault> {
    let bytes =
        |input: &TensorSpec| Ok(input.element.bytes_for(&sample_shape(input)?).unwrap_or(0));
    model.inputs.iter().map(bytes).sum()
}

/// The shape of one sample for this input: an open first dimension is the batch, and is 1.
fn sample_shape(input: &TensorSpec) -> Result<Vec<usize>, Fault> {
    let dims = input.shape.iter().enumerate().map(|(axis, dim)| dim.or((axis == 0).then_some(1)));
    let Some(shape) = dims.collect::<Option<Vec<usize>>>() else {
        let message = format!("the model's input {input} has no fixed size");
        return Err(Fault::new(message, "export the model with a fixed input shape"));
    };
    // Its figures "per sample" would really be per batch.
    if let [batch @ (2..), _, _, _] = shape[..] {
        let message = format!("the model's input {input} is a fixed batch of {batch}");
        return Err(Fault::new(message, "export the model with a batch of 1, or an open one"));
    }
    match input.element.bytes_for(&shape) {
        Some(1..=MAX_MESSAGE_BYTES) => Ok(shape),
        _ => Err(Fault::new(
            format!(
                "the model's input {input} is empty, or over {}",
                ByteSize(MAX_MESSAGE_BYTES as u64)
            ),
            "check that the model is whole, or export it with a smaller input",
        )),
    }
}
