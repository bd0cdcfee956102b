//! Prepares a cell for its runs, together with its helper if it has one. A helper is a second
//! device that makes an accuracy pass. The key `answers_from` or the key `reference` names it.

use HelperRole::{Answerer, Reference};
use wattrig_loadgen::Mode;
use wattrig_types::{DeviceKind, Fault};

use crate::lab::Lab;
use crate::plan::cache::PlanCache;
use crate::plan::cell::{Cell, CellPreparer};
use crate::plan::model_source::ModelSource;
use crate::progress::Progress;
use crate::study::params::Params;

/// The job of a helper. Its `Display` text is the study key that names such a helper.
#[derive(Clone, Copy, PartialEq, strum::Display)]
enum HelperRole {
    /// The helper gives the answers in place of simulated sticks, which give none.
    #[strum(to_string = "answers_from")]
    Answerer,
    /// The target's answers are checked against the helper's answers.
    #[strum(to_string = "reference")]
    Reference,
}

impl<'a> CellPreparer<'a> {
    pub fn new(lab: &'a Lab, progress: &'a Progress) -> Self {
        Self { lab, cache: PlanCache::default(), progress }
    }

    /// Checks everything that can be checked without a run, and returns the cell.
    pub async fn prepare(&mut self, source: &ModelSource, params: Params) -> Result<Cell, Fault> {
        let cell = match (params.answers_from.clone(), params.reference.clone()) {
            (None, None) => Cell::new_without_helper(source, params, self).await?,
            (Some(name), None) => self.with_helper(source, params, Answerer, name).await?,
            (None, Some(name)) => self.with_helper(source, params, Reference, name).await?,
            (Some(_), Some(_)) => {
                let message = "a simulated stick has no answers to check against a `reference`";
                return Err(Fault::new(message, "leave out `reference` or `answers_from`"));
            }
        };
        if cell.passes.contains(&Mode::Performance) {
            // `library` counts all samples and the loaded ones. `None` keeps the settings' load.
            let plan = cell.loadgen_settings.plan(Mode::Performance, cell.library, None)?;
            let scenario = plan.settings().scenario;
            cell.target.links.check(scenario)?; // Fails if the network makes every query late.
            if let Some(note) = cell.target.links.describe_slow_link(scenario) {
                self.cache.show_note_once(note, self.progress);
            }
        }
        Ok(cell)
    }

    async fn with_helper(
        &mut self,
        source: &ModelSource,
        mut params: Params,
        role: HelperRole,
        name: String,
    ) -> Result<Cell, Fault> {
        let target = self.cache.target(self.lab, &params.device).await?;
        let helper_target = self.cache.target(self.lab, std::slice::from_ref(&name)).await?;
        let kind = &helper_target.devices[0].agent_info.kind;
        // `params.files` maps a kind of device to the model file for that kind.
        let is_own_reference = role == Reference && params.device == [name.as_str()];
        if is_own_reference && params.files.contains_key(kind) {
            return Err(Fault::new(
                format!(
                    "`files.{kind}` also applies to the target, so the file would be compared with itself"
                ),
                "set `reference` to a device of another kind, and set `files.KIND` for that kind",
            ));
        }
        let mut helper_params = params.for_helper_device(&name);
        // The helper keeps only the file for its kind. The target drops it, unless it uses it too.
        helper_params.files.retain(|kind, _| helper_target.has_kind(kind));
        params.files.retain(|kind, _| target.has_kind(kind) || !helper_target.has_kind(kind));
        // Only a Coral runs an Edge TPU model, so any other helper gets the uncompiled twin.
        if let Some(uncompiled) = source.uncompiled_file()
            && !helper_target.has_kind(&DeviceKind::CORAL.to_string())
        {
            helper_params.files.entry(kind.clone()).or_insert(uncompiled);
        }

        let mut cell = Cell::new_without_helper(source, params, self).await?;
        let helper = Cell::new_without_helper(source, helper_params, self).await;
        let mut helper = Box::new(helper.map_err(|fault| fault.prefixed(format!("`{role}`")))?);
        cell.check_helper(&helper, role)
            .map_err(|help| Fault::new(format!("`{role}` cannot be `{name}` here"), help))?;
        helper.passes = vec![Mode::Accuracy];
        // So that the cell's results show the helper's label offset and model files.
        cell.params.data_keys.label_offset = helper.params.data_keys.label_offset;
        cell.params.files.extend(helper.params.files.clone());
        match role {
            Reference => cell.reference = Some(helper),
            Answerer => {
                cell.passes.retain(|&pass| pass != Mode::Accuracy);
                cell.answerer = Some(helper);
            }
        }
        Ok(cell)
    }
}

impl Cell {
    /// Checks that `helper` can do its job for this cell. An error is advice for the user.
    fn check_helper(&self, helper: &Self, role: HelperRole) -> Result<(), &'static str> {
        let is_simulated = self.target.has_simulated_device();
        let helper_model = helper.variants.first();
        match role {
            Answerer if !is_simulated => Err(
                "the target is real, and gives its own answers: remove `answers_from`, or use `reference`",
            ),
            Reference if is_simulated => {
                Err("a simulated stick gives no answers: choose a real device with -d")
            }
            _ if helper.target.has_simulated_device() => {
                Err("name a device that runs the model on a processor, such as `cpu` or `tflite`")
            }
            _ if helper.target.devices.len() > 1 => Err("name one device, not a pool"),
            _ if !helper_model.record.trained => {
                Err("a built-in model has random weights: give the file of a trained model")
            }
            Reference if !self.variants.first().has_classes_of(helper_model) => Err(
                "the reference device's model file must have the same outputs and classes as the target's model file",
            ),
            _ => Ok(()),
        }
    }
}
