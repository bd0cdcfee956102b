//! Scores a performance run, and decides whether it is valid, by the rules of MLPerf's LoadGen.
//!
//! SingleStream, MultiStream, Server, Offline and PeriodicMultiStream are the scenarios. The last
//! sends a query at each tick of a fixed rate, but skips the tick if a query is still running.

use std::time::Duration;

use crate::early_stopping::queries_needed;
use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::time::{nanos, seconds};
use crate::timing::{RunTimings, Timing};

/// LoadGen's judgement of a performance run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The official result. SingleStream and MultiStream: the latency percentile in nanoseconds, as
    /// early stopping estimates it. Server and Offline: samples per second. PeriodicMultiStream:
    /// the samples per query. `None` if there were too few queries.
    pub score: Option<f64>,
    /// Every reason for which the run is INVALID. Empty if it is VALID.
    pub shortfalls: Vec<Shortfall>,
    /// The number of queries that exceeded Server's latency bound, or caused a skipped tick.
    pub late: u64,
}

/// A rule of validity that a run broke.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each holds the run's value and the limit")]
pub enum Shortfall {
    /// The run ended before the minimum duration.
    TooShort { seen: Duration, needed: Duration },
    /// The run had fewer queries than the minimum. In Offline the numbers count samples.
    TooFewQueries { seen: u64, needed: u64 },
    /// In the Server scenario, the latency percentile (`seen`) exceeds its upper bound (`needed`).
    TooSlow { seen: Duration, needed: Duration },
    /// The run had too few queries to confirm the percentile.
    EarlyStopping { seen: u64, needed: u64 },
    /// More queries caused a tick to be skipped than PeriodicMultiStream allows.
    Skipped { seen: u64, allowed: u64 },
}

/// Judges a performance run from its queries, in the order in which they were issued.
pub fn judge(settings: &Settings, queries: &[Timing]) -> Verdict {
    judge_streamed(settings, queries.iter().copied())
}

/// Like [`judge`], but needs only four bytes of memory per query (eight in PeriodicMultiStream).
pub fn judge_streamed(settings: &Settings, queries: impl IntoIterator<Item = Timing>) -> Verdict {
    let Some(timings) = RunTimings::new(settings.scenario, queries) else {
        let no_queries = Shortfall::TooFewQueries { seen: 0, needed: settings.min_query_count };
        return Verdict { score: None, shortfalls: vec![no_queries], late: 0 };
    };
    judge_timings(settings, &timings)
}

pub(crate) fn judge_timings(settings: &Settings, timings: &RunTimings) -> Verdict {
    let RunTimings { last: last_query, latencies_ns, ticks_per_query } = timings;
    let count = timings.query_count();
    let scenario = settings.scenario;
    let mut shortfalls = unmet_minimums(settings, count, last_query);
    let mut late = 0;

    let score = match scenario {
        Scenario::SingleStream { percentile, .. } | Scenario::MultiStream { percentile, .. } => {
            let estimate = latencies_ns.early_stopping_estimate(percentile);
            if estimate.is_none() {
                let needed = scenario.queries_for_early_stopping();
                shortfalls.push(Shortfall::EarlyStopping { seen: count, needed });
            }
            estimate.map(|estimate| estimate.value as f64)
        }
        Scenario::Server { latency_bound, percentile, .. } => {
            let seen = Duration::from_nanos(latencies_ns.percentile(percentile));
            if seen > latency_bound {
                shortfalls.push(Shortfall::TooSlow { seen, needed: latency_bound });
            }
            late = latencies_ns.count_above(nanos(latency_bound));
            let needed = queries_needed(percentile, late);
            if count < needed {
                shortfalls.push(Shortfall::EarlyStopping { seen: count, needed });
            }
            // LoadGen divides one less than the number of queries by the last query's end time.
            Some((count - 1) as f64 / seconds(last_query.completed))
        }
        Scenario::Offline { .. } => Some(last_query.samples as f64 / seconds(last_query.latency())),
        Scenario::PeriodicMultiStream { samples_per_query, .. } => {
            late = ticks_per_query.count_above(1); // A query that is in time takes one tick.
            let allowed = scenario.late_allowed(count);
            if late > allowed {
                shortfalls.push(Shortfall::Skipped { seen: late, allowed });
            }
            Some(samples_per_query as f64)
        }
    };
    Verdict { score: score.filter(|score| score.is_finite()), shortfalls, late }
}

fn unmet_minimums(settings: &Settings, query_count: u64, last: &Timing) -> Vec<Shortfall> {
    let is_offline = settings.scenario.is_offline();
    let mut shortfalls = Vec::new();
    // Except in Offline, the duration ends when the last query was due, not when it was answered.
    let duration = if is_offline { last.latency() } else { last.scheduled };
    if duration < settings.min_duration {
        shortfalls.push(Shortfall::TooShort { seen: duration, needed: settings.min_duration });
    }
    let count = if is_offline { last.samples as u64 } else { query_count };
    // With `issue_unique`, Offline's query has each loaded sample once, whatever the minimum is.
    let has_min_count = !(is_offline && settings.issue_unique);
    if has_min_count && count < settings.min_query_count {
        shortfalls.push(Shortfall::TooFewQueries { seen: count, needed: settings.min_query_count });
    }
    shortfalls
}
