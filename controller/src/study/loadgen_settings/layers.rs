//! The sources of settings, each over the last, in the original's order: its defaults, MLPerf's
//! official values, `user.conf`, what the program itself sets, and `audit.config`.

use std::path::Path;

use wattrig_loadgen::{Config, Value};
use wattrig_model::Builtin;
use wattrig_records::ConfRecord;
use wattrig_types::Fault;

use super::conf_file::ConfFile;
use super::{LoadgenSettings, Origin, rate_setting};
use crate::study::params::{Mode, Params, loadgen_key};

impl LoadgenSettings {
    pub fn new(params: &Params, model_name: &str) -> Result<Self, Fault> {
        let has_file = params.user_conf.is_some() || params.audit_config.is_some();
        let official = params.preset.is_some() || params.user_conf.is_some();
        let model = params
            .mlperf_model
            .as_deref()
            .unwrap_or(model_name.trim_start_matches(Builtin::PREFIX));
        let mut loadgen_settings = Self {
            exact: has_file || params.loadgen.given().next().is_some(),
            config: Config::default(),
            mode: params.mode,
            batch: params.setup.batch,
            origins: Default::default(),
            model: official.then(|| model.into()),
            user_conf: None,
            audit_config: None,
            warnings: Vec::new(),
        };
        // Every other layer depends on the scenario.
        let (scenario, others): (Vec<_>, Vec<_>) =
            params.loadgen.given().partition(|(name, _)| *name == "scenario");
        if params.is_given("scenario") {
            loadgen_settings.set("scenario", params.scenario, "scenario".into());
        }
        scenario
            .into_iter()
            .for_each(|(name, value)| loadgen_settings.set(name, value, loadgen_key(name)));

        if official {
            loadgen_settings.config.apply_official(model);
        }
        loadgen_settings.user_conf = params
            .user_conf
            .as_ref()
            .map(|path| loadgen_settings.apply_file(path, model))
            .transpose()?;
        loadgen_settings.apply_plain_keys(params);
        others
            .into_iter()
            .for_each(|(name, value)| loadgen_settings.set(name, value, loadgen_key(name)));
        loadgen_settings.audit_config = params
            .audit_config
            .as_ref()
            .map(|path| loadgen_settings.apply_file(path, "*"))
            .transpose()?;
        loadgen_settings.warn_of_idle_settings(params);
        Ok(loadgen_settings)
    }

    fn apply_plain_keys(&mut self, params: &Params) {
        let mode = match params.mode {
            Mode::Both if self.exact => "SubmissionRun",
            Mode::Performance | Mode::Both => "PerformanceOnly",
            Mode::Accuracy => "AccuracyOnly",
            Mode::Peak => "FindPeakPerformance",
        };
        let milliseconds = params.duration.0.as_nanos().div_ceil(1_000_000);
        let bound_ns = params.latency_bound.unwrap_or_default().0.as_nanos();
        let keys = [
            ("mode", "mode", mode.into()),
            ("duration", "min_duration_ms", milliseconds.to_string()),
            ("seed", "qsl_rng_seed", params.seed.to_string()),
            ("seed", "sample_index_rng_seed", params.seed.to_string()),
            ("seed", "schedule_rng_seed", params.seed.to_string()),
            (
                "samples_per_query",
                "multi_stream_samples_per_query",
                params.samples_per_query.unwrap_or(0).to_string(),
            ),
            (
                "target_qps",
                rate_setting(self.config.scenario()),
                params.target_qps.unwrap_or(0.0).to_string(),
            ),
            ("latency_bound", "server_target_latency_ns", bound_ns.to_string()),
        ];
        for (key, name, value) in keys.into_iter().filter(|(key, ..)| params.is_given(key)) {
            self.set(name, value, key.into());
        }
    }

    fn apply_file(&mut self, path: &Path, model: &str) -> Result<ConfRecord, Fault> {
        let (file, before) = (ConfFile::read(path)?, self.config.clone());
        let (settings, warnings) = file.apply(&mut self.config, model)?;
        self.warnings.extend(warnings);
        for (name, place) in settings {
            self.note_origin(name, before.get(name), Origin::Line(place));
        }
        Ok(file.into_record())
    }

    fn set(&mut self, name: &'static str, value: impl ToString, key: String) {
        let before = self.config.get(name);
        self.config.set(name, &value.to_string()).expect("the key's value was checked");
        self.note_origin(name, before, Origin::Key(key));
    }

    /// `seed` stands for three settings, and is there to be overridden in part.
    fn note_origin(&mut self, name: &'static str, before: Option<Value>, origin: Origin) {
        if let Some(Origin::Key(key)) = self.origins.insert(name, origin)
            && key != "seed"
            && before != self.config.get(name)
        {
            let message = format!("`{key}` is overridden by {}", self.source_of(name));
            self.warnings.push(Fault::new(message, "give only one of the two"));
        }
    }

    fn warn_of_idle_settings(&mut self, params: &Params) {
        for name in self.origins.keys() {
            if let Some(reason) = self.config.idle(name) {
                let message = format!("{} has no effect: {reason}", self.source_of(name));
                self.warnings.push(Fault::new(message, "leave it out"));
            }
        }
        // A key of LoadGen's own for this can mean nothing else, but an official value may surprise.
        let name = "performance_sample_count_override";
        if let Some(Value::Whole(count @ 1..)) = self.config.get(name)
            && params.is_given("performance_samples")
            && count != params.performance_samples as u64
            && !self.origins.contains_key(name)
        {
            self.warnings.push(Fault::new(
                format!("`performance_samples` is overridden by MLPerf's {count} for this model"),
                format!("to keep yours, --set {}=0", loadgen_key(name)),
            ));
        }
    }
}
