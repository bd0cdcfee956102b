//! What the caller provides for LoadGen's log files about a finished test (a benchmark run).

use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::issuer::CutShort;
use crate::timing::Timing;

/// What happened in one test. Start from the default, and fill in what is known.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Log {
    /// The name and version of the program that ran the test and writes the logs.
    pub writer: String,
    /// The name of the system under test (SUT).
    pub sut_name: String,
    /// How long the system took to report its name. It goes into `mlperf_log_detail.txt`.
    pub sut_name_duration: Duration,
    /// The name of the query sample library (QSL), which is the data set.
    pub qsl_name: String,
    /// Whether the system is a simulation of hardware. The logs then say so.
    pub simulated: bool,
    /// The timed phases, one for each set of samples that was loaded. Each ends at its last answer.
    pub phases: Vec<Range<SystemTime>>,
    /// A performance test's queries, in the order in which they were issued.
    pub queries: Vec<Timing>,
    /// The latency of each sample of those queries, in any order.
    pub sample_latencies: Vec<Duration>,
    /// The answers [chosen](crate::Plan::sampling) for the accuracy log, in order of arrival.
    pub responses: Vec<Response>,
    /// Why the test ended early, if it did: see [`Issuer::cut_short`](crate::Issuer::cut_short).
    pub cut_short: Option<CutShort>,
    /// The number of samples that the system could not run. Even one makes the result INVALID.
    pub failed_samples: u64,
    /// Warnings to write in `mlperf_log_detail.txt`.
    pub warnings: Vec<String>,
}

/// An entry of the accuracy log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The sample's sequence number, which counts the samples in the order of their issue.
    pub sample: u64,
    /// The sample's index in the data set.
    pub index: u32,
    /// The answer, in the form that the model's scoring script expects.
    pub data: Vec<u8>,
}

impl Response {
    /// The response `data` to the sample with this sequence number and index.
    pub fn new(sample: u64, index: u32, data: Vec<u8>) -> Self {
        Self { sample, index, data }
    }
}
