//! A cell: one model on one target (a device or a pool of devices) with one value for each study
//! key, checked against the lab and ready to run.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::time::Duration;

use wattrig_loadgen::{Library, Mode, Scenario, Settings};
use wattrig_records::{CellRecord, Scoring};
use wattrig_types::{Fault, Setup, Sha256};

use crate::lab::{Lab, Target};
use crate::plan::cache::PlanCache;
use crate::plan::memory_check::MemoryCheck;
use crate::plan::model_source::ModelSource;
use crate::plan::variant::Variants;
use crate::progress::{ModelOnTargetId, Progress};
use crate::study::LoadgenSettings;
use crate::study::params::Params;

/// Caps a timed phase's estimated length, far above any real run, so that sums cannot overflow.
const MAX_ESTIMATE_SECONDS: f64 = 1e9;

pub struct Cell {
    model_name: String, // The model's name in the results.
    pub(crate) params: Params,
    pub(crate) loadgen_settings: LoadgenSettings,
    /// The size of LoadGen's sample library: all samples, and those that are in memory at once.
    pub(crate) library: Library,
    pub(crate) target: Rc<Target>,
    /// The batch size and the other runtime settings of each device of the target.
    pub(crate) setups: Vec<Setup>,
    /// The model's variants: each file or format of it that some device of the target runs.
    pub(crate) variants: Variants,
    /// The passes that the cell's own target makes, without the pass of an `answerer`.
    pub(crate) passes: Vec<Mode>,
    /// A helper device's cell. It makes the accuracy pass, as simulated sticks compute no answers.
    pub(crate) answerer: Option<Box<Self>>,
    /// A helper device's cell. The target's answers are compared with that device's answers.
    pub(crate) reference: Option<Box<Self>>,
    /// The passes use at most this number of samples, from the start of the data.
    pub(crate) samples_used: usize,
    min_timed_phase: Duration,
    /// The hash of the samples that are used. `None` for random inputs.
    data_digest: Option<Sha256>,
}

/// Turns a model and its study keys into a [`Cell`]. Its `cache` avoids reading files twice.
pub struct CellPreparer<'a> {
    pub(super) lab: &'a Lab,
    pub(super) cache: PlanCache,
    pub(super) progress: &'a Progress,
}

impl Cell {
    /// Builds a cell, after checking the keys, the devices, the model, the memory and the data. It
    /// does not prepare an `answerer` or a `reference`.
    pub(super) async fn new_without_helper(
        source: &ModelSource,
        params: Params,
        CellPreparer { lab, cache, progress }: &mut CellPreparer<'_>,
    ) -> Result<Self, Fault> {
        let model_name = source.name_in_study.as_deref().unwrap_or(source.name());
        let (mut params, loadgen_settings) = params.resolve(model_name)?;
        let target = cache.target(lab, &params.device).await?;
        let setups = target.setups(params.setup())?;
        let variants = Variants::prepare(source, &params, &target, &loadgen_settings, cache)?;
        let data = variants.first().data();
        params.check_enough_samples_for_subsets(data.len())?;

        let mut library = Library { total: data.len(), loaded: params.performance_samples };
        // As in LoadGen, only the default count is lowered to the data's size, not a user's count.
        if !params.is_given("performance_samples") {
            library.loaded = library.loaded.min(data.len());
        }
        let mut plans = Vec::new(); // A load override would change the queries' rate or size.
        for &mode in loadgen_settings.passes() {
            plans.push((mode, loadgen_settings.plan(mode, library, /* load override */ None)?));
        }
        let loadgen = &loadgen_settings;
        let memory = MemoryCheck { params: &params, loadgen, target: &target, variants: &variants };
        for (mode, plan) in &plans {
            memory.check(*mode, plan)?;
        }
        for note in loadgen_settings.notes(&plans) {
            cache.show_note_once(note, progress);
        }
        let (_, first_plan) = &plans[0];
        if let Some(count) = first_plan.settings().performance_sample_count {
            params.performance_samples = count; // So that the results show the value in use.
        }

        let samples_used = plans.iter().map(|(_, plan)| plan.samples_used()).max().unwrap_or(0);
        let data_digest = cache.check_and_hash_samples(data, samples_used, progress).await?;
        for note in variants.all.iter().flat_map(|variant| variant.data().notes.clone()) {
            cache.show_note_once(note, progress);
        }
        // The results show the label offset in use, even if the user did not set it.
        params.data_keys.label_offset = data.scoring().and_then(Scoring::label_offset);

        Ok(Self {
            model_name: source.name_in_study.clone().unwrap_or_else(|| variants.name()),
            min_timed_phase: min_timed_phase(first_plan.settings(), &params),
            passes: loadgen_settings.passes().into(),
            answerer: None,
            reference: None,
            samples_used,
            params,
            loadgen_settings,
            library,
            target,
            setups,
            variants,
            data_digest,
        })
    }

    /// Returns this cell, and then its `answerer` and its `reference` if it has them.
    pub(crate) fn self_and_helpers(&self) -> impl Iterator<Item = &Self> {
        [Some(self), self.answerer.as_deref(), self.reference.as_deref()].into_iter().flatten()
    }

    pub(crate) fn min_run_time(&self) -> Duration {
        let has_sensor = !self.target.sensors.is_empty();
        self.params.min_run_time(self.min_timed_phase, has_sensor)
    }

    /// Returns the `model_target_id` and the sample count of each accuracy pass, helpers included.
    /// Only a cell's first run has these passes.
    pub(crate) fn accuracy_passes(&self) -> impl Iterator<Item = (ModelOnTargetId, usize)> {
        let scored = self.self_and_helpers().filter(|cell| cell.passes.contains(&Mode::Accuracy));
        scored.map(|cell| (cell.model_target_id(), cell.samples_used))
    }

    /// Returns an id that is the same for all cells that run this model on this target.
    pub(crate) fn model_target_id(&self) -> ModelOnTargetId {
        let models = Vec::from_iter(self.variants.all.iter().map(|variant| variant.record.sha256));
        BuildHasherDefault::<DefaultHasher>::new().hash_one((models, &self.params.device))
    }

    /// Returns the cell as the results store it. `index` is its number in the study.
    pub(crate) fn record(&self, index: usize) -> CellRecord {
        let mut model_hashes = Vec::new();
        for variant in self.self_and_helpers().flat_map(|cell| &cell.variants.all) {
            model_hashes.push(variant.record.sha256);
            model_hashes.extend(variant.record.weights_sha256);
        }
        let mut inputs = BTreeMap::from([(CellRecord::MODEL.into(), Sha256::of_all(model_hashes))]);
        if let Some(digest) = self.data_digest {
            inputs.insert(CellRecord::DATA.into(), digest);
        }
        for (key, text) in self.loadgen_settings.conf_files() {
            inputs.insert(key.into(), Sha256::of(text.as_bytes()));
        }
        CellRecord {
            index,
            model: self.model_name.clone(),
            target: self.target.label.clone(),
            simulated: self.target.is_simulated(),
            repeats: self.params.repeats,
            params: self.params.to_record(),
            inputs,
            imported: None,
        }
    }
}

/// Returns the value of the key `duration`, or a longer time if the queries come at a known rate
/// that is too low to send the required number of them within `duration`.
fn min_timed_phase(settings: &Settings, params: &Params) -> Duration {
    let is_paced =
        matches!(settings.scenario, Scenario::Server { .. } | Scenario::PeriodicMultiStream { .. });
    let rate = match params.target_qps {
        Some(rate) if is_paced => rate,
        _ => return params.duration.0,
    };
    let queries = match settings.max_query_count {
        0 => settings.least_queries(), // 0 means no limit.
        limit => settings.least_queries().min(limit),
    };
    let seconds = (queries as f64 / rate).min(MAX_ESTIMATE_SECONDS);
    params.duration.0.max(Duration::from_secs_f64(seconds))
}
