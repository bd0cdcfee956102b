//! What to issue and when. A load is told the time and never waits.

use std::time::Duration;

use wattrig_loadgen::{Action, CutShort, Issuer};
use wattrig_types::{Fault, Setup};

use crate::run::late_queries::LateQueryCounter;

/// Times count from the start of the load's phase.
pub trait Load {
    fn poll(&mut self, now: Duration) -> LoadStep;
    /// Every sample of one query has been answered, this long after it was scheduled.
    fn complete(&mut self, latency: Duration);
    fn min_size(&self) -> LoadSize;
    fn cut_short(&self) -> Option<CutShort> {
        None
    }
}

pub enum LoadStep {
    Issue(PendingQuery),
    WakeAt(Duration),
    AwaitCompletion,
    Done,
    /// The target is too far behind for the rest to be worth its time.
    GiveUp(Fault),
}

/// A query.
pub struct PendingQuery {
    pub query: u64,
    /// The sequence number of the first of `samples`.
    pub first_sample: u64,
    pub scheduled: Duration,
    /// Indices of loaded samples; at least one.
    pub samples: Box<dyn ExactSizeIterator<Item = u32>>,
    /// The device that must run it. `None` leaves each sample to whichever will finish it first.
    pub device: Option<usize>,
}

/// The least that a load will do, for telling the time left.
#[derive(Clone, Copy, Default)]
pub struct LoadSize {
    pub duration: Duration,
    pub samples: u64,
}

/// A LoadGen scenario over one set of samples.
pub(crate) struct ScenarioLoad {
    pub issuer: Issuer,
    pub duration: Duration,
    /// In a peak search, which gives up on a run that can no longer pass.
    pub late_queries: Option<LateQueryCounter>,
}

impl Load for ScenarioLoad {
    fn poll(&mut self, now: Duration) -> LoadStep {
        if let Some(fault) =
            self.late_queries.as_mut().and_then(|late_queries| late_queries.lost(now))
        {
            return LoadStep::GiveUp(fault);
        }
        match self.issuer.poll(now) {
            Action::Issue(query) => {
                self.late_queries
                    .iter_mut()
                    .for_each(|late_queries| late_queries.issued(query.scheduled));
                LoadStep::Issue(PendingQuery {
                    query: query.id,
                    first_sample: query.first_sample,
                    scheduled: query.scheduled,
                    samples: Box::new(query.samples),
                    device: None,
                })
            }
            Action::WakeAt(time) => LoadStep::WakeAt(time),
            Action::AwaitCompletion => LoadStep::AwaitCompletion,
            Action::Done => LoadStep::Done,
        }
    }

    fn complete(&mut self, latency: Duration) {
        self.issuer.complete();
        self.late_queries.iter_mut().for_each(|late_queries| late_queries.completed(latency));
    }

    fn cut_short(&self) -> Option<CutShort> {
        self.issuer.cut_short()
    }

    fn min_size(&self) -> LoadSize {
        LoadSize { duration: self.duration, samples: self.issuer.least_samples() }
    }
}

/// An untimed load: one query at a time, through the loaded samples in order. It draws nothing from
/// the scenario's generators, so the timed sequence does not depend on it.
pub(crate) struct UntimedLoad {
    kind: Kind,
    set: std::sync::Arc<[u32]>,
    duration: Duration,
    queries: u64,
    samples: u64,
    outstanding: bool,
}

enum Kind {
    /// To each device in turn, so many samples.
    WarmUp(Vec<usize>),
    /// Queries that start at this size and double, and so come to keep every device busy.
    Pilot(usize),
    /// One query of the whole set, to this device.
    Once(usize),
}

impl UntimedLoad {
    /// However short, it gives each device a first query and one after that. A query is one call;
    /// or, for a device with several in flight, enough of them to show its pace when it is full.
    pub fn warm_up(set: &[u32], duration: Duration, setups: &[Setup]) -> Self {
        let size =
            |setup: &Setup| setup.batch * if setup.in_flight > 1 { 3 * setup.in_flight } else { 1 };
        Self::new(Kind::WarmUp(setups.iter().map(size).collect()), set, duration)
    }

    pub fn pilot(set: &[u32], duration: Duration, setups: &[Setup]) -> Self {
        let all_at_once = setups.iter().map(|setup| setup.batch * setup.in_flight).sum();
        Self::new(Kind::Pilot(all_at_once), set, duration)
    }

    pub fn once(set: &[u32], device: usize) -> Self {
        Self::new(Kind::Once(device), set, Duration::ZERO)
    }

    fn new(kind: Kind, set: &[u32], duration: Duration) -> Self {
        Self { kind, set: set.into(), duration, queries: 0, samples: 0, outstanding: false }
    }
}

impl Load for UntimedLoad {
    fn poll(&mut self, now: Duration) -> LoadStep {
        if self.outstanding {
            return LoadStep::AwaitCompletion;
        }
        if now >= self.duration && self.samples >= self.min_size().samples {
            return LoadStep::Done;
        }
        let (count, device) = match &self.kind {
            Kind::WarmUp(sizes) => {
                let device = self.queries as usize % sizes.len();
                (sizes[device], Some(device))
            }
            Kind::Pilot(first) => (first << self.queries, None),
            Kind::Once(device) => (self.set.len(), Some(*device)),
        };
        let (query, first_sample, set) = (self.queries, self.samples, self.set.clone());
        let index = move |offset: usize| set[(first_sample as usize + offset) % set.len()];
        let samples = Box::new((0..count).map(index));
        (self.queries, self.samples, self.outstanding) =
            (query + 1, first_sample + count as u64, true);
        LoadStep::Issue(PendingQuery { query, first_sample, scheduled: now, samples, device })
    }

    fn complete(&mut self, _: Duration) {
        self.outstanding = false;
    }

    fn min_size(&self) -> LoadSize {
        let samples = match &self.kind {
            Kind::WarmUp(sizes) => 2 * sizes.iter().sum::<usize>() as u64,
            Kind::Pilot(_) | Kind::Once(_) => 1,
        };
        LoadSize { duration: self.duration, samples }
    }
}
