//! The model of a cell, as a study names it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use crate::study::published_models::PublishedModel;

/// It has a `file`, or at least one of `files`.
#[derive(Clone, Default)]
pub(crate) struct StudyModel {
    /// What results call it, if not after its file.
    pub label: Option<String>,
    pub file: Option<PathBuf>,
    /// By kind of device.
    pub files: BTreeMap<String, PathBuf>,
    /// What `wattrig install` knows of it.
    pub published: Option<&'static PublishedModel>,
}

impl StudyModel {
    /// A path, or the name of a model that can be installed.
    pub fn file(path: PathBuf) -> Self {
        let Some(model) = PublishedModel::meant_by(&path) else {
            return Self { file: Some(path), ..Self::default() };
        };
        let mut this =
            Self { label: Some(model.name.into()), published: Some(model), ..Self::default() };
        for (kind, path) in model.files() {
            match kind {
                Some(kind) => this.files.extend([(kind.into(), path)]),
                None => this.file = Some(path),
            }
        }
        this
    }

    /// Returns `file`, or a fault if the model is a published one that is not installed.
    pub fn present<'a>(&self, file: &'a Path) -> Result<&'a Path, Fault> {
        self.published.map_or(Ok(()), |model| model.require(file)).map(|()| file)
    }

    pub fn any_file(&self) -> &Path {
        self.file.iter().chain(self.files.values()).next().expect("it has a file")
    }

    pub fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| name_of(self.any_file()))
    }

    /// A simulated stick with no file of its own takes the real one's.
    pub fn file_for(&self, kind: &str) -> Result<&Path, Fault> {
        let real = || self.files.get(kind.strip_prefix("sim:")?);
        let found = self.files.get(kind).or(self.file.as_ref()).or_else(real);
        let found = found.ok_or_else(|| {
            Fault::new(
                format!("the model `{}` has no file for a `{kind}`", self.name()),
                format!("add \"{kind}\" to its `files`, or give it a `file` for all other devices"),
            )
        });
        self.present(found?)
    }
}

/// A built-in model's name has no dot or slash, so it is its own stem.
pub(crate) fn name_of(model: &Path) -> String {
    model.file_stem().unwrap_or_default().to_string_lossy().into()
}
