//! What both of LoadGen's text logs (the summary and the detail log) say about one LoadGen test.

use super::outcome::Outcome;
use super::record::Log;
use crate::config::{Config, TestMode, Value};
use crate::issuer::CutShort;
use crate::plan::Plan;
use crate::scenario::Scenario;
use crate::test_spec::Mode;

const OUT_OF_SAMPLES: &str = "Ran out of generated queries, as no sample may be issued twice";

pub(super) struct LoggedTest<'a> {
    pub log: &'a Log,       // What happened in the test.
    pub config: &'a Config, // The settings as they were requested.
    pub plan: &'a Plan,     // The settings and the samples that the test used.
    /// The verdict and the timings. `None` for an accuracy test, and for a test with no queries.
    pub outcome: Option<Outcome>,
}

impl LoggedTest<'_> {
    /// The name of the system under test (SUT), on one line.
    pub fn sut_name(&self) -> String {
        let Log { sut_name, writer, simulated, .. } = self.log;
        let mark = if *simulated { " SIMULATED" } else { "" };
        // `writer` is the name and the version of the program that ran the test.
        format!("{sut_name}{mark} (measured by {writer})").replace(char::is_control, " ")
    }

    /// The mode is never `FindPeakPerformance`: each test of such a search has its own logs.
    pub fn mode(&self) -> Value {
        Value::Mode(match self.plan.spec.mode {
            _ if self.plan.settings().submission => TestMode::SubmissionRun, // Both modes below.
            Mode::Accuracy => TestMode::AccuracyOnly,
            Mode::Performance => TestMode::PerformanceOnly,
        })
    }

    pub fn errors(&self) -> Vec<String> {
        let mut errors = Vec::new();
        if let Some(limit_reached) = self.log.cut_short {
            let reason = match limit_reached {
                CutShort::MaxQueryCount => "Max query count reached",
                CutShort::MaxDuration => "Max test duration reached",
                CutShort::MaxAsyncQueries => "Too many outstanding queries",
                CutShort::IssueUnique => OUT_OF_SAMPLES, // `performance_issue_unique` is on.
            };
            errors.push(format!("Ending early: {reason}."));
        }
        if self.log.failed_samples > 0 {
            errors.push(format!("{} samples failed.", self.log.failed_samples));
        }
        errors
    }

    /// The settings that the test really used, with LoadGen's names and in LoadGen's order.
    pub fn effective_settings(&self) -> Vec<(&'static str, Value)> {
        use Value::{Real, Whole}; // A float and an integer.
        let spec = &self.plan.spec;
        let scenario = spec.settings.scenario;
        let deadline = scenario.deadline().unwrap_or_default();
        let max_outstanding = match scenario {
            Scenario::Server { max_async_queries, .. } => max_async_queries,
            _ => 1,
        };
        let min_queries = spec.settings.required_queries();
        let per_query = spec.samples_per_query() as u64;
        vec![
            self.as_requested("scenario"),
            ("test_mode", self.mode()),
            ("samples_per_query", Whole(per_query)),
            ("target_qps", Real(scenario.target_rate())),
            ("target_latency_ns", Whole(deadline.as_nanos() as u64)),
            ("target_latency_percentile", Real(scenario.percentile())),
            ("max_async_queries", Whole(max_outstanding)),
            ("target_duration_ms", Whole(spec.settings.min_issuing_time().as_millis() as u64)),
            self.as_requested("min_duration_ms"),
            self.as_requested("max_duration_ms"),
            ("min_query_count", Whole(min_queries)),
            self.as_requested("max_query_count"),
            ("min_sample_count", Whole(min_queries.saturating_mul(per_query))),
            self.as_requested("qsl_rng_seed"),
            self.as_requested("sample_index_rng_seed"),
            self.as_requested("schedule_rng_seed"),
            self.as_requested("accuracy_log_rng_seed"),
            self.as_requested("accuracy_log_probability"),
            self.as_requested("accuracy_log_sampling_target"),
            self.as_requested("print_timestamps"),
            self.as_requested("performance_issue_unique"),
            self.as_requested("performance_issue_same"),
            self.as_requested("performance_issue_same_index"),
            ("performance_sample_count", Whole(spec.load_set_size() as u64)), // Loaded at one time.
            ("accuracy_sample_count", Whole(spec.accuracy_samples() as u64)),
            self.as_requested("sample_concatenate_permutation"),
        ]
    }

    /// A setting that the test used unchanged, with its value in the configuration.
    fn as_requested(&self, name: &'static str) -> (&'static str, Value) {
        (name, self.config.get(name).expect("the setting exists"))
    }
}
