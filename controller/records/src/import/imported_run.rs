//! What the files of another benchmark tool say about one run, as plain data.

use std::ops::Range;

use wattrig_types::Scope;

use crate::Params;

/// A key that a cell's `params` have only if MLPerf's score is a token rate. It holds `tokens/s`.
pub const TOKEN_SCORE_KEY: &str = "score_unit";

pub struct ImportedRun {
    pub target: String,
    pub simulated: bool,
    pub params: Params,
    /// The hardware whose power was measured.
    pub scope: Scope,
    pub power: ImportedPower,
    pub measurements: Measurements,
}

/// The power readings of an imported run, for the report to draw.
#[derive(Default)]
pub struct ImportedPower {
    /// Each reading's time in seconds from the start of the first timed phase, and its watts.
    pub points: Vec<(f64, f64)>,
    /// The timed phases, in the same seconds.
    pub timed_spans: Vec<Range<f64>>,
}

pub enum Measurements {
    Mlperf(Box<MlperfRun>),
    Runner(RunnerRun),
}

/// An MLPerf Inference run with a power log. A number is `None` if LoadGen's log does not give it.
pub struct MlperfRun {
    pub scenario: MlperfScenario,
    pub timed_seconds: f64,
    pub queries: Option<f64>,
    pub samples_per_query: Option<f64>,
    /// The result that MLPerf publishes: a latency in ns, samples per second, or samples per query.
    /// If `tokens.is_mlperf_score`, the analysis ignores it and reports the token rate.
    pub score: Option<f64>,
    /// The number of samples per second, as LoadGen computed it.
    pub logged_throughput: Option<f64>,
    pub latencies_ns: [Option<f64>; 3], // The 50th, 90th and 99th percentile.
    /// `None` if LoadGen found the run valid.
    pub invalid_reason: Option<String>,
    pub tokens: Option<Tokens>,
    pub power_log: PowerLog,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum MlperfScenario {
    SingleStream,
    MultiStream,
    /// The scenario that MLPerf called MultiStream before v2.0.
    PeriodicMultiStream,
    Server,
    Offline,
}

/// The rate at which a language model produced tokens.
pub struct Tokens {
    pub per_second: Option<f64>,
    /// LoadGen assumed a fixed number of tokens for each sample, as it does for GPT-J.
    pub is_assumed: bool,
    /// MLPerf publishes this rate as the result. It does so in Offline and Server.
    pub is_mlperf_score: bool,
}

/// The rows of a power analyzer's log that lie strictly inside the timed phase.
pub struct PowerLog {
    /// The rows above 0 W, as seconds into the timed phase and watts, sorted by time. Never empty.
    pub valid_rows: Vec<(f64, f64)>,
    /// The rows of 0 W or less. An analyzer writes such a row when it has no reading.
    pub empty_rows: Vec<(f64, f64)>,
    /// The median time between two rows.
    pub period_s: f64,
    /// The rows belong to a ranging run, in which the analyzer finds its measuring range.
    pub is_ranging: bool,
}

/// One run of a *runner*: EEMBC's EnergyRunner or MLPerf Tiny's tool. Both test microcontrollers.
pub struct RunnerRun {
    /// There is at least one. MLPerf Tiny calls each a trial.
    pub windows: Vec<TimedSeries>,
    /// The median energy of an inference, if the runner printed it.
    pub printed_microjoules: Option<f64>,
}

/// A timed series of inferences. The device signals its start and its end on an output pin.
pub struct TimedSeries {
    pub seconds: f64,
    /// The energy of each reading in the series, or only their total if the file has no readings.
    pub energies: Vec<f64>,
    /// 1 if `energies` are in joules, and 1e6 if they are in microjoules.
    pub units_per_joule: f64,
    /// `None` if the device processed a continuous audio stream. Those inferences are not counted.
    pub inferences: Option<u64>,
}

/// The words before the median energy in a runner's printout (its text output).
pub const MEDIAN_LABEL: &str = "Median energy cost is";

impl MlperfScenario {
    pub fn is_multi_stream(self) -> bool {
        matches!(self, Self::MultiStream | Self::PeriodicMultiStream)
    }
}

impl ImportedRun {
    pub(super) fn of_timed_series(
        target: &str,
        windows: Vec<TimedSeries>,
        power: ImportedPower,
        printout: &str,
    ) -> Self {
        let is_stream = windows.iter().any(|window| window.inferences.is_none());
        let scenario = if is_stream { "Streaming" } else { "SingleStream" };
        let printed_microjoules = printout
            .rsplit_once(MEDIAN_LABEL)
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        Self {
            target: target.into(),
            simulated: false,
            params: Params::from_iter([("scenario".into(), scenario.into())]),
            scope: Scope::Device,
            power,
            measurements: Measurements::Runner(RunnerRun { windows, printed_microjoules }),
        }
    }
}
