//! The figures of a performance test, worked out once for both logs.

use std::time::Duration;

use crate::digest::{Digest, Sorted};
use crate::early_stopping::queries_needed;
use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::time::seconds;
use crate::verdict::{Shortfall, Verdict, judge_digest};

/// SingleStream also gets an estimate here, from which MLPerf infers a MultiStream result.
pub(super) const MULTI_STREAM_PERCENTILE: f64 = 0.99;

pub(super) struct Outcome {
    pub scenario: Scenario,
    pub verdict: Verdict,
    /// Latencies in nanoseconds.
    pub queries: Sorted,
    pub samples: Sorted,
    /// The ticks that each query of PeriodicMultiStream took up.
    pub intervals: Sorted,
    /// Queries a second, from the first's scheduled time to the last's.
    pub issue_rate: f64,
    failed: bool,
}

/// The rules of validity, and whether each is met.
pub(super) struct Rules {
    /// `None` in a scenario that has no deadline.
    pub constraints: Option<bool>,
    pub duration: bool,
    pub count: bool,
    pub early_stopping: bool,
}

impl Outcome {
    pub fn new(settings: &Settings, digest: Digest, samples: Sorted, failed: bool) -> Self {
        Self {
            scenario: settings.scenario,
            verdict: judge_digest(settings, &digest),
            issue_rate: (digest.count() - 1) as f64 / seconds(digest.last.scheduled),
            queries: digest.latencies,
            samples,
            intervals: digest.intervals,
            failed,
        }
    }

    pub fn validity(&self) -> &'static str {
        if self.is_valid() { "VALID" } else { "INVALID" }
    }

    pub fn is_valid(&self) -> bool {
        self.verdict.shortfalls.is_empty() && !self.failed
    }

    pub fn score(&self) -> f64 {
        self.verdict.score.unwrap_or(f64::NAN)
    }

    /// The rate if no time passed between one query and the next.
    pub fn back_to_back_rate(&self) -> f64 {
        1.0 / seconds(Duration::from_nanos(self.samples.mean()))
    }

    pub fn rules(&self) -> Rules {
        let constraints = self.scenario.deadline().map(|_| true);
        let mut rules = Rules { constraints, duration: true, count: true, early_stopping: true };
        for shortfall in &self.verdict.shortfalls {
            match shortfall {
                Shortfall::TooShort { .. } => rules.duration = false,
                Shortfall::TooFewQueries { .. } => rules.count = false,
                Shortfall::EarlyStopping { .. } => rules.early_stopping = false,
                Shortfall::TooSlow { .. } | Shortfall::Skipped { .. } => {
                    rules.constraints = Some(false)
                }
            }
        }
        rules
    }

    /// Early stopping has a block of its own, and is not among them.
    pub fn recommendations(&self) -> Vec<String> {
        let explain = |shortfall: &Shortfall| match *shortfall {
            Shortfall::TooShort { seen, needed } => Some(format!(
                "The run lasted {} ms, and needs {} ms.",
                seen.as_millis(),
                needed.as_millis()
            )),
            Shortfall::TooFewQueries { seen, needed } => {
                Some(format!("The run had {seen} queries, and needs {needed}."))
            }
            Shortfall::TooSlow { seen, needed } => Some(format!(
                "The latency was {} ns, and may be {} ns.",
                seen.as_nanos(),
                needed.as_nanos()
            )),
            Shortfall::Skipped { seen, allowed } => {
                Some(format!("{seen} queries caused a skipped interval, and {allowed} may."))
            }
            Shortfall::EarlyStopping { .. } => None,
        };
        let failed = self.failed.then(|| "Some samples failed.".into());
        self.verdict.shortfalls.iter().filter_map(explain).chain(failed).collect()
    }

    /// The early-stopping estimate of a percentile of latency, and how many queries lie beyond it.
    pub fn estimate(&self, share: f64) -> Option<(u64, u64)> {
        self.queries.estimate(share).filter(|_| self.rules().early_stopping)
    }

    /// The lines of the block on early stopping. None in a scenario that has no such test.
    pub fn early_stopping(&self) -> Vec<String> {
        let (count, share) = (self.queries.count(), self.scenario.percentile());
        let estimated = |share: f64, latency| {
            format!(" * Early stopping {:.1}th percentile estimate: {latency}", share * 100.0)
        };
        let least = self.scenario.queries_for_early_stopping();
        match (self.scenario, self.estimate(share)) {
            (Scenario::Offline { .. } | Scenario::PeriodicMultiStream { .. }, _) => Vec::new(),
            (Scenario::Server { .. }, _) => {
                match queries_needed(share, self.verdict.late).saturating_sub(count) {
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
            (_, None) => vec![
                format!(" * Only processed {count} queries."),
                format!(" * Need to process at least {least} queries for early stopping."),
            ],
            (scenario, Some((latency, discarded))) => {
                let mut lines = vec![
                    format!(" * Processed at least {least} queries ({count})."),
                    format!(" * Would discard {discarded} highest latency queries."),
                    estimated(share, latency),
                ];
                match (scenario, self.estimate(MULTI_STREAM_PERCENTILE)) {
                    (Scenario::MultiStream { .. }, _) => {}
                    (_, Some((latency, _))) => {
                        lines.push(estimated(MULTI_STREAM_PERCENTILE, latency))
                    }
                    (_, None) => lines.extend([
                        " * Not enough queries processed for 99.0th percentile".into(),
                        " early stopping estimate (would need to process at".into(),
                        format!(
                            " least {} total queries).",
                            queries_needed(MULTI_STREAM_PERCENTILE, 1)
                        ),
                    ]),
                }
                lines
            }
        }
    }
}
