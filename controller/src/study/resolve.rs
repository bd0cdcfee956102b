//! Turns the study keys that the user gave into the values that a cell runs with, and refuses keys
//! that contradict each other or would have no effect.

use std::time::Duration;

use wattrig_loadgen::{Scenario, ScenarioName, TestMode, Value};
use wattrig_types::{Fault, TimeSpan};
use wattrig_workload::DataKind;
use wattrig_workload::keys::DataScope;

use crate::study::loadgen_settings::LoadgenSettings;
use crate::study::params::{KeySpec, MIN_PULSE, Mode, Params, Scope, loadgen_key};

const DEFAULT_RANDOM_SAMPLES: usize = 32;

/// A key that the user set, and that would have no effect on the cell.
pub(super) struct IneffectiveKey {
    pub key: String,
    pub help: String, // Says which cells the key is for.
}

impl Params {
    /// Checks the keys, and fills in values from defaults, MLPerf's official values or a conf file.
    pub(crate) fn resolve(mut self, model_name: &str) -> Result<(Self, LoadgenSettings), Fault> {
        let settings = self.choose_loadgen_settings(model_name)?;
        if let Some(IneffectiveKey { key, help }) = self.ineffective_keys_with(&settings).first() {
            return Err(Fault::new(format!("`{key}` would have no effect on this run"), help));
        }
        self.refuse_impossible_mode()?;
        if self.data.is_none() {
            self.samples.get_or_insert(DEFAULT_RANDOM_SAMPLES);
        }
        self.update_loadgen_keys(&settings);
        self.copy_load_from(&settings);
        Ok((self, settings))
    }

    /// Returns the resolved keys, or a copy of the keys as given if they cannot be resolved.
    pub(crate) fn resolved_or_given(&self, model_name: &str) -> Self {
        self.clone().resolve(model_name).map_or_else(|_| self.clone(), |(params, _)| params)
    }

    /// Returns the keys that [`Self::resolve`] would refuse because they have no effect.
    pub(super) fn ineffective_keys(mut self, model_name: &str) -> Vec<IneffectiveKey> {
        // `resolve` reports any fault later.
        let Ok(settings) = self.choose_loadgen_settings(model_name) else { return Vec::new() };
        self.ineffective_keys_with(&settings)
    }

    /// Returns the shortest time that a run can take, given the length of its timed phase.
    pub(crate) fn min_run_time(&self, timed_phase: Duration, has_sensor: bool) -> Duration {
        // With a sensor, a run also has two pulses and two idle phases.
        let phases_after_warmup = match self.mode {
            Mode::Accuracy => Duration::ZERO,
            _ if has_sensor => 2 * (MIN_PULSE + self.idle.0) + timed_phase,
            _ => timed_phase,
        };
        self.cooldown.0 + self.warmup.0 + phases_after_warmup
    }

    /// Checks that the data has enough samples to be split into `subsets` separately scored parts.
    pub(crate) fn check_enough_samples_for_subsets(&self, samples: usize) -> Result<(), Fault> {
        match self.subsets {
            Some(subsets) if subsets > samples => Err(Fault::new(
                format!("{samples} samples cannot make {subsets} `subsets`"),
                "lower `subsets`: each needs hundreds of samples for a useful confidence interval",
            )),
            _ => Ok(()),
        }
    }

    /// Works out LoadGen's settings, and copies the scenario and the mode from them, since a conf
    /// file or a `loadgen.NAME` key may have chosen either.
    fn choose_loadgen_settings(&mut self, model_name: &str) -> Result<LoadgenSettings, Fault> {
        let settings = LoadgenSettings::new(self, model_name)?;
        self.scenario = settings.config().scenario();
        if settings.exact {
            self.mode = match settings.config().mode() {
                TestMode::SubmissionRun => Mode::Both,
                TestMode::AccuracyOnly => Mode::Accuracy,
                TestMode::FindPeakPerformance => Mode::Peak,
                _ => Mode::Performance,
            };
        }
        Ok(settings)
    }

    /// Sets the user's `loadgen.NAME` keys to the values in effect, to store with the results. Adds
    /// a key for each seed that differs from `seed`, except the accuracy log's independent seed.
    fn update_loadgen_keys(&mut self, settings: &LoadgenSettings) {
        for (name, value) in settings.config().given() {
            // A study key, a conf file or MLPerf's official values gave this setting.
            let overrides_seed = matches!(value, Value::Seed(seed) if seed != self.seed)
                && name != "accuracy_log_rng_seed";
            if overrides_seed || self.is_given(&loadgen_key(name)) {
                self.loadgen.set(name, &value.to_string()).expect("LoadGen accepted this value");
            }
        }
    }

    /// Sets the keys for the timed phase's length, and the queries' size and rate, from `settings`.
    fn copy_load_from(&mut self, settings: &LoadgenSettings) {
        self.duration = TimeSpan(settings.config().min_duration());
        let has_rate = !settings.wattrig_must_choose_rate();
        match settings.config().pacing() {
            Scenario::MultiStream { samples_per_query, .. } => {
                self.samples_per_query = Some(samples_per_query);
            }
            Scenario::PeriodicMultiStream { samples_per_query, target_qps, .. } => {
                self.samples_per_query = Some(samples_per_query);
                self.target_qps = Some(target_qps); // wattrig never chooses the rate of the ticks.
            }
            Scenario::Server { target_qps, latency_bound, .. } => {
                self.target_qps = has_rate.then_some(target_qps);
                self.latency_bound = Some(TimeSpan(latency_bound));
            }
            Scenario::Offline { expected_qps, .. } => {
                self.target_qps = has_rate.then_some(expected_qps);
            }
            _ => {}
        }
    }

    fn ineffective_keys_with(&self, settings: &LoadgenSettings) -> Vec<IneffectiveKey> {
        let mut ineffective = Vec::new();
        for spec in Self::SPECS {
            if let Scope::Cells { description, includes: includes_cell } = spec.only_for
                && !includes_cell(self, settings.passes())
            {
                let given = self.given.iter().filter(|key| spec.matches(key));
                ineffective.extend(given.map(|key| IneffectiveKey::new(key, description)));
            }
        }
        for key in &self.given {
            if let Some(Scope::Data(scope)) = KeySpec::of(key).map(|spec| spec.only_for)
                && !self.has_data_in(scope, settings)
            {
                ineffective.push(IneffectiveKey::new(key, scope.into())); // `into` describes it.
            }
        }
        ineffective
    }

    /// Returns whether the cell has the kind of data that a key with this `scope` is for.
    fn has_data_in(&self, scope: DataScope, settings: &LoadgenSettings) -> bool {
        use DataScope::*;
        let Some(folder) = &self.data else { return false };
        // An MLPerf compliance test repeats an accuracy run's command with `audit_config` added.
        // That file may turn scoring off, but the command's scoring keys must still be allowed.
        let is_scored = settings.logs_answers() || self.audit_config.is_some();
        if matches!(scope, ScoredImages | ScoredBoxes | ScoredTensors) && !is_scored {
            return false;
        }
        match (scope, DataKind::find(folder, self.data_keys.labels.as_deref())) {
            // A fault in the folder is reported when the folder is opened.
            (AnyFolder, _) | (_, Err(_)) => true,
            (Images | ScoredImages, Ok(DataKind::Images(_))) => true,
            (ClassifiedImages, Ok(DataKind::Images(labels))) => !labels.are_boxes(),
            (ScoredBoxes, Ok(DataKind::Images(labels))) => labels.are_boxes(),
            // Each model input has a NumPy array, and a sample combines one row of each array.
            (Tensors | ScoredTensors, Ok(DataKind::Combinations)) => true,
            _ => false,
        }
    }

    fn refuse_impossible_mode(&self) -> Result<(), Fault> {
        let has_peak =
            matches!(self.scenario, ScenarioName::Server | ScenarioName::PeriodicMultiStream);
        match self.mode {
            Mode::Peak if !has_peak => Err(Fault::new(
                format!("there is no peak to find in {}", self.scenario),
                "add --scenario Server for the highest rate, or PeriodicMultiStream for the most samples per query",
            )),
            // If the user gave `samples`, the accuracy pass may run on that many random inputs.
            Mode::Accuracy | Mode::Both if self.data.is_none() && self.samples.is_none() => {
                let help = "add --data DIR, such as a folder of images with a val_map.txt";
                Err(Fault::new("accuracy needs labelled data", help))
            }
            _ => Ok(()),
        }
    }
}

impl IneffectiveKey {
    fn new(key: &str, scope_description: &str) -> Self {
        Self { key: key.into(), help: format!("remove it: it is only for {scope_description}") }
    }
}
