//! `mlperf_log_detail.txt`

use std::fmt::{Display, Write};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::Test;
use super::outcome::{MULTI_STREAM_PERCENTILE, Outcome};
use super::print::{general, power_date};
use crate::config::Value;
use crate::digest::Sorted;
use crate::picker::padded_length;
use crate::plan::Mode;
use crate::scenario::Scenario;

/// The original counts its logger's retries under these keys. Ours makes none.
const RETRY_COUNTS: [&str; 6] = [
    "logger_swap_request_slots_retry_count",
    "logger_swap_request_slots_retry_retry_count",
    "logger_swap_request_slots_retry_reencounter_count",
    "logger_start_reading_entries_retry_count",
    "logger_tls_total_log_cas_fail_count",
    "logger_tls_total_swap_buffers_slot_retry_count",
];

#[derive(Default)]
struct Detail {
    text: String,
    /// Since the first load set's start.
    elapsed: Duration,
}

pub(super) fn write(test: &Test) -> String {
    let mut detail = Detail::default();
    let began = test.log.phases.first().map_or(SystemTime::UNIX_EPOCH, |phase| phase.start);
    detail.setup(test, began);
    detail.load_sets(test, began);
    if let Some(outcome) = &test.outcome {
        detail.verdict(outcome);
        detail.figures(outcome);
        detail.put("num_errors", test.errors.len());
    }
    detail.text
}

impl Detail {
    fn setup(&mut self, test: &Test, began: SystemTime) {
        let (log, library) = (test.log, test.plan.library());
        self.text("loadgen_version", format!("{}, compatible with LoadGen 6.0.17", log.writer));
        self.text("test_datetime", humantime::format_rfc3339_seconds(began));
        self.text("sut_name", test.sut_name());
        self.put("get_sut_name_duration_ns", log.sut_name_duration.as_nanos());
        self.text("qsl_name", &log.qsl_name);
        self.put("qsl_reported_total_count", library.total);
        self.put("qsl_reported_performance_count", library.loaded);
        log.warnings.iter().for_each(|warning| self.text("warning_generic_message", warning));
        for (name, value) in test.config.in_scenario() {
            let (name, value) =
                if name == "mode" { ("test_mode", test.mode()) } else { (name, value) };
            self.setting(&format!("requested_{name}"), value);
        }
        for (name, value) in test.effective() {
            self.setting(&format!("effective_{name}"), value);
        }
    }

    fn load_sets(&mut self, test: &Test, began: SystemTime) {
        let (settings, accuracy) = (test.plan.settings(), test.plan.mode() == Mode::Accuracy);
        let mode = if accuracy { "accuracy" } else { "performance" };
        self.text("generic_message", format!("Starting {mode} mode"));
        let server = matches!(settings.scenario, Scenario::Server { .. });
        let mut errors = test.errors.iter();
        for (issuer, phase) in test.plan.clone().zip(&test.log.phases) {
            self.elapsed = phase.start.duration_since(began).unwrap_or_default();
            let set = issuer.load_set();
            let padded: Vec<&u32> =
                set.iter().cycle().take(padded_length(settings, set.len())).collect();
            self.put("loaded_qsl_set", json!(padded));
            // A fast target is given more queries than the original would have had for it.
            let issued = test.outcome.as_ref().map_or(0, |outcome| outcome.queries.count());
            let all_issued = server && !accuracy && test.log.cut_short.is_none();
            let generated = if all_issued { issued } else { issuer.planned_queries().max(issued) };
            self.put("generated_query_count", generated);
            self.put("generated_samples_per_query", issuer.per_query());
            self.put("generated_query_duration", issuer.nominal_time(generated, issued));

            self.elapsed = phase.end.duration_since(began).unwrap_or_default();
            if !accuracy && !server && test.log.cut_short.is_none() {
                self.text(
                    "generic_message",
                    "Ending naturally: Minimum query count and test duration met.",
                );
            }
            errors.by_ref().for_each(|error| self.text("error_runtime", error));
            RETRY_COUNTS.iter().for_each(|key| self.put(key, 0));
            self.text("power_begin", power_date(phase.start));
            self.text("power_end", power_date(phase.end));
        }
    }

    fn verdict(&mut self, outcome: &Outcome) {
        let rules = outcome.rules();
        self.text("result_validity", outcome.validity());
        rules.constraints.iter().for_each(|met| self.put("result_perf_constraints_met", met));
        self.put("result_min_duration_met", rules.duration);
        self.put("result_min_queries_met", rules.count);
        self.put("early_stopping_met", rules.early_stopping);
        if !outcome.is_valid() {
            self.text("result_invalid_reason", outcome.recommendations().join(" "));
        }
        self.text("early_stopping_result", outcome.early_stopping().join(" "));
    }

    fn figures(&mut self, outcome: &Outcome) {
        let estimate = |share| outcome.estimate(share).map_or(0, |(latency, _)| latency);
        self.put("result_query_count", outcome.queries.count());
        match outcome.scenario {
            Scenario::SingleStream { percentile, .. } => {
                self.real("result_qps_with_loadgen_overhead", outcome.issue_rate);
                self.real("result_qps_without_loadgen_overhead", outcome.back_to_back_rate());
                self.put("early_stopping_latency_ss", estimate(percentile));
                self.put("early_stopping_latency_ms", estimate(MULTI_STREAM_PERCENTILE));
            }
            Scenario::MultiStream { percentile, .. } => {
                self.latencies(&outcome.queries, "query_", "per_query_");
                self.put("early_stopping_latency_ms", estimate(percentile));
            }
            Scenario::Server { .. } => {
                self.put("result_overlatency_query_count", outcome.verdict.late);
                self.real("result_scheduled_samples_per_sec", outcome.issue_rate);
                self.real("result_completed_samples_per_sec", outcome.score());
            }
            Scenario::Offline { .. } => self.real("result_samples_per_second", outcome.score()),
            Scenario::PeriodicMultiStream { samples_per_query, .. } => {
                self.put("result_overlatency_query_count", outcome.verdict.late);
                self.put("result_samples_per_query", samples_per_query);
                self.latencies(&outcome.queries, "query_", "per_query_");
            }
        }
        self.latencies(&outcome.samples, "", "");
    }

    fn latencies(&mut self, latencies: &Sorted, in_range: &str, in_percentile: &str) {
        for (label, nanos) in ["min", "max", "mean"].into_iter().zip(latencies.range()) {
            self.put(&format!("result_{label}_{in_range}latency_ns"), nanos);
        }
        for (label, nanos) in latencies.percentiles() {
            self.put(&format!("result_{label}_percentile_{in_percentile}latency_ns"), nanos);
        }
    }

    fn setting(&mut self, key: &str, value: Value) {
        match value {
            Value::Scenario(_) | Value::Mode(_) => self.text(key, value),
            Value::Real(real) => self.real(key, real),
            _ => self.put(key, value),
        }
    }

    /// The original prints `-nan` for the rate of one query, which MLPerf's own parser rejects.
    fn real(&mut self, key: &str, value: f64) {
        self.put(key, if value.is_finite() { general(value) } else { "null".into() });
    }

    fn text(&mut self, key: &str, text: impl Display) {
        self.put(key, json!(text.to_string()));
    }

    /// `value` is JSON already.
    fn put(&mut self, key: &str, value: impl Display) {
        let (is_error, is_warning) = (key.starts_with("error_"), key.starts_with("warning_"));
        let time_ms = self.elapsed.as_secs_f64() * 1e3;
        writeln!(
            self.text,
            ":::MLLOG {{\"key\": \"{key}\", \"value\": {value}, \"time_ms\": {time_ms:.6}, \
             \"namespace\": \"mlperf::logging\", \"event_type\": \"POINT_IN_TIME\", \"metadata\": \
             {{\"is_error\": {is_error}, \"is_warning\": {is_warning}, \"file\": \"wattrig\", \
             \"line_no\": 0, \"pid\": 0, \"tid\": 0}}}}"
        )
        .expect("memory takes every write");
    }
}
