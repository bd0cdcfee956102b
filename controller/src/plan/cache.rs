//! What a study's cells share while they are planned, so that even a thousand cells read a model,
//! open the data, or ask a host about its devices only once.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use wattrig_records::PreprocessingSearch;
use wattrig_types::{Fault, ModelFormat, Sha256};
use wattrig_workload::keys::step_keys;
use wattrig_workload::{DataKeys, DataSet};

use crate::lab::{Lab, Target, on_other_thread};
use crate::plan::model_source::{ModelInFormat, ModelSource};
use crate::progress::Progress;
use crate::study::params::Params;

/// Faults are cached too, because it takes seconds to find that a host is down.
type ResultCache<K, V> = HashMap<K, Result<V, Fault>>;

/// The result of a preprocessing search, shared by cells. It is empty until the search has run.
pub(crate) type SharedEvidence = Rc<OnceCell<PreprocessingSearch>>;

/// Everything that affects how data becomes the samples of one model.
#[derive(PartialEq, Eq, Hash)]
struct DataId {
    /// One text with the values of the study keys about the data, and the origins of some of them.
    keys: String,
    model_hashes: Vec<Sha256>,
    /// The path matters because files beside the model may describe its preprocessing.
    model_path: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct PlanCache {
    opened_models: ResultCache<PathBuf, ModelSource>,
    models_in_format: HashMap<(PathBuf, ModelFormat), Rc<ModelInFormat>>,
    /// The `bool` says whether the model's answers are scored.
    data_sets: ResultCache<(DataId, bool), Arc<DataSet>>,
    evidence: HashMap<DataId, SharedEvidence>,
    /// The hash of the first samples of a data set, by its memory address and the sample count.
    /// The address is a safe identity, because `data_sets` keeps every set alive.
    data_hashes: ResultCache<(*const DataSet, usize), Sha256>,
    targets: ResultCache<Vec<String>, Rc<Target>>, // By the names of their devices.
    shown_notes: HashSet<String>,
}

impl PlanCache {
    pub fn open_model(&mut self, path: &Path) -> Result<ModelSource, Fault> {
        self.opened_models.entry(path.into()).or_insert_with(|| ModelSource::open(path)).clone()
    }

    pub fn model_in_format(
        &mut self,
        source: &ModelSource,
        format: ModelFormat,
    ) -> Rc<ModelInFormat> {
        let path_or_name = source.path().unwrap_or(source.name().as_ref()).into();
        let entry = self.models_in_format.entry((path_or_name, format));
        entry.or_insert_with(|| ModelInFormat::new(source, format).into()).clone()
    }

    pub fn data_set(
        &mut self,
        params: &Params,
        model_in_format: &ModelInFormat,
        is_scored: bool,
    ) -> Result<Arc<DataSet>, Fault> {
        let id = DataId::new(params, model_in_format, &[]);
        let ModelInFormat { model, metadata, .. } = model_in_format;
        let data_set = self.data_sets.entry((id, is_scored)).or_insert_with(|| {
            let settings = params.data_settings();
            DataSet::open(&settings, &model.interface, metadata, is_scored).map(Arc::new)
        });
        data_set.clone()
    }

    /// Cells share one search result even if they differ in some keys, such as how to resize. The
    /// flag `shares_search` marks those keys.
    pub fn evidence(&mut self, params: &Params, model: &ModelInFormat) -> SharedEvidence {
        let ignored = DataKeys::SPECS.iter().filter(|spec| spec.shares_search);
        let ignored = Vec::from_iter(ignored.map(|spec| spec.name));
        self.evidence.entry(DataId::new(params, model, &ignored)).or_default().clone()
    }

    /// Checks that the first `count` samples are readable. Returns their hash, or `None` if random.
    pub async fn check_and_hash_samples(
        &mut self,
        data: &Arc<DataSet>,
        count: usize,
        progress: &Progress,
    ) -> Result<Option<Sha256>, Fault> {
        if data.folder.is_none() {
            return Ok(None);
        }
        let key = (Arc::as_ptr(data), count);
        if let Some(hash) = self.data_hashes.get(&key) {
            return hash.clone().map(Some);
        }
        let data = Arc::clone(data);
        let progress = progress.clone();
        let check = on_other_thread(move || {
            let start = Instant::now();
            data.check(count, |share| progress.step("checking the data", share, start.elapsed()))
        });
        self.data_hashes.entry(key).or_insert(check.await).clone().map(Some)
    }

    /// Returns the device or the pool of devices with these names.
    pub async fn target(&mut self, lab: &Lab, names: &[String]) -> Result<Rc<Target>, Fault> {
        if !self.targets.contains_key(names) {
            self.targets.insert(names.into(), Target::find(lab, names).await.map(Rc::new));
        }
        self.targets[names].clone()
    }

    /// Shows a note to the user, unless another cell has shown the same note.
    pub fn show_note_once(&mut self, note: String, progress: &Progress) {
        if self.shown_notes.insert(note.clone()) {
            progress.note(note);
        }
    }
}

impl DataId {
    fn new(params: &Params, model_in_format: &ModelInFormat, ignored_keys: &[&str]) -> Self {
        let samples = match &params.data {
            Some(folder) => format!("{folder:?}"),
            None => format!("{} {:?}", params.seed, params.samples), // Number of random inputs.
        };
        let mut values = serde_json::json!(params.data_keys);
        for &key in ignored_keys {
            values[key].take();
        }
        // `step_keys` set preprocessing steps. An origin is the user, the catalogue or the model.
        let origins = Vec::from_iter(step_keys().map(|key| params.data_settings().origin_of(key)));
        Self {
            keys: format!("{samples} {values} {origins:?}"),
            model_hashes: model_in_format.files.iter().map(|(hash, _)| *hash).collect(),
            model_path: model_in_format.path.clone(),
        }
    }
}
