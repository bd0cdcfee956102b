//! Settings under the original's names, from its defaults, its conf files and its official values.

mod conf;
mod keys;
mod names;
mod official;
mod plan;

use std::collections::BTreeMap;

pub use conf::{ConfError, ConfLine};
use names::{SETTINGS, Setting};
pub use names::{ScenarioName, TestMode, Value};
use serde::{Deserialize, Deserializer, Serialize};

/// The original's `TestSettings`. It starts with the original's defaults, and whatever is applied
/// later wins. Set `scenario` first: official values and conf files depend on it.
///
/// ```
/// use wattrig_loadgen::{Config, Library, Mode};
///
/// let mut config = Config::default();
/// config.set("scenario", "Server")?;
/// config.apply_official("resnet50");
/// config.apply_conf("*.Server.target_qps = 500", "resnet50")?;
/// let plan = config.plan(Mode::Performance, Library { total: 50_000, loaded: 64 }, false)?;
/// assert_eq!((plan.samples_loaded(), plan.settings().min_duration.as_secs()), (1024, 600));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Config(BTreeMap<&'static str, Value>);

/// Why a setting was not made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// It is none of [`Config::names`].
    #[error("LoadGen has no such setting")]
    UnknownName,
    /// The value is not of the setting's type, which this describes.
    #[error("give {0}")]
    BadValue(&'static str),
}

impl Config {
    /// The name of every setting.
    pub fn names() -> impl Iterator<Item = &'static str> {
        SETTINGS.iter().map(|setting| setting.name)
    }

    /// Sets one from its text. Whether the value makes sense is for [`Self::plan`] to say.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), ConfigError> {
        let setting = find(name).ok_or(ConfigError::UnknownName)?;
        let value = setting.default.parse_alike(value).map_err(ConfigError::BadValue)?;
        self.0.insert(setting.name, value);
        Ok(())
    }

    /// A setting's value, or its default. `None` if there is no such setting.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).copied().or(find(name).map(|setting| setting.default))
    }

    /// The settings that have been made, by name.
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

    /// Why this setting, as it stands, will do nothing. `None` if it counts, or is at its default.
    pub fn idle(&self, name: &str) -> Option<String> {
        let setting = find(name).filter(|setting| self.get(name) != Some(setting.default))?;
        if !setting.scenarios.contains(&self.scenario()) {
            return Some(format!("it is for {}, not {}", setting.scenarios[0], self.scenario()));
        }
        let reason = match name {
            "server_coalesce_queries" => "wattrig always sends the queries that are due together",
            "server_num_issue_query_threads" => "wattrig issues from one thread",
            "print_timestamps" => "wattrig prints none; queries.csv has them",
            "performance_issue_same_index" if !self.flag("performance_issue_same") => {
                "`performance_issue_same` is off"
            }
            "accuracy_log_probability" if self.whole("accuracy_log_sampling_target") > 0 => {
                "`accuracy_log_sampling_target` replaces it"
            }
            _ if name.starts_with("server_find_peak") => {
                "wattrig's peak search takes its own steps"
            }
            _ => return None,
        };
        Some(reason.into())
    }

    /// Each setting that means something in its scenario.
    pub(crate) fn in_scenario(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let applies = |setting: &&Setting| setting.scenarios.contains(&self.scenario());
        SETTINGS.iter().filter(applies).filter_map(|s| Some((s.name, self.get(s.name)?)))
    }

    pub(crate) fn whole(&self, name: &str) -> u64 {
        let Some(Value::Whole(whole) | Value::Seed(whole)) = self.get(name) else {
            unreachable!("{name} is a whole number")
        };
        whole
    }

    fn real(&self, name: &str) -> f64 {
        let Some(Value::Real(real)) = self.get(name) else { unreachable!("{name} is a number") };
        real
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        let Some(Value::Flag(flag)) = self.get(name) else { unreachable!("{name} is a flag") };
        flag
    }
}

fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name == name)
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut config = Self::default();
        for (name, value) in BTreeMap::<String, serde_json::Value>::deserialize(input)? {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let refused = |error| serde::de::Error::custom(format!("{name}: {error}"));
            config.set(&name, &text).map_err(refused)?;
        }
        Ok(config)
    }
}
