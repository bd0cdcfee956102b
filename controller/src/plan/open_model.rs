//! Chooses a device for a study's model, and opens the model's files for a cell's devices.

use wattrig_records::Origin;
use wattrig_types::{DeviceKind, Fault, Stick};

use crate::lab::{Device, Lab};
use crate::plan::cache::PlanCache;
use crate::plan::device_fit::{LocalDeviceChecks, best_device};
use crate::plan::model_source::ModelSource;
use crate::progress::Progress;
use crate::study::StudyModel;
use crate::study::params::Params;

impl StudyModel {
    /// Chooses a device if the user named none. A `published` model (one from the catalogue) with a
    /// file for a Coral gets a Coral if one is available. Otherwise [`best_device`] decides.
    pub async fn best_device(
        &self,
        lab: &Lab,
        host: LocalDeviceChecks, // What the controller's own host can run.
        cache: &mut PlanCache,
        progress: &Progress,
    ) -> Result<String, Fault> {
        let coral = DeviceKind::CORAL.to_string();
        if self.published.is_some() && self.files.contains_key(&coral) {
            for name in lab.names_without_pool_members() {
                if Device::find_or_first_in_pool(lab, name).await?.is_kind(DeviceKind::CORAL) {
                    return Ok(name.clone());
                }
            }
            if lab.device_and_pool_names().next().is_none() && (host.has_stick)(Stick::Coral) {
                return Ok(coral); // The lab lists no devices, but this host has a Coral.
            }
        }
        let source = cache.open_model(self.fail_if_not_installed(self.first_file())?)?;
        best_device(lab, &source, host, progress).await
    }

    /// Opens the model's file for the cell's first device. It also adds to `params` the model's own
    /// defaults, and the files for the other devices.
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
                kinds.extend(target.devices.iter().map(|device| device.agent_info.kind.clone()));
            }
        }
        let main_file = match kinds.first() {
            Some(kind) => self.file_for(kind)?,
            None => self.fail_if_not_installed(self.first_file())?,
        };
        for kind in kinds {
            let path = self.file_for(&kind)?;
            if path != main_file {
                params.files.entry(kind).or_insert_with(|| path.into());
            }
        }
        let mut source = cache.open_model(main_file)?;
        source.name_in_study.clone_from(&self.label);
        let mut defaults = source.manifest_keys(); // The study keys that a manifest sets.
        if let Some(published) = self.published {
            let keys = published.defaults.iter().map(|&(key, value)| (key.into(), value.into()));
            defaults.extend(keys);
            params.defaults_origin = Origin::Catalogue;
        }
        let applied = params.apply_model_defaults(&defaults);
        applied.map_err(|fault| fault.prefixed(main_file.display()))?;
        Ok(source)
    }
}
