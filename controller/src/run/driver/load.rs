//! A [`Load`] decides which queries are issued, and when. Its caller gives it the time, so it never
//! waits or does I/O. This file also has the loads of a LoadGen scenario and of untimed phases.

use std::sync::Arc;
use std::time::Duration;

use wattrig_loadgen::{Action, CutShort, Issuer};
use wattrig_types::{Fault, Setup};

use super::late_queries::LateQueryCounter;

/// For a device that runs several calls at once, a warm-up query has this many times
/// `batch * in_flight` samples. That shows the device's speed when it is fully busy.
const WARM_UP_ROUNDS: usize = 3;

/// Supplies queries. All times count from the start of the load.
pub trait Load {
    /// Returns what the caller must do next.
    fn poll(&mut self, now: Duration) -> LoadAction;
    /// Notes that all samples of one query were answered, `latency` after it was scheduled.
    fn note_completed(&mut self, latency: Duration);
    fn min_size(&self) -> LoadSize;
    /// Returns the limit that ended the load early, if one did.
    fn cut_short(&self) -> Option<CutShort> {
        None
    }
}

pub enum LoadAction {
    Issue(PendingQuery),
    /// Poll again at this time, or when an answer arrives.
    WakeAt(Duration),
    /// Poll again when an answer arrives.
    AwaitCompletion,
    Done,
    /// The devices are so far behind that the rest of the load would waste time.
    GiveUp(Fault),
}

/// A query whose samples have not all been sent yet.
pub struct PendingQuery {
    pub query: u64, // The query's sequence number.
    /// The sequence number of the first of `samples`, among all samples of the load.
    pub first_sample: u64,
    /// When the query was due, since the start of the load. Its latency counts from this time.
    pub scheduled: Duration,
    /// The samples' indices in the data set. There is at least one, and all are in memory.
    pub samples: Box<dyn ExactSizeIterator<Item = u32>>,
    /// The index of the device to use. With `None`, each sample goes where it will finish first.
    pub device: Option<usize>,
}

/// The minimum duration and the minimum sample count of a load. The progress bar uses them.
#[derive(Clone, Copy, Default)]
pub struct LoadSize {
    pub duration: Duration,
    pub samples: u64,
}

/// The queries of a LoadGen scenario, such as Server or Offline, over one set of loaded samples.
pub(crate) struct ScenarioLoad {
    pub issuer: Issuer,
    pub min_duration: Duration,
    /// If `Some`, the load gives up once so many queries are late that the run cannot be valid.
    pub late_queries: Option<LateQueryCounter>,
}

impl Load for ScenarioLoad {
    fn poll(&mut self, now: Duration) -> LoadAction {
        if let Some(counter) = &mut self.late_queries
            && let Err(fault) = counter.check(now)
        {
            return LoadAction::GiveUp(fault);
        }
        match self.issuer.poll(now) {
            Action::Issue(query) => {
                if let Some(counter) = &mut self.late_queries {
                    counter.note_issued(query.scheduled);
                }
                LoadAction::Issue(PendingQuery {
                    query: query.id,
                    first_sample: query.first_sample,
                    scheduled: query.scheduled,
                    samples: Box::new(query.samples),
                    device: None,
                })
            }
            Action::WakeAt(time) => LoadAction::WakeAt(time),
            Action::AwaitCompletion => LoadAction::AwaitCompletion,
            Action::Done => LoadAction::Done,
        }
    }

    fn note_completed(&mut self, latency: Duration) {
        self.issuer.complete();
        if let Some(counter) = &mut self.late_queries {
            counter.note_completed(latency);
        }
    }

    fn cut_short(&self) -> Option<CutShort> {
        self.issuer.cut_short()
    }

    fn min_size(&self) -> LoadSize {
        LoadSize { duration: self.min_duration, samples: self.issuer.least_samples() }
    }
}

/// Makes queries that take the loaded samples in order, and start again after the last. This uses
/// none of the scenario's random numbers, so it does not change the queries that are timed.
#[derive(Clone)]
pub(crate) struct SampleCycle {
    sample_indices: Arc<[u32]>,
    pub queries_issued: u64,
    pub samples_issued: u64,
}

impl SampleCycle {
    pub fn new(sample_indices: &[u32]) -> Self {
        Self { sample_indices: sample_indices.into(), queries_issued: 0, samples_issued: 0 }
    }

    pub fn query(&mut self, count: usize, device: Option<usize>, now: Duration) -> PendingQuery {
        let query = self.queries_issued;
        let first_sample = self.samples_issued;
        self.queries_issued += 1;
        self.samples_issued += count as u64;
        let indices = Arc::clone(&self.sample_indices);
        let samples = (0..count).map(move |n| indices[(first_sample as usize + n) % indices.len()]);
        PendingQuery { query, first_sample, scheduled: now, samples: Box::new(samples), device }
    }
}

/// A load for an untimed phase, such as the warm-up. It issues one query at a time.
pub(crate) struct UntimedLoad {
    pattern: QueryPattern,
    cycle: SampleCycle,
    min_duration: Duration,
    has_query_in_flight: bool,
}

enum QueryPattern {
    /// The devices get a query in turn. Each query for device N has `sizes[N]` samples.
    WarmUp { sizes: Vec<usize> },
    /// Each query has twice the samples of the one before, so soon every device is kept busy.
    Doubling { first_size: usize },
    /// One device gets one query, with all the samples.
    Once { device: usize },
}

impl UntimedLoad {
    /// Gives each device at least two queries, however short `duration` is. `setups` has each
    /// device's batch size, and the number of calls that it has in flight at once.
    pub fn warm_up(sample_indices: &[u32], duration: Duration, setups: &[Setup]) -> Self {
        let sizes = setups.iter().map(|setup| {
            setup.batch * if setup.in_flight > 1 { WARM_UP_ROUNDS * setup.in_flight } else { 1 }
        });
        Self::new(QueryPattern::WarmUp { sizes: sizes.collect() }, sample_indices, duration)
    }

    /// A pilot is a short phase that finds the throughput of all devices together.
    pub fn pilot(sample_indices: &[u32], duration: Duration, setups: &[Setup]) -> Self {
        let first_size = setups.iter().map(|setup| setup.batch * setup.in_flight).sum();
        Self::new(QueryPattern::Doubling { first_size }, sample_indices, duration)
    }

    /// Runs each sample once on `device`, for the preprocessing search.
    pub fn once(sample_indices: &[u32], device: usize) -> Self {
        Self::new(QueryPattern::Once { device }, sample_indices, Duration::ZERO)
    }

    fn new(pattern: QueryPattern, sample_indices: &[u32], min_duration: Duration) -> Self {
        let cycle = SampleCycle::new(sample_indices);
        Self { pattern, cycle, min_duration, has_query_in_flight: false }
    }
}

impl Load for UntimedLoad {
    fn poll(&mut self, now: Duration) -> LoadAction {
        if self.has_query_in_flight {
            return LoadAction::AwaitCompletion;
        }
        if now >= self.min_duration && self.cycle.samples_issued >= self.min_size().samples {
            return LoadAction::Done;
        }
        let query = self.cycle.queries_issued;
        let (count, device) = match &self.pattern {
            QueryPattern::WarmUp { sizes } => {
                let device = query as usize % sizes.len();
                (sizes[device], Some(device))
            }
            QueryPattern::Doubling { first_size } => (first_size << query, None),
            QueryPattern::Once { device } => (self.cycle.sample_indices.len(), Some(*device)),
        };
        self.has_query_in_flight = true;
        LoadAction::Issue(self.cycle.query(count, device, now))
    }

    fn note_completed(&mut self, _: Duration) {
        self.has_query_in_flight = false;
    }

    fn min_size(&self) -> LoadSize {
        let samples = match &self.pattern {
            QueryPattern::WarmUp { sizes } => 2 * sizes.iter().sum::<usize>() as u64,
            QueryPattern::Doubling { .. } | QueryPattern::Once { .. } => 1,
        };
        LoadSize { duration: self.min_duration, samples }
    }
}
