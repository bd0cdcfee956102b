//! Declares each setting of MLPerf's LoadGen: its name, type and default, and its scenarios.
//! In the names, `qps` is queries per second, and `qsl` is the query sample library (the data set).
//! 0 disables a setting that has `max` or `override` in its name. An `expected` value is the user's
//! estimate of the speed, and not a limit. wattrig logs but ignores `print_timestamps`, and the
//! settings with `coalesce`, `threads` or `find_peak` in their names.

use ScenarioName::{MultiStream, Offline, PeriodicMultiStream, Server, SingleStream};
use Value::{Flag, Real, Seed, Whole};
use serde::{Serialize, Serializer};
use strum::VariantArray;

/// The value of the setting `scenario`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, VariantArray)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`Scenario` describes each")]
pub enum ScenarioName {
    SingleStream,
    MultiStream,
    Server,
    Offline,
    PeriodicMultiStream,
}

/// The value of the setting `mode`. In a conf file, the variants are the numbers 0 to 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, VariantArray)]
#[non_exhaustive]
pub enum TestMode {
    /// An accuracy pass, and then a performance pass.
    SubmissionRun,
    /// An accuracy pass.
    AccuracyOnly,
    /// A performance pass.
    PerformanceOnly,
    /// Several performance passes, which search for the highest valid load.
    FindPeakPerformance,
}

/// A setting's value.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each name says what the variant holds")]
pub enum Value {
    #[strum(transparent)]
    Scenario(ScenarioName),
    #[strum(transparent)]
    Mode(TestMode),
    #[strum(transparent)]
    Flag(bool),
    #[strum(transparent)]
    Whole(u64),
    #[strum(transparent)]
    Real(f64),
    /// A whole number that JSON holds as a string, because many JSON readers round large numbers.
    #[strum(transparent)]
    Seed(u64),
}

type Scenarios = &'static [ScenarioName];

pub(crate) struct Setting {
    pub name: &'static str,
    pub default: Value,
    /// The scenarios to which the setting applies.
    pub scenarios: Scenarios,
}

const ALL: Scenarios = ScenarioName::VARIANTS;
const MULTI_STREAMS: Scenarios = &[MultiStream, PeriodicMultiStream];

const fn setting(name: &'static str, default: Value, scenarios: Scenarios) -> Setting {
    Setting { name, default, scenarios }
}

/// Ordered as in `mlperf_log_detail.txt`. Stored results rely on these defaults: never change one.
pub(crate) const SETTINGS: &[Setting] = &[
    setting("scenario", Value::Scenario(SingleStream), ALL),
    setting("mode", Value::Mode(TestMode::PerformanceOnly), ALL),
    setting("single_stream_expected_latency_ns", Real(1e6), &[SingleStream]),
    setting("single_stream_target_latency_percentile", Real(0.90), &[SingleStream]),
    setting("multi_stream_target_qps", Real(20.0), &[PeriodicMultiStream]), // Ticks per second.
    setting("multi_stream_expected_latency_ns", Real(8e6), &[MultiStream]),
    setting("multi_stream_target_latency_percentile", Real(0.99), MULTI_STREAMS),
    setting("multi_stream_samples_per_query", Whole(8), MULTI_STREAMS),
    setting("server_target_qps", Real(1.0), &[Server]),
    setting("server_target_latency_ns", Whole(100_000_000), &[Server]),
    setting("server_target_latency_percentile", Real(0.99), &[Server]),
    setting("server_coalesce_queries", Flag(false), &[Server]),
    setting("server_find_peak_qps_decimals_of_precision", Whole(1), &[Server]),
    setting("server_find_peak_qps_boundary_step_size", Real(1.0), &[Server]),
    setting("server_max_async_queries", Whole(0), &[Server]), // A limit on unanswered queries.
    setting("server_num_issue_query_threads", Whole(0), &[Server]),
    setting("offline_expected_qps", Real(1.0), &[Offline]),
    setting("min_duration_ms", Whole(10_000), ALL),
    setting("max_duration_ms", Whole(0), ALL),
    setting("min_query_count", Whole(100), ALL),
    setting("max_query_count", Whole(0), ALL),
    setting("qsl_rng_seed", Seed(0), ALL), // Orders the loaded samples.
    setting("sample_index_rng_seed", Seed(0), ALL), // Chooses the samples of each query.
    setting("schedule_rng_seed", Seed(0), ALL), // Chooses the times of Server's queries.
    setting("accuracy_log_rng_seed", Seed(0), ALL), // Chooses a performance pass's logged answers.
    setting("accuracy_log_probability", Real(0.0), ALL), // The chance that an answer is logged.
    setting("accuracy_log_sampling_target", Whole(0), ALL), // Logs about this many answers.
    setting("print_timestamps", Flag(false), ALL),
    setting("performance_issue_unique", Flag(false), ALL), // Sends no sample twice.
    setting("performance_issue_same", Flag(false), ALL),   // Sends one sample again and again.
    setting("performance_issue_same_index", Whole(0), ALL), // Its index among the loaded samples.
    setting("performance_sample_count_override", Whole(0), ALL), // The number of loaded samples.
    setting("accuracy_sample_count_override", Whole(0), ALL), // The size of an accuracy pass.
    setting("sample_concatenate_permutation", Flag(false), ALL), // Sends samples equally often.
];

pub(super) fn find_setting(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name == name)
}

impl ScenarioName {
    /// Every scenario.
    pub fn all() -> impl Iterator<Item = Self> {
        ALL.iter().copied()
    }
}

impl Value {
    /// Parses `text` as a value of the same type as `self`. The error describes that type.
    pub(crate) fn parse_same_type(self, text: &str) -> Result<Self, &'static str> {
        let real = text.parse::<f64>().ok().filter(|real| real.is_finite());
        // A whole number may be written as `15e6`, if it is small enough to be exact in an `f64`.
        let whole_real = real.filter(|real| real.fract() == 0.0 && (0.0..1e15).contains(real));
        let whole = text.parse().ok().or(whole_real.map(|real| real as u64));
        match self {
            Self::Scenario(_) => find_named(ALL, text, None)
                .map(Self::Scenario)
                .ok_or("SingleStream, MultiStream, Server, Offline or PeriodicMultiStream"),
            Self::Mode(_) => find_named(TestMode::VARIANTS, text, whole).map(Self::Mode).ok_or(
                "SubmissionRun (0), AccuracyOnly (1), PerformanceOnly (2) or \
                 FindPeakPerformance (3)",
            ),
            Flag(_) => find_named(&[false, true], text, whole).map(Flag).ok_or("true or false"),
            Whole(_) => whole.map(Whole).ok_or("a whole number, 0 or more"),
            Seed(_) => whole.map(Seed).ok_or("a whole number from 0 to 18446744073709551615"),
            Real(_) => real.map(Real).ok_or("a number"),
        }
    }
}

/// Finds the choice with the name `text`, or else the one at `index`. Case and separators are
/// ignored, so `single-stream` and `single_stream` both name `SingleStream`.
fn find_named<T: Copy + ToString>(choices: &[T], text: &str, index: Option<u64>) -> Option<T> {
    let name = text.replace(['-', '_', ' '], "");
    let named = choices.iter().find(|choice| choice.to_string().eq_ignore_ascii_case(&name));
    named.or_else(|| choices.get(usize::try_from(index?).ok()?)).copied()
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match *self {
            Flag(flag) => output.serialize_bool(flag),
            Whole(whole) => output.serialize_u64(whole),
            Real(real) => output.serialize_f64(real),
            Self::Scenario(_) | Self::Mode(_) | Seed(_) => output.collect_str(self),
        }
    }
}
