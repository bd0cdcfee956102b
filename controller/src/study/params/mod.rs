//! Looks up the study keys that `declarations.rs` lists, sets them from text, and makes their JSON.

mod declarations;
mod spec;
#[cfg(test)]
mod tests;
mod values;

use std::sync::LazyLock;
use std::time::Duration;

pub use declarations::Params;
pub(crate) use declarations::{ALLOWED_RATES, loadgen_rate_key};
pub use spec::KeySpec;
pub(crate) use spec::{OnResume, Scope};
pub(crate) use values::{Delivery, Mode};
use wattrig_loadgen::{Config, ConfigError};
use wattrig_types::text::suggest;
use wattrig_types::{DeviceKind, Fault, Setup};
use wattrig_workload::keys::values::file_path;
use wattrig_workload::keys::{
    BATCH_SIZE_PREFIX, DataKeys, DataSettings, ModelDefault, VALUE_INDEX_PREFIX,
};

pub(crate) const FILES_PREFIX: &str = "files."; // The key `files.coral` is a Coral's model file.
const LOADGEN_PREFIX: &str = "loadgen.";
/// The shortest allowed pulse (a period of full load, to which the sensors must respond).
pub(crate) const MIN_PULSE: Duration = Duration::from_millis(250);

impl KeySpec {
    /// Returns the specs of all study keys. The "data keys", which describe the samples, come last.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<KeySpec>> = LazyLock::new(|| {
            let data_keys = DataKeys::SPECS.iter().map(KeySpec::from);
            Params::SPECS.iter().copied().chain(data_keys).collect()
        });
        &ALL
    }

    pub(crate) fn of(key: &str) -> Option<&'static Self> {
        Self::all().iter().find(|spec| spec.matches(key))
    }
}

impl Params {
    pub fn of(keys: &[(&str, &str)]) -> Result<Self, Fault> {
        let mut params = Self::default();
        keys.iter().try_for_each(|(key, value)| params.set(key, value))?;
        Ok(params)
    }

    /// Sets a key to a value that the user gave.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Fault> {
        let key = key.trim();
        let value = value.trim();
        let is_key = self.assign_any(key, value);
        if !is_key.map_err(|help| Fault::new(format!("`{key}` cannot be `{value}`"), help))? {
            return Err(Fault::new(format!("there is no key `{key}`"), unknown_key_help(key, &[])));
        }
        self.given.insert(key.into());
        Ok(())
    }

    pub(crate) fn is_key(key: &str) -> bool {
        Self::default().assign_any(key, "") != Ok(false) // An error is about the empty value.
    }

    /// Returns true if the user set the key.
    pub(crate) fn is_given(&self, key: &str) -> bool {
        self.given.contains(key)
    }

    /// Applies the defaults from a model's manifest or catalogue entry to the keys that are unset.
    pub(crate) fn apply_model_defaults(&mut self, keys: &[(String, String)]) -> Result<(), Fault> {
        for (key, value) in keys {
            let is_ignored = match KeySpec::of(key).map(|spec| spec.model_default) {
                None | Some(ModelDefault::Refused) => return Err(refused_model_default(key)),
                Some(ModelDefault::Allowed) => false,
                Some(ModelDefault::IgnoredIfUserSets(other_key)) => self.is_given(other_key),
            };
            // A wrong value is refused even if it will be ignored.
            Self::default().set(key, value)?;
            if !self.is_given(key) && !is_ignored {
                self.assign_any(key, value).expect("the value was checked");
            }
        }
        Ok(())
    }

    pub fn to_record(&self) -> wattrig_records::Params {
        let Ok(serde_json::Value::Object(mut keys)) = serde_json::to_value(self) else {
            unreachable!("the fields are plain values, and all paths among them are UTF-8")
        };
        for (name, value) in self.loadgen.given() {
            keys.insert(loadgen_key(name), serde_json::json!(value));
        }
        for (kind, path) in &self.files {
            keys.insert(format!("{FILES_PREFIX}{kind}"), path.to_string_lossy().into());
        }
        keys
    }

    pub(crate) fn data_settings(&self) -> DataSettings<'_> {
        DataSettings {
            folder: self.data.as_deref(),
            random_input_count: self.samples,
            seed: self.seed,
            keys: &self.data_keys,
            given: &self.given,
            defaults_origin: self.defaults_origin, // Where the model's key defaults came from.
        }
    }

    pub(crate) fn setup(&self) -> Setup {
        let Self { batch, in_flight, threads, clock, .. } = *self;
        Setup { batch, in_flight, threads, clock }
    }

    /// Returns the params for the helper device `name`, which `reference` or `answers_from` names.
    pub(crate) fn for_helper_device(&self, name: &str) -> Self {
        let Setup { batch, in_flight, threads, clock } = Setup::default();
        let device = vec![name.into()];
        Self { device, batch, in_flight, threads, clock, polling: false, ..self.clone() }
    }

    /// Returns true if MLPerf's official run lengths and seeds replace LoadGen's own defaults.
    pub(crate) fn uses_official_values(&self) -> bool {
        self.preset.is_some() || self.user_conf.is_some() // A `preset` names a version of MLPerf.
    }

    /// Returns true if the keys select exact mode, in which wattrig behaves just as LoadGen does.
    pub(crate) fn selects_exact_mode(&self) -> bool {
        let has_conf_file = self.user_conf.is_some() || self.audit_config.is_some();
        has_conf_file || self.loadgen.given().next().is_some()
    }

    fn loadgen_mode(&self) -> &'static str {
        match self.mode {
            Mode::Both if self.selects_exact_mode() => "SubmissionRun",
            Mode::Performance | Mode::Both => "PerformanceOnly", // wattrig adds `Both`'s accuracy.
            Mode::Accuracy => "AccuracyOnly",
            Mode::Peak => "FindPeakPerformance",
        }
    }

    /// Sets a key, which may be a data key. Returns false if there is no such key.
    fn assign_any(&mut self, key: &str, value: &str) -> Result<bool, String> {
        Ok(self.assign(key, value)? || self.data_keys.assign(key, value)?)
    }

    fn set_model_file(&mut self, kind: &str, value: &str) -> Result<bool, String> {
        let kind: DeviceKind = kind.parse()?;
        self.files.insert(kind.to_string(), file_path(value)?);
        Ok(true)
    }

    fn set_loadgen_setting(&mut self, name: &str, value: &str) -> Result<bool, String> {
        match self.loadgen.set(name, value) {
            Ok(()) => Ok(true),
            Err(ConfigError::UnknownName) => Ok(false),
            Err(error) => Err(error.to_string()),
        }
    }
}

pub(crate) fn loadgen_key(name: &str) -> String {
    format!("{LOADGEN_PREFIX}{name}")
}

/// Suggests a key for a misspelt one. `other_names` are more names that it may suggest.
pub(crate) fn unknown_key_help(key: &str, other_names: &[&str]) -> String {
    if let Some(name) = key.strip_prefix(LOADGEN_PREFIX) {
        return suggest(name, Config::names());
    }
    // With `.INPUT`, these keys select the rows of an input's NumPy array that the whole run uses.
    if [VALUE_INDEX_PREFIX, BATCH_SIZE_PREFIX].contains(&format!("{key}.").as_str()) {
        return format!("`{key}.INPUT` selects rows of that input; `batch` sets the batch size");
    }
    if Config::names().any(|name| name == key) {
        return format!("did you mean `{}`? It selects exact mode", loadgen_key(key));
    }
    let defaults = Params::default().to_record();
    suggest(key, other_names.iter().copied().chain(defaults.keys().map(String::as_str)))
}

fn refused_model_default(key: &str) -> Fault {
    let allowed = KeySpec::all().iter().filter(|spec| spec.model_default != ModelDefault::Refused);
    Fault::new(format!("a model cannot set `{key}`"), suggest(key, allowed.map(|spec| spec.name)))
}
