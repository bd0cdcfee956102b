//! The results of a performance test, computed once for LoadGen's summary and its detail log.

use std::time::Duration;

use crate::early_stopping::queries_needed;
use crate::percentiles::{EarlyStoppingEstimate, SortedValues};
use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::time::{nanos, seconds};
use crate::timing::{RunTimings, Timing};
use crate::verdict::{Shortfall, Verdict, judge_timings};

/// MLPerf can use this percentile of a SingleStream run's latency to derive a MultiStream result.
pub(super) const MULTI_STREAM_PERCENTILE: f64 = 0.99;

pub(super) struct Outcome {
    pub scenario: Scenario,
    pub verdict: Verdict,
    pub queries: RunTimings,
    pub sample_latencies_ns: SortedValues,
    failed_samples: u64,
}

/// Whether the run met each of LoadGen's rules of validity.
pub(super) struct RulesMet {
    /// Whether enough queries finished by their deadline: Server's latency bound, or the next tick
    /// of PeriodicMultiStream (a late query skips that interval). `None` in other scenarios.
    pub deadline: Option<bool>,
    pub min_duration: bool,
    pub min_queries: bool,
    pub early_stopping: bool,
}

impl Outcome {
    /// Returns `None` if there are no queries.
    pub fn new(
        settings: &Settings,
        queries: impl IntoIterator<Item = Timing>,
        sample_latencies: impl IntoIterator<Item = Duration>,
        failed_samples: u64,
    ) -> Option<Self> {
        let queries = RunTimings::new(settings.scenario, queries)?;
        Some(Self {
            scenario: settings.scenario,
            sample_latencies_ns: sample_latencies.into_iter().map(nanos).collect(),
            verdict: judge_timings(settings, &queries),
            queries,
            failed_samples,
        })
    }

    pub fn validity(&self) -> &'static str {
        if self.is_valid() { "VALID" } else { "INVALID" }
    }

    pub fn is_valid(&self) -> bool {
        self.verdict.shortfalls.is_empty() && self.failed_samples == 0
    }

    /// The official result (a latency, a rate, or the samples per query), or NaN if there is none.
    pub fn score(&self) -> f64 {
        self.verdict.score.unwrap_or(f64::NAN)
    }

    /// Queries per second, from the start of the test to the scheduled time of the last query.
    pub fn issue_rate(&self) -> f64 {
        (self.queries.query_count() - 1) as f64 / seconds(self.queries.last.scheduled)
    }

    /// Queries per second if each query started at the moment when the previous one ended.
    pub fn back_to_back_rate(&self) -> f64 {
        1.0 / seconds(Duration::from_nanos(self.sample_latencies_ns.mean()))
    }

    pub fn rules_met(&self) -> RulesMet {
        let deadline = self.scenario.deadline().map(|_| true);
        let mut met =
            RulesMet { deadline, min_duration: true, min_queries: true, early_stopping: true };
        for shortfall in &self.verdict.shortfalls {
            match shortfall {
                Shortfall::TooShort { .. } => met.min_duration = false,
                Shortfall::TooFewQueries { .. } => met.min_queries = false,
                Shortfall::EarlyStopping { .. } => met.early_stopping = false,
                Shortfall::TooSlow { .. } | Shortfall::Skipped { .. } => met.deadline = Some(false),
            }
        }
        met
    }

    /// The reasons why the run is invalid, except early stopping, which has its own lines.
    pub fn invalid_reasons(&self) -> Vec<String> {
        let mut reasons: Vec<String> = self.verdict.shortfalls.iter().filter_map(explain).collect();
        if self.failed_samples > 0 {
            reasons.push("Some samples failed.".into());
        }
        reasons
    }

    /// Estimates the quantile `share` (0 to 1) of query latency. `None` with too few queries.
    pub fn estimate(&self, share: f64) -> Option<EarlyStoppingEstimate> {
        let estimate = self.queries.latencies_ns.early_stopping_estimate(share);
        estimate.filter(|_| self.rules_met().early_stopping)
    }

    /// The logs' lines about early stopping. They are empty if the scenario has no such test.
    pub fn early_stopping_lines(&self) -> Vec<String> {
        match self.scenario {
            Scenario::SingleStream { .. } | Scenario::MultiStream { .. } => self.estimate_lines(),
            Scenario::Server { .. } => self.server_lines(),
            Scenario::Offline { .. } | Scenario::PeriodicMultiStream { .. } => Vec::new(),
        }
    }

    fn server_lines(&self) -> Vec<String> {
        let count = self.queries.query_count();
        let late_count = self.verdict.late; // The queries that exceeded the latency bound.
        match queries_needed(self.scenario.percentile(), late_count).saturating_sub(count) {
            0 => vec![" * Run successful.".into()],
            more => vec![
                " * Run unsuccessful.".into(),
                format!(" * Processed {count} queries."),
                format!(" * Would need to run at least {more} more queries,"),
                " with the run being successful if every additional".into(),
                " query were under latency.".into(),
            ],
        }
    }

    fn estimate_lines(&self) -> Vec<String> {
        let count = self.queries.query_count();
        let needed = self.scenario.queries_for_early_stopping();
        let Some(estimate) = self.estimate(self.scenario.percentile()) else {
            return vec![
                format!(" * Only processed {count} queries."),
                format!(" * Need to process at least {needed} queries for early stopping."),
            ];
        };
        // The words are LoadGen's. The estimate does leave out the `discarded` queries.
        let mut lines = vec![
            format!(" * Processed at least {needed} queries ({count})."),
            format!(" * Would discard {} highest latency queries.", estimate.discarded),
            estimate_line(self.scenario.percentile(), estimate.value),
        ];
        if let Scenario::SingleStream { .. } = self.scenario {
            let needed = queries_needed(MULTI_STREAM_PERCENTILE, /* slower queries */ 1);
            match self.estimate(MULTI_STREAM_PERCENTILE) {
                Some(multi) => lines.push(estimate_line(MULTI_STREAM_PERCENTILE, multi.value)),
                None => lines.extend([
                    " * Not enough queries processed for 99.0th percentile".into(),
                    " early stopping estimate (would need to process at".into(),
                    format!(" least {needed} total queries)."),
                ]),
            }
        }
        lines
    }
}

fn estimate_line(share: f64, latency_ns: u64) -> String {
    format!(" * Early stopping {:.1}th percentile estimate: {latency_ns}", share * 100.0)
}

fn explain(shortfall: &Shortfall) -> Option<String> {
    Some(match *shortfall {
        Shortfall::TooShort { seen, needed } => {
            format!("The run lasted {} ms, and needs {} ms.", seen.as_millis(), needed.as_millis())
        }
        Shortfall::TooFewQueries { seen, needed } => {
            format!("The run had {seen} queries, and needs {needed}.")
        }
        Shortfall::TooSlow { seen, needed } => {
            format!("The latency was {} ns (limit: {} ns).", seen.as_nanos(), needed.as_nanos())
        }
        Shortfall::Skipped { seen, allowed } => {
            format!("{seen} queries caused a skipped interval, but the limit is {allowed}.")
        }
        Shortfall::EarlyStopping { .. } => return None,
    })
}
