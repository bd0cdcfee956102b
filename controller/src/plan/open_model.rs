//! Chooses a device for a study's model, and opens the model's files for a cell's devices.

use wattrig_records::Origin;
use wattrig_types::{DeviceKind, Fault, Stick};

use crate::lab::{Device, Lab};
use crate::plan::cache::PlanCache;
use crate::plan::device_fit::{ThisHost, best_device};
use crate::plan::model_source::ModelSource;
use crate::progress::Progress;
use crate::study::StudyModel;
use crate::study::params::Params;

impl StudyModel {
    /// See [`best_device`]. A published model goes to a Coral if there is one for it.
    pub async fn best_device(
        &self,
        lab: &Lab,
        host: ThisHost,
        cache: &mut PlanCache,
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
        best_device(lab, &cache.source(self.present(self.any_file())?)?, host, progress).await
    }

    /// The file for the cell's first device. Those that its other devices need go into `params`.
    pub async fn open(
        &self,
        params: &mut Params,
        lab: &Lab,
        cache: &mut PlanCache,
    ) -> Result<ModelSource, Fault> {
        let mut kinds = Vec::new();
        for names in [&params.device, params.answers_from.as_slice(), params.reference.as_slice()] {
            if !self.files.is_empty() && !names.is_empty() {
                let target = cache.target(lab, names).await?;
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
        let source = cache.source(main)?;
        let mut defaults = source.defaults();
        let published = self.published.iter().flat_map(|model| model.defaults);
        defaults.extend(published.map(|&(key, value)| (key.into(), value.into())));
        if self.published.is_some() {
            params.defaults_origin = Origin::Catalogue;
        }
        params.default_to(&defaults).map_err(|fault| fault.within(main.display()))?;
        Ok(source.labelled(self.label.clone()))
    }
}
