//! MLPerf's scenarios: the patterns in which queries are sent, each with its own rule for a score.
//! A query is a request to run one or more samples, and `qps` means queries per second.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::early_stopping::{max_queries_above, queries_needed};
use crate::percentiles::percentile_index;
use crate::time::{as_nanoseconds, from_seconds};

/// When queries are sent, and what makes a run valid. A `percentile` is a share from 0 to 1.
///
/// In LoadGen, `expected_latency_ns` limits a run's number of queries. Here it sets no such limit.
/// It affects the logs, such as the share of answers in the [accuracy log](crate::AccuracyLog). It
/// can also raise the minimum number of queries that SingleStream sends, if LoadGen's setting
/// `sample_concatenate_permutation` (send all loaded samples equally often) is on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
#[non_exhaustive]
pub enum Scenario {
    /// Queries of one sample. Each is sent when the previous one is done.
    #[non_exhaustive]
    SingleStream {
        /// The percentile of latency that is the score.
        percentile: f64,
        /// How long a query is expected to take.
        #[serde(default = "default_single_stream_latency_ns")]
        expected_latency_ns: f64,
    },
    /// Queries of several samples. Each is sent when the previous one is done.
    #[non_exhaustive]
    MultiStream {
        /// The number of samples in each query.
        samples_per_query: usize,
        /// The percentile of latency that is the score.
        percentile: f64,
        /// How long a query is expected to take.
        #[serde(default = "default_multi_stream_latency_ns")]
        expected_latency_ns: f64,
    },
    /// Queries of one sample, sent at random times, whether or not earlier queries are done.
    #[non_exhaustive]
    Server {
        /// The mean number of queries that are sent per second.
        target_qps: f64,
        /// A query that takes longer is late.
        #[serde(rename = "latency_bound_ns", with = "as_nanoseconds")]
        latency_bound: Duration,
        /// The share of queries that must be in time.
        percentile: f64,
        /// The run ends if more queries than this wait for their answers. 0 means no limit.
        #[serde(default)]
        max_async_queries: u64,
    },
    /// All samples at once, in one query.
    #[non_exhaustive]
    Offline {
        /// The expected samples per second. The size of the query is computed from this rate.
        expected_qps: f64,
    },
    /// The MultiStream of MLPerf v0.5: a query of several samples on each tick of a clock. A tick
    /// is skipped if the previous query is still running.
    #[non_exhaustive]
    PeriodicMultiStream {
        /// The number of samples in each query, also called streams. This number is the score.
        samples_per_query: usize,
        /// Ticks per second.
        target_qps: f64,
        /// The share of queries that must not cause a skipped tick.
        percentile: f64,
    },
}

fn default_single_stream_latency_ns() -> f64 {
    1e6
}

fn default_multi_stream_latency_ns() -> f64 {
    8e6
}

impl Scenario {
    /// SingleStream, scored at the 90th percentile.
    pub fn single_stream() -> Self {
        let expected_latency_ns = default_single_stream_latency_ns();
        Self::SingleStream { percentile: 0.90, expected_latency_ns }
    }

    /// MultiStream, scored at the 99th percentile. MLPerf uses 8 samples per query.
    pub fn multi_stream(samples_per_query: usize) -> Self {
        let expected_latency_ns = default_multi_stream_latency_ns();
        Self::MultiStream { samples_per_query, percentile: 0.99, expected_latency_ns }
    }

    /// Server, in which 99% of the queries must be in time.
    pub fn server(target_qps: f64, latency_bound: Duration) -> Self {
        Self::Server { target_qps, latency_bound, percentile: 0.99, max_async_queries: 0 }
    }

    /// Offline. A run that ends before `min_duration` is INVALID, so the query has at least 10%
    /// more samples than `expected_qps` would complete in that time.
    pub fn offline(expected_qps: f64) -> Self {
        Self::Offline { expected_qps }
    }

    /// PeriodicMultiStream, in which 99% of the queries must be in time. MLPerf used 20 ticks per
    /// second for its image classifiers.
    pub fn periodic_multi_stream(samples_per_query: usize, target_qps: f64) -> Self {
        Self::PeriodicMultiStream { samples_per_query, target_qps, percentile: 0.99 }
    }

    /// The scenario's field `percentile`. Offline has none, so it returns 0.99, only for the logs.
    pub fn percentile(&self) -> f64 {
        match *self {
            Self::SingleStream { percentile, .. }
            | Self::MultiStream { percentile, .. }
            | Self::Server { percentile, .. }
            | Self::PeriodicMultiStream { percentile, .. } => percentile,
            Self::Offline { .. } => 0.99,
        }
    }

    /// The latency above which a query is late: Server's bound, or the time between two ticks.
    pub fn deadline(&self) -> Option<Duration> {
        match *self {
            Self::Server { latency_bound, .. } => Some(latency_bound),
            Self::PeriodicMultiStream { target_qps, .. } => Some(from_seconds(1.0 / target_qps)),
            _ => None,
        }
    }

    /// The smallest number of queries that can pass LoadGen's early stopping test.
    pub fn queries_for_early_stopping(&self) -> u64 {
        match *self {
            Self::Server { percentile, .. } => {
                queries_needed(percentile, /* late queries */ 0)
            }
            Self::SingleStream { percentile, .. } | Self::MultiStream { percentile, .. } => {
                queries_needed(percentile, /* queries above the percentile */ 1)
            }
            Self::Offline { .. } | Self::PeriodicMultiStream { .. } => 0,
        }
    }

    /// How many of `queries` may miss the [deadline](Self::deadline) in a valid run. If there are
    /// too few queries for early stopping to pass, a share of `1 - percentile` may miss it.
    pub fn late_allowed(&self, queries: u64) -> u64 {
        let min_in_time_count = percentile_index(queries as usize, self.percentile()) as u64 + 1;
        match *self {
            Self::Server { percentile, .. } if queries >= self.queries_for_early_stopping() => {
                max_queries_above(percentile, queries).unwrap_or(0)
            }
            _ => queries.saturating_sub(min_in_time_count),
        }
    }

    /// The requested or expected queries (Offline: samples) per second, logged as `target_qps`.
    pub(crate) fn target_rate(&self) -> f64 {
        match *self {
            Self::SingleStream { expected_latency_ns, .. }
            | Self::MultiStream { expected_latency_ns, .. } => 1e9 / expected_latency_ns,
            Self::Server { target_qps: rate, .. }
            | Self::PeriodicMultiStream { target_qps: rate, .. }
            | Self::Offline { expected_qps: rate } => rate,
        }
    }

    pub(crate) fn is_offline(&self) -> bool {
        matches!(self, Self::Offline { .. })
    }

    pub(crate) fn multi_stream_size(&self) -> Option<usize> {
        match *self {
            Self::MultiStream { samples_per_query, .. }
            | Self::PeriodicMultiStream { samples_per_query, .. } => Some(samples_per_query),
            _ => None,
        }
    }
}
