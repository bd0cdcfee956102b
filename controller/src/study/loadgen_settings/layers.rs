//! Builds the settings of LoadGen, MLPerf's load generator, from layers. Each layer overrides the
//! ones before it, in the same order as in MLCommons' LoadGen: the defaults, MLPerf's official
//! values, `user.conf`, the study keys, and `audit.config`.

use std::path::Path;

use wattrig_loadgen::{Config, Value};
use wattrig_model::Builtin;
use wattrig_records::ConfRecord;
use wattrig_types::Fault;

use super::conf_file::ConfFile;
use super::{LoadgenSettings, SettingOrigin};
use crate::study::params::{Params, loadgen_key};

/// A conf file's name for every model. As in LoadGen, only such lines apply in `audit.config`.
const ANY_MODEL: &str = "*";
const SCENARIO: &str = "scenario";

impl LoadgenSettings {
    pub fn new(params: &Params, model_name: &str) -> Result<Self, Fault> {
        let model_name = model_name.trim_start_matches(Builtin::PREFIX);
        let mlperf_model = params.mlperf_model.as_deref().unwrap_or(model_name);
        let mut settings = Self {
            exact: params.selects_exact_mode(),
            config: Config::default(),
            mode: params.mode,
            batch: params.batch,
            origins: Default::default(),
            mlperf_model: None,
            user_conf: None,
            audit_config: None,
            warnings: Vec::new(),
        };
        // Every layer depends on the scenario. The key `loadgen.scenario` overrides `scenario`.
        if params.is_given(SCENARIO) {
            settings.set(SCENARIO, params.scenario, /* study key */ SCENARIO.into());
        }
        if let Some((name, value)) = params.loadgen.given().find(|(name, _)| *name == SCENARIO) {
            settings.set(name, value, loadgen_key(name));
        }

        if params.uses_official_values() {
            settings.config.apply_official(mlperf_model);
            settings.mlperf_model = Some(mlperf_model.into());
        }
        if let Some(path) = &params.user_conf {
            settings.user_conf = Some(settings.apply_file(path, mlperf_model)?);
        }
        settings.apply_study_keys(params);
        if let Some(path) = &params.audit_config {
            settings.audit_config = Some(settings.apply_file(path, ANY_MODEL)?);
        }
        settings.warn_of_ineffective_settings(params);
        Ok(settings)
    }

    /// Applies the keys that imply LoadGen settings, such as `duration`, then each `loadgen.NAME`.
    fn apply_study_keys(&mut self, params: &Params) {
        for spec in Params::SPECS.iter().filter(|spec| params.is_given(spec.name)) {
            let implied_settings = (spec.loadgen)(params, self.config.scenario());
            for (name, value) in implied_settings {
                self.set(name, value, spec.name.into());
            }
        }
        for (name, value) in params.loadgen.given().filter(|(name, _)| *name != SCENARIO) {
            self.set(name, value, loadgen_key(name));
        }
    }

    fn apply_file(&mut self, path: &Path, for_model: &str) -> Result<ConfRecord, Fault> {
        let file = ConfFile::read(path)?;
        let before = self.config.clone();
        let applied = file.apply(&mut self.config, for_model)?;
        self.warnings.extend(applied.warnings);
        for (name, location) in applied.settings {
            self.note_origin(name, before.get(name), SettingOrigin::Line(location));
        }
        Ok(file.0) // The file's record, which is stored with the run.
    }

    fn set(&mut self, name: &'static str, value: impl ToString, key: String) {
        let before = self.config.get(name);
        self.config.set(name, &value.to_string()).expect("the key's value was checked");
        self.note_origin(name, before, SettingOrigin::Key(key));
    }

    /// Records where a setting came from. Warns if a study key had set it to another value.
    /// The key `seed` gets no warning: it sets three seeds, and overriding some is normal.
    fn note_origin(&mut self, name: &'static str, before: Option<Value>, origin: SettingOrigin) {
        if let Some(SettingOrigin::Key(key)) = self.origins.insert(name, origin)
            && key != "seed"
            && before != self.config.get(name)
        {
            let message = format!("`{key}` is overridden by {}", self.key_or_line_of(name));
            self.warnings.push(Fault::new(message, "give only one of the two"));
        }
    }

    fn warn_of_ineffective_settings(&mut self, params: &Params) {
        for name in self.origins.keys() {
            // `Config::idle` says why a setting has no effect. It is not related to idle phases.
            if let Some(why_unused) = self.config.idle(name) {
                let message = format!("{} has no effect: {why_unused}", self.key_or_line_of(name));
                self.warnings.push(Fault::new(message, "do not set that key"));
            }
        }
        // The setting below overrides the key `performance_samples`. Warn only if it came from
        // MLPerf's official values (which get no origin), because the user may not know about them.
        let name = "performance_sample_count_override";
        if let Some(Value::Whole(count @ 1..)) = self.config.get(name)
            && params.is_given("performance_samples")
            && count != params.performance_samples as u64
            && !self.origins.contains_key(name)
        {
            self.warnings.push(Fault::new(
                format!("`performance_samples` is overridden by MLPerf's official value, {count}"),
                format!("to keep your value, add --set {}=0", loadgen_key(name)),
            ));
        }
    }
}
