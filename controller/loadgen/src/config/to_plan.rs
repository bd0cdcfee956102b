//! Turns a [`Config`], whose settings have LoadGen's names, into typed [`Settings`] and a [`Plan`].

use std::time::Duration;

use super::{Config, ScenarioName, TestMode};
use crate::check::{SettingsError, require};
use crate::plan::Plan;
use crate::scenario::Scenario;
use crate::settings::{AccuracyLog, Seeds, Settings};
use crate::test_spec::{Library, Mode};
use crate::time::seconds;

const YEAR_MS: u64 = 366 * 24 * 3600 * 1000;

impl Config {
    /// Plans one test, or names the setting that makes the test impossible. A `SubmissionRun` has
    /// two tests, one for each `mode`. `library` counts all samples, and those that fit in memory.
    /// With `lengthen`, a test gets at least the number of queries that early stopping needs.
    pub fn plan(
        &self,
        mode: Mode,
        library: Library,
        lengthen: bool,
    ) -> Result<Plan, SettingsError> {
        for name in ["min_duration_ms", "max_duration_ms"] {
            let span_ms = self.integer(name);
            require(name, span_ms as f64, span_ms <= YEAR_MS, "at most a year")?;
        }
        let limit_name = "server_target_latency_ns";
        let is_valid = self.scenario() != ScenarioName::Server || self.integer(limit_name) > 0;
        require(
            limit_name,
            /* the value that the error shows */ 0.0,
            is_valid,
            "more than 0",
        )?;

        let settings = Settings { lengthen, ..self.settings(library) };
        Plan::new(&settings, mode, library).map_err(|error| {
            // The error names a field of `Settings`. LoadGen's name for it has that as a substring.
            let setting = self.applicable_settings().find(|(name, _)| name.contains(error.name));
            SettingsError { name: setting.map_or(error.name, |(name, _)| name), ..error }
        })
    }

    fn settings(&self, library: Library) -> Settings {
        let same_index = self.integer("performance_issue_same_index") as usize;
        let mut settings = Settings {
            scenario: self.pacing(),
            min_duration: self.min_duration(),
            min_query_count: self.integer("min_query_count"),
            lengthen: false,
            seeds: Seeds {
                qsl: self.integer("qsl_rng_seed"), // QSL is LoadGen's "query sample library".
                sample_index: self.integer("sample_index_rng_seed"),
                schedule: self.integer("schedule_rng_seed"),
            },
            max_duration: Duration::from_millis(self.integer("max_duration_ms")),
            max_query_count: self.integer("max_query_count"),
            performance_sample_count: self.count_if_set("performance_sample_count_override"),
            accuracy_sample_count: self.count_if_set("accuracy_sample_count_override"),
            issue_unique: self.flag("performance_issue_unique"),
            issue_same_index: self.flag("performance_issue_same").then_some(same_index),
            equal_issue: self.flag("sample_concatenate_permutation"),
            accuracy_log: self.accuracy_log(),
            submission: self.mode() == TestMode::SubmissionRun,
        };
        if settings.equal_issue && self.scenario() == ScenarioName::SingleStream {
            // With `equal_issue`, all samples are issued equally often. LoadGen raises the minimum
            // query count to twice the expected count, and then always to a higher multiple of the
            // samples that fit in memory, even if `performance_sample_count` overrides that number.
            let expected = 2.0 * seconds(settings.min_duration) * settings.scenario.target_rate();
            let minimum = settings.min_query_count.max(expected as u64);
            let loaded = library.loaded.max(1) as u64;
            settings.min_query_count = minimum.saturating_add(loaded - minimum % loaded);
        }
        settings
    }

    /// LoadGen uses 0 for a count that is not set.
    fn count_if_set(&self, name: &str) -> Option<usize> {
        Some(self.integer(name) as usize).filter(|&count| count > 0)
    }

    /// The setting `min_duration_ms`.
    pub fn min_duration(&self) -> Duration {
        Duration::from_millis(self.integer("min_duration_ms"))
    }

    /// The `accuracy_log_*` settings.
    pub fn accuracy_log(&self) -> AccuracyLog {
        AccuracyLog {
            seed: self.integer("accuracy_log_rng_seed"),
            probability: self.float("accuracy_log_probability"),
            sampling_target: self.integer("accuracy_log_sampling_target"),
        }
    }

    /// The chosen scenario, with the settings that time its queries. Their ranges are not checked.
    pub fn pacing(&self) -> Scenario {
        let samples_per_query = self.integer("multi_stream_samples_per_query") as usize;
        let percentile = self.float("multi_stream_target_latency_percentile");
        match self.scenario() {
            ScenarioName::SingleStream => Scenario::SingleStream {
                percentile: self.float("single_stream_target_latency_percentile"),
                expected_latency_ns: self.float("single_stream_expected_latency_ns"),
            },
            ScenarioName::MultiStream => {
                let expected_latency_ns = self.float("multi_stream_expected_latency_ns");
                Scenario::MultiStream { samples_per_query, percentile, expected_latency_ns }
            }
            ScenarioName::Server => Scenario::Server {
                target_qps: self.float("server_target_qps"),
                latency_bound: Duration::from_nanos(self.integer("server_target_latency_ns")),
                percentile: self.float("server_target_latency_percentile"),
                max_async_queries: self.integer("server_max_async_queries"),
            },
            ScenarioName::Offline => Scenario::offline(self.float("offline_expected_qps")),
            ScenarioName::PeriodicMultiStream => {
                let target_qps = self.float("multi_stream_target_qps");
                Scenario::PeriodicMultiStream { samples_per_query, target_qps, percentile }
            }
        }
    }
}
