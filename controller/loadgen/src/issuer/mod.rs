//! Issues the queries of one load set, and decides when to stop. A load set is the part of the
//! library (the data set) that is in memory at one time. Here a *run* is one load set's queries.

mod pacing;
mod picker;

use std::time::Duration;

use pacing::{Due, MAX_ARRIVALS_DRAWN, Pacing};
use picker::Picker;
pub use picker::Samples;
pub(crate) use picker::padded_length;
use serde::{Deserialize, Serialize};

use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::test_spec::{Mode, TestSpec};
use crate::time::from_seconds;

/// `pacing` times each query, and `picker` chooses its samples. Times count from the run's start.
#[derive(Clone, Debug)]
pub struct Issuer {
    settings: Settings,
    mode: Mode,
    picker: Picker,
    pacing: Pacing,
    /// Set only if each sample is issued just once: in accuracy mode, or with `issue_unique`.
    queries_to_cover_set: Option<u64>,
    min_queries: u64,
    first_ids: NextIds, // The ids of this load set's first query and first sample.
    issued: u64,        // The number of queries issued so far.
    outstanding: u64,   // The number of issued queries that have not completed.
    ended: bool,        // Whether the last query has been issued.
    cut_short: Option<CutShort>,
}

/// What the caller must do next.
#[derive(Clone, Debug)]
pub enum Action {
    /// Send this query, and poll again.
    Issue(Query),
    /// Poll again at this time, counted from the start of the load set's run.
    WakeAt(Duration),
    /// Poll again when a query has completed.
    AwaitCompletion,
    /// Every query has been issued and has completed.
    Done,
}

/// A request to run one or more samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Query {
    /// The query's sequence number in the whole test, from 0.
    pub id: u64,
    /// The sequence number of the query's first sample. The other samples have the next numbers.
    pub first_sample: u64,
    /// When the query was due, counted from the start of the load set's run. Latency starts then.
    pub scheduled: Duration,
    /// The indices of the query's samples in the library (the data set).
    pub samples: Samples,
}

/// The limit that ended a performance run before it reached its minimum duration and query count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CutShort {
    /// [`Settings::max_query_count`]
    MaxQueryCount,
    /// [`Settings::max_duration`]
    MaxDuration,
    /// More queries were unanswered than the Server scenario's `max_async_queries` allows.
    MaxAsyncQueries,
    /// [`Settings::issue_unique`]: every sample had been issued.
    IssueUnique,
}

/// The next sequence numbers for a query and a sample. They continue from one load set to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NextIds {
    pub query: u64,
    pub sample: u64,
}

impl NextIds {
    pub fn after(self, queries: u64, query_size: usize) -> Self {
        let samples = queries.saturating_mul(query_size as u64);
        Self { query: self.query + queries, sample: self.sample.saturating_add(samples) }
    }
}

impl Issuer {
    /// `set` has the library indices of the load set's samples.
    pub(crate) fn new(spec: &TestSpec, set: &[u32], first_ids: NextIds) -> Self {
        let settings = &spec.settings;
        let query_size = spec.query_size(set.len());
        let queries_to_cover_set = (spec.mode == Mode::Accuracy || settings.issue_unique)
            .then(|| set.len().div_ceil(query_size) as u64);
        // The setting `lengthen` can raise `least_queries()` above `required_queries()`, for early
        // stopping. The picker gets the lower count, so that the samples' order does not change.
        let required_queries = queries_to_cover_set.unwrap_or(settings.required_queries());
        Self {
            settings: settings.clone(),
            mode: spec.mode,
            picker: Picker::new(spec, set, required_queries),
            pacing: Pacing::new(settings),
            queries_to_cover_set,
            min_queries: settings.least_queries(),
            first_ids,
            issued: 0,
            outstanding: 0,
            ended: false,
            cut_short: None,
        }
    }

    /// The library indices of the samples to load before the first query. No index is repeated.
    pub fn load_set(&self) -> &[u32] {
        &self.picker.set
    }

    /// The minimum number of samples that will be issued, unless the run is cut short. In accuracy
    /// mode and in Offline the number is exact.
    pub fn least_samples(&self) -> u64 {
        let queries = self.queries_to_cover_set.unwrap_or(self.min_queries);
        queries.saturating_mul(self.picker.query_size as u64)
    }

    /// How many queries MLPerf's LoadGen would generate before the run starts. Server issues no
    /// more than that. Above 30 million queries, Server's number is an upper estimate.
    pub fn planned_queries(&self) -> u64 {
        if let Some(queries) = self.queries_to_cover_set {
            return queries;
        }
        let duration = self.settings.min_issuing_time();
        // The 1 is the first query that is due at or after the end, which is issued too.
        let by_time = 1 + match Pacing::new(&self.settings) {
            Pacing::Poisson(arrivals) => arrivals.max_count_before(duration),
            // Twice what should be needed, in case the system is faster than expected.
            Pacing::BackToBack => (2 * duration.as_nanos()).div_ceil(self.nominal_gap_ns()) as u64,
            _ => duration.as_nanos().div_ceil(self.nominal_gap_ns()) as u64,
        };
        by_time.max(self.min_queries).next_multiple_of(self.round_length())
    }

    /// Says what to do at `now`, which counts from the start of the run.
    pub fn poll(&mut self, now: Duration) -> Action {
        if self.ended {
            return if self.outstanding == 0 { Action::Done } else { Action::AwaitCompletion };
        }
        let scheduled = match self.pacing.poll(now, self.outstanding) {
            Due::Now(scheduled) => scheduled,
            Due::At(time) => return Action::WakeAt(time),
            Due::AfterCompletion => return Action::AwaitCompletion,
        };
        let ids = self.first_ids.after(self.issued, self.picker.query_size);
        self.issued += 1;
        self.outstanding += 1;
        self.end_if_last(scheduled, now);
        let samples = self.picker.pick();
        Action::Issue(Query { id: ids.query, first_sample: ids.sample, scheduled, samples })
    }

    /// Tells the issuer that every sample of one query has been answered.
    ///
    /// # Panics
    /// If no query is outstanding.
    pub fn complete(&mut self) {
        self.outstanding = self.outstanding.checked_sub(1).expect("a query is outstanding");
    }

    /// The limit that ended the run early, or `None` if no limit has.
    pub fn cut_short(&self) -> Option<CutShort> {
        self.cut_short
    }

    pub(crate) fn query_size(&self) -> usize {
        self.picker.query_size
    }

    /// When the query with this index is due in LoadGen's precomputed schedule. Server's random
    /// times are exact up to the larger of `issued` and `MAX_ARRIVALS_DRAWN`, and then estimated.
    pub(crate) fn due_time_of_query_ns(&self, query: u64, issued: u64) -> u128 {
        let gap_ns = self.nominal_gap_ns();
        let Pacing::Poisson(mut arrivals) = Pacing::new(&self.settings) else {
            return gap_ns * u128::from(query);
        };
        let generated = query.min(issued.max(MAX_ARRIVALS_DRAWN));
        let last_generated = arrivals.nth(generated as usize).unwrap_or_default();
        last_generated.as_nanos() + gap_ns * u128::from(query - generated)
    }

    /// Sets `ended` and `cut_short` if the query that was just issued is the last.
    fn end_if_last(&mut self, scheduled: Duration, now: Duration) {
        let all_issued_once = self.queries_to_cover_set.is_some_and(|count| self.issued >= count);
        if self.mode == Mode::Accuracy {
            self.ended = all_issued_once;
            return;
        }
        let minimums_met =
            self.issued >= self.min_queries && scheduled >= self.settings.min_issuing_time();
        if matches!(self.settings.scenario, Scenario::Server { .. }) {
            let is_complete = match self.queries_to_cover_set {
                Some(_) => all_issued_once,
                None => minimums_met && self.issued.is_multiple_of(self.round_length()),
            };
            // As in LoadGen, a reached limit is reported even if this query completes the run.
            self.cut_short = self.limit_reached(now);
            self.ended = is_complete || self.cut_short.is_some();
        } else if minimums_met {
            self.ended = true;
        } else {
            let out_of_samples = all_issued_once.then_some(CutShort::IssueUnique);
            self.cut_short = self.limit_reached(now).or(out_of_samples);
            self.ended = self.cut_short.is_some();
        }
    }

    /// A limit of zero means no limit.
    fn limit_reached(&self, now: Duration) -> Option<CutShort> {
        let Settings { scenario, max_query_count, max_duration, .. } = self.settings;
        if let Scenario::Server { max_async_queries, .. } = scenario
            && max_async_queries > 0
            && self.outstanding > max_async_queries
        {
            Some(CutShort::MaxAsyncQueries)
        } else if max_query_count > 0 && self.issued >= max_query_count {
            Some(CutShort::MaxQueryCount)
        } else if !max_duration.is_zero() && now > max_duration {
            Some(CutShort::MaxDuration)
        } else {
            None
        }
    }

    /// The setting `equal_issue` issues samples in rounds, each a shuffle of the whole load set.
    /// Returns the queries per round: the set's size, plus the `query_size - 1` entries with which
    /// LoadGen pads the set in multi-stream scenarios. Returns 1 in Offline or without the setting.
    fn round_length(&self) -> u64 {
        let in_rounds = self.settings.equal_issue && !self.settings.scenario.is_offline();
        if in_rounds { padded_length(&self.settings, self.picker.set.len()) as u64 } else { 1 }
    }

    /// The time between two queries at the requested or expected rate.
    fn nominal_gap_ns(&self) -> u128 {
        from_seconds(1.0 / self.settings.scenario.target_rate()).as_nanos().max(1)
    }
}
