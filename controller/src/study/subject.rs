//! The model of a cell, as a study names it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use crate::model::name_of;
use crate::{Lab, ModelSource, Params, Shelf};

/// It has a `file`, or at least one of `files`.
#[derive(Clone, Debug, Default)]
pub(super) struct Subject {
    /// What results call it, if not after its file.
    pub label: Option<String>,
    pub file: Option<PathBuf>,
    /// By kind of device.
    pub files: BTreeMap<String, PathBuf>,
}

impl Subject {
    pub fn file(path: PathBuf) -> Self {
        Self { file: Some(path), ..Self::default() }
    }

    pub fn any_file(&self) -> &Path {
        self.file.iter().chain(self.files.values()).next().expect("it has a file")
    }

    pub fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| name_of(self.any_file()))
    }

    /// The file for the cell's first device. Those that its other devices need go into `params`.
    pub async fn open(
        &self,
        params: &mut Params,
        lab: &Lab,
        shelf: &mut Shelf,
    ) -> Result<ModelSource, Fault> {
        let mut kinds = Vec::new();
        for names in [&params.device, params.answers_from.as_slice()] {
            if !self.files.is_empty() && !names.is_empty() {
                let target = shelf.target(lab, names).await?;
                kinds.extend(target.devices.iter().map(|device| device.described.kind.clone()));
            }
        }
        let main = kinds.first().map_or(Ok(self.any_file()), |kind| self.file_for(kind))?;
        for kind in kinds {
            let path = self.file_for(&kind)?;
            if path != main {
                params.files.entry(kind).or_insert_with(|| path.into());
            }
        }
        Ok(shelf.source(main)?.labelled(self.label.clone()))
    }

    /// A simulated stick with no file of its own takes the real one's.
    fn file_for(&self, kind: &str) -> Result<&Path, Fault> {
        let real = || self.files.get(kind.strip_prefix("sim:")?);
        let found = self.files.get(kind).or(self.file.as_ref()).or_else(real);
        found.map(PathBuf::as_path).ok_or_else(|| {
            Fault::new(
                format!("the model `{}` has no file for a `{kind}`", self.name()),
                format!("add \"{kind}\" to its `files`, or give it a `file` for all other devices"),
            )
        })
    }
}
