//! Reads `mlperf_log_detail.txt`, the log of MLPerf's LoadGen. Its keys differ between releases.

use std::collections::HashMap;

use jiff::civil::DateTime;
use serde::Deserialize;
use serde_json::Value;
use wattrig_types::Fault;

use crate::import::imported_run::MlperfScenario::{
    self, MultiStream, Offline, PeriodicMultiStream, Server, SingleStream,
};
use crate::import::tool_files::{DETAIL_LOG, damaged_file};

/// The first value of each key in the log.
pub struct DetailLog(HashMap<String, Value>);

#[derive(Deserialize)]
struct Entry {
    key: String,
    value: Value,
}

impl DetailLog {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let mut entries = HashMap::new();
        let lines = text.lines().filter_map(|line| line.trim_start().strip_prefix(":::MLLOG"));
        // LoadGen itself writes a few lines that are not JSON, such as those that hold an `inf`.
        for Entry { key, value } in lines.filter_map(|line| serde_json::from_str(line).ok()) {
            // `power_begin` is the time at which a timed phase starts.
            if key == "power_begin" && entries.contains_key(&key) {
                let help = "give the log of a run in PerformanceOnly mode";
                return Err(Fault::new(format!("{DETAIL_LOG} holds several timed phases"), help));
            }
            entries.entry(key).or_insert(value);
        }
        let log = Self(entries);
        match log.text("effective_test_mode") {
            Some("PerformanceOnly") => Ok(log),
            Some(mode) => {
                let help = "give the folder of the run in PerformanceOnly mode";
                Err(Fault::new(format!("{DETAIL_LOG} is from a run in {mode} mode"), help))
            }
            None => Err(Fault::new(
                format!("{DETAIL_LOG} has no `:::MLLOG` line with the run's settings"),
                "give the log of LoadGen v1.0 or later; MLPerf did not measure power before v1.0",
            )),
        }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    /// Returns the value of `key` if it is above zero.
    pub fn number(&self, key: &str) -> Option<f64> {
        self.0.get(key)?.as_f64().filter(|number| *number > 0.0)
    }

    /// Whether LoadGen was told to count the tokens that a language model generates.
    pub fn uses_tokens(&self) -> bool {
        self.0.get("requested_use_token_latencies") == Some(&Value::Bool(true))
    }

    pub fn date(&self, key: &str) -> Result<DateTime, Fault> {
        let date = self.text(key).and_then(parse_date);
        date.ok_or_else(|| damaged_file(format!("{DETAIL_LOG} has no {key} date")))
    }

    /// Returns LoadGen's major and minor version. v1.0 logged its version as `.5a1`. A log with no
    /// version number counts as newer than every release.
    pub fn version(&self) -> (u32, u32) {
        let text = self.text("loadgen_version").unwrap_or_default();
        let mut parts = text.split(['.', ' ']).map(|part| part.parse().ok());
        match (parts.next().flatten(), parts.next().flatten()) {
            _ if text.starts_with('.') => (1, 0),
            (Some(major), minor) => (major, minor.unwrap_or(0)),
            (None, _) => (u32::MAX, 0),
        }
    }

    pub fn scenario(&self) -> Result<MlperfScenario, Fault> {
        // Before v2.0, MultiStream was periodic, and its result was the samples per query.
        let is_periodic =
            self.version() < (2, 0) || self.0.contains_key("result_samples_per_query");
        let name = self.text("effective_scenario").unwrap_or_default().replace(' ', "");
        match name.parse() {
            Ok(MultiStream) if is_periodic => Ok(PeriodicMultiStream),
            Ok(scenario) => Ok(scenario),
            _ => Err(damaged_file(format!("{DETAIL_LOG} names the unknown scenario `{name}`"))),
        }
    }

    pub fn queries(&self, scenario: MlperfScenario) -> Option<f64> {
        match self.number("result_query_count") {
            // Only in PeriodicMultiStream does LoadGen run every query that it generates.
            None if scenario == PeriodicMultiStream => self.number("generated_query_count"),
            count => count,
        }
    }

    pub fn samples_per_query(&self) -> Option<f64> {
        self.number("effective_samples_per_query")
    }

    /// Returns the number that MLPerf publishes as the result in this scenario.
    pub fn score(&self, scenario: MlperfScenario) -> Option<f64> {
        let p90 = self.number("result_90.00_percentile_latency_ns");
        match scenario {
            // If a run counts tokens, MLPerf uses the plain p90, not the early-stopping estimate.
            SingleStream if self.uses_tokens() => p90,
            // In these keys, `ss` is SingleStream and `ms` is MultiStream.
            SingleStream => self.number("early_stopping_latency_ss").or(p90),
            MultiStream => self.number("early_stopping_latency_ms"),
            PeriodicMultiStream => self.samples_per_query(),
            Server | Offline => self.throughput(scenario),
        }
    }

    /// Server counts completed samples since v4.1 or if `uses_tokens`, and else scheduled samples.
    pub fn throughput(&self, scenario: MlperfScenario) -> Option<f64> {
        self.number(match scenario {
            SingleStream => "result_qps_with_loadgen_overhead",
            MultiStream | PeriodicMultiStream => return None,
            Server if self.version() < (4, 1) && !self.uses_tokens() => {
                "result_scheduled_samples_per_sec"
            }
            Server => "result_completed_samples_per_sec",
            Offline => "result_samples_per_second",
        })
    }

    /// Returns p50, p90 and p99: of whole queries in the MultiStream scenarios, else of samples.
    pub fn latencies_ns(&self, scenario: MlperfScenario) -> [Option<f64>; 3] {
        let latency =
            if scenario.is_multi_stream() { "per_query_latency_ns" } else { "latency_ns" };
        [50, 90, 99]
            .map(|percent| self.number(&format!("result_{percent}.00_percentile_{latency}")))
    }

    pub fn invalid_reason(&self) -> Option<&str> {
        let reason = self.text("result_invalid_reason").unwrap_or("it gives no reason");
        match self.text("result_validity") {
            Some("VALID") => None,
            Some(_) => Some(reason.trim()),
            None => Some("its log has no verdict"),
        }
    }
}

/// Parses a date from LoadGen's log, or from `spl.txt`, the log of MLPerf's power meter.
pub fn parse_date(text: &str) -> Option<DateTime> {
    DateTime::strptime("%m-%d-%Y %H:%M:%S%.f", text.trim()).ok()
}
