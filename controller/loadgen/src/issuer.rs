//! The queries of one load set, from the first to the last.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pacing::{MAX_DRAWN_AHEAD, Pacing};
use crate::picker::{Picker, Samples, padded_length};
use crate::plan::Mode;
use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::time::from_seconds;

/// Issues the queries of one load set. All times count from the start of its run.
#[derive(Clone, Debug)]
pub struct Issuer {
    settings: Settings,
    mode: Mode,
    picker: Picker,
    pacing: Pacing,
    least_queries: u64,
    first: NextIds,
    issued: u64,
    outstanding: u64,
    ended: bool,
    cut_short: Option<CutShort>,
}

/// What the caller must do next.
#[derive(Clone, Debug)]
pub enum Action {
    /// Send this query, and poll again.
    Issue(Query),
    /// Poll again at this time.
    WakeAt(Duration),
    /// Poll again when a query has completed.
    AwaitCompletion,
    /// Every query has been issued and has completed.
    Done,
}

/// Samples that are handed over together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Query {
    /// Counts the queries of the whole test, from 0.
    pub id: u64,
    /// The sequence number of its first sample; the others follow on.
    pub first_sample: u64,
    /// Latency counts from here.
    pub scheduled: Duration,
    /// The indices of its samples in the library.
    pub samples: Samples,
}

/// The setting that ended a performance run, where its minimums did not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CutShort {
    /// [`Settings::max_query_count`]
    MaxQueryCount,
    /// [`Settings::max_duration`]
    MaxDuration,
    /// Server's `max_async_queries`
    MaxAsyncQueries,
    /// [`Settings::issue_unique`]: every sample had been issued.
    IssueUnique,
}

/// Sequence numbers run on from one load set to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NextIds {
    pub query: u64,
    pub sample: u64,
}

impl NextIds {
    pub fn after(self, queries: u64, per_query: usize) -> Self {
        let samples = queries.saturating_mul(per_query as u64);
        Self { query: self.query + queries, sample: self.sample.saturating_add(samples) }
    }
}

impl Issuer {
    pub(crate) fn new(
        settings: &Settings,
        mode: Mode,
        set: &[u32],
        per_query: usize,
        first: NextIds,
    ) -> Self {
        let listed = once_through(settings, mode, set.len(), per_query);
        // Lengthening must not reach the picker: the order of the samples would change.
        let required = listed.unwrap_or(settings.required_queries());
        Self {
            picker: Picker::new(settings, mode, set, per_query, required),
            least_queries: settings.least_queries(),
            pacing: Pacing::new(settings),
            settings: settings.clone(),
            mode,
            first,
            issued: 0,
            outstanding: 0,
            ended: false,
            cut_short: None,
        }
    }

    /// The samples to load before the first query, each once.
    pub fn load_set(&self) -> &[u32] {
        &self.picker.set
    }

    /// The fewest samples that it will issue, unless it is cut short. In accuracy mode and in
    /// Offline, the exact number.
    pub fn least_samples(&self) -> u64 {
        let queries = self.once_through().unwrap_or(self.least_queries);
        queries.saturating_mul(self.picker.per_query as u64)
    }

    /// How many queries the original would make in advance: in Server, all that will be issued.
    /// Beyond some 30 million of those it is an upper estimate.
    pub fn planned_queries(&self) -> u64 {
        if let Some(listed) = self.once_through() {
            return listed;
        }
        let duration = self.settings.target_duration();
        // The first query at or after the end is included.
        let by_time = 1 + match Pacing::new(&self.settings) {
            Pacing::Poisson(arrivals) => arrivals.most_before(duration),
            // Twice what should be needed, in case the target is faster than expected.
            Pacing::BackToBack => (2 * duration.as_nanos()).div_ceil(self.gap().as_nanos()) as u64,
            _ => duration.as_nanos().div_ceil(self.gap().as_nanos()) as u64,
        };
        by_time.max(self.least_queries).next_multiple_of(self.round())
    }

    /// Says what to do at the time `now`.
    pub fn poll(&mut self, now: Duration) -> Action {
        if self.ended {
            return if self.outstanding == 0 { Action::Done } else { Action::AwaitCompletion };
        }
        let scheduled = match self.pacing.take_due(now, self.outstanding == 0) {
            Ok(scheduled) => scheduled,
            Err(wait) => return wait,
        };
        let ids = self.first.after(self.issued, self.picker.per_query);
        self.issued += 1;
        self.outstanding += 1;
        self.end_if_last(scheduled, now);
        let samples = self.picker.pick();
        Action::Issue(Query { id: ids.query, first_sample: ids.sample, scheduled, samples })
    }

    /// Notes that every sample of one query has been answered.
    ///
    /// # Panics
    /// If no query is outstanding.
    pub fn complete(&mut self) {
        self.outstanding = self.outstanding.checked_sub(1).expect("a query is outstanding");
    }

    /// What has ended the run early, if anything has.
    pub fn cut_short(&self) -> Option<CutShort> {
        self.cut_short
    }

    pub(crate) fn per_query(&self) -> usize {
        self.picker.per_query
    }

    /// The time at which the original's schedule has the query with this number. It is exact for
    /// as many as were `issued`.
    pub(crate) fn nominal_time(&self, query: u64, issued: u64) -> u128 {
        let (drawn, time) = match Pacing::new(&self.settings) {
            Pacing::Poisson(mut arrivals) => {
                let drawn = query.min(issued.max(MAX_DRAWN_AHEAD));
                (drawn, arrivals.nth(drawn as usize).unwrap_or_default())
            }
            _ => (0, Duration::ZERO),
        };
        time.as_nanos() + self.gap().as_nanos() * u128::from(query - drawn)
    }

    fn end_if_last(&mut self, scheduled: Duration, now: Duration) {
        let Settings { scenario, max_query_count, max_duration, .. } = self.settings;
        let listed = self.once_through().map(|count| self.issued >= count);
        if self.mode == Mode::Accuracy {
            self.ended = listed == Some(true);
            return;
        }
        let met = self.issued >= self.least_queries && scheduled >= self.settings.target_duration();
        let limit = if (1..=self.issued).contains(&max_query_count) {
            Some(CutShort::MaxQueryCount)
        } else {
            (!max_duration.is_zero() && now > max_duration).then_some(CutShort::MaxDuration)
        };
        let natural;
        (natural, self.cut_short) = match scenario {
            // As in the original, a limit that Server's last query reaches is still reported.
            Scenario::Server { max_async_queries, .. } => (
                listed.unwrap_or(met && self.issued.is_multiple_of(self.round())),
                (1..self.outstanding)
                    .contains(&max_async_queries)
                    .then_some(CutShort::MaxAsyncQueries)
                    .or(limit),
            ),
            _ if met => (true, None),
            _ => (false, limit.or((listed == Some(true)).then_some(CutShort::IssueUnique))),
        };
        self.ended = natural || self.cut_short.is_some();
    }

    fn once_through(&self) -> Option<u64> {
        once_through(&self.settings, self.mode, self.picker.set.len(), self.picker.per_query)
    }

    /// Equal issue makes queries in whole rounds of this many.
    fn round(&self) -> u64 {
        let rounded = self.settings.equal_issue && !self.settings.scenario.is_offline();
        if rounded { padded_length(&self.settings, self.picker.set.len()) as u64 } else { 1 }
    }

    fn gap(&self) -> Duration {
        from_seconds(1.0 / self.settings.scenario.nominal_rate()).max(Duration::from_nanos(1))
    }
}

/// The number of queries, in a test that goes through its set once and no more.
fn once_through(settings: &Settings, mode: Mode, set_size: usize, per_query: usize) -> Option<u64> {
    (mode == Mode::Accuracy || settings.issue_unique).then(|| set_size.div_ceil(per_query) as u64)
}
