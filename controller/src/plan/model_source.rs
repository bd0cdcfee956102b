//! A model that is read from its file or is built into wattrig, and its files in one format.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;
use wattrig_model::{Builtin, Model, WorkCount};
use wattrig_types::{DeviceKind, Fault, ModelFormat, Sha256, Stick};
use wattrig_workload::model_metadata::ModelMetadata;

use crate::study::model_name_from_path;
use crate::study::published_models::PublishedModel;

/// The model that the user named: a file, or a built-in one that can be made in several formats.
#[derive(Clone, Debug)]
pub struct ModelSource {
    name: String, // Made from the model's path, or from its built-in name.
    pub(crate) name_in_study: Option<String>, // If set, the results use it instead of `name`.
    origin: ModelOrigin,
}

pub(crate) struct ModelInFormat {
    pub model: Model,
    pub path: Option<PathBuf>, // `None` for a built-in model.
    /// The hash and the content of each file that an agent gets. The file with the graph is first.
    pub files: Vec<(Sha256, Bytes)>,
    pub sha256: Sha256, // Of the graph's file. For ONNX, it also covers any files of weights.
    pub weights_sha256: Option<Sha256>, // Of all the other files, if any, also for ONNX.
    /// What the model's files and the catalogue say about its preprocessing and its classes.
    pub metadata: ModelMetadata,
    /// A cache of the model's operation counts. The key is the shapes of the model's inputs.
    work_counts: RefCell<HashMap<Vec<Vec<usize>>, Rc<WorkCount>>>,
}

#[derive(Clone, Debug)]
enum ModelOrigin {
    Builtin(Builtin),
    File(PathBuf, Box<Model>),
}

impl ModelSource {
    /// `argument` is a path, the name of a built-in model, or the name of a published model.
    pub fn open(argument: &Path) -> Result<Self, Fault> {
        if let Some(published) = PublishedModel::named(argument) {
            let (_device_kind, file) = published.files().next().expect("a model has a file");
            published.fail_if_not_installed(&file)?;
            return Self::open(&file);
        }
        let text = argument.to_string_lossy();
        let origin = if text.starts_with(Builtin::PREFIX) {
            let message = format!("there is no model `{text}`");
            ModelOrigin::Builtin(text.parse().map_err(|help| Fault::new(message, help))?)
        } else {
            ModelOrigin::File(argument.into(), Model::read(argument)?.into())
        };
        Ok(Self { name: model_name_from_path(argument), name_in_study: None, origin })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the formats in which the model is available. The preferred format is first.
    pub fn formats(&self) -> Vec<ModelFormat> {
        match &self.origin {
            ModelOrigin::Builtin(_) => Builtin::FORMATS.into(),
            ModelOrigin::File(_, model) => vec![model.format],
        }
    }

    /// Returns the model in `format`, which must be one of [`Self::formats`].
    pub fn in_format(&self, format: ModelFormat) -> Model {
        match &self.origin {
            ModelOrigin::Builtin(builtin) => builtin.build(format),
            ModelOrigin::File(_, model) => (**model).clone(),
        }
    }

    /// Returns the kind of device that suits the model best. `has_stick` says whether a kind of USB
    /// accelerator is plugged in.
    pub fn best_device_kind(&self, has_stick: impl Fn(Stick) -> bool) -> DeviceKind {
        match self.formats()[0] {
            _ if self.is_for_edge_tpu() => DeviceKind::CORAL,
            ModelFormat::Ir if has_stick(Stick::Ncs2) => DeviceKind::NCS2,
            format => DeviceKind::for_format(format),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.origin {
            ModelOrigin::Builtin(_) => None,
            ModelOrigin::File(path, _) => Some(path),
        }
    }

    /// If the model is compiled for the Edge TPU, returns the file that it was compiled from.
    /// `WorkCount::of` searches for that file (`twin`), and may not find it.
    pub(crate) fn uncompiled_file(&self) -> Option<PathBuf> {
        let ModelOrigin::File(path, model) = &self.origin else { return None };
        WorkCount::of(model, Some(path)).edge_tpu?.twin
    }

    /// Returns the study keys and values in the model's manifest, a TOML file that describes it.
    pub(crate) fn manifest_keys(&self) -> Vec<(String, String)> {
        let ModelOrigin::File(_, model) = &self.origin else { return Vec::new() };
        let defaults = model.defaults.iter().map(|(key, value)| {
            (key.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into))
        });
        defaults.collect()
    }

    pub(crate) fn as_onnx_file(&self) -> Option<&Model> {
        match &self.origin {
            ModelOrigin::File(_, model) if model.format == ModelFormat::Onnx => Some(model),
            _ => None,
        }
    }

    pub(crate) fn is_trained(&self) -> bool {
        self.path().is_some() // A built-in model has no path, and its weights are random.
    }

    pub(crate) fn is_for_edge_tpu(&self) -> bool {
        matches!(&self.origin, ModelOrigin::File(_, model) if model.graph.is_for_edge_tpu())
    }
}

impl ModelInFormat {
    pub fn new(source: &ModelSource, format: ModelFormat) -> Self {
        let model = source.in_format(format);
        let published = source.path().and_then(PublishedModel::with_same_file);
        let catalogue_defaults = published.map(|published| published.defaults);
        Self {
            path: source.path().map(Into::into),
            files: model.files().map(|file| (Sha256::of(file), file.clone())).collect(),
            sha256: model.sha256(),
            weights_sha256: model.weights_sha256(),
            metadata: ModelMetadata::of(&model, source.path(), catalogue_defaults),
            work_counts: RefCell::default(),
            model,
        }
    }

    pub fn work_count(&self, input_shapes: &[Vec<usize>]) -> Rc<WorkCount> {
        let mut work_counts = self.work_counts.borrow_mut();
        let count = work_counts.entry(input_shapes.into()).or_insert_with(|| {
            WorkCount::of(&self.model.with_input_shapes(input_shapes), self.path.as_deref()).into()
        });
        Rc::clone(count)
    }
}
