//! A model as the user specifies it: its name and its files, which have not been opened yet.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use crate::study::published_models::PublishedModel;

/// A model has a `file`, or at least one entry in `files`.
#[derive(Clone, Default)]
pub(crate) struct StudyModel {
    /// The model's name in the results. With `None`, the model is named after its file.
    pub label: Option<String>,
    /// The file for every kind of device that has no entry in `files`.
    pub file: Option<PathBuf>,
    /// The model's files, by the kind of device that each is for.
    pub files: BTreeMap<String, PathBuf>,
    /// The model's entry in the catalogue, if `wattrig install` can download the model.
    pub published: Option<&'static PublishedModel>,
}

impl StudyModel {
    /// `argument` is a path, the name of a built-in model, or the name of a published model.
    pub fn from_argument(argument: PathBuf) -> Self {
        let Some(published) = PublishedModel::named(&argument) else {
            return Self { file: Some(argument), ..Self::default() };
        };
        let label = Some(published.name.into());
        let mut model = Self { label, published: Some(published), ..Self::default() };
        for (kind, path) in published.files() {
            match kind {
                Some(kind) => _ = model.files.insert(kind.into(), path),
                None => model.file = Some(path),
            }
        }
        model
    }

    /// Returns the given `file`, or a fault if the model is a published one that is not installed.
    pub fn fail_if_not_installed<'a>(&self, file: &'a Path) -> Result<&'a Path, Fault> {
        if let Some(published) = self.published {
            published.fail_if_not_installed(file)?;
        }
        Ok(file)
    }

    pub fn first_file(&self) -> &Path {
        self.file.as_ref().or(self.files.values().next()).expect("a model has a file")
    }

    pub fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| model_name_from_path(self.first_file()))
    }

    /// `kind` is a kind of device. If no other file applies, `sim:coral` gets the file of `coral`.
    pub fn file_for(&self, kind: &str) -> Result<&Path, Fault> {
        let imitated_file = kind.strip_prefix("sim:").and_then(|real| self.files.get(real));
        match self.files.get(kind).or(self.file.as_ref()).or(imitated_file) {
            Some(file) => self.fail_if_not_installed(file),
            None => Err(Fault::new(
                format!("the model `{}` has no file for a `{kind}`", self.name()),
                format!("add \"{kind}\" to its `files`, or give it a `file` for all other devices"),
            )),
        }
    }
}

/// Returns the file's stem. A built-in model's name has no dot or slash, so it is returned whole.
pub(crate) fn model_name_from_path(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}
