//! Prepares a cell for its runs, together with its helper if it has one. A helper is a second
//! device that makes an accuracy pass. The key `answers_from` or the key `reference` names it.

use wattrig_loadgen::Mode;
use wattrig_types::{DeviceKind, Fault};

use crate::lab::Lab;
use crate::plan::cache::PlanCache;
use crate::plan::cell::Cell;
use crate::plan::model_source::ModelSource;
use crate::progress::Progress;
use crate::study::params::Params;

/// The job of a helper. It is displayed as the study key that names such a helper.
#[derive(Clone, Copy, PartialEq, strum::Display)]
enum HelperRole {
    /// It answers in place of simulated sticks, which give no answers.
    #[strum(to_string = "answers_from")]
    Answerer,
    /// The target's answers are checked against its answers.
    #[strum(to_string = "reference")]
    Reference,
}

impl Cell {
    /// Checks everything that can be checked without a run, and returns the cell.
    pub async fn prepare(
        source: &ModelSource,
        params: Params,
        lab: &Lab,
        cache: &mut PlanCache,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let cell = match named_helper(&params)? {
            None => Self::without_helper(source, params, lab, cache, progress).await?,
            Some(helper) => Self::with_helper(source, params, helper, lab, cache, progress).await?,
        };
        if cell.passes.contains(&Mode::Performance) {
            let plan = cell.loadgen_settings.plan(Mode::Performance, cell.library, None)?;
            let scenario = plan.settings().scenario;
            cell.target.links.check(scenario)?;
            if let Some(note) = cell.target.links.note(scenario) {
                cache.note_once(note, progress);
            }
        }
        Ok(cell)
    }

    async fn with_helper(
        source: &ModelSource,
        mut params: Params,
        (role, name): (HelperRole, String),
        lab: &Lab,
        cache: &mut PlanCache,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let target = cache.target(lab, &params.device).await?;
        let helper_target = cache.target(lab, std::slice::from_ref(&name)).await?;
        let kind = &helper_target.devices[0].described.kind;
        let is_own_reference = role == HelperRole::Reference && params.device == [name.as_str()];
        if is_own_reference && params.files.contains_key(kind) {
            return Err(Fault::new(
                format!("`files.{kind}` is for the target too, so it would be held against itself"),
                "give `reference` a device of another kind, and that kind the file",
            ));
        }
        let mut helper_params = params.for_helper_device(&name);
        helper_params.files.retain(|kind, _| helper_target.has_kind(kind));
        params.files.retain(|kind, _| target.has_kind(kind) || !helper_target.has_kind(kind));
        // Only a Coral runs a model that is compiled for its Edge TPU.
        if let Some(uncompiled) = source.uncompiled_file()
            && !helper_target.has_kind(&DeviceKind::CORAL.to_string())
        {
            helper_params.files.entry(kind.clone()).or_insert(uncompiled);
        }

        let mut cell = Self::without_helper(source, params, lab, cache, progress).await?;
        let helper = Self::without_helper(source, helper_params, lab, cache, progress).await;
        let mut helper = Box::new(helper.map_err(|fault| fault.within(format!("`{role}`")))?);
        cell.check_helper(&helper, role)
            .map_err(|help| Fault::new(format!("`{role}` cannot be `{name}` here"), help))?;
        helper.passes = vec![Mode::Accuracy];
        cell.params.data_keys.label_offset = helper.params.data_keys.label_offset;
        cell.params.files.extend(helper.params.files.clone());
        match role {
            HelperRole::Reference => cell.reference = Some(helper),
            HelperRole::Answerer => {
                cell.passes.retain(|&pass| pass != Mode::Accuracy);
                cell.answerer = Some(helper);
            }
        }
        Ok(cell)
    }

    /// Checks that `helper` can do its job for this cell. An error is the help for the user.
    fn check_helper(&self, helper: &Self, role: HelperRole) -> Result<(), &'static str> {
        let is_simulated = self.target.has_simulated_device();
        let helper_model = helper.variants.first();
        match role {
            HelperRole::Answerer if !is_simulated => Err(
                "the target is real, and gives its own answers: leave the key out, or use `reference`",
            ),
            HelperRole::Reference if is_simulated => {
                Err("a simulated stick gives no answers: choose a real device with -d")
            }
            _ if helper.target.has_simulated_device() => {
                Err("name a device that runs the model on a processor, such as `cpu` or `tflite`")
            }
            _ if helper.target.devices.len() > 1 => Err("name one device, not a pool"),
            _ if !helper_model.record.trained => {
                Err("a built-in model has random weights: give the file of a trained one")
            }
            HelperRole::Reference if !self.variants.first().has_classes_of(helper_model) => {
                Err("its file of the model must have the same outputs and classes as the target's")
            }
            _ => Ok(()),
        }
    }
}

/// Returns the helper's role and the name of its device, if the keys name a helper.
fn named_helper(params: &Params) -> Result<Option<(HelperRole, String)>, Fault> {
    match (params.answers_from.clone(), params.reference.clone()) {
        (None, None) => Ok(None),
        (Some(name), None) => Ok(Some((HelperRole::Answerer, name))),
        (None, Some(name)) => Ok(Some((HelperRole::Reference, name))),
        (Some(_), Some(_)) => Err(Fault::new(
            "a simulated stick has no answers of its own to hold against a `reference`",
            "leave out `reference` or `answers_from`",
        )),
    }
}
