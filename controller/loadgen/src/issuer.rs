//! When each query goes out.

use std::time::Duration;

use crate::picker::{Picker, Samples};
use crate::plan::Mode;
use crate::random::Random;
use crate::settings::{Scenario, Settings};

/// Issues the queries of one load set. All times count from the start of its run.
#[derive(Clone, Debug)]
pub struct Issuer {
    picker: Picker,
    pacing: Pacing,
    least_queries: u64,
    least_duration: Duration,
    first: NextIds,
    issued: u64,
    outstanding: u64,
    ended: bool,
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

#[derive(Clone, Debug)]
enum Pacing {
    BackToBack,
    AtOnce,
    Poisson { per_second: f64, due: Duration, random: Box<Random> },
}

/// Sequence numbers run on from one load set to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NextIds {
    query: u64,
    sample: u64,
}

impl Issuer {
    pub(crate) fn new(settings: &Settings, mode: Mode, set: &[u32], first: NextIds) -> Self {
        let picker = Picker::new(settings, mode, set);
        let pacing = match settings.scenario {
            Scenario::SingleStream { .. } | Scenario::MultiStream { .. } => Pacing::BackToBack,
            Scenario::Offline { .. } => Pacing::AtOnce,
            Scenario::Server { target_qps, .. } => Pacing::Poisson {
                per_second: target_qps,
                due: Duration::ZERO,
                random: Box::new(Random::new(settings.seeds.schedule)),
            },
        };
        let (least_queries, least_duration) = match (mode, &pacing) {
            (Mode::Accuracy, _) => (set.len().div_ceil(picker.per_query) as u64, Duration::ZERO),
            (Mode::Performance, Pacing::AtOnce) => (1, Duration::ZERO),
            (Mode::Performance, _) => (settings.least_queries(), settings.min_duration),
        };
        Self {
            picker,
            pacing,
            least_queries,
            least_duration,
            first,
            issued: 0,
            outstanding: 0,
            ended: false,
        }
    }

    /// The samples to load before the first query, each once.
    pub fn load_set(&self) -> &[u32] {
        &self.picker.set
    }

    /// The fewest samples that it will issue. In accuracy mode and in Offline, the exact number.
    pub fn least_samples(&self) -> u64 {
        self.least_queries * self.picker.per_query as u64
    }

    /// Says what to do at the time `now`.
    pub fn poll(&mut self, now: Duration) -> Action {
        if self.ended {
            return if self.outstanding == 0 { Action::Done } else { Action::AwaitCompletion };
        }
        let scheduled = match &mut self.pacing {
            Pacing::BackToBack if self.outstanding > 0 => return Action::AwaitCompletion,
            Pacing::BackToBack => now,
            Pacing::AtOnce => Duration::ZERO,
            Pacing::Poisson { due, .. } if now < *due => return Action::WakeAt(*due),
            // Latency counts from `due`. Counting from `now` would let a stall of the issuer
            // hide the wait of every query that fell due during it.
            Pacing::Poisson { per_second, due, random } => {
                std::mem::replace(due, *due + random.gap(*per_second))
            }
        };
        let NextIds { query: id, sample: first_sample } = self.ids_after(self.issued);
        self.issued += 1;
        self.outstanding += 1;
        self.ended = self.issued >= self.least_queries && scheduled >= self.least_duration;
        Action::Issue(Query { id, first_sample, scheduled, samples: self.picker.pick() })
    }

    /// Notes that every sample of one query has been answered.
    ///
    /// # Panics
    /// If no query is outstanding.
    pub fn complete(&mut self) {
        self.outstanding = self.outstanding.checked_sub(1).expect("a query is outstanding");
    }

    pub(crate) fn ids_after_least(&self) -> NextIds {
        self.ids_after(self.least_queries)
    }

    fn ids_after(&self, queries: u64) -> NextIds {
        NextIds {
            query: self.first.query + queries,
            sample: self.first.sample + queries * self.picker.per_query as u64,
        }
    }
}
