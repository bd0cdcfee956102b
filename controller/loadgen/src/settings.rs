use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::early_stopping::queries_needed;

/// What to issue, and for how long. Start from [`Settings::new`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// How queries are paced and judged.
    pub scenario: Scenario,
    /// The run goes on for at least this long.
    #[serde(rename = "min_duration_ns", with = "nanoseconds")]
    pub min_duration: Duration,
    /// The run has at least this many queries; in Offline, samples. As in the original, the order
    /// of the samples depends on it.
    pub min_query_count: u64,
    /// Carry on to the fixed number of queries without which early stopping cannot pass. The
    /// original never does. The order of the samples stays as it is.
    pub lengthen: bool,
    /// One for each purpose.
    pub seeds: Seeds,
}

/// How queries are paced and judged. A `percentile` runs from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
#[non_exhaustive]
pub enum Scenario {
    /// One sample at a time, each when the last is done.
    #[non_exhaustive]
    SingleStream {
        /// The percentile of latency that is the score.
        percentile: f64,
    },
    /// One query of several samples at a time, each when the last is done.
    #[non_exhaustive]
    MultiStream {
        /// The number of samples in each query.
        samples_per_query: usize,
        /// The percentile of latency that is the score.
        percentile: f64,
    },
    /// Single samples at random times, whether or not earlier ones are done.
    #[non_exhaustive]
    Server {
        /// The mean rate of arrivals per second.
        target_qps: f64,
        /// A query that takes longer is late.
        #[serde(rename = "latency_bound_ns", with = "nanoseconds")]
        latency_bound: Duration,
        /// The share of queries that must be in time.
        percentile: f64,
    },
    /// Everything at once, in one query.
    #[non_exhaustive]
    Offline {
        /// The samples per second that the query is sized for.
        expected_qps: f64,
    },
}

/// The seeds of a run. JSON holds them as strings, since many readers round numbers this large.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seeds {
    /// Orders the samples that are loaded.
    #[serde(with = "digits")]
    pub qsl: u64,
    /// Picks each query's samples.
    #[serde(with = "digits")]
    pub sample_index: u64,
    /// Draws Server's arrival times.
    #[serde(with = "digits")]
    pub schedule: u64,
}

/// A setting that no run could follow.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{name} is {value}, but must be {needed}")]
#[non_exhaustive]
pub struct SettingsError {
    /// The setting's field name.
    pub name: &'static str,
    /// What it was set to.
    pub value: f64,
    /// What it could be set to.
    pub needed: &'static str,
}

impl Scenario {
    /// SingleStream, scored at the 90th percentile.
    pub fn single_stream() -> Self {
        Self::SingleStream { percentile: 0.90 }
    }

    /// MultiStream, scored at the 99th percentile. MLPerf uses 8 samples a query.
    pub fn multi_stream(samples_per_query: usize) -> Self {
        Self::MultiStream { samples_per_query, percentile: 0.99 }
    }

    /// Server, judged at the 99th percentile.
    pub fn server(target_qps: f64, latency_bound: Duration) -> Self {
        Self::Server { target_qps, latency_bound, percentile: 0.99 }
    }

    /// Offline. A target over 10% faster than expected finishes too soon to be valid.
    pub fn offline(expected_qps: f64) -> Self {
        Self::Offline { expected_qps }
    }
}

impl Settings {
    /// The original's defaults: 10 s, 100 queries and seeds of 0.
    pub fn new(scenario: Scenario) -> Self {
        Self {
            scenario,
            min_duration: Duration::from_secs(10),
            min_query_count: 100,
            lengthen: false,
            seeds: Seeds::default(),
        }
    }

    /// The fewest queries that a performance run issues.
    pub fn least_queries(&self) -> u64 {
        let for_early_stopping = match self.scenario {
            Scenario::Offline { .. } => return 1,
            _ if !self.lengthen => 0,
            Scenario::Server { percentile, .. } => queries_needed(percentile, 0),
            Scenario::SingleStream { percentile } | Scenario::MultiStream { percentile, .. } => {
                queries_needed(percentile, 1)
            }
        };
        self.min_query_count.max(for_early_stopping)
    }

    /// The samples in each query of a performance run.
    pub fn samples_per_query(&self) -> usize {
        match self.scenario {
            Scenario::SingleStream { .. } | Scenario::Server { .. } => 1,
            Scenario::MultiStream { samples_per_query, .. } => samples_per_query,
            Scenario::Offline { expected_qps } => {
                let to_fill = 1.1 * self.min_duration.as_secs_f64() * expected_qps;
                (to_fill as u64).max(self.min_query_count) as usize
            }
        }
    }

    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let share = |value| require("percentile", value, value > 0.0 && value < 1.0, "in (0, 1)");
        let rate = |name, value| {
            require(name, value, (1e-3..=1e9).contains(&value), "from 0.001 to 1e9 a second")
        };
        count("min_query_count", self.min_query_count as f64)?;
        match self.scenario {
            Scenario::SingleStream { percentile } => share(percentile),
            Scenario::MultiStream { samples_per_query, percentile } => {
                count("samples_per_query", samples_per_query as f64).and(share(percentile))
            }
            Scenario::Server { target_qps, percentile, .. } => {
                rate("target_qps", target_qps).and(share(percentile))
            }
            Scenario::Offline { expected_qps } => rate("expected_qps", expected_qps),
        }
    }
}

pub(crate) fn count(name: &'static str, value: f64) -> Result<(), SettingsError> {
    require(name, value, (1.0..=f64::from(u32::MAX)).contains(&value), "from 1 to 4294967295")
}

fn require(
    name: &'static str,
    value: f64,
    holds: bool,
    needed: &'static str,
) -> Result<(), SettingsError> {
    if holds { Ok(()) } else { Err(SettingsError { name, value, needed }) }
}

mod nanoseconds {
    use super::{Deserialize, Duration};

    pub fn serialize<S: serde::Serializer>(span: &Duration, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_u64(span.as_nanos().try_into().map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        u64::deserialize(input).map(Duration::from_nanos)
    }
}

mod digits {
    use super::Deserialize;

    pub fn serialize<S: serde::Serializer>(seed: &u64, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(seed)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
