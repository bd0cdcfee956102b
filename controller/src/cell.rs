use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use wattrig_loadgen::{Library, Mode, Plan, Scenario, Settings};
use wattrig_results::records::CellRecord;
use wattrig_types::{Fault, Setup, Sha256};

use crate::capacity::Room;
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
    pub(crate) stand_in: Option<Box<dyn Fn() -> Box<dyn Load>>>,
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
        let Some(name) = params.answers_from.clone() else {
            return Self::alone(source, params, lab, shelf, progress).await;
        };
        let target = shelf.target(lab, &params.device).await?;
        let device = shelf.target(lab, std::slice::from_ref(&name)).await?;
        let (mut own, mut lent) = (params.clone(), params);
        own.files.retain(|kind, _| target.has_kind(kind) || !device.has_kind(kind));
        lent.files.retain(|kind, _| device.has_kind(kind));
        (lent.device, lent.setup) = (vec![name.clone()], Setup::default());

        let mut cell = Self::alone(source, own, lab, shelf, progress).await?;
        let mut answerer = Self::alone(source, lent, lab, shelf, progress).await?;
        let refusal = if !target.has_simulated_device() {
            "the target is real, and gives its own answers: leave the key out"
        } else if device.has_simulated_device() {
            "name a device that runs the model on a processor, such as `cpu` or `tflite`"
        } else if !answerer.variants.first().record.trained {
            "a built-in model has random weights: give the file of a trained one"
        } else {
            cell.passes.retain(|&pass| pass != Mode::Accuracy);
            answerer.passes = vec![Mode::Accuracy];
            cell.params.label_offset = answerer.params.label_offset;
            cell.params.files.extend(answerer.params.files.clone());
            return Ok(Self { answerer: Some(answerer.into()), ..cell });
        };
        Err(Fault::new(format!("`answers_from` cannot be `{name}` here"), refusal))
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
        let variants = Variants::prepare(source, &params, &target, recipe.keeps_answers(), shelf)?;
        let data = &variants.first().data;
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
        for note in variants.all.iter().filter_map(|variant| variant.data.note()) {
            shelf.note(note, progress);
        }
        params.label_offset = data.record().scoring.map(|scoring| scoring.label_offset);

        Ok(Self {
            name: source.label().map_or_else(|| variants.name(), Into::into),
            timed: least_timed(plans[0].1.settings(), &params),
            passes: recipe.passes().into(),
            answerer: None,
            stand_in: None,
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

    /// The least that one run takes.
    pub(crate) fn planned_time(&self) -> Duration {
        self.params.least_time(self.timed, !self.target.sensors.is_empty())
    }

    pub(crate) fn record(&self, index: usize) -> CellRecord {
        let answering = self.answerer.iter().flat_map(|cell| &cell.variants.all);
        let models = self.variants.all.iter().chain(answering).flat_map(|one| one.hashes());
        let mut inputs = BTreeMap::from([(CellRecord::MODEL.into(), Sha256::of_all(models))]);
        inputs.extend(self.data_digest.map(|digest| (CellRecord::DATA.into(), digest)));
        inputs.extend(
            self.recipe.conf_files().map(|(key, text)| (key.into(), Sha256::of(text.as_bytes()))),
        );
        CellRecord {
            index,
            model: self.name.clone(),
            target: self.params.device.join(","),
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
