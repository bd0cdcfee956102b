//! The times of one query, and `RunTimings`: what the verdict and the logs need from all queries.

use std::time::Duration;

use crate::percentiles::SortedValues;
use crate::scenario::Scenario;
use crate::time::{nanos, seconds};

/// The times of one query, counted from the moment at which the issuing of queries began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// When the query was due to be issued. Its latency starts then, even if it was issued later.
    pub scheduled: Duration,
    /// When the query's last sample was answered.
    pub completed: Duration,
    /// The number of samples in the query.
    pub samples: usize,
}

impl Timing {
    /// The timing of a query of `samples` samples.
    pub fn new(scheduled: Duration, completed: Duration, samples: usize) -> Self {
        Self { scheduled, completed, samples }
    }

    /// The time from `scheduled` to `completed`.
    pub fn latency(&self) -> Duration {
        self.completed.saturating_sub(self.scheduled)
    }
}

pub(crate) struct RunTimings {
    /// The query that was issued last.
    pub last: Timing,
    pub latencies_ns: SortedValues,
    /// For each query, 1 plus the ticks that were skipped while it ran. Empty except in
    /// PeriodicMultiStream, where queries start only at ticks (`target_rate` ticks per second).
    pub ticks_per_query: SortedValues,
}

impl RunTimings {
    /// Returns `None` if there are no queries.
    pub fn new(scenario: Scenario, queries: impl IntoIterator<Item = Timing>) -> Option<Self> {
        let is_periodic = matches!(scenario, Scenario::PeriodicMultiStream { .. });
        let mut latencies = SortedValues::default();
        let mut ticks = SortedValues::default();
        let mut last: Option<Timing> = None;
        for query in queries {
            latencies.push_unsorted(nanos(query.latency()));
            if is_periodic && let Some(previous) = last {
                let gap = query.scheduled.saturating_sub(previous.scheduled);
                ticks.push_unsorted((seconds(gap) * scenario.target_rate()).round() as u64);
            }
            last = Some(query);
        }
        let last = last?;
        if is_periodic {
            ticks.push_unsorted((seconds(last.latency()) * scenario.target_rate()).ceil() as u64);
        }
        Some(Self { last, latencies_ns: latencies.sorted(), ticks_per_query: ticks.sorted() })
    }

    pub fn query_count(&self) -> u64 {
        self.latencies_ns.count()
    }
}
