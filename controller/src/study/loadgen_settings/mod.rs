//! A cell's LoadGen settings, and where each came from.

mod conf_file;
mod layers;
mod notes;

use std::collections::BTreeMap;
use std::time::Duration;

use wattrig_loadgen::{Config, Library, Mode, Plan, ScenarioName, TestMode};
use wattrig_records::{ConfRecord, LoadgenRecord};
use wattrig_types::Fault;

use crate::study::params;
use crate::study::params::loadgen_key;

#[derive(Debug)]
pub(crate) struct LoadgenSettings {
    /// The original's defaults stand: there is no pilot and no lengthening.
    pub exact: bool,
    config: Config,
    /// Outside exact mode the passes are separate tests, and the config has no name for both.
    mode: params::Mode,
    batch: usize,
    origins: BTreeMap<&'static str, Origin>,
    /// The name by which official values and a `user.conf` know the model, if either applies.
    model: Option<String>,
    user_conf: Option<ConfRecord>,
    audit_config: Option<ConfRecord>,
    warnings: Vec<Fault>,
}

#[derive(Clone, Debug)]
enum Origin {
    Key(String),
    /// `file:line`
    Line(String),
}

impl LoadgenSettings {
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// A run's passes, in order.
    pub fn passes(&self) -> &'static [Mode] {
        match self.config.mode() {
            TestMode::SubmissionRun => &[Mode::Accuracy, Mode::Performance],
            TestMode::AccuracyOnly => &[Mode::Accuracy],
            _ if !self.exact && self.mode == params::Mode::Both => {
                &[Mode::Performance, Mode::Accuracy]
            }
            _ => &[Mode::Performance],
        }
    }

    /// The search is wattrig's own even in exact mode, and must end on a run that can be valid.
    pub fn is_peak(&self) -> bool {
        self.config.mode() == TestMode::FindPeakPerformance
    }

    /// Whether the rate is left for wattrig to choose.
    pub fn lacks_rate(&self) -> bool {
        let given = self.origins.contains_key(rate_setting(self.config.scenario()));
        !given && (!self.exact || self.is_peak())
    }

    /// Whether any pass puts responses in its accuracy log.
    pub fn keeps_answers(&self) -> bool {
        self.passes().contains(&Mode::Accuracy) || self.config.accuracy_log().is_on()
    }

    /// `load` replaces the scenario's rate, or in PeriodicMultiStream its number of streams.
    pub fn plan(&self, mode: Mode, library: Library, load: Option<f64>) -> Result<Plan, Fault> {
        self.config_at(load, library).plan(mode, library, !self.exact || self.is_peak()).map_err(
            |error| {
                let percent = error.name.ends_with("percentile") && error.value >= 1.0;
                let hint = if percent {
                    ": the 99th percentile is 0.99 in a key, and 99 in a conf file"
                } else {
                    ""
                };
                let (source, needed) = (self.source_of(error.name), error.needed);
                match self.config.get(error.name) {
                    Some(value) => Fault::new(
                        format!("`{}` is {value}, but must be {needed}", error.name),
                        format!("correct {source}{hint}"),
                    ),
                    None => Fault::caused("LoadGen refuses the data", &error, "use fewer samples"),
                }
            },
        )
    }

    /// The key that names each, and its text.
    pub fn conf_files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let files = [("user_conf", &self.user_conf), ("audit_config", &self.audit_config)];
        files.into_iter().filter_map(|(key, file)| Some((key, file.as_ref()?.text.as_str())))
    }

    /// What the user would change to change a setting.
    pub fn source_of(&self, name: &str) -> String {
        match self.origins.get(name) {
            Some(Origin::Key(key)) => format!("`{key}`"),
            Some(Origin::Line(place)) => place.clone(),
            None => format!("`{}`", loadgen_key(name)),
        }
    }

    pub fn record(
        &self,
        load: Option<f64>,
        library: Library,
        describe_time: Duration,
    ) -> LoadgenRecord {
        LoadgenRecord {
            exact: self.exact,
            config: self.config_at(load, library),
            performance_samples: library.loaded,
            user_conf: self.user_conf.clone(),
            audit_config: self.audit_config.clone(),
            sources: self
                .origins
                .keys()
                .map(|name| (name.to_string(), self.source_of(name).replace('`', "")))
                .collect(),
            warnings: self.warnings.clone(),
            describe_ns: describe_time.as_nanos() as u64,
        }
    }

    fn config_at(&self, load: Option<f64>, library: Library) -> Config {
        let mut config = self.config.clone();
        if let Some(load) = load {
            let name = match config.scenario() {
                ScenarioName::PeriodicMultiStream => "multi_stream_samples_per_query",
                scenario => rate_setting(scenario),
            };
            config.set(name, &load.to_string()).expect("a load is a number of its setting's kind");
        }
        // Offline's count is ours to choose, and a last batch half full would be charged to the device.
        let is_ours = !self.exact && self.batch > 1 && config.scenario() == ScenarioName::Offline;
        if let Some(Ok(plan)) = is_ours.then(|| config.plan(Mode::Performance, library, true)) {
            let count = plan.settings().samples_per_query().next_multiple_of(self.batch);
            config.set("min_query_count", &count.to_string()).expect("it is a whole number");
        }
        config
    }
}

/// The setting that the key `target_qps` stands for.
pub(crate) fn rate_setting(scenario: ScenarioName) -> &'static str {
    match scenario {
        ScenarioName::Offline => "offline_expected_qps",
        ScenarioName::PeriodicMultiStream => "multi_stream_target_qps",
        _ => "server_target_qps",
    }
}
