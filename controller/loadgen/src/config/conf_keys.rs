//! Maps each key of a LoadGen conf file to a setting, and converts the key's value for it.

use super::conf_syntax::Number;
use super::declarations::{ScenarioName, Value, find_setting};

pub(super) enum KeyMeaning {
    /// The setting's name, and the factor from the key's unit to the setting's unit.
    Sets(&'static str, f64),
    /// LoadGen has the key, but not for the chosen scenario.
    ForOtherScenarios,
    /// The key has no effect in a conf file, for the given reason.
    Ignored(&'static str),
    /// The value 1 turns on the per-token metrics of language models, which wattrig refuses.
    TokenMetrics,
    Unknown,
}

pub(super) struct ConvertedNumber {
    pub value: Value,
    /// The number as LoadGen reads it, in the key's unit. An integer setting reads `20.9` as 20.
    pub read_as: f64,
}

const MS_TO_NS: f64 = 1e6;
const PERCENT_TO_SHARE: f64 = 0.01;
const PER_SCENARIO_KEYS: &str = "target_latency target_latency_percentile target_qps \
    samples_per_query coalesce_queries max_async_queries";
const API_ONLY_KEYS: [&str; 4] =
    ["qsl_rng_seed", "sample_index_rng_seed", "schedule_rng_seed", "accuracy_log_probability"];

pub(super) fn key_meaning(key: &str, scenario: ScenarioName) -> KeyMeaning {
    use KeyMeaning::Sets;
    use ScenarioName::{MultiStream, Offline, PeriodicMultiStream, Server, SingleStream};
    match (key, scenario) {
        ("min_duration", _) => Sets("min_duration_ms", 1.0),
        ("max_duration", _) => Sets("max_duration_ms", 1.0),
        ("target_latency", SingleStream) => Sets("single_stream_expected_latency_ns", MS_TO_NS),
        ("target_latency", MultiStream) => Sets("multi_stream_expected_latency_ns", MS_TO_NS),
        ("target_latency", Server) => Sets("server_target_latency_ns", MS_TO_NS),
        ("target_latency_percentile", SingleStream) => {
            Sets("single_stream_target_latency_percentile", PERCENT_TO_SHARE)
        }
        ("target_latency_percentile", MultiStream | PeriodicMultiStream) => {
            Sets("multi_stream_target_latency_percentile", PERCENT_TO_SHARE)
        }
        ("target_latency_percentile", Server) => {
            Sets("server_target_latency_percentile", PERCENT_TO_SHARE)
        }
        ("target_qps", Server) => Sets("server_target_qps", 1.0),
        ("target_qps", Offline) => Sets("offline_expected_qps", 1.0),
        ("target_qps", PeriodicMultiStream) => Sets("multi_stream_target_qps", 1.0),
        ("samples_per_query", MultiStream | PeriodicMultiStream) => {
            Sets("multi_stream_samples_per_query", 1.0)
        }
        ("target_latency" | "max_async_queries", PeriodicMultiStream) => KeyMeaning::Ignored(
            "this scenario has one query at a time, and its latency bound is 1 / `target_qps`",
        ),
        ("coalesce_queries", Server) => Sets("server_coalesce_queries", 1.0),
        ("max_async_queries", Server) => Sets("server_max_async_queries", 1.0),
        _ if PER_SCENARIO_KEYS.split(' ').any(|name| name == key) => KeyMeaning::ForOtherScenarios,
        _ if API_ONLY_KEYS.contains(&key) => {
            KeyMeaning::Ignored("LoadGen reads this key only from its API and built-in conf file")
        }
        // TEST05 was a compliance test that repeated a run with other random seeds.
        _ if key.starts_with("test05") => KeyMeaning::Ignored("MLPerf no longer runs its TEST05"),
        ("use_token_latencies" | "infer_token_latencies", _) => KeyMeaning::TokenMetrics,
        // ttft is the time to the first token, and tpot is the time per output token.
        ("ttft_latency" | "tpot_latency" | "token_latency_scaling_factor", _) => {
            KeyMeaning::Ignored("wattrig has no token metrics")
        }
        // These are names of settings, but a conf file has no keys with these names.
        ("scenario" | "min_duration_ms" | "max_duration_ms", _) => KeyMeaning::Unknown,
        // Any other setting that applies to all scenarios has a key with the setting's own name.
        _ => match find_setting(key) {
            Some(setting) if setting.scenarios.len() == ScenarioName::all().count() => {
                Sets(setting.name, 1.0)
            }
            _ => KeyMeaning::Unknown,
        },
    }
}

impl Number {
    /// Converts to the type of the setting's default. The error describes the valid numbers.
    pub fn convert(self, name: &str, factor: f64) -> Result<ConvertedNumber, &'static str> {
        let default = find_setting(name).expect("every key names a setting").default;
        if let Value::Real(_) = default {
            let scaled = self.as_float * factor;
            if !scaled.is_finite() {
                return Err("a finite number");
            }
            return Ok(ConvertedNumber { value: Value::Real(scaled), read_as: self.as_float });
        }
        let valid_numbers = "a whole number from 0 to 18446744073709551615";
        let mut whole = self.as_integer.ok_or(valid_numbers)?;
        // This flag sends all samples equally often. In LoadGen, only the value 1 turns it on.
        if name == "sample_concatenate_permutation" && whole != 1 {
            whole = 0;
        }
        let value = if let Value::Flag(_) = default {
            Value::Flag(whole != 0)
        } else {
            let scaled = whole.checked_mul(factor as u64).ok_or(valid_numbers)?;
            default.parse_same_type(&scaled.to_string())?
        };
        Ok(ConvertedNumber { value, read_as: whole as f64 })
    }
}
