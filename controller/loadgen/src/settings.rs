//! The settings of a test (one run of LoadGen): its scenario, length, and choice of samples.
//!
//! The *library* is the whole data set. A *load set* is the samples that are in memory at one time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::scenario::Scenario;
use crate::time::{as_nanoseconds, seconds};

/// Which queries to issue, and for how long. Start from [`Settings::new`] or a [`crate::Config`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// How queries are paced and judged.
    pub scenario: Scenario,
    /// The run goes on for at least this long.
    #[serde(rename = "min_duration_ns", with = "as_nanoseconds")]
    pub min_duration: Duration,
    /// The minimum number of queries (in Offline, samples). As in LoadGen, it decides how many
    /// random numbers are skipped before samples are drawn, and so affects the samples' order.
    pub min_query_count: u64,
    /// Issues at least the number of queries that LoadGen's early stopping needs to pass. LoadGen
    /// itself has no such setting. The order of the samples does not change.
    pub lengthen: bool,
    /// The seeds of the random choices.
    pub seeds: Seeds,
    /// After this long, the next query is the last, even if a minimum is not met. Zero is no limit.
    #[serde(default, rename = "max_duration_ns", with = "as_nanoseconds")]
    pub max_duration: Duration,
    /// The maximum number of queries, even if the minimums are not reached. 0 means no limit.
    #[serde(default)]
    pub max_query_count: u64,
    /// A load set's size. `None` means the caller's limit, [`crate::Library::loaded`].
    #[serde(default)]
    pub performance_sample_count: Option<usize>,
    /// An accuracy test uses this many samples, from the start of the library. `None` means all.
    #[serde(default)]
    pub accuracy_sample_count: Option<usize>,
    /// Issue no sample twice, and end when the whole load set has been issued.
    #[serde(default)]
    pub issue_unique: bool,
    /// Issue only the sample at this position in the load set. MLPerf's audit TEST04 does this,
    /// to detect a system that caches its answers.
    #[serde(default)]
    pub issue_same_index: Option<usize>,
    /// Issue all samples equally often: in rounds, each a shuffle of the whole load set. Only
    /// Server and Offline always finish the last round. Without this setting, samples are drawn
    /// with replacement. The multi-stream scenarios do that even with it.
    #[serde(default)]
    pub equal_issue: bool,
    /// Which responses (answers) of a performance run are logged, so that they can be scored.
    #[serde(default)]
    pub accuracy_log: AccuracyLog,
    /// The performance test follows an accuracy test, as in LoadGen's mode `SubmissionRun`.
    /// Query and sample ids, and the random choice of logged responses, continue from that test.
    #[serde(default)]
    pub submission: bool,
}

/// The seeds of a run. JSON holds them as strings, because many JSON readers round large numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seeds {
    /// Shuffles the order in which samples are loaded. QSL is LoadGen's "query sample library".
    #[serde(with = "as_string")]
    pub qsl: u64,
    /// Picks each query's samples.
    #[serde(with = "as_string")]
    pub sample_index: u64,
    /// Draws Server's arrival times.
    #[serde(with = "as_string")]
    pub schedule: u64,
}

/// Which responses of a performance run are logged, by default none. MLPerf's audit TEST01 checks
/// them against those of the accuracy test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AccuracyLog {
    /// The seed of the random choice.
    #[serde(with = "as_string")]
    pub seed: u64,
    /// The chance that a response is logged, from 0 to 1.
    pub probability: f64,
    /// The number of responses to aim for. If it is not 0, it replaces `probability`: the chance is
    /// then this number divided by the number of samples that the run is expected to have.
    pub sampling_target: u64,
}

impl AccuracyLog {
    /// Whether any response of a performance run is kept.
    pub fn is_on(&self) -> bool {
        self.probability > 0.0 || self.sampling_target > 0
    }
}

impl Settings {
    /// LoadGen's defaults: 10 s, 100 queries and seeds of 0.
    pub fn new(scenario: Scenario) -> Self {
        Self {
            scenario,
            min_duration: Duration::from_secs(10),
            min_query_count: 100,
            lengthen: false,
            seeds: Seeds::default(),
            max_duration: Duration::ZERO,
            max_query_count: 0,
            performance_sample_count: None,
            accuracy_sample_count: None,
            issue_unique: false,
            issue_same_index: None,
            equal_issue: false,
            accuracy_log: AccuracyLog::default(),
            submission: false,
        }
    }

    /// The fewest queries of a performance run, unless [a limit](crate::CutShort) ends it early.
    pub fn least_queries(&self) -> u64 {
        let lengthened = if self.lengthen { self.scenario.queries_for_early_stopping() } else { 0 };
        self.required_queries().max(lengthened)
    }

    /// The number of samples in each query of a performance run. In Offline with `issue_unique` or
    /// `equal_issue` the true number depends on the load set: see
    /// [`Issuer::least_samples`](crate::Issuer::least_samples).
    pub fn samples_per_query(&self) -> usize {
        match self.scenario {
            Scenario::Offline { expected_qps } => {
                // LoadGen adds 10%, so that a slightly faster system still runs for long enough.
                let for_duration = 1.1 * seconds(self.min_duration) * expected_qps;
                (for_duration as u64).max(self.min_query_count) as usize
            }
            scenario => scenario.multi_stream_size().unwrap_or(1),
        }
    }

    /// The minimum number of queries without `lengthen`. LoadGen logs it as `min_query_count`.
    pub(crate) fn required_queries(&self) -> u64 {
        if self.scenario.is_offline() { 1 } else { self.min_query_count }
    }

    /// The least time for which queries are issued. Zero in Offline, which has only one query.
    pub(crate) fn min_issuing_time(&self) -> Duration {
        if self.scenario.is_offline() { Duration::ZERO } else { self.min_duration }
    }
}

mod as_string {
    use super::Deserialize;

    pub fn serialize<S: serde::Serializer>(seed: &u64, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(seed)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
