//! Settings under the names that MLPerf's LoadGen uses. Their values come from LoadGen's defaults,
//! the values that MLPerf's rules require ("official values"), conf files and the caller.

mod conf_file;
mod conf_keys;
mod conf_syntax;
mod declarations;
mod official;
mod to_plan;

use std::collections::BTreeMap;

pub use conf_syntax::{ConfError, ConfLine};
use declarations::{SETTINGS, find_setting};
pub use declarations::{ScenarioName, TestMode, Value};
use serde::{Deserialize, Deserializer, Serialize};

/// The equivalent of LoadGen's `TestSettings`. It starts with LoadGen's defaults, and a later value
/// replaces an earlier one. Set `scenario` first: official values and conf files depend on it.
///
/// ```
/// use wattrig_loadgen::{Config, Library, Mode};
///
/// let mut config = Config::default();
/// config.set("scenario", "Server")?;
/// config.apply_official("resnet50");
/// config.apply_conf("*.Server.target_qps = 500", "resnet50")?; // `*` matches any model.
/// let data_set = Library { total: 50_000, loaded: 64 }; // The official 1024 replaces this 64.
/// let lengthen = false; // `true` extends a run that has too few queries for early stopping.
/// let plan = config.plan(Mode::Performance, data_set, lengthen)?;
/// assert_eq!((plan.samples_loaded(), plan.settings().min_duration.as_secs()), (1024, 600));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Config(BTreeMap<&'static str, Value>);

/// Why [`Config::set`] refused a setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The name is not in [`Config::names`].
    #[error("LoadGen has no such setting")]
    UnknownName,
    /// The value has the wrong type. The text describes the right type, such as "a number".
    #[error("give {0}")]
    BadValue(&'static str),
}

impl Config {
    /// The name of every setting.
    pub fn names() -> impl Iterator<Item = &'static str> {
        SETTINGS.iter().map(|setting| setting.name)
    }

    /// Parses `value` and stores it. Only the type is checked here; [`Self::plan`] checks the rest.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), ConfigError> {
        let setting = find_setting(name).ok_or(ConfigError::UnknownName)?;
        let value = setting.default.parse_same_type(value).map_err(ConfigError::BadValue)?;
        self.0.insert(setting.name, value);
        Ok(())
    }

    /// A setting's value, or its default. `None` if there is no such setting.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).copied().or(find_setting(name).map(|setting| setting.default))
    }

    /// The settings that were set explicitly, in the order of their names.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, Value)> {
        self.0.iter().map(|(name, value)| (*name, *value))
    }

    /// The setting `scenario`.
    pub fn scenario(&self) -> ScenarioName {
        let Some(Value::Scenario(name)) = self.get("scenario") else { unreachable!() };
        name
    }

    /// The setting `mode`.
    pub fn mode(&self) -> TestMode {
        let Some(Value::Mode(mode)) = self.get("mode") else { unreachable!() };
        mode
    }

    /// Why the setting `name` will be ignored. `None` if it is used, or has its default value.
    pub fn idle(&self, name: &str) -> Option<String> {
        let setting = find_setting(name).filter(|found| self.get(name) != Some(found.default))?;
        if !setting.scenarios.contains(&self.scenario()) {
            return Some(format!("it is for {}, not {}", setting.scenarios[0], self.scenario()));
        }
        let reason = match name {
            "server_coalesce_queries" => "wattrig always sends all due queries in one group",
            "server_num_issue_query_threads" => "wattrig issues all queries from one thread",
            "print_timestamps" => "wattrig prints no timestamps; they are in queries.csv",
            "performance_issue_same_index" if !self.flag("performance_issue_same") => {
                "`performance_issue_same` is off"
            }
            "accuracy_log_probability" if self.integer("accuracy_log_sampling_target") > 0 => {
                "`accuracy_log_sampling_target` replaces it"
            }
            _ if name.starts_with("server_find_") => "wattrig's peak search chooses its own steps",
            _ => return None,
        };
        Some(reason.into())
    }

    /// The name and value of each setting that applies to the chosen scenario.
    pub(crate) fn applicable_settings(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let applying = SETTINGS.iter().filter(|one| one.scenarios.contains(&self.scenario()));
        applying.filter_map(|setting| Some((setting.name, self.get(setting.name)?)))
    }

    /// Returns an integer setting. Like `float` and `flag`, it panics if the type is different.
    pub(crate) fn integer(&self, name: &str) -> u64 {
        let Some(Value::Whole(whole) | Value::Seed(whole)) = self.get(name) else { unreachable!() };
        whole
    }

    fn float(&self, name: &str) -> f64 {
        let Some(Value::Real(real)) = self.get(name) else { unreachable!("{name} is a number") };
        real
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        let Some(Value::Flag(flag)) = self.get(name) else { unreachable!("{name} is a flag") };
        flag
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut config = Self::default();
        for (name, value) in BTreeMap::<String, serde_json::Value>::deserialize(input)? {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let result = config.set(&name, &text);
            result.map_err(|error| serde::de::Error::custom(format!("{name}: {error}")))?;
        }
        Ok(config)
    }
}
