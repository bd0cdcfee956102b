//! What to issue and when. A load is told the time and never waits.

use std::time::Duration;

use wattrig_loadgen::{Action, CutShort, Issuer};
use wattrig_types::{Fault, Setup};

use crate::peak::Tally;

/// Times count from the start of the load's phase.
pub trait Load {
    fn poll(&mut self, now: Duration) -> Step;
    /// Every sample of one query has been answered, this long after it was scheduled.
    fn complete(&mut self, latency: Duration);
    fn extent(&self) -> Extent;
    fn cut_short(&self) -> Option<CutShort> {
        None
    }
}

pub enum Step {
    Issue(Job),
    WakeAt(Duration),
    AwaitCompletion,
    Done,
    /// The target is too far behind for the rest to be worth its time.
    GiveUp(Fault),
}

/// A query.
pub struct Job {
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
pub struct Extent {
    pub duration: Duration,
    pub samples: u64,
}

/// A LoadGen scenario over one set of samples.
pub(crate) struct Scenario {
    pub issuer: Issuer,
    pub duration: Duration,
    /// In a peak search, which gives up on a run that can no longer pass.
    pub tally: Option<Tally>,
}

impl Load for Scenario {
    fn poll(&mut self, now: Duration) -> Step {
        if let Some(fault) = self.tally.as_mut().and_then(|tally| tally.lost(now)) {
            return Step::GiveUp(fault);
        }
        match self.issuer.poll(now) {
            Action::Issue(query) => {
                self.tally.iter_mut().for_each(|tally| tally.issued(query.scheduled));
                Step::Issue(Job {
                    query: query.id,
                    first_sample: query.first_sample,
                    scheduled: query.scheduled,
                    samples: Box::new(query.samples),
                    device: None,
                })
            }
            Action::WakeAt(time) => Step::WakeAt(time),
            Action::AwaitCompletion => Step::AwaitCompletion,
            Action::Done => Step::Done,
        }
    }

    fn complete(&mut self, latency: Duration) {
        self.issuer.complete();
        self.tally.iter_mut().for_each(|tally| tally.completed(latency));
    }

    fn cut_short(&self) -> Option<CutShort> {
        self.issuer.cut_short()
    }

    fn extent(&self) -> Extent {
        Extent { duration: self.duration, samples: self.issuer.least_samples() }
    }
}

/// An untimed load: one query at a time, through the loaded samples in order. It draws nothing from
/// the scenario's generators, so the timed sequence does not depend on it.
pub(crate) struct Rehearsal {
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

impl Rehearsal {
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

impl Load for Rehearsal {
    fn poll(&mut self, now: Duration) -> Step {
        if self.outstanding {
            return Step::AwaitCompletion;
        }
        if now >= self.duration && self.samples >= self.extent().samples {
            return Step::Done;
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
        Step::Issue(Job { query, first_sample, scheduled: now, samples, device })
    }

    fn complete(&mut self, _: Duration) {
        self.outstanding = false;
    }

    fn extent(&self) -> Extent {
        let samples = match &self.kind {
            Kind::WarmUp(sizes) => 2 * sizes.iter().sum::<usize>() as u64,
            Kind::Pilot(_) | Kind::Once(_) => 1,
        };
        Extent { duration: self.duration, samples }
    }
}
