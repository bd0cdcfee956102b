use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::early_stopping::{allowed_over, queries_needed};
use crate::time::{from_seconds, nanoseconds};
use crate::verdict::rank;

/// How queries are paced and judged. A `percentile` runs from 0 to 1.
///
/// An `expected_latency_ns` never limits a run, as it does in the original. It still scales
/// [accuracy sampling](crate::AccuracyLog), and shows in the logs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
#[non_exhaustive]
pub enum Scenario {
    /// One sample at a time, each when the last is done.
    #[non_exhaustive]
    SingleStream {
        /// The percentile of latency that is the score.
        percentile: f64,
        /// How long a query is expected to take.
        #[serde(default = "single_stream_latency_ns")]
        expected_latency_ns: f64,
    },
    /// One query of several samples at a time, each when the last is done.
    #[non_exhaustive]
    MultiStream {
        /// The number of samples in each query.
        samples_per_query: usize,
        /// The percentile of latency that is the score.
        percentile: f64,
        /// How long a query is expected to take.
        #[serde(default = "multi_stream_latency_ns")]
        expected_latency_ns: f64,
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
        /// The run ends when more queries than this are outstanding. 0 is no limit.
        #[serde(default)]
        max_async_queries: u64,
    },
    /// Everything at once, in one query.
    #[non_exhaustive]
    Offline {
        /// The samples per second that the query is sized for.
        expected_qps: f64,
    },
    /// MLPerf v0.5's MultiStream: a query of several samples on each tick of a clock. A tick that
    /// finds the last query still running is skipped.
    #[non_exhaustive]
    PeriodicMultiStream {
        /// The number of streams, which is the score.
        samples_per_query: usize,
        /// Ticks per second.
        target_qps: f64,
        /// The share of queries that must cause no skip.
        percentile: f64,
    },
}

fn single_stream_latency_ns() -> f64 {
    1e6
}

fn multi_stream_latency_ns() -> f64 {
    8e6
}

impl Scenario {
    /// SingleStream, scored at the 90th percentile.
    pub fn single_stream() -> Self {
        Self::SingleStream { percentile: 0.90, expected_latency_ns: single_stream_latency_ns() }
    }

    /// MultiStream, scored at the 99th percentile. MLPerf uses 8 samples a query.
    pub fn multi_stream(samples_per_query: usize) -> Self {
        let expected_latency_ns = multi_stream_latency_ns();
        Self::MultiStream { samples_per_query, percentile: 0.99, expected_latency_ns }
    }

    /// Server, judged at the 99th percentile.
    pub fn server(target_qps: f64, latency_bound: Duration) -> Self {
        Self::Server { target_qps, latency_bound, percentile: 0.99, max_async_queries: 0 }
    }

    /// Offline. A target over 10% faster than expected finishes too soon to be valid.
    pub fn offline(expected_qps: f64) -> Self {
        Self::Offline { expected_qps }
    }

    /// PeriodicMultiStream, judged at the 99th percentile. MLPerf used 20 ticks a second for its
    /// image classifiers.
    pub fn periodic_multi_stream(samples_per_query: usize, target_qps: f64) -> Self {
        Self::PeriodicMultiStream { samples_per_query, target_qps, percentile: 0.99 }
    }

    /// The percentile that it is scored or judged at. Offline has no use for its 0.99.
    pub fn percentile(&self) -> f64 {
        match *self {
            Self::SingleStream { percentile, .. }
            | Self::MultiStream { percentile, .. }
            | Self::Server { percentile, .. }
            | Self::PeriodicMultiStream { percentile, .. } => percentile,
            Self::Offline { .. } => 0.99,
        }
    }

    /// The latency beyond which a query is late: Server's bound, or the time between two ticks.
    pub fn deadline(&self) -> Option<Duration> {
        match *self {
            Self::Server { latency_bound, .. } => Some(latency_bound),
            Self::PeriodicMultiStream { target_qps, .. } => Some(from_seconds(1.0 / target_qps)),
            _ => None,
        }
    }

    /// The fewest queries with which early stopping can pass.
    pub fn queries_for_early_stopping(&self) -> u64 {
        match *self {
            Self::Server { percentile, .. } => queries_needed(percentile, 0),
            Self::SingleStream { percentile, .. } | Self::MultiStream { percentile, .. } => {
                queries_needed(percentile, 1)
            }
            Self::Offline { .. } | Self::PeriodicMultiStream { .. } => 0,
        }
    }

    /// How many of `queries` may miss the [deadline](Self::deadline) in a valid run. Where they
    /// are too few for early stopping to pass at all, the plain percentile decides.
    pub fn late_allowed(&self, queries: u64) -> u64 {
        match *self {
            Self::Server { percentile, .. } if queries >= self.queries_for_early_stopping() => {
                allowed_over(percentile, queries).unwrap_or(0)
            }
            _ => queries.saturating_sub(rank(queries as usize, self.percentile()) as u64 + 1),
        }
    }

    /// The original's `target_qps`: the rate asked for, or the one expected.
    pub(crate) fn nominal_rate(&self) -> f64 {
        match *self {
            Self::SingleStream { expected_latency_ns, .. }
            | Self::MultiStream { expected_latency_ns, .. } => 1e9 / expected_latency_ns,
            Self::Server { target_qps, .. } | Self::PeriodicMultiStream { target_qps, .. } => {
                target_qps
            }
            Self::Offline { expected_qps } => expected_qps,
        }
    }

    pub(crate) fn is_offline(&self) -> bool {
        matches!(self, Self::Offline { .. })
    }

    /// How many consecutive entries of the load set make a query. `None` where each is picked alone.
    pub(crate) fn streams(&self) -> Option<usize> {
        match *self {
            Self::MultiStream { samples_per_query, .. }
            | Self::PeriodicMultiStream { samples_per_query, .. } => Some(samples_per_query),
            _ => None,
        }
    }
}
