//! The original's three log files. Their labels, spacing and number formats are what MLPerf's
//! scripts match on, and so are the original's to the byte.

mod detail;
mod outcome;
mod print;
mod summary;

use std::ops::Range;
use std::time::{Duration, SystemTime};

use outcome::Outcome;

use crate::config::{Config, TestMode, Value};
use crate::digest::{Digest, Sorted};
use crate::issuer::CutShort;
use crate::plan::{Mode, Plan};
use crate::scenario::Scenario;
use crate::verdict::Timing;

/// What happened in one test. Start from the default, and fill in what is known.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Log {
    /// The program that ran the test, with its version.
    pub writer: String,
    /// The system under test.
    pub sut_name: String,
    /// How long it took to say its name.
    pub sut_name_duration: Duration,
    /// The sample library.
    pub qsl_name: String,
    /// Whether the system is a model of hardware. All its figures are then marked so.
    pub simulated: bool,
    /// For each load set, from its start to its last answer.
    pub phases: Vec<Range<SystemTime>>,
    /// A performance test's queries, in the order of issue.
    pub queries: Vec<Timing>,
    /// The latency of each of their samples, in any order.
    pub sample_latencies: Vec<Duration>,
    /// Those that [`Plan::sampling`] picked, in the order of their arrival.
    pub responses: Vec<Response>,
    /// From the issuer.
    pub cut_short: Option<CutShort>,
    /// The samples that the system could not run. Any makes the result INVALID.
    pub failed_samples: u64,
    /// What a reader should know.
    pub warnings: Vec<String>,
}

/// An entry of the accuracy log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The sample's sequence number.
    pub sample: u64,
    /// Its index in the library.
    pub index: u32,
    /// The answer, in the form that the model's scoring script expects.
    pub data: Vec<u8>,
}

/// The text of each file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogFiles {
    /// `mlperf_log_summary.txt`
    pub summary: String,
    /// `mlperf_log_detail.txt`
    pub detail: String,
    /// `mlperf_log_accuracy.json`
    pub accuracy: String,
}

/// All that the summary and the detail log draw on.
struct Test<'a> {
    log: &'a Log,
    config: &'a Config,
    plan: &'a Plan,
    /// `None` in an accuracy test.
    outcome: Option<Outcome>,
    errors: Vec<String>,
}

impl Response {
    /// The response `data` to the sample with this sequence number and index.
    pub fn new(sample: u64, index: u32, data: Vec<u8>) -> Self {
        Self { sample, index, data }
    }
}

impl Log {
    /// The logs of the test that followed `plan`, which came from `config` and is not yet iterated.
    pub fn files(&self, config: &Config, plan: &Plan) -> LogFiles {
        let (queries, samples) =
            (self.queries.iter().copied(), self.sample_latencies.iter().copied());
        self.files_streamed(config, plan, queries, samples)
    }

    /// As [`Self::files`], for more queries than a list would hold. The last two arguments take the
    /// place of the fields of those names, and it keeps four bytes of each item.
    pub fn files_streamed(
        &self,
        config: &Config,
        plan: &Plan,
        queries: impl IntoIterator<Item = Timing>,
        sample_latencies: impl IntoIterator<Item = Duration>,
    ) -> LogFiles {
        let settings = plan.settings();
        let digest =
            (plan.mode() == Mode::Performance).then(|| Digest::new(settings.scenario, queries));
        let outcome = digest.flatten().map(|digest| {
            Outcome::new(
                settings,
                digest,
                Sorted::of_latencies(sample_latencies),
                self.failed_samples > 0,
            )
        });
        let test = Test { log: self, config, plan, outcome, errors: self.errors() };
        LogFiles {
            summary: summary::write(&test),
            detail: detail::write(&test),
            accuracy: self.accuracy(),
        }
    }

    fn accuracy(&self) -> String {
        let entry = |Response { sample, index, data }: &Response| {
            let data: String = data.iter().map(|byte| format!("{byte:02X}")).collect();
            format!("\n{{ \"seq_id\" : {sample}, \"qsl_idx\" : {index}, \"data\" : \"{data}\" }}")
        };
        format!("[{}\n]\n", self.responses.iter().map(entry).collect::<Vec<_>>().join(","))
    }

    fn errors(&self) -> Vec<String> {
        let ending = self.cut_short.map(|limit| match limit {
            CutShort::MaxQueryCount => "Max query count reached",
            CutShort::MaxDuration => "Max test duration reached",
            CutShort::MaxAsyncQueries => "Too many outstanding queries",
            CutShort::IssueUnique => {
                "Ran out of generated queries, as no sample may be issued twice"
            }
        });
        let ending = ending.map(|why| format!("Ending early: {why}."));
        let failed =
            (self.failed_samples > 0).then(|| format!("{} samples failed.", self.failed_samples));
        ending.into_iter().chain(failed).collect()
    }
}

impl Test<'_> {
    fn sut_name(&self) -> String {
        let Log { sut_name, writer, simulated, .. } = self.log;
        let mark = if *simulated { " SIMULATED" } else { "" };
        format!("{sut_name}{mark} (measured by {writer})").replace(char::is_control, " ")
    }

    /// Each test has logs of its own, and a peak search is a series of performance tests.
    fn mode(&self) -> Value {
        Value::Mode(match self.plan.mode() {
            _ if self.plan.settings().submission => TestMode::SubmissionRun,
            Mode::Accuracy => TestMode::AccuracyOnly,
            Mode::Performance => TestMode::PerformanceOnly,
        })
    }

    /// The original's effective settings, in the order of the detail log.
    fn effective(&self) -> Vec<(&'static str, Value)> {
        use Value::{Real, Whole};
        let (plan, settings) = (self.plan, self.plan.settings());
        let scenario = settings.scenario;
        let asked = |name| (name, self.config.get(name).expect("it names a setting"));
        let deadline = scenario.deadline().unwrap_or_default();
        let outstanding = match scenario {
            Scenario::Server { max_async_queries, .. } => max_async_queries,
            _ => 1,
        };
        let (queries, per_query) = (settings.required_queries(), plan.samples_per_query() as u64);
        vec![
            asked("scenario"),
            ("test_mode", self.mode()),
            ("samples_per_query", Whole(per_query)),
            ("target_qps", Real(scenario.nominal_rate())),
            ("target_latency_ns", Whole(deadline.as_nanos() as u64)),
            ("target_latency_percentile", Real(scenario.percentile())),
            ("max_async_queries", Whole(outstanding)),
            ("target_duration_ms", Whole(settings.target_duration().as_millis() as u64)),
            asked("min_duration_ms"),
            asked("max_duration_ms"),
            ("min_query_count", Whole(queries)),
            asked("max_query_count"),
            ("min_sample_count", Whole(queries.saturating_mul(per_query))),
            asked("qsl_rng_seed"),
            asked("sample_index_rng_seed"),
            asked("schedule_rng_seed"),
            asked("accuracy_log_rng_seed"),
            asked("accuracy_log_probability"),
            asked("accuracy_log_sampling_target"),
            asked("print_timestamps"),
            asked("performance_issue_unique"),
            asked("performance_issue_same"),
            asked("performance_issue_same_index"),
            ("performance_sample_count", Whole(plan.set_size() as u64)),
            ("accuracy_sample_count", Whole(plan.accuracy_samples() as u64)),
            asked("sample_concatenate_permutation"),
        ]
    }
}
