//! The keys of a conf file: the setting that each stands for, and how its number is read.

use super::{Config, ScenarioName, Value, find};

/// A word that C's `strtoul` or `strtod` reads to its end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    /// What `strtod` makes of it.
    pub real: f64,
    /// What `strtoull` makes of its leading digits. `None` if it is negative or too large.
    pub whole: Option<u64>,
}

pub(super) enum Meaning {
    /// The setting, and the factor from the file's unit to its own.
    Sets(&'static str, f64),
    /// It is read in other scenarios only.
    OtherScenario,
    /// It is never read from such a file, for this reason.
    Unread(&'static str),
    /// It turns on the metrics of language models.
    Tokens,
    Unknown,
}

const MILLISECONDS: f64 = 1e6;
const PERCENT: f64 = 0.01;

pub(super) fn meaning(key: &str, scenario: ScenarioName) -> Meaning {
    use Meaning::Sets;
    use ScenarioName::{MultiStream, Offline, PeriodicMultiStream, Server, SingleStream};
    match (key, scenario) {
        ("min_duration", _) => Sets("min_duration_ms", 1.0),
        ("max_duration", _) => Sets("max_duration_ms", 1.0),
        ("target_latency", SingleStream) => Sets("single_stream_expected_latency_ns", MILLISECONDS),
        ("target_latency", MultiStream) => Sets("multi_stream_expected_latency_ns", MILLISECONDS),
        ("target_latency", Server) => Sets("server_target_latency_ns", MILLISECONDS),
        ("target_latency_percentile", SingleStream) => {
            Sets("single_stream_target_latency_percentile", PERCENT)
        }
        ("target_latency_percentile", MultiStream | PeriodicMultiStream) => {
            Sets("multi_stream_target_latency_percentile", PERCENT)
        }
        ("target_latency_percentile", Server) => Sets("server_target_latency_percentile", PERCENT),
        ("target_qps", Server) => Sets("server_target_qps", 1.0),
        ("target_qps", Offline) => Sets("offline_expected_qps", 1.0),
        ("target_qps", PeriodicMultiStream) => Sets("multi_stream_target_qps", 1.0),
        ("samples_per_query", MultiStream | PeriodicMultiStream) => {
            Sets("multi_stream_samples_per_query", 1.0)
        }
        ("target_latency" | "max_async_queries", PeriodicMultiStream) => Meaning::Unread(
            "this scenario has one query at a time, and `target_qps` sets its limit",
        ),
        ("coalesce_queries", Server) => Sets("server_coalesce_queries", 1.0),
        ("max_async_queries", Server) => Sets("server_max_async_queries", 1.0),
        (
            "target_latency"
            | "target_latency_percentile"
            | "target_qps"
            | "samples_per_query"
            | "coalesce_queries"
            | "max_async_queries",
            _,
        ) => Meaning::OtherScenario,
        (
            "qsl_rng_seed"
            | "sample_index_rng_seed"
            | "schedule_rng_seed"
            | "accuracy_log_probability",
            _,
        ) => Meaning::Unread("LoadGen takes it only from its API and its built-in file"),
        _ if key.starts_with("test05") => Meaning::Unread("TEST05 is no longer run"),
        ("use_token_latencies" | "infer_token_latencies", _) => Meaning::Tokens,
        ("ttft_latency" | "tpot_latency" | "token_latency_scaling_factor", _) => {
            Meaning::Unread("wattrig has no token metrics")
        }
        // The other settings of every scenario go by their own names.
        ("scenario" | "min_duration_ms" | "max_duration_ms", _) => Meaning::Unknown,
        _ => match find(key) {
            Some(setting) if setting.scenarios.len() == ScenarioName::all().count() => {
                Sets(setting.name, 1.0)
            }
            _ => Meaning::Unknown,
        },
    }
}

impl Number {
    pub fn parse(word: &str) -> Option<Self> {
        let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
        let (real, whole) = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(hex) if hex.starts_with('+') => return None,
            Some(hex) => {
                let whole = u64::from_str_radix(hex, 16).ok()?;
                (if word.starts_with('-') { -(whole as f64) } else { whole as f64 }, Some(whole))
            }
            None => {
                let radix = if digits.starts_with('0') { 8 } else { 10 };
                let end = digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len());
                let leading = if end == 0 { "0" } else { &digits[..end] };
                (word.parse().ok()?, u64::from_str_radix(leading, radix).ok())
            }
        };
        Some(Self { real, whole: whole.filter(|_| real >= 0.0 && real.is_finite()) })
    }

    /// Its value for the setting `name`, and the number that it was taken for. Or what is needed.
    pub fn read_as(self, name: &str, factor: f64) -> Result<(Value, f64), &'static str> {
        let kind = Config::default().get(name).expect("every key names a setting");
        if let Value::Real(_) = kind {
            let scaled = Some(self.real * factor).filter(|scaled| scaled.is_finite());
            return Ok((Value::Real(scaled.ok_or("a finite number")?), self.real));
        }
        let needed = "a whole number from 0 to 18446744073709551615";
        let whole = self.whole.ok_or(needed)?;
        let (value, taken) = match kind {
            Value::Flag(_) if name == "sample_concatenate_permutation" => {
                (Value::Flag(whole == 1), u64::from(whole == 1))
            }
            Value::Flag(_) => (Value::Flag(whole != 0), whole),
            _ => {
                let scaled = whole.checked_mul(factor as u64).ok_or(needed)?;
                (kind.parse_alike(&scaled.to_string())?, whole)
            }
        };
        Ok((value, taken as f64))
    }
}
