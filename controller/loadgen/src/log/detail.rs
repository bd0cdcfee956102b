//! Writes `mlperf_log_detail.txt`, LoadGen's machine-readable log. Each line has a key and a value.
//! SUT is the system under test, QSL the query sample library, and QPS queries per second.

use std::fmt::{Display, Write};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::formats::{power_date, printf_g};
use super::logged_test::LoggedTest;
use super::outcome::{MULTI_STREAM_PERCENTILE, Outcome};
use crate::config::Value;
use crate::issuer::padded_length;
use crate::percentiles::SortedValues;
use crate::scenario::Scenario;
use crate::test_spec::Mode;

/// LoadGen counts the retries of its logger under these keys. Here they are always 0.
const RETRY_COUNTS: [&str; 6] = [
    "logger_swap_request_slots_retry_count",
    "logger_swap_request_slots_retry_retry_count",
    "logger_swap_request_slots_retry_reencounter_count",
    "logger_start_reading_entries_retry_count",
    "logger_tls_total_log_cas_fail_count",
    "logger_tls_total_swap_buffers_slot_retry_count",
];

#[derive(Default)]
struct DetailLog {
    text: String,
    elapsed: Duration, // The timestamp for the next line, counted from the start of the test.
}

pub(super) fn write(test: &LoggedTest) -> String {
    let mut detail = DetailLog::default();
    let test_start = test.log.phases.first().map_or(SystemTime::UNIX_EPOCH, |phase| phase.start);
    detail.add_setup(test, test_start);
    detail.add_load_sets(test, test_start);
    if let Some(outcome) = &test.outcome {
        detail.add_verdict(outcome);
        detail.add_results(outcome);
        detail.add_json("num_errors", test.errors().len());
    }
    detail.text
}

impl DetailLog {
    fn add_setup(&mut self, test: &LoggedTest, test_start: SystemTime) {
        let log = test.log;
        let qsl = test.plan.spec.library;
        self.add_text("loadgen_version", format!("{}, compatible with LoadGen 6.0.17", log.writer));
        self.add_text("test_datetime", humantime::format_rfc3339_seconds(test_start));
        self.add_text("sut_name", test.sut_name());
        self.add_json("get_sut_name_duration_ns", log.sut_name_duration.as_nanos());
        self.add_text("qsl_name", &log.qsl_name);
        self.add_json("qsl_reported_total_count", qsl.total);
        self.add_json("qsl_reported_performance_count", qsl.loaded);
        log.warnings.iter().for_each(|warning| self.add_text("warning_generic_message", warning));
        for (name, value) in test.config.applicable_settings() {
            match name {
                "mode" => self.add_setting("requested_test_mode", test.mode()),
                _ => self.add_setting(&format!("requested_{name}"), value),
            }
        }
        for (name, value) in test.effective_settings() {
            self.add_setting(&format!("effective_{name}"), value);
        }
    }

    /// Adds the lines for each load set: each group of samples that was in memory at one time.
    fn add_load_sets(&mut self, test: &LoggedTest, test_start: SystemTime) {
        let settings = test.plan.settings();
        let is_accuracy = test.plan.spec.mode == Mode::Accuracy;
        let mode = if is_accuracy { "accuracy" } else { "performance" };
        self.add_text("generic_message", format!("Starting {mode} mode"));
        let is_server = matches!(settings.scenario, Scenario::Server { .. });
        let mut errors = test.errors().into_iter(); // They are all logged with the first load set.
        // The plan yields an `Issuer`, which produces the queries, for each load set.
        for (issuer, phase) in test.plan.clone().zip(&test.log.phases) {
            self.elapsed = phase.start.duration_since(test_start).unwrap_or_default();
            let set = issuer.load_set();
            // LoadGen appends the set's first entries, so that no multi-stream query wraps around.
            let padded = set.iter().cycle().take(padded_length(settings, set.len()));
            self.add_json("loaded_qsl_set", json!(Vec::from_iter(padded)));
            // LoadGen generates its queries in advance, and a complete Server run sends them all.
            // In other runs wattrig may issue more than that, so the larger count is logged.
            let issued = test.outcome.as_ref().map_or(0, |outcome| outcome.queries.query_count());
            let none_unsent = is_server && !is_accuracy && test.log.cut_short.is_none();
            let generated = if none_unsent { issued } else { issuer.planned_queries().max(issued) };
            self.add_json("generated_query_count", generated);
            self.add_json("generated_samples_per_query", issuer.query_size());
            let planned_duration_ns = issuer.due_time_of_query_ns(generated, issued);
            self.add_json("generated_query_duration", planned_duration_ns);

            self.elapsed = phase.end.duration_since(test_start).unwrap_or_default();
            if !is_accuracy && !is_server && test.log.cut_short.is_none() {
                let message = "Ending naturally: Minimum query count and test duration met.";
                self.add_text("generic_message", message);
            }
            errors.by_ref().for_each(|error| self.add_text("error_runtime", error));
            RETRY_COUNTS.iter().for_each(|key| self.add_json(key, 0));
            self.add_text("power_begin", power_date(phase.start));
            self.add_text("power_end", power_date(phase.end));
        }
    }

    fn add_verdict(&mut self, outcome: &Outcome) {
        let rules = outcome.rules_met();
        self.add_text("result_validity", outcome.validity());
        if let Some(enough_queries_on_time) = rules.deadline {
            self.add_json("result_perf_constraints_met", enough_queries_on_time);
        }
        self.add_json("result_min_duration_met", rules.min_duration);
        self.add_json("result_min_queries_met", rules.min_queries);
        self.add_json("early_stopping_met", rules.early_stopping);
        if !outcome.is_valid() {
            self.add_text("result_invalid_reason", outcome.invalid_reasons().join(" "));
        }
        self.add_text("early_stopping_result", outcome.early_stopping_lines().join(" "));
    }

    fn add_results(&mut self, outcome: &Outcome) {
        self.add_json("result_query_count", outcome.queries.query_count());
        match outcome.scenario {
            Scenario::SingleStream { percentile, .. } => {
                self.add_float("result_qps_with_loadgen_overhead", outcome.issue_rate());
                self.add_float("result_qps_without_loadgen_overhead", outcome.back_to_back_rate());
                // MLPerf derives a MultiStream (`ms`) result from a SingleStream (`ss`) run too.
                self.add_estimate("early_stopping_latency_ss", outcome, percentile);
                self.add_estimate("early_stopping_latency_ms", outcome, MULTI_STREAM_PERCENTILE);
            }
            Scenario::MultiStream { percentile, .. } => {
                self.add_latencies(&outcome.queries.latencies_ns, "query_", "per_query_");
                self.add_estimate("early_stopping_latency_ms", outcome, percentile);
            }
            Scenario::Server { .. } => {
                self.add_json("result_overlatency_query_count", outcome.verdict.late);
                self.add_float("result_scheduled_samples_per_sec", outcome.issue_rate());
                self.add_float("result_completed_samples_per_sec", outcome.score());
            }
            Scenario::Offline { .. } => {
                self.add_float("result_samples_per_second", outcome.score())
            }
            Scenario::PeriodicMultiStream { samples_per_query, .. } => {
                self.add_json("result_overlatency_query_count", outcome.verdict.late);
                self.add_json("result_samples_per_query", samples_per_query);
                self.add_latencies(&outcome.queries.latencies_ns, "query_", "per_query_");
            }
        }
        self.add_latencies(&outcome.sample_latencies_ns, "", "");
    }

    /// Adds the early stopping estimate of the latency at `percentile` in ns, or 0 if it has none.
    fn add_estimate(&mut self, key: &str, outcome: &Outcome, percentile: f64) {
        self.add_json(key, outcome.estimate(percentile).map_or(0, |estimate| estimate.value));
    }

    /// The prefixes go before `latency_ns` in the keys. `prefix` is for the min, max and mean.
    fn add_latencies(&mut self, latencies: &SortedValues, prefix: &str, percentile_prefix: &str) {
        for (label, nanos) in latencies.min_max_mean() {
            self.add_json(&format!("result_{}_{prefix}latency_ns", label.to_lowercase()), nanos);
        }
        for (label, nanos) in latencies.reported_percentiles() {
            let key = format!("result_{label}_percentile_{percentile_prefix}latency_ns");
            self.add_json(&key, nanos);
        }
    }

    fn add_setting(&mut self, key: &str, value: Value) {
        match value {
            Value::Scenario(_) | Value::Mode(_) => self.add_text(key, value),
            Value::Real(real) => self.add_float(key, real),
            _ => self.add_json(key, value),
        }
    }

    /// Adds a float, or `null` if it is not finite, such as the rate of a single query. LoadGen
    /// writes `-nan` there, which MLPerf's own parser rejects.
    fn add_float(&mut self, key: &str, value: f64) {
        self.add_json(key, if value.is_finite() { printf_g(value) } else { "null".into() });
    }

    fn add_text(&mut self, key: &str, text: impl Display) {
        self.add_json(key, json!(text.to_string()));
    }

    /// Adds one line. `value` must display as valid JSON.
    fn add_json(&mut self, key: &str, value: impl Display) {
        let is_error = key.starts_with("error_");
        let is_warning = key.starts_with("warning_");
        let time_ms = self.elapsed.as_secs_f64() * 1e3;
        writeln!(
            self.text,
            ":::MLLOG {{\"key\": \"{key}\", \"value\": {value}, \"time_ms\": {time_ms:.6}, \
             \"namespace\": \"mlperf::logging\", \"event_type\": \"POINT_IN_TIME\", \"metadata\": \
             {{\"is_error\": {is_error}, \"is_warning\": {is_warning}, \"file\": \"wattrig\", \
             \"line_no\": 0, \"pid\": 0, \"tid\": 0}}}}"
        )
        .expect("writing to a String cannot fail");
    }
}
