use std::time::Duration;

use crate::digest::{Digest, nanos};
use crate::early_stopping::queries_needed;
use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::time::seconds;

/// LoadGen's judgement of a performance run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The scenario's official figure: the early-stopping latency in nanoseconds for
    /// SingleStream and MultiStream, samples per second for Server and Offline, and the number of
    /// streams for PeriodicMultiStream. `None` with too few queries.
    pub score: Option<f64>,
    /// Every reason for which the run is INVALID. Empty if it is VALID.
    pub shortfalls: Vec<Shortfall>,
    /// The queries that were over Server's bound, or that caused a tick to be skipped.
    pub late: u64,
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
    /// More queries caused a tick to be skipped than PeriodicMultiStream allows.
    Skipped { seen: u64, allowed: u64 },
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
    sorted.get(rank(sorted.len(), share)).or(sorted.last()).copied()
}

pub(crate) fn rank(count: usize, share: f64) -> usize {
    (count as f64 * share) as usize
}

/// Judges a performance run from its queries, in the order in which they were issued.
pub fn judge(settings: &Settings, queries: &[Timing]) -> Verdict {
    judge_streamed(settings, queries.iter().copied())
}

/// As [`judge`], for more queries than a list would hold. It keeps four bytes of each, or in
/// PeriodicMultiStream eight.
pub fn judge_streamed(settings: &Settings, queries: impl IntoIterator<Item = Timing>) -> Verdict {
    let Some(digest) = Digest::new(settings.scenario, queries) else {
        let none = Shortfall::TooFewQueries { seen: 0, needed: settings.min_query_count };
        return Verdict { score: None, shortfalls: vec![none], late: 0 };
    };
    judge_digest(settings, &digest)
}

pub(crate) fn judge_digest(settings: &Settings, digest: &Digest) -> Verdict {
    let (Digest { last, latencies, intervals }, count, scenario) =
        (digest, digest.count(), settings.scenario);
    let (mut shortfalls, mut late) = (unmet_minimums(settings, count, last), 0);

    let score = match scenario {
        Scenario::SingleStream { percentile, .. } | Scenario::MultiStream { percentile, .. } => {
            let estimate = latencies.estimate(percentile);
            if estimate.is_none() {
                let needed = scenario.queries_for_early_stopping();
                shortfalls.push(Shortfall::EarlyStopping { seen: count, needed });
            }
            estimate.map(|(latency, _)| latency as f64)
        }
        Scenario::Server { latency_bound, percentile: share, .. } => {
            let seen = Duration::from_nanos(latencies.at(share));
            if seen > latency_bound {
                shortfalls.push(Shortfall::TooSlow { seen, needed: latency_bound });
            }
            late = latencies.count_over(nanos(latency_bound));
            let needed = queries_needed(share, late);
            if count < needed {
                shortfalls.push(Shortfall::EarlyStopping { seen: count, needed });
            }
            // The original ends this span with the last query issued, not the last completed.
            Some((count - 1) as f64 / seconds(last.completed))
        }
        Scenario::Offline { .. } => Some(last.samples as f64 / seconds(last.latency())),
        Scenario::PeriodicMultiStream { samples_per_query, .. } => {
            late = intervals.count_over(1);
            let allowed = scenario.late_allowed(count);
            if late > allowed {
                shortfalls.push(Shortfall::Skipped { seen: late, allowed });
            }
            Some(samples_per_query as f64)
        }
    };
    Verdict { score: score.filter(|score| score.is_finite()), shortfalls, late }
}

fn unmet_minimums(settings: &Settings, count: u64, last: &Timing) -> Vec<Shortfall> {
    let Settings { min_duration, min_query_count, .. } = *settings;
    let (lasted, counted) = match settings.scenario {
        // The load set sizes such a query, and the minimum count does not apply.
        Scenario::Offline { .. } if settings.issue_unique => (last.latency(), u64::MAX),
        Scenario::Offline { .. } => (last.latency(), last.samples as u64),
        _ => (last.scheduled, count),
    };
    let short = Shortfall::TooShort { seen: lasted, needed: min_duration };
    let few = Shortfall::TooFewQueries { seen: counted, needed: min_query_count };
    let unmet = [(lasted < min_duration, short), (counted < min_query_count, few)];
    unmet.into_iter().filter_map(|(unmet, shortfall)| unmet.then_some(shortfall)).collect()
}
