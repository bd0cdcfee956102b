//! What `mlperf_log_detail.txt` says of a run, in each release's keys.

use std::collections::HashMap;

use jiff::civil::DateTime;
use serde::Deserialize;
use serde_json::Value;
use wattrig_types::Fault;

use super::DETAIL;
use super::spl::date;
use crate::findings::{Finding, FindingCode};
use crate::import::damaged;
use crate::metrics::MetricName;
use crate::results::Run;

/// Each key's first value.
pub(super) struct Detail(HashMap<String, Value>);

#[derive(Deserialize)]
struct Entry {
    key: String,
    value: Value,
}

impl Detail {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let mut entries = HashMap::new();
        let lines = text.lines().filter_map(|line| line.trim_start().strip_prefix(":::MLLOG"));
        // LoadGen itself writes a few lines that are not JSON, such as those that hold an `inf`.
        for Entry { key, value } in lines.filter_map(|line| serde_json::from_str(line).ok()) {
            if key == "power_begin" && entries.contains_key(&key) {
                let help = "give the log of a run in PerformanceOnly mode";
                return Err(Fault::new(format!("{DETAIL} holds several timed phases"), help));
            }
            entries.entry(key).or_insert(value);
        }
        let log = Self(entries);
        match log.word("effective_test_mode") {
            Some("PerformanceOnly") => Ok(log),
            Some(mode) => {
                let help = "give the folder of the run in PerformanceOnly mode";
                Err(Fault::new(format!("{DETAIL} is of a run in {mode} mode"), help))
            }
            None => Err(Fault::new(
                format!("{DETAIL} has no `:::MLLOG` line with its settings"),
                "give the log of LoadGen v1.0 or later, which is when MLPerf began to measure power",
            )),
        }
    }

    pub fn word(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.0.get(key)?.as_f64().filter(|number| *number > 0.0)
    }

    /// Whether LoadGen was told to count tokens.
    pub fn uses_tokens(&self) -> bool {
        self.0.get("requested_use_token_latencies") == Some(&Value::Bool(true))
    }

    pub fn date(&self, key: &str) -> Result<DateTime, Fault> {
        self.word(key).and_then(date).ok_or_else(|| damaged(format!("{DETAIL} has no {key} date")))
    }

    /// v1.0 called itself `.5a1`. A writer that gives no number is taken to be recent.
    pub fn version(&self) -> (u32, u32) {
        let text = self.word("loadgen_version").unwrap_or_default();
        let mut parts = text.split(['.', ' ']).map(|part| part.parse().ok());
        match (parts.next().flatten(), parts.next().flatten()) {
            _ if text.starts_with('.') => (1, 0),
            (Some(major), minor) => (major, minor.unwrap_or(0)),
            (None, _) => (u32::MAX, 0),
        }
    }

    /// By our name for it.
    pub fn scenario(&self) -> Result<&'static str, Fault> {
        let periodic = self.version() < (2, 0) || self.0.contains_key("result_samples_per_query");
        match self.word("effective_scenario").unwrap_or_default().replace(' ', "").as_str() {
            "SingleStream" => Ok("SingleStream"),
            "MultiStream" if !periodic => Ok("MultiStream"),
            "MultiStream" | "PeriodicMultiStream" => Ok("PeriodicMultiStream"),
            "Server" => Ok("Server"),
            "Offline" => Ok("Offline"),
            other => Err(damaged(format!("{DETAIL} is of the unknown scenario `{other}`"))),
        }
    }

    /// Its throughput is the one by which MLPerf divides the power.
    pub fn note_speed(&self, run: &mut Run, scenario: &str, seconds: f64) {
        let number = |key| self.number(key);
        let size = number("effective_samples_per_query");
        // The queries generated are more than those run, except on a fixed beat.
        let generated =
            number("generated_query_count").filter(|_| scenario == "PeriodicMultiStream");
        let queries = number("result_query_count").or(generated);
        let samples = queries.zip(size).map(|(queries, size)| queries * size);
        (run.queries, run.samples) =
            (queries.unwrap_or(0.0) as usize, samples.unwrap_or(0.0) as usize);
        let counted = samples.map(|samples| samples / seconds);
        let (score, throughput) = match scenario {
            "SingleStream" => (
                // The checker scores a run in tokens by the plain percentile.
                number("early_stopping_latency_ss")
                    .filter(|_| !self.uses_tokens())
                    .or(number("result_90.00_percentile_latency_ns")),
                counted.or(number("result_qps_with_loadgen_overhead")),
            ),
            "MultiStream" => (number("early_stopping_latency_ms"), counted),
            "PeriodicMultiStream" => (size, counted),
            "Server" if self.version() < (4, 1) && !self.uses_tokens() => {
                [number("result_scheduled_samples_per_sec"); 2].into()
            }
            "Server" => [number("result_completed_samples_per_sec"); 2].into(),
            _ => [number("result_samples_per_second"); 2].into(),
        };
        run.set(MetricName::MlperfScore, score);
        run.set(MetricName::ThroughputPerS, throughput);

        // Offline's latencies are of samples, and ours are of queries.
        let of = if scenario.ends_with("MultiStream") { "per_query_" } else { "" };
        let latencies = [
            (MetricName::LatencyP50Ns, "50.00"),
            (MetricName::LatencyP90Ns, "90.00"),
            (MetricName::LatencyP99Ns, "99.00"),
        ];
        for (name, percentile) in latencies.into_iter().filter(|_| scenario != "Offline") {
            run.set(name, self.number(&format!("result_{percentile}_percentile_{of}latency_ns")));
        }
    }

    pub fn invalid(&self) -> Option<Finding> {
        let why = match self.word("result_validity") {
            Some("VALID") => return None,
            Some(_) => self.word("result_invalid_reason").unwrap_or("it gives no reason").trim(),
            None => "its log has no verdict",
        };
        let message = format!("LoadGen did not find the run valid: {why}");
        Some(Finding::new(FindingCode::MlperfInvalid, message, "make the run again"))
    }
}
