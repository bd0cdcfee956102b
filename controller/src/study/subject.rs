//! The model of a cell, as a study names it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wattrig_results::records::Origin;
use wattrig_types::{DeviceKind, Fault, Stick};

use crate::fit::best_device;
use crate::model::name_of;
use crate::study::published_models::PublishedModel;
use crate::target::Device;
use crate::{Lab, ModelSource, Params, Progress, Shelf, ThisHost};

/// It has a `file`, or at least one of `files`.
#[derive(Clone, Default)]
pub(super) struct Subject {
    /// What results call it, if not after its file.
    pub label: Option<String>,
    pub file: Option<PathBuf>,
    /// By kind of device.
    pub files: BTreeMap<String, PathBuf>,
    /// What `wattrig install` knows of it.
    pub published: Option<&'static PublishedModel>,
}

impl Subject {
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

    /// See [`best_device`]. A published model goes to a Coral if there is one for it.
    pub async fn best_device(
        &self,
        lab: &Lab,
        host: ThisHost,
        shelf: &mut Shelf,
        progress: &Progress,
    ) -> Result<String, Fault> {
        let coral = DeviceKind::CORAL.to_string();
        if self.published.is_some() && self.files.contains_key(&coral) {
            for name in lab.entries() {
                if Device::first_of(lab, name).await?.is(DeviceKind::CORAL) {
                    return Ok(name.clone());
                }
            }
            if lab.names().next().is_none() && (host.has_stick)(Stick::Coral) {
                return Ok(coral);
            }
        }
        best_device(lab, &shelf.source(self.present(self.any_file())?)?, host, progress).await
    }

    fn present<'a>(&self, file: &'a Path) -> Result<&'a Path, Fault> {
        self.published.map_or(Ok(()), |model| model.require(file)).map(|()| file)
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
        for names in [&params.device, params.answers_from.as_slice(), params.reference.as_slice()] {
            if !self.files.is_empty() && !names.is_empty() {
                let target = shelf.target(lab, names).await?;
                kinds.extend(target.devices.iter().map(|device| device.described.kind.clone()));
            }
        }
        let main = kinds
            .first()
            .map_or_else(|| self.present(self.any_file()), |kind| self.file_for(kind))?;
        for kind in kinds {
            let path = self.file_for(&kind)?;
            if path != main {
                params.files.entry(kind).or_insert_with(|| path.into());
            }
        }
        let source = shelf.source(main)?;
        let mut defaults = source.defaults();
        let published = self.published.iter().flat_map(|model| model.defaults);
        defaults.extend(published.map(|&(key, value)| (key.into(), value.into())));
        if self.published.is_some() {
            params.defaults_origin = Origin::Catalogue;
        }
        params.default_to(&defaults).map_err(|fault| fault.within(main.display()))?;
        Ok(source.labelled(self.label.clone()))
    }

    /// A simulated stick with no file of its own takes the real one's.
    fn file_for(&self, kind: &str) -> Result<&Path, Fault> {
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
