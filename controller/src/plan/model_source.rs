//! A model that has been read from its file or built in, and the same model in each of its formats.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bytes::Bytes;
use wattrig_model::{Builtin, Census, Model};
use wattrig_types::{DeviceKind, Fault, ModelFormat, Sha256, Stick};
use wattrig_workload::declared::Declared;

use crate::plan::device_fit::ThisHost;
use crate::study::name_of;
use crate::study::published_models::PublishedModel;

/// The model that the user named: a file, or a built-in one that can be made in several formats.
#[derive(Clone, Debug)]
pub struct ModelSource {
    name: String,
    /// A study's name for it.
    label: Option<String>,
    origin: Origin,
}

/// A model in one format.
pub(crate) struct ModelInFormat {
    pub model: Model,
    /// Where it came from, if from a file.
    pub path: Option<PathBuf>,
    /// As agents get them, the graph first.
    pub files: Vec<(Sha256, Bytes)>,
    /// As results name it.
    pub sha256: Sha256,
    pub weights_sha256: Option<Sha256>,
    pub declared: Declared,
    /// By the shapes of a sample.
    censuses: RefCell<HashMap<Vec<Vec<usize>>, Rc<Census>>>,
}

#[derive(Clone, Debug)]
enum Origin {
    Builtin(Builtin),
    File(PathBuf, Box<Model>),
}

impl ModelSource {
    pub fn open(argument: &Path) -> Result<Self, Fault> {
        if let Some(published) = PublishedModel::meant_by(argument) {
            let (_, file) = published.files().next().expect("it has a file");
            return published.require(&file).and_then(|()| Self::open(&file));
        }
        let text = argument.to_string_lossy();
        let origin = if text.starts_with(Builtin::PREFIX) {
            let unknown = |help| Fault::new(format!("there is no model `{text}`"), help);
            Origin::Builtin(text.parse().map_err(unknown)?)
        } else {
            Origin::File(argument.into(), Model::read(argument)?.into())
        };
        Ok(Self { name: name_of(argument), label: None, origin })
    }

    pub(crate) fn labelled(self, label: Option<String>) -> Self {
        Self { label, ..self }
    }

    pub(crate) fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The formats that it can be had in, the preferred one first.
    pub fn formats(&self) -> Vec<ModelFormat> {
        match &self.origin {
            Origin::Builtin(_) => Builtin::FORMATS.into(),
            Origin::File(_, model) => vec![model.format],
        }
    }

    /// `format` is one of [`Self::formats`].
    pub fn in_format(&self, format: ModelFormat) -> Model {
        match &self.origin {
            Origin::Builtin(builtin) => builtin.build(format),
            Origin::File(_, model) => (**model).clone(),
        }
    }

    /// The kind of device that it is made for, on a host that has the sticks for which `has` holds.
    pub fn natural_kind(&self, has: impl Fn(Stick) -> bool) -> DeviceKind {
        match self.formats()[0] {
            _ if self.is_for_edge_tpu() => DeviceKind::CORAL,
            ModelFormat::Ir if has(Stick::Ncs2) => DeviceKind::NCS2,
            format => DeviceKind::for_format(format),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Builtin(_) => None,
            Origin::File(path, _) => Some(path),
        }
    }

    /// The file that it was compiled from for the Edge TPU, if that is at hand.
    pub(crate) fn twin(&self) -> Option<PathBuf> {
        let Origin::File(path, model) = &self.origin else { return None };
        Census::of(model, Some(path)).edge_tpu?.twin
    }

    /// The keys that a manifest sets, each as `--set` takes it.
    pub(crate) fn defaults(&self) -> Vec<(String, String)> {
        let Origin::File(_, model) = &self.origin else { return Vec::new() };
        let text =
            |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        model.defaults.iter().map(|(key, value)| (key.clone(), text(value))).collect()
    }

    /// Why the built-in runtime of `cpu` cannot load it, as `host` finds.
    pub(crate) fn cpu_refusal(&self, host: ThisHost) -> Option<String> {
        let Origin::File(_, model) = &self.origin else { return None };
        (model.format == ModelFormat::Onnx).then(|| (host.cpu_refusal)(model))?
    }

    pub(crate) fn is_trained(&self) -> bool {
        self.path().is_some()
    }

    pub(crate) fn is_for_edge_tpu(&self) -> bool {
        matches!(&self.origin, Origin::File(_, model) if model.graph.is_for_edge_tpu())
    }
}

impl ModelInFormat {
    pub fn new(source: &ModelSource, format: ModelFormat) -> Self {
        let model = source.in_format(format);
        let published = source.path().and_then(PublishedModel::published_as);
        Self {
            path: source.path().map(Into::into),
            files: model.files().map(|file| (Sha256::of(file), file.clone())).collect(),
            sha256: model.sha256(),
            weights_sha256: model.weights_sha256(),
            declared: Declared::of(&model, source.path(), published.map(|model| model.defaults)),
            censuses: RefCell::default(),
            model,
        }
    }

    /// For samples of these shapes.
    pub fn census(&self, shapes: &[Vec<usize>]) -> Rc<Census> {
        let mut censuses = self.censuses.borrow_mut();
        let known = censuses.entry(shapes.into());
        known
            .or_insert_with(|| Census::of(&self.model.sized(shapes), self.path.as_deref()).into())
            .clone()
    }
}
