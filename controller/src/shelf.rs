//! What a study's cells share, so that a thousand of them read a model, or ask a host, only once.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use wattrig_results::records::Evidence;
use wattrig_types::{Fault, ModelFormat, Sha256};
use wattrig_workload::keys::STEP_KEYS;
use wattrig_workload::{DataKeys, DataSet};

use crate::model::Form;
use crate::progress::Update;
use crate::target::Target;
use crate::{Lab, ModelSource, Params, Progress, off_thread};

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
pub struct Shelf {
    sources: Kept<PathBuf, ModelSource>,
    forms: HashMap<(PathBuf, ModelFormat), Rc<Form>>,
    /// With whether it is scored.
    data: Kept<(DataKey, bool), Arc<DataSet>>,
    evidence: HashMap<DataKey, Rc<OnceCell<Evidence>>>,
    /// Of the first so many samples of a data set, which `data` keeps at that address.
    digests: Kept<(*const DataSet, usize), Sha256>,
    targets: Kept<Vec<String>, Rc<Target>>,
    notes: HashSet<String>,
}

impl Shelf {
    pub(crate) fn source(&mut self, path: &Path) -> Result<ModelSource, Fault> {
        self.sources.entry(path.into()).or_insert_with(|| ModelSource::open(path)).clone()
    }

    pub(crate) fn form(&mut self, source: &ModelSource, format: ModelFormat) -> Rc<Form> {
        let place = source.path().unwrap_or(source.name().as_ref()).into();
        self.forms
            .entry((place, format))
            .or_insert_with(|| Form::new(source, format).into())
            .clone()
    }

    pub(crate) fn data(
        &mut self,
        params: &Params,
        form: &Form,
        scored: bool,
    ) -> Result<Arc<DataSet>, Fault> {
        let known = self.data.entry((DataKey::new(params, &params.data_keys, form), scored));
        let Form { model, declared, .. } = form;
        known
            .or_insert_with(|| {
                DataSet::open(&params.data_settings(), &model.interface, declared, scored)
                    .map(Arc::new)
            })
            .clone()
    }

    /// Cells that differ only in the resizing that their keys give have one scaling.
    pub(crate) fn evidence(&mut self, params: &Params, form: &Form) -> Rc<OnceCell<Evidence>> {
        let keys = DataKeys {
            resize: None,
            crop_share: None,
            interpolation: None,
            pixel_limit: None,
            ..params.data_keys.clone()
        };
        self.evidence.entry(DataKey::new(params, &keys, form)).or_default().clone()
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
    fn new(params: &Params, keys: &DataKeys, form: &Form) -> Self {
        let samples = params.data.as_ref().ok_or((params.seed, params.samples));
        let origins = STEP_KEYS.map(|key| params.data_settings().origin_of(key));
        Self {
            keys: format!("{samples:?} {keys:?} {origins:?}"),
            model: form.files.iter().map(|(hash, _)| *hash).collect(),
            path: form.path.clone(),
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
