use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::time::Duration;

use wattrig_loadgen::{Library, Mode, Plan, Scenario, Settings};
use wattrig_results::records::{CellRecord, Scoring};
use wattrig_types::{DeviceKind, Fault, Setup, Sha256};

use crate::capacity::Room;
use crate::forecast::Workload;
use crate::recipe::Recipe;
use crate::target::Target;
use crate::variant::Variants;
use crate::{Lab, Load, ModelSource, Params, Progress, Shelf};

/// One point of a study, with everything checked that can be without running it.
pub struct Cell {
    /// The model's, in the results.
    name: String,
    pub(crate) params: Params,
    pub(crate) recipe: Recipe,
    pub(crate) library: Library,
    pub(crate) target: Rc<Target>,
    /// Each device's.
    pub(crate) setups: Vec<Setup>,
    pub(crate) variants: Variants,
    /// Those of the recipe's that its own target makes.
    pub(crate) passes: Vec<Mode>,
    /// Makes the accuracy pass in place of simulated sticks.
    pub(crate) answerer: Option<Box<Self>>,
    /// Makes a second accuracy pass, to hold the first against.
    pub(crate) reference: Option<Box<Self>>,
    pub(crate) stand_in: Option<Box<dyn Fn() -> Box<dyn Load>>>,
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
        shelf: &mut Shelf,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let cell = Self::with_any_helper(source, params, lab, shelf, progress).await?;
        if cell.passes.contains(&Mode::Performance) {
            let plan = cell.recipe.plan(Mode::Performance, cell.library, None)?;
            let scenario = plan.settings().scenario;
            cell.target.links.check(scenario)?;
            if let Some(note) = cell.target.links.note(scenario) {
                shelf.note(note, progress);
            }
        }
        Ok(cell)
    }

    async fn with_any_helper(
        source: &ModelSource,
        params: Params,
        lab: &Lab,
        shelf: &mut Shelf,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let (key, name) = match (params.answers_from.clone(), params.reference.clone()) {
            (None, None) => return Self::alone(source, params, lab, shelf, progress).await,
            (Some(name), None) => ("answers_from", name),
            (None, Some(name)) => ("reference", name),
            (Some(_), Some(_)) => {
                let message =
                    "a simulated stick has no answers of its own to hold against a `reference`";
                return Err(Fault::new(message, "leave out `reference` or `answers_from`"));
            }
        };
        let target = shelf.target(lab, &params.device).await?;
        let device = shelf.target(lab, std::slice::from_ref(&name)).await?;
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

        let mut cell = Self::alone(source, own, lab, shelf, progress).await?;
        let helper = Self::alone(source, lent, lab, shelf, progress).await;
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
        shelf: &mut Shelf,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let (mut params, recipe) = params.resolve(source.label().unwrap_or(source.name()))?;
        let target = shelf.target(lab, &params.device).await?;
        let setups = target.setups(params.setup)?;
        if params.polling {
            target.check_can_poll()?;
        }
        let variants = Variants::prepare(source, &params, &target, recipe.keeps_answers(), shelf)?;
        let data = variants.first().data();
        params.check_subsets(data.len())?;

        // A count that the user gave stands as given, as a sample library's does in the original.
        let most = if params.is_given("performance_samples") { usize::MAX } else { data.len() };
        let library = Library { total: data.len(), loaded: params.performance_samples.min(most) };
        let plans =
            recipe.passes().iter().map(|&mode| Ok((mode, recipe.plan(mode, library, None)?)));
        let plans: Vec<(_, Plan)> = plans.collect::<Result<_, Fault>>()?;
        let room = Room { params: &params, recipe: &recipe, target: &target, variants: &variants };
        for (mode, plan) in &plans {
            room.check(*mode, plan)?;
        }
        recipe.notes(&plans).into_iter().for_each(|note| shelf.note(note, progress));
        if let Some(count) = plans[0].1.settings().performance_sample_count {
            params.performance_samples = count;
        }

        let used = plans.iter().map(|(_, plan)| plan.samples_used()).max().unwrap_or(0);
        let data_digest = shelf.check(data, used, progress).await?;
        for note in variants.all.iter().flat_map(|variant| variant.data().notes.clone()) {
            shelf.note(note, progress);
        }
        params.data_keys.label_offset = variants.first().scoring().and_then(Scoring::label_offset);

        Ok(Self {
            name: source.label().map_or_else(|| variants.name(), Into::into),
            timed: least_timed(plans[0].1.settings(), &params),
            passes: recipe.passes().into(),
            answerer: None,
            reference: None,
            stand_in: None,
            samples_used: used,
            params,
            recipe,
            library,
            target,
            setups,
            variants,
            data_digest,
        })
    }

    /// Times a load of the caller's own making, such as pulses, in place of the scenario's.
    pub fn with_timed_load(self, make: impl Fn() -> Box<dyn Load> + 'static) -> Self {
        Self { stand_in: Some(Box::new(make)), ..self }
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
    pub(crate) fn accuracy_passes(&self) -> impl Iterator<Item = (Workload, usize)> {
        let scored = self.with_helpers().filter(|cell| cell.passes.contains(&Mode::Accuracy));
        scored.map(|cell| (cell.workload(), cell.samples_used))
    }

    pub(crate) fn workload(&self) -> Workload {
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
            self.recipe.conf_files().map(|(key, text)| (key.into(), Sha256::of(text.as_bytes()))),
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
