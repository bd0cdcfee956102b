use std::sync::Arc;
use std::time::Duration;

use wattrig_loadgen::{Library, Plan};
use wattrig_model::Model;
use wattrig_results::records::{CellRecord, ModelRecord};
use wattrig_types::{Fault, Sha256};

use crate::capacity::Room;
use crate::data::DataSet;
use crate::params::Mode;
use crate::progress::Update;
use crate::recipe::Recipe;
use crate::target::Target;
use crate::{Lab, Load, ModelSource, Params, Progress, off_thread};

/// One point of a study, with everything checked that can be without running it.
pub struct Cell {
    pub(crate) params: Params,
    pub(crate) recipe: Recipe,
    pub(crate) library: Library,
    pub(crate) target: Target,
    pub(crate) model: Model,
    pub(crate) model_record: ModelRecord,
    pub(crate) data: Arc<DataSet>,
    pub(crate) stand_in: Option<Box<dyn Fn() -> Box<dyn Load>>>,
}

impl Cell {
    pub async fn prepare(
        source: &ModelSource,
        params: Params,
        lab: &Lab,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let (mut params, recipe) = params.resolve(source.name().trim_start_matches("builtin:"))?;
        let target = Target::find(lab, &params.device).await?;
        let model = source.in_format(target.format_for(source)?);
        let scored =
            recipe.keeps_answers() && source.is_trained() && !target.has_simulated_device();
        let data = Arc::new(DataSet::open(&params, &model.interface, scored)?);

        // A count that the user gave stands as given, as a sample library's does in the original.
        let most = if params.is_given("performance_samples") { usize::MAX } else { data.len() };
        let library = Library { total: data.len(), loaded: params.performance_samples.min(most) };
        let plans =
            recipe.passes().iter().map(|&mode| Ok((mode, recipe.plan(mode, library, None)?)));
        let plans: Vec<(_, Plan)> = plans.collect::<Result<_, Fault>>()?;
        let room = Room { params: &params, recipe: &recipe, target: &target };
        for (mode, plan) in &plans {
            room.check(*mode, plan, data.sample_bytes, model.bytes.len())?;
        }
        recipe.notes(&plans).into_iter().for_each(|note| progress.send(Update::Note(note)));
        if let Some(count) = plans[0].1.settings().performance_sample_count {
            params.performance_samples = count;
        }

        let used = plans.iter().map(|(_, plan)| plan.samples_used()).max().unwrap_or(0);
        let (to_check, report) = (Arc::clone(&data), progress.clone());
        off_thread(move || to_check.check(used, &report)).await?;
        if let Some(note) = data.note() {
            progress.send(Update::Note(note));
        }
        params.label_offset = data.record().scoring.map(|scoring| scoring.label_offset);

        let model_record = ModelRecord {
            name: source.name().into(),
            format: model.format,
            sha256: Sha256::of(&model.bytes),
            trained: source.is_trained(),
            inputs: model.interface.inputs.clone(),
            outputs: model.interface.outputs.clone(),
        };
        Ok(Self { params, recipe, library, target, model, model_record, data, stand_in: None })
    }

    /// Times a load of the caller's own making, such as pulses, in place of the scenario's.
    pub fn with_timed_load(self, make: impl Fn() -> Box<dyn Load> + 'static) -> Self {
        Self { stand_in: Some(Box::new(make)), ..self }
    }

    /// The least that one run takes.
    pub(crate) fn planned_time(&self) -> Duration {
        let Params { warmup, idle, duration, mode, .. } = self.params;
        match mode {
            Mode::Accuracy => warmup.0,
            _ if self.target.sensors.is_empty() => warmup.0 + duration.0,
            _ => idle.0 + warmup.0 + duration.0,
        }
    }

    pub(crate) fn record(&self, index: usize) -> CellRecord {
        CellRecord {
            index,
            model: self.model_record.name.clone(),
            target: self.params.device.join(","),
            simulated: self.target.is_simulated(),
            repeats: self.params.repeats,
            params: self.params.record(),
        }
    }
}
