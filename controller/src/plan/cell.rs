//! A cell: one point of a study, checked against the lab and ready to run.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::time::Duration;

use wattrig_loadgen::{Library, Mode, Plan, Scenario, Settings};
use wattrig_records::{CellRecord, Scoring};
use wattrig_types::{DeviceKind, Fault, Setup, Sha256};

use crate::lab::{Lab, Target};
use crate::plan::cache::PlanCache;
use crate::plan::memory_check::MemoryCheck;
use crate::plan::model_source::ModelSource;
use crate::plan::variant::Variants;
use crate::progress::{ModelTargetId, Progress};
use crate::study::LoadgenSettings;
use crate::study::params::Params;

/// One point of a study, with everything checked that can be without running it.
pub struct Cell {
    /// The model's, in the results.
    name: String,
    pub(crate) params: Params,
    pub(crate) loadgen_settings: LoadgenSettings,
    pub(crate) library: Library,
    pub(crate) target: Rc<Target>,
    /// Each device's.
    pub(crate) setups: Vec<Setup>,
    pub(crate) variants: Variants,
    /// The passes that the cell's own target makes, without the pass of an `answerer`.
    pub(crate) passes: Vec<Mode>,
    /// Makes the accuracy pass in place of simulated sticks.
    pub(crate) answerer: Option<Box<Self>>,
    /// Makes a second accuracy pass, to hold the first against.
    pub(crate) reference: Option<Box<Self>>,
    /// How many of the data's first samples its passes may use.
    pub(crate) samples_used: usize,
    /// The least that a timed phase lasts.
    timed: Duration,
    data_digest: Option<Sha256>,
}

impl Cell {
    pub async fn prepare(
        source: &ModelSource,
        params: Params,
        lab: &Lab,
        cache: &mut PlanCache,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let cell = Self::with_any_helper(source, params, lab, cache, progress).await?;
        if cell.passes.contains(&Mode::Performance) {
            let plan = cell.loadgen_settings.plan(Mode::Performance, cell.library, None)?;
            let scenario = plan.settings().scenario;
            cell.target.links.check(scenario)?;
            if let Some(note) = cell.target.links.note(scenario) {
                cache.note(note, progress);
            }
        }
        Ok(cell)
    }

    async fn with_any_helper(
        source: &ModelSource,
        params: Params,
        lab: &Lab,
        cache: &mut PlanCache,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let (key, name) = match (params.answers_from.clone(), params.reference.clone()) {
            (None, None) => return Self::alone(source, params, lab, cache, progress).await,
            (Some(name), None) => ("answers_from", name),
            (None, Some(name)) => ("reference", name),
            (Some(_), Some(_)) => {
                let message =
                    "a simulated stick has no answers of its own to hold against a `reference`";
                return Err(Fault::new(message, "leave out `reference` or `answers_from`"));
            }
        };
        let target = cache.target(lab, &params.device).await?;
        let device = cache.target(lab, std::slice::from_ref(&name)).await?;
        let kind = &device.devices[0].described.kind;
        if params.device == [name.as_str()]
            && params.reference.is_some()
            && params.files.contains_key(kind)
        {
            return Err(Fault::new(
                format!("`files.{kind}` is for the target too, so it would be held against itself"),
                "give `reference` a device of another kind, and that kind the file",
            ));
        }
        let (mut own, mut lent) = (params.clone(), params);
        own.files.retain(|kind, _| target.has_kind(kind) || !device.has_kind(kind));
        lent.files.retain(|kind, _| device.has_kind(kind));
        (lent.device, lent.setup, lent.polling) = (vec![name.clone()], Setup::default(), false);
        // Only a Coral runs a compiled model. Any other device takes what that was compiled from.
        if let Some(twin) =
            source.twin().filter(|_| !device.has_kind(&DeviceKind::CORAL.to_string()))
        {
            lent.files.entry(kind.clone()).or_insert(twin);
        }

        let mut cell = Self::alone(source, own, lab, cache, progress).await?;
        let helper = Self::alone(source, lent, lab, cache, progress).await;
        let mut helper = Box::new(helper.map_err(|fault| fault.within(format!("`{key}`")))?);
        if let Some(help) = cell.refusal_of(&helper) {
            return Err(Fault::new(format!("`{key}` cannot be `{name}` here"), help));
        }
        helper.passes = vec![Mode::Accuracy];
        cell.params.data_keys.label_offset = helper.params.data_keys.label_offset;
        cell.params.files.extend(helper.params.files.clone());
        if cell.params.reference.is_some() {
            return Ok(Self { reference: Some(helper), ..cell });
        }
        cell.passes.retain(|&pass| pass != Mode::Accuracy);
        Ok(Self { answerer: Some(helper), ..cell })
    }

    /// The way out, if that cell can neither answer for this one nor be its reference.
    fn refusal_of(&self, helper: &Self) -> Option<&'static str> {
        let [ours, theirs] = [self, helper].map(|cell| cell.variants.first());
        Some(match (self.params.reference.is_some(), self.target.has_simulated_device()) {
            (false, false) => {
                "the target is real, and gives its own answers: leave the key out, or use `reference`"
            }
            (true, true) => "a simulated stick gives no answers: choose a real device with -d",
            _ if helper.target.has_simulated_device() => {
                "name a device that runs the model on a processor, such as `cpu` or `tflite`"
            }
            _ if helper.target.devices.len() > 1 => "name one device, not a pool",
            _ if !theirs.record.trained => {
                "a built-in model has random weights: give the file of a trained one"
            }
            (true, _) if !ours.has_classes_of(theirs) => {
                "its file of the model must have the same outputs and classes as the target's"
            }
            _ => return None,
        })
    }

    async fn alone(
        source: &ModelSource,
        params: Params,
        lab: &Lab,
        cache: &mut PlanCache,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let (mut params, loadgen_settings) =
            params.resolve(source.label().unwrap_or(source.name()))?;
        let target = cache.target(lab, &params.device).await?;
        let setups = target.setups(params.setup)?;
        let variants =
            Variants::prepare(source, &params, &target, loadgen_settings.keeps_answers(), cache)?;
        let data = variants.first().data();
        params.check_subsets(data.len())?;

        // A count that the user gave stands as given, as a sample library's does in the original.
        let most = if params.is_given("performance_samples") { usize::MAX } else { data.len() };
        let library = Library { total: data.len(), loaded: params.performance_samples.min(most) };
        let plans = loadgen_settings
            .passes()
            .iter()
            .map(|&mode| Ok((mode, loadgen_settings.plan(mode, library, None)?)));
        let plans: Vec<(_, Plan)> = plans.collect::<Result<_, Fault>>()?;
        let memory = MemoryCheck {
            params: &params,
            loadgen_settings: &loadgen_settings,
            target: &target,
            variants: &variants,
        };
        for (mode, plan) in &plans {
            memory.check(*mode, plan)?;
        }
        loadgen_settings.notes(&plans).into_iter().for_each(|note| cache.note(note, progress));
        if let Some(count) = plans[0].1.settings().performance_sample_count {
            params.performance_samples = count;
        }

        let used = plans.iter().map(|(_, plan)| plan.samples_used()).max().unwrap_or(0);
        let data_digest = cache.check(data, used, progress).await?;
        for note in variants.all.iter().flat_map(|variant| variant.data().notes.clone()) {
            cache.note(note, progress);
        }
        params.data_keys.label_offset = variants.first().scoring().and_then(Scoring::label_offset);

        Ok(Self {
            name: source.label().map_or_else(|| variants.name(), Into::into),
            timed: least_timed(plans[0].1.settings(), &params),
            passes: loadgen_settings.passes().into(),
            answerer: None,
            reference: None,
            samples_used: used,
            params,
            loadgen_settings,
            library,
            target,
            setups,
            variants,
            data_digest,
        })
    }

    /// Itself, and any that answers for it or that it is held against.
    pub(crate) fn with_helpers(&self) -> impl Iterator<Item = &Self> {
        [Some(self), self.answerer.as_deref(), self.reference.as_deref()].into_iter().flatten()
    }

    /// The least that one run takes.
    pub(crate) fn planned_time(&self) -> Duration {
        self.params.least_time(self.timed, !self.target.sensors.is_empty())
    }

    /// The samples of each accuracy pass of its first run, its helpers' included.
    pub(crate) fn accuracy_passes(&self) -> impl Iterator<Item = (ModelTargetId, usize)> {
        let scored = self.with_helpers().filter(|cell| cell.passes.contains(&Mode::Accuracy));
        scored.map(|cell| (cell.model_target_id(), cell.samples_used))
    }

    pub(crate) fn model_target_id(&self) -> ModelTargetId {
        let models = Vec::from_iter(self.variants.all.iter().map(|variant| variant.record.sha256));
        BuildHasherDefault::<DefaultHasher>::new().hash_one((models, &self.params.device))
    }

    pub(crate) fn record(&self, index: usize) -> CellRecord {
        let variants = self.with_helpers().flat_map(|cell| &cell.variants.all);
        let models = variants.flat_map(|one| [Some(one.record.sha256), one.record.weights_sha256]);
        let models = models.flatten();
        let mut inputs = BTreeMap::from([(CellRecord::MODEL.into(), Sha256::of_all(models))]);
        inputs.extend(self.data_digest.map(|digest| (CellRecord::DATA.into(), digest)));
        inputs.extend(
            self.loadgen_settings
                .conf_files()
                .map(|(key, text)| (key.into(), Sha256::of(text.as_bytes()))),
        );
        CellRecord {
            index,
            model: self.name.clone(),
            target: self.target.label.clone(),
            simulated: self.target.is_simulated(),
            repeats: self.params.repeats,
            params: self.params.record(),
            inputs,
            imported: None,
        }
    }
}

/// Where queries come at a known rate, their least number takes a known time.
fn least_timed(settings: &Settings, params: &Params) -> Duration {
    let is_paced =
        matches!(settings.scenario, Scenario::Server { .. } | Scenario::PeriodicMultiStream { .. });
    let queries = match settings.max_query_count {
        0 => settings.least_queries(),
        most => settings.least_queries().min(most),
    };
    let paced = params.target_qps.filter(|_| is_paced).map_or(0.0, |rate| queries as f64 / rate);
    // Far beyond any run, and safe to add up.
    params.duration.0.max(Duration::from_secs_f64(paced.min(1e9)))
}
