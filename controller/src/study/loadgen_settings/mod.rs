//! A cell's settings for LoadGen, MLPerf's load generator, and where each setting came from.

mod conf_file;
mod layers;
mod notes;

use std::collections::BTreeMap;
use std::time::Duration;

use wattrig_loadgen::{Config, Library, Mode, Plan, ScenarioName, TestMode};
use wattrig_records::{ConfRecord, LoadgenRecord};
use wattrig_types::Fault;

use crate::study::params::{self, loadgen_key, loadgen_rate_key};

#[derive(Debug)]
pub(crate) struct LoadgenSettings {
    /// In exact mode, wattrig acts as LoadGen does: it runs no pilot, and does not lengthen a run
    /// that has too few queries for early stopping.
    pub exact: bool,
    config: Config,
    /// The key `mode`. Outside exact mode, `both` starts with performance, unlike any `TestMode`.
    mode: params::Mode,
    batch: usize, // The key `batch`.
    /// The origin of each setting that the user gave, by the setting's name.
    origins: BTreeMap<&'static str, SettingOrigin>,
    /// The model's name in MLPerf's official settings and in a `user.conf`, if either is used.
    mlperf_model: Option<String>,
    user_conf: Option<ConfRecord>,
    audit_config: Option<ConfRecord>,
    warnings: Vec<Fault>,
}

#[derive(Clone, Debug)]
enum SettingOrigin {
    /// The name of a study key.
    Key(String),
    /// A line of a conf file, as `file:line`.
    Line(String),
}

impl LoadgenSettings {
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns the passes of a run, in the order in which they are made.
    pub fn passes(&self) -> &'static [Mode] {
        let has_separate_passes = !self.exact && self.mode == params::Mode::Both;
        match self.config.mode() {
            TestMode::SubmissionRun => &[Mode::Accuracy, Mode::Performance],
            TestMode::AccuracyOnly => &[Mode::Accuracy],
            _ if has_separate_passes => &[Mode::Performance, Mode::Accuracy],
            _ => &[Mode::Performance],
        }
    }

    /// Even in exact mode, wattrig does a peak search in its own way. It may lengthen the run
    /// that confirms the peak, so that this run has enough queries to be valid.
    pub fn is_peak_search(&self) -> bool {
        self.config.mode() == TestMode::FindPeakPerformance
    }

    /// Returns true if wattrig must choose the rate of the queries.
    pub fn wattrig_must_choose_rate(&self) -> bool {
        let given = self.origins.contains_key(loadgen_rate_key(self.config.scenario()));
        !given && (!self.exact || self.is_peak_search())
    }

    /// Returns true if any pass writes the model's answers to its accuracy log.
    pub fn logs_answers(&self) -> bool {
        self.passes().contains(&Mode::Accuracy) || self.config.accuracy_log().is_on()
    }

    /// Plans the queries of one pass. `library` counts all samples, and the loaded samples.
    /// `load` replaces the scenario's rate, or in PeriodicMultiStream the samples per query.
    pub fn plan(&self, mode: Mode, library: Library, load: Option<f64>) -> Result<Plan, Fault> {
        let may_lengthen = !self.exact || self.is_peak_search();
        self.config_at(load, library).plan(mode, library, may_lengthen).map_err(|error| {
            let Some(value) = self.config.get(error.name) else {
                // The error names no setting, so it is about the size of the data set.
                return Fault::with_cause("LoadGen refuses the data", &error, "use fewer samples");
            };
            let mut help = format!("correct {}", self.key_or_line_of(error.name));
            if error.name.ends_with("percentile") && error.value >= 1.0 {
                help += ": the 99th percentile is 0.99 in a key, and 99 in a conf file";
            }
            Fault::new(format!("`{}` is {value}, but must be {}", error.name, error.needed), help)
        })
    }

    /// Returns the text of each conf file, with the study key that names the file.
    pub fn conf_files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let files = [("user_conf", &self.user_conf), ("audit_config", &self.audit_config)];
        files.into_iter().filter_map(|(key, file)| Some((key, file.as_ref()?.text.as_str())))
    }

    /// Returns the key or the line that the user must edit to change the setting `name`.
    pub fn key_or_line_of(&self, name: &str) -> String {
        match self.origins.get(name) {
            Some(SettingOrigin::Key(key)) => format!("`{key}`"),
            Some(SettingOrigin::Line(location)) => location.clone(),
            None => format!("`{}`", loadgen_key(name)),
        }
    }

    /// Returns the settings of a run as the results store them. `load` is as in [`Self::plan`].
    /// `host_report_time` is how long the hosts took to report their hardware and software.
    pub fn record(
        &self,
        load: Option<f64>,
        library: Library,
        host_report_time: Duration,
    ) -> LoadgenRecord {
        let origins = self.origins.keys().map(|&name| (name, self.key_or_line_of(name)));
        LoadgenRecord {
            exact: self.exact,
            config: self.config_at(load, library),
            performance_samples: library.loaded,
            user_conf: self.user_conf.clone(),
            audit_config: self.audit_config.clone(),
            sources: origins.map(|(name, origin)| (name.into(), origin.replace('`', ""))).collect(),
            warnings: self.warnings.clone(),
            describe_ns: host_report_time.as_nanos() as u64,
        }
    }

    /// Returns the settings for a run at `load`, which is as in [`Self::plan`].
    fn config_at(&self, load: Option<f64>, library: Library) -> Config {
        let mut config = self.config.clone();
        if let Some(load) = load {
            let name = match config.scenario() {
                ScenarioName::PeriodicMultiStream => "multi_stream_samples_per_query",
                scenario => loadgen_rate_key(scenario),
            };
            config.set(name, &load.to_string()).expect("the load has the type of its setting");
        }
        // Outside exact mode, wattrig chooses Offline's number of samples. It rounds up to whole
        // batches, because a partly empty batch would make the device look slower.
        if !self.exact
            && self.batch > 1
            && config.scenario() == ScenarioName::Offline
            && let Ok(plan) = config.plan(Mode::Performance, library, /* lengthen */ true)
        {
            let count = plan.settings().samples_per_query().next_multiple_of(self.batch);
            config.set("min_query_count", &count.to_string()).expect("it is a whole number");
        }
        config
    }
}
