use std::time::Duration;

use crate::early_stopping::{allowed_over, queries_needed};
use crate::settings::{Scenario, Settings};

/// LoadGen's judgement of a performance run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The scenario's official figure: the early-stopping latency in nanoseconds for the two
    /// stream scenarios, samples per second for Server and Offline. `None` with too few queries.
    pub score: Option<f64>,
    /// Every reason for which the run is INVALID. Empty if it is VALID.
    pub shortfalls: Vec<Shortfall>,
}

/// A rule of validity that a run broke.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each holds the value seen and the value needed")]
pub enum Shortfall {
    /// It ended before the minimum duration.
    TooShort { seen: Duration, needed: Duration },
    /// It had fewer queries than the minimum count; in Offline, samples.
    TooFewQueries { seen: u64, needed: u64 },
    /// Server's percentile of latency is over the bound.
    TooSlow { seen: Duration, needed: Duration },
    /// It had too few queries to vouch for the percentile.
    EarlyStopping { seen: u64, needed: u64 },
}

/// What became of one query, in time from the start of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// As the issuer gave it.
    pub scheduled: Duration,
    /// When its last sample was answered.
    pub completed: Duration,
    /// How many samples it had.
    pub samples: usize,
}

impl Timing {
    /// The timing of a query of `samples` samples.
    pub fn new(scheduled: Duration, completed: Duration, samples: usize) -> Self {
        Self { scheduled, completed, samples }
    }

    /// From the scheduled time to completion.
    pub fn latency(&self) -> Duration {
        self.completed.saturating_sub(self.scheduled)
    }
}

/// The value at `share` (0 to 1) of the way through `sorted`, as LoadGen picks it: with no
/// interpolation. `None` if there are no values.
pub fn percentile<T: Copy>(sorted: &[T], share: f64) -> Option<T> {
    sorted.get((sorted.len() as f64 * share) as usize).or(sorted.last()).copied()
}

/// Judges a performance run from its queries, in the order in which they were issued.
pub fn judge(settings: &Settings, queries: &[Timing]) -> Verdict {
    let Some(last) = queries.last() else {
        let none = Shortfall::TooFewQueries { seen: 0, needed: settings.min_query_count };
        return Verdict { score: None, shortfalls: vec![none] };
    };
    let mut latencies: Vec<Duration> = queries.iter().map(Timing::latency).collect();
    latencies.sort_unstable();
    let count = queries.len() as u64;

    let mut shortfalls = Vec::new();
    let (lasted, counted) = match settings.scenario {
        Scenario::Offline { .. } => (last.latency(), last.samples as u64),
        _ => (last.scheduled, count),
    };
    if lasted < settings.min_duration {
        shortfalls.push(Shortfall::TooShort { seen: lasted, needed: settings.min_duration });
    }
    if counted < settings.min_query_count {
        let needed = settings.min_query_count;
        shortfalls.push(Shortfall::TooFewQueries { seen: counted, needed });
    }

    let score = match settings.scenario {
        Scenario::SingleStream { percentile } | Scenario::MultiStream { percentile, .. } => {
            let over = allowed_over(percentile, count);
            if over.is_none() {
                let needed = queries_needed(percentile, 1);
                shortfalls.push(Shortfall::EarlyStopping { seen: count, needed });
            }
            over.map(|over| latencies[(count - over) as usize].as_nanos() as f64)
        }
        Scenario::Server { latency_bound, percentile: share, .. } => {
            if let Some(seen) = percentile(&latencies, share).filter(|&at| at > latency_bound) {
                shortfalls.push(Shortfall::TooSlow { seen, needed: latency_bound });
            }
            let late = latencies.iter().filter(|&&latency| latency > latency_bound).count();
            let needed = queries_needed(share, late as u64);
            if count < needed {
                shortfalls.push(Shortfall::EarlyStopping { seen: count, needed });
            }
            // The original ends this span with the last query issued, not the last completed.
            Some((count - 1) as f64 / last.completed.as_secs_f64())
        }
        Scenario::Offline { .. } => Some(last.samples as f64 / last.latency().as_secs_f64()),
    };
    Verdict { score: score.filter(|score| score.is_finite()), shortfalls }
}
