//! What a study's cells share, so that a thousand of them read a model, or ask a host, only once.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use wattrig_records::Evidence;
use wattrig_types::{Fault, ModelFormat, Sha256};
use wattrig_workload::keys::STEP_KEYS;
use wattrig_workload::{DataKeys, DataSet};

use crate::lab::{Lab, Target, off_thread};
use crate::plan::model_source::{ModelInFormat, ModelSource};
use crate::progress::{Progress, Update};
use crate::study::params::Params;

/// A fault is kept too: a host that is down takes seconds to say so.
type Kept<K, V> = HashMap<K, Result<V, Fault>>;

/// All that bears on how a model gets its data.
#[derive(PartialEq, Eq, Hash)]
struct DataKey {
    keys: String,
    model: Vec<Sha256>,
    /// The files beside the model may say how.
    path: Option<PathBuf>,
}

#[derive(Default)]
pub struct PlanCache {
    sources: Kept<PathBuf, ModelSource>,
    models_in_format: HashMap<(PathBuf, ModelFormat), Rc<ModelInFormat>>,
    /// With whether it is scored.
    data: Kept<(DataKey, bool), Arc<DataSet>>,
    evidence: HashMap<DataKey, Rc<OnceCell<Evidence>>>,
    /// Of the first so many samples of a data set, which `data` keeps at that address.
    digests: Kept<(*const DataSet, usize), Sha256>,
    targets: Kept<Vec<String>, Rc<Target>>,
    notes: HashSet<String>,
}

impl PlanCache {
    pub(crate) fn source(&mut self, path: &Path) -> Result<ModelSource, Fault> {
        self.sources.entry(path.into()).or_insert_with(|| ModelSource::open(path)).clone()
    }

    pub(crate) fn model_in_format(
        &mut self,
        source: &ModelSource,
        format: ModelFormat,
    ) -> Rc<ModelInFormat> {
        let place = source.path().unwrap_or(source.name().as_ref()).into();
        self.models_in_format
            .entry((place, format))
            .or_insert_with(|| ModelInFormat::new(source, format).into())
            .clone()
    }

    pub(crate) fn data(
        &mut self,
        params: &Params,
        model_in_format: &ModelInFormat,
        scored: bool,
    ) -> Result<Arc<DataSet>, Fault> {
        let known =
            self.data.entry((DataKey::new(params, &params.data_keys, model_in_format), scored));
        let ModelInFormat { model, declared, .. } = model_in_format;
        known
            .or_insert_with(|| {
                DataSet::open(&params.data_settings(), &model.interface, declared, scored)
                    .map(Arc::new)
            })
            .clone()
    }

    /// Cells that differ only in the resizing that their keys give have one scaling.
    pub(crate) fn evidence(
        &mut self,
        params: &Params,
        model_in_format: &ModelInFormat,
    ) -> Rc<OnceCell<Evidence>> {
        let keys = DataKeys {
            resize: None,
            crop_share: None,
            interpolation: None,
            pixel_limit: None,
            ..params.data_keys.clone()
        };
        self.evidence.entry(DataKey::new(params, &keys, model_in_format)).or_default().clone()
    }

    /// See [`DataSet::check`]. `None` for random inputs.
    pub(crate) async fn check(
        &mut self,
        data: &Arc<DataSet>,
        count: usize,
        progress: &Progress,
    ) -> Result<Option<Sha256>, Fault> {
        if data.folder.is_none() {
            return Ok(None);
        }
        let (key, data, progress) =
            ((Arc::as_ptr(data), count), Arc::clone(data), progress.clone());
        let check = off_thread(move || {
            let start = Instant::now();
            data.check(count, |done| progress.step("checking the data", done, start.elapsed()))
        });
        keep(&mut self.digests, key, check).await.map(Some)
    }

    pub(crate) async fn target(
        &mut self,
        lab: &Lab,
        names: &[String],
    ) -> Result<Rc<Target>, Fault> {
        let find = async { Target::find(lab, names).await.map(Rc::new) };
        keep(&mut self.targets, names.into(), find).await
    }

    /// Tells the user, unless another cell has.
    pub(crate) fn note(&mut self, note: String, progress: &Progress) {
        if self.notes.insert(note.clone()) {
            progress.send(Update::Note(note));
        }
    }
}

impl DataKey {
    fn new(params: &Params, keys: &DataKeys, model_in_format: &ModelInFormat) -> Self {
        let samples = params.data.as_ref().ok_or((params.seed, params.samples));
        let origins = STEP_KEYS.map(|key| params.data_settings().origin_of(key));
        Self {
            keys: format!("{samples:?} {keys:?} {origins:?}"),
            model: model_in_format.files.iter().map(|(hash, _)| *hash).collect(),
            path: model_in_format.path.clone(),
        }
    }
}

async fn keep<K: Eq + Hash, V: Clone>(
    kept: &mut HashMap<K, V>,
    key: K,
    make: impl Future<Output = V>,
) -> V {
    if let Some(value) = kept.get(&key) {
        return value.clone();
    }
    let value = make.await;
    kept.insert(key, value.clone());
    value
}
