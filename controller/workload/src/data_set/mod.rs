//! A data set opened for one model: its samples, their correct answers, and how answers are read.

mod origins;
mod search_copies; // Copies of a data set with other preprocessing, for the search to try.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use rayon::prelude::*;
use sha2::Digest;
use wattrig_analysis::notation::count_of;
use wattrig_model::Interface;
use wattrig_proto::v1;
use wattrig_records::{DataRecord, PreprocessingSearch, SampleRow, Scoring, StepOrigins, Truth};
use wattrig_types::{Fault, Sha256, nanos};

use crate::answers::AnswerReader;
use crate::data_kind::DataKind;
use crate::images::ImageSet;
use crate::keys::{DataKeys, DataSettings};
use crate::model_metadata::ModelMetadata;
use crate::random::RandomInputs;
use crate::request::DataRequest;
use crate::sample_source::{OpenedData, SampleSource};
use crate::{combinations, images, random, sentences, shape};

/// The controller prepares samples in chunks. These two limits bound the memory of a chunk.
const MAX_CHUNK_SAMPLES: usize = 64;
const MAX_CHUNK_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct DataSet {
    samples: Arc<dyn SampleSource>,
    /// The same object as `samples`, if the samples are images.
    images: Option<Arc<ImageSet>>,
    pub folder: Option<PathBuf>, // `None` for random inputs.
    /// Turns the model's outputs into answers. `None` if the answers are not scored.
    pub answer_reader: Option<AnswerReader>,
    /// Notes that tell the user, before any run, what was assumed about the model and the data.
    pub notes: Vec<String>,
    /// The total size, in bytes, of the largest sample's tensors.
    pub sample_bytes: usize,
    keys: DataKeys, // The study keys that describe the data.
    /// Tells the user where the labels came from. Only scored images have this note.
    labels_note: Option<String>,
    /// What decided each preprocessing step, such as a study key. Only images have such steps.
    origins: Option<StepOrigins>,
    /// The result of the preprocessing search on labelled images. `None` until the search has run.
    evidence: Option<PreprocessingSearch>,
}

/// A sample that is ready to be sent to an agent.
pub struct PreparedSample {
    pub row: SampleRow, // The sample's row in `samples.csv`.
    pub content: Bytes, // The sample's tensors, encoded as a protocol message.
}

impl DataSet {
    pub fn open(
        settings: &DataSettings,
        model: &Interface,
        metadata: &ModelMetadata,
        will_be_scored: bool,
    ) -> Result<Self, Fault> {
        let keys = settings.keys;
        let mut model = model.clone();
        let note_on_shapes = shape::fill_open_dimensions(&mut model.inputs, keys, metadata)?;
        let request = DataRequest { keys, model: &model, metadata, will_be_scored };
        let mut data = Self::open_samples(settings, request)?;
        data.notes.extend(note_on_shapes);
        if data.folder.is_none() {
            data.notes.extend(random::notes_on_batch_dimension(&model.inputs, keys));
        } else if !data.needs_preprocessing_search() {
            data.notes.push(data.summary()); // If a search is needed, the summary comes after it.
        }
        data.notes.extend(data.labels_note.clone());
        Ok(data)
    }

    fn open_samples(settings: &DataSettings, request: DataRequest) -> Result<Self, Fault> {
        let DataRequest { keys, model, metadata, .. } = request;
        let Some(folder) = settings.folder else {
            let count = settings.random_input_count.unwrap_or(1);
            let samples = Arc::new(RandomInputs::new(&model.inputs, count, settings.seed)?);
            return Ok(Self::new(OpenedData { samples, answer_reader: None }, settings));
        };
        let opened = match DataKind::find(folder, keys.labels.as_deref())? {
            DataKind::Images(label_location) => {
                let OpenedData { samples: images, answer_reader } =
                    images::open(label_location.read(folder, request)?, settings, request)?;
                let mut data =
                    Self::new(OpenedData { samples: images.clone(), answer_reader }, settings);
                data.labels_note =
                    data.answer_reader.is_some().then(|| images.list.describe_labels());
                let origins = origins::before_search(&images, settings, metadata, data.scoring());
                return Ok(Self { images: Some(images), origins: Some(origins), ..data });
            }
            DataKind::Sentences { references } => sentences::open(folder, &references, request)?,
            // The folder has ready-made tensors for each input. A sample combines one from each.
            DataKind::Combinations => combinations::open(folder, request)?,
        };
        Ok(Self::new(opened, settings))
    }

    fn new(opened: OpenedData, settings: &DataSettings) -> Self {
        Self {
            sample_bytes: opened.samples.sample_bytes(),
            samples: opened.samples,
            images: None,
            folder: settings.folder.map(Into::into),
            answer_reader: opened.answer_reader,
            notes: Vec::new(),
            keys: settings.keys.clone(),
            labels_note: None,
            origins: None,
            evidence: None,
        }
    }

    /// Returns how answers are compared with the correct ones, or `None` if they are not scored.
    pub fn scoring(&self) -> Option<&Scoring> {
        self.answer_reader.as_ref().map(|reader| &reader.scoring)
    }

    /// Tells the user how the samples are prepared, and how the answers are scored.
    pub fn summary(&self) -> String {
        let mut summary =
            format!("{}: {}", count_of(self.len(), "sample"), self.samples.describe());
        if let Some(scoring) = self.scoring() {
            summary += &format!("; {scoring}");
        }
        if let Some(origins) = self.origins.as_ref().filter(|origins| !origins.steps.is_empty()) {
            summary += &format!("; {origins}");
        }
        summary
    }

    /// Returns the shapes of one sample's tensors, or no shapes if they vary between samples.
    pub fn shapes(&self) -> Vec<Vec<usize>> {
        self.samples.shapes()
    }

    #[expect(clippy::len_without_is_empty, reason = "a data set is never empty")]
    pub fn len(&self) -> usize {
        self.samples.len()
    }

    /// The number of samples in a chunk. It is not related to the key `batch`.
    pub fn samples_prepared_at_once(&self) -> usize {
        (MAX_CHUNK_BYTES / self.sample_bytes.max(1)).clamp(1, MAX_CHUNK_SAMPLES)
    }

    /// Reads the first `count` samples, so that a bad sample is found before a long run starts.
    /// Returns one hash of the samples and their correct answers, in order. `on_progress` gets the
    /// fraction that is done, from 0 to 1.
    pub fn check(&self, count: usize, on_progress: impl Fn(f64)) -> Result<Sha256, Fault> {
        let mut digest = sha2::Sha256::new();
        let mut first_fault = None;
        let mut more_faults = 0;
        for start in (0..count).step_by(MAX_CHUNK_SAMPLES) {
            on_progress(start as f64 / count as f64);
            let chunk = (start..count.min(start + MAX_CHUNK_SAMPLES)).into_par_iter();
            let outcomes: Vec<_> = chunk.map(|index| self.samples.check_and_hash(index)).collect();
            for outcome in outcomes {
                match outcome {
                    Ok(hashes) => hashes.iter().for_each(|hash| digest.update(hash.0)),
                    Err(fault) if first_fault.is_none() => first_fault = Some(fault),
                    Err(_) => more_faults += 1,
                }
            }
        }
        match first_fault {
            None => Ok(Sha256(digest.finalize().into())),
            Some(fault) if more_faults == 0 => Err(fault),
            Some(fault) => Err(Fault::new(format!("{fault} (and {more_faults} more)"), fault.help)),
        }
    }

    /// Reads and encodes the samples with these indices, using every processor core.
    pub fn prepare(&self, indices: &[u32]) -> Result<Vec<PreparedSample>, Fault> {
        indices.par_iter().map(|&index| self.prepare_one(index)).collect()
    }

    fn prepare_one(&self, sample_index: u32) -> Result<PreparedSample, Fault> {
        let sample = self.samples.sample(sample_index as usize)?;
        let content = v1::Sample::new(&sample.tensors).encode_to_vec();
        let row = SampleRow {
            sample_index,
            file: sample.file,
            label: sample.label,
            sha256: Sha256::of(&content),
            preprocess_ns: sample.preprocessing_time.map(nanos),
        };
        Ok(PreparedSample { row, content: content.into() })
    }

    /// A sample's ground truth. `None` if it is unknown, or is the class in `SampleRow::label`.
    pub fn truth(&self, index: u32) -> Result<Option<Truth>, Fault> {
        self.samples.truth(index as usize)
    }

    /// Returns the description of the data that is stored with a run.
    pub fn record(&self) -> DataRecord {
        DataRecord {
            folder: self.folder.as_ref().map(|folder| folder.display().to_string()),
            samples: self.len(),
            preprocessing: self.samples.describe(),
            shapes: self.shapes(),
            origins: self.origins.clone(),
            evidence: self.evidence.clone(),
            labels: self.labels_note.clone(),
            scoring: self.scoring().cloned(),
        }
    }
}
