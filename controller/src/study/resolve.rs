//! From the keys that were given to those that a cell runs with.

use std::time::Duration;

use wattrig_loadgen::{self as loadgen, Scenario, ScenarioName, TestMode, Value};
use wattrig_types::{Fault, TimeSpan};
use wattrig_workload::Layout;
use wattrig_workload::keys::STEP_KEYS;

use crate::study::loadgen_settings::LoadgenSettings;
use crate::study::params::{Mode, PULSE, Params, loadgen_key};

const DEFAULT_RANDOM_SAMPLES: usize = 32;

impl Params {
    /// Refuses keys that contradict each other or would do nothing, and fills in the values in
    /// effect, whether they come from defaults, a preset or a conf file.
    pub(crate) fn resolve(mut self, model_name: &str) -> Result<(Self, LoadgenSettings), Fault> {
        let loadgen_settings = self.adopt_loadgen_settings(model_name)?;
        let config = loadgen_settings.config();
        self.ineffective_under(&loadgen_settings).next().map_or(Ok(()), |(_, fault)| Err(fault))?;
        self.refuse_impossible_mode()?;
        if self.data.is_none() {
            self.samples.get_or_insert(DEFAULT_RANDOM_SAMPLES);
        }

        self.duration = TimeSpan(config.min_duration());
        // The keys must not claim a value that was overridden, nor `seed` to be every seed.
        for (name, value) in config.given() {
            let unlike_seed = matches!(value, Value::Seed(seed) if seed != self.seed && name != "accuracy_log_rng_seed");
            if unlike_seed || self.is_given(&loadgen_key(name)) {
                self.loadgen.set(name, &value.to_string()).expect("it is that setting's value");
            }
        }
        let has_rate = !loadgen_settings.lacks_rate();
        match config.pacing() {
            Scenario::MultiStream { samples_per_query, .. } => {
                self.samples_per_query = Some(samples_per_query);
            }
            Scenario::PeriodicMultiStream { samples_per_query, target_qps, .. } => {
                (self.samples_per_query, self.target_qps) =
                    (Some(samples_per_query), Some(target_qps));
            }
            Scenario::Server { target_qps, latency_bound, .. } => {
                self.target_qps = has_rate.then_some(target_qps);
                self.latency_bound = Some(TimeSpan(latency_bound));
            }
            Scenario::Offline { expected_qps, .. } => {
                self.target_qps = has_rate.then_some(expected_qps)
            }
            _ => {}
        }
        Ok((self, loadgen_settings))
    }

    /// The keys that [`Self::resolve`] would refuse for doing nothing, each with that fault.
    pub(crate) fn ineffective_keys(mut self, model_name: &str) -> Vec<(String, Fault)> {
        // `resolve` reports any fault in the LoadGen settings.
        let loadgen_settings = self.adopt_loadgen_settings(model_name);
        loadgen_settings
            .iter()
            .flat_map(|loadgen_settings| self.ineffective_under(loadgen_settings))
            .collect()
    }

    /// The least that a run takes whose timed phase lasts `timed`.
    pub(crate) fn least_time(&self, timed: Duration, has_sensor: bool) -> Duration {
        let measured = match self.mode {
            Mode::Accuracy => Duration::ZERO,
            _ if has_sensor => 2 * (PULSE + self.idle.0) + timed,
            _ => timed,
        };
        self.cooldown.0 + self.warmup.0 + measured
    }

    pub(crate) fn check_subsets(&self, samples: usize) -> Result<(), Fault> {
        match self.subsets.filter(|&subsets| subsets > samples) {
            None => Ok(()),
            Some(subsets) => Err(Fault::new(
                format!("{samples} samples cannot make {subsets} `subsets`"),
                "lower it: a subset needs some hundreds of samples for a useful interval",
            )),
        }
    }

    /// A conf file or a key of LoadGen's may choose the scenario and the mode.
    fn adopt_loadgen_settings(&mut self, model_name: &str) -> Result<LoadgenSettings, Fault> {
        let loadgen_settings = LoadgenSettings::new(self, model_name)?;
        self.scenario = loadgen_settings.config().scenario();
        if loadgen_settings.exact {
            self.mode = match loadgen_settings.config().mode() {
                TestMode::SubmissionRun => Mode::Both,
                TestMode::AccuracyOnly => Mode::Accuracy,
                TestMode::FindPeakPerformance => Mode::Peak,
                _ => Mode::Performance,
            };
        }
        Ok(loadgen_settings)
    }

    fn ineffective_under(
        &self,
        loadgen_settings: &LoadgenSettings,
    ) -> impl Iterator<Item = (String, Fault)> {
        use ScenarioName::{MultiStream, Offline, PeriodicMultiStream, Server};
        let streams = matches!(self.scenario, MultiStream | PeriodicMultiStream);
        let has_rate = matches!(self.scenario, Server | Offline | PeriodicMultiStream);
        // A compliance test is run with the command line of the run that it checks.
        let scored = self.data.is_some()
            && (loadgen_settings.keeps_answers() || self.audit_config.is_some());
        let has_accuracy =
            self.data.is_some() && loadgen_settings.passes().contains(&loadgen::Mode::Accuracy);
        let official = self.preset.is_some() || self.user_conf.is_some();
        let keys = [
            ("samples_per_query", streams, "MultiStream and PeriodicMultiStream"),
            ("target_qps", has_rate, "Server, Offline and PeriodicMultiStream"),
            ("latency_bound", self.scenario == Server, "Server"),
            ("subsets", has_accuracy, "`data` with a `mode` of accuracy or both"),
            ("answers_from", has_accuracy, "`data` with a `mode` of accuracy or both"),
            ("reference", has_accuracy, "`data` with a `mode` of accuracy or both"),
            ("samples", self.data.is_none(), "runs without --data"),
            ("repeats", self.repeats == 1 || self.mode != Mode::Accuracy, "performance"),
            ("mlperf_model", official, "a `preset` or --user-conf"),
        ];
        let idle =
            keys.into_iter().filter(|(key, has_effect, _)| self.is_given(key) && !has_effect);
        let idle = idle.map(|(key, _, purpose)| (key, purpose));
        let of_data =
            self.given.iter().filter_map(move |key| Some((&**key, self.unmet_need(key, scored)?)));
        idle.chain(of_data).map(|(key, purpose)| {
            let message = format!("`{key}` would have no effect on this run");
            (key.into(), Fault::new(message, format!("it is only for {purpose}: leave it out")))
        })
    }

    /// What a key about the data is for, if this run is not that.
    fn unmet_need(&self, key: &str, scored: bool) -> Option<&'static str> {
        use Layout::{Combinations, Images};
        let (needs_score, fits, purpose): (_, fn(&Layout) -> bool, _) = match key {
            "labels" => (false, |_| true, "runs with --data"),
            "label_offset" => {
                (true, |data| matches!(data, Images(_)), "the accuracy of --data with images")
            }
            "class_names" => (
                false,
                |data| matches!(data, Images(labels) if !labels.are_boxes()),
                "--data with a class for each image",
            ),
            "box_order" | "class_numbering" | "score_threshold" => (
                true,
                |data| matches!(data, Images(labels) if labels.are_boxes()),
                "the accuracy of --data with COCO's annotations",
            ),
            "absolute_tolerance" | "relative_tolerance" => {
                (true, |data| *data == Combinations, "the accuracy of --data with inputs/")
            }
            _ if key == "combine" || self.data_keys.windows.contains_key(key) => {
                (false, |data| *data == Combinations, "--data with inputs/")
            }
            _ if matches!(key, "pixel_limit" | "bin_content") || STEP_KEYS.contains(&key) => {
                (false, |data| matches!(data, Images(_)), "--data with images")
            }
            _ => return None,
        };
        // A fault in the folder is told when it is opened.
        let layout = |folder| Layout::find(folder, self.data_keys.labels.as_deref());
        let is_met = self
            .data
            .as_deref()
            .is_some_and(|folder| layout(folder).map_or(true, |data| fits(&data)));
        (!is_met || (needs_score && !scored)).then_some(purpose)
    }

    fn refuse_impossible_mode(&self) -> Result<(), Fault> {
        let has_peak =
            matches!(self.scenario, ScenarioName::Server | ScenarioName::PeriodicMultiStream);
        match self.mode {
            Mode::Peak if !has_peak => Err(Fault::new(
                format!("there is no peak to find in {}", self.scenario),
                "add --scenario Server for the highest rate, or PeriodicMultiStream for the most streams",
            )),
            Mode::Accuracy | Mode::Both if self.data.is_none() && self.samples.is_none() => {
                let help = "add --data DIR, such as a folder of images with a val_map.txt";
                Err(Fault::new("accuracy needs labelled data", help))
            }
            _ => Ok(()),
        }
    }
}
