//! A data set, opened for one model: its samples, their truth, and how answers to them are read.

mod follow_evidence;
mod origins;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use prost::Message;
use rayon::prelude::*;
use sha2::Digest;
use wattrig_analysis::notation::counted;
use wattrig_model::Interface;
use wattrig_proto::v1;
use wattrig_records::{DataRecord, Evidence, Origins, SampleRow, Scoring, Truth};
use wattrig_types::{Fault, Sha256, nanos};

use crate::answers::Reader;
use crate::declared::Declared;
use crate::images::Images;
use crate::keys::{DataKeys, DataSettings};
use crate::layout::Layout;
use crate::source::{Sample, Source};
use crate::{combinations, images, random, sentences, shape};

/// The controller has so many samples in memory at once, or as many as make so many bytes.
const BATCH: usize = 64;
const BATCH_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct DataSet {
    source: Arc<dyn Source>,
    /// The same object as `source`, if the samples are images.
    images: Option<Arc<Images>>,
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

/// A sample, ready to be sent.
pub struct Prepared {
    pub row: SampleRow,
    pub content: Bytes,
}

impl DataSet {
    pub fn open(
        settings: &DataSettings,
        model: &Interface,
        declared: &Declared,
        scored: bool,
    ) -> Result<Self, Fault> {
        let (model, size_note) = shape::sized(model, settings.keys, declared)?;
        let OpenedData { source, images, reader } =
            open_source(settings, &model, declared, scored)?;
        let mut this = Self {
            folder: settings.folder.map(Into::into),
            notes: Vec::from_iter(size_note),
            sample_bytes: source.sample_bytes(),
            keys: settings.keys.clone(),
            labels: images.as_ref().filter(|_| scored).map(|images| images.listing().origin()),
            origins: images
                .as_ref()
                .map(|images| origins::planned(images, settings, declared, reader.as_ref())),
            evidence: None,
            source,
            images,
            reader,
        };
        match this.folder {
            None => this.notes.extend(random_shapes(&model, settings)),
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

    /// Returns the shapes of one sample's tensors, or no shapes if they vary between samples.
    pub fn shapes(&self) -> Vec<Vec<usize>> {
        self.source.shapes()
    }

    #[expect(clippy::len_without_is_empty, reason = "a data set is never empty")]
    pub fn len(&self) -> usize {
        self.source.len()
    }

    /// How many samples to prepare at once.
    pub fn batch(&self) -> usize {
        (BATCH_BYTES / self.sample_bytes.max(1)).clamp(1, BATCH)
    }

    /// Reads the first `count` samples, so that a bad one is found before hours are spent. Returns
    /// a hash of them and their truth, in order. `on_progress` gets the share that is done, from 0 to 1.
    pub fn check(&self, count: usize, on_progress: impl Fn(f64)) -> Result<Sha256, Fault> {
        let mut digest = sha2::Sha256::new();
        let (mut first_fault, mut faults) = (None, 0);
        for done in (0..count).step_by(BATCH) {
            on_progress(done as f64 / count as f64);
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

struct OpenedData {
    source: Arc<dyn Source>,
    images: Option<Arc<Images>>,
    reader: Option<Reader>,
}

fn open_source(
    settings: &DataSettings,
    model: &Interface,
    declared: &Declared,
    scored: bool,
) -> Result<OpenedData, Fault> {
    let keys = settings.keys;
    let Some(folder) = settings.folder else {
        let count = settings.random_samples.unwrap_or(1);
        let source = Arc::new(random::RandomInputs::new(&model.inputs, count, settings.seed)?);
        return Ok(OpenedData { source, images: None, reader: None });
    };
    let (source, reader) = match Layout::find(folder, keys.labels.as_deref())? {
        Layout::Images(labels) => {
            let listing = labels.read(folder, keys, declared, scored)?;
            let (images, reader) = images::open(listing, settings, model, declared, scored)?;
            let images = Arc::new(images);
            return Ok(OpenedData { source: images.clone(), images: Some(images), reader });
        }
        Layout::Sentences { references } => sentences::open(folder, &references, model, scored)?,
        Layout::Combinations => combinations::open(folder, keys, model, scored)?,
    };
    Ok(OpenedData { source, images: None, reader })
}

/// What a random sample is, for each input where that is not plain.
fn random_shapes(model: &Interface, settings: &DataSettings) -> Vec<String> {
    let notes = model.inputs.iter().filter_map(|input| match input.shape[..] {
        [None, ..] => Some(format!(
            "the open first dimension of {input} is taken to be 1; `shape` gives another size, and `batch` a batch"
        )),
        [Some(rows @ 2..), _, ..] if settings.keys.shape.is_some() => Some(format!(
            "one sample is all {rows} rows of {input}; if they are a batch, use `batch`"
        )),
        _ => None,
    });
    notes.collect()
}
