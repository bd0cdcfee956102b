use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::scenario::Scenario;
use crate::time::{nanoseconds, seconds};

/// What to issue, and for how long. Start from [`Settings::new`], or use a [`Config`](crate::Config).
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
    /// No query follows one issued after this time, whatever the minimums say. Zero is no limit.
    #[serde(default, rename = "max_duration_ns", with = "nanoseconds")]
    pub max_duration: Duration,
    /// No more queries than this are issued, whatever the minimums say. 0 is no limit.
    #[serde(default)]
    pub max_query_count: u64,
    /// Replaces the [library's](crate::Library) number of samples to load at once.
    #[serde(default)]
    pub performance_sample_count: Option<usize>,
    /// An accuracy test uses only the library's first samples, this many.
    #[serde(default)]
    pub accuracy_sample_count: Option<usize>,
    /// Issue no sample twice, and end when all have been issued.
    #[serde(default)]
    pub issue_unique: bool,
    /// Issue only the sample at this position in the load set, as the compliance test TEST04 does.
    #[serde(default)]
    pub issue_same_index: Option<usize>,
    /// Go through the load set in shuffled rounds, in place of drawing from it. Server and Offline
    /// then end on a whole round.
    #[serde(default)]
    pub equal_issue: bool,
    /// Which responses of a performance run are kept.
    #[serde(default)]
    pub accuracy_log: AccuracyLog,
    /// The performance test follows an accuracy test, as in a `SubmissionRun`. Its sequence
    /// numbers and its accuracy sampling then carry on from there.
    #[serde(default)]
    pub submission: bool,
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

/// Which responses of a performance run reach the accuracy log, for the compliance test TEST01.
/// By default none does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AccuracyLog {
    /// Chooses them.
    #[serde(with = "digits")]
    pub seed: u64,
    /// Each one's chance, from 0 to 1.
    pub probability: f64,
    /// If not 0, the chance is this over the number of samples that the run is expected to have.
    pub sampling_target: u64,
}

impl AccuracyLog {
    /// Whether any response of a performance run is kept.
    pub fn is_on(&self) -> bool {
        self.probability > 0.0 || self.sampling_target > 0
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

    /// The fewest queries that a performance run issues, unless it is [cut short](crate::CutShort).
    pub fn least_queries(&self) -> u64 {
        if self.lengthen {
            self.required_queries().max(self.scenario.queries_for_early_stopping())
        } else {
            self.required_queries()
        }
    }

    /// The samples in each query of a performance run. In Offline, `issue_unique` and
    /// `equal_issue` make it depend on the load set: [`Issuer::least_samples`](crate::Issuer) has that.
    pub fn samples_per_query(&self) -> usize {
        match self.scenario {
            Scenario::Offline { expected_qps } => {
                let to_fill = 1.1 * seconds(self.min_duration) * expected_qps;
                (to_fill as u64).max(self.min_query_count) as usize
            }
            scenario => scenario.streams().unwrap_or(1),
        }
    }

    /// The original's effective `min_query_count`.
    pub(crate) fn required_queries(&self) -> u64 {
        if self.scenario.is_offline() { 1 } else { self.min_query_count }
    }

    /// The original's `target_duration`: Offline's one query does not wait for the minimum.
    pub(crate) fn target_duration(&self) -> Duration {
        if self.scenario.is_offline() { Duration::ZERO } else { self.min_duration }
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
