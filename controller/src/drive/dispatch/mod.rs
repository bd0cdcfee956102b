//! Which device gets each sample, and which query each answer belongs to. No I/O.

mod lane;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

pub(super) use lane::Lane;
use rustc_hash::FxHashMap;
use wattrig_proto::v1;

use super::Job;

pub(super) struct Dispatcher {
    lanes: Vec<Lane>,
    /// The queries, or what is left of them, for which no device has room yet.
    waiting: VecDeque<Job>,
    waiting_samples: usize,
    /// The device whose batch is being filled, and the room left in it.
    filling: (usize, usize),
    /// Each device's, in the order of their sequence numbers.
    in_flight: Vec<VecDeque<Ticket>>,
    /// Each open query's unanswered samples.
    unanswered: FxHashMap<u64, usize>,
}

/// A sample on its way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ticket {
    pub query: u64,
    pub sample: u64,
    pub index: u32,
    pub device: usize,
    pub scheduled: Duration,
    pub issued: Duration,
}

impl Dispatcher {
    pub fn new(lanes: Vec<Lane>) -> Self {
        Self {
            in_flight: vec![VecDeque::new(); lanes.len()],
            lanes,
            waiting: VecDeque::new(),
            waiting_samples: 0,
            filling: (0, 0),
            unanswered: FxHashMap::default(),
        }
    }

    pub fn enqueue(&mut self, job: Job) {
        self.unanswered.insert(job.query, job.samples.len());
        self.waiting_samples += job.samples.len();
        self.waiting.push_back(job);
    }

    pub fn open_queries(&self) -> usize {
        self.unanswered.len()
    }

    /// The next sample that can be sent now. Samples come in the order of their sequence numbers,
    /// and a batch's worth in a row go to one device.
    pub fn assign(&mut self, now: Duration) -> Option<Ticket> {
        let wanted = self.waiting.front()?.device.or((self.lanes.len() == 1).then_some(0));
        if self.filling.1 == 0 {
            let with_room = |&device: &usize| self.lanes[device].has_room();
            let device =
                if wanted.is_some() { wanted.filter(with_room) } else { self.choose(now) }?;
            self.filling = (device, self.lanes[device].batch.min(self.waiting_samples));
        }
        let (device, job) = (self.filling.0, self.waiting.front_mut()?);
        self.lanes[device].send(now);
        (self.filling.1, self.waiting_samples) = (self.filling.1 - 1, self.waiting_samples - 1);

        let (query, sample, scheduled) = (job.query, job.first_sample, job.scheduled);
        let index = job.samples.next().expect("a job leaves the queue with its last sample");
        job.first_sample += 1;
        if job.samples.len() == 0 {
            self.waiting.pop_front();
        }
        let ticket = Ticket { query, sample, index, device, scheduled, issued: now };
        self.in_flight[device].push_back(ticket);
        Some(ticket)
    }

    /// The device with room that would finish first; but none if those without room, given time,
    /// would get through all that is waiting before it did.
    fn choose(&self, now: Duration) -> Option<usize> {
        let open = self.lanes.iter().enumerate().filter(|(_, lane)| lane.wants_more(now));
        let (finish, device) = open.map(|(device, lane)| (lane.finish(now), device)).min()?;
        let full =
            self.lanes.iter().filter(|lane| lane.finish(now) <= finish && !lane.wants_more(now));
        let by_others: usize = full.map(|lane| lane.calls_within(now, finish) * lane.batch).sum();
        (by_others < self.waiting_samples).then_some(device)
    }

    /// The answered sample, and whether it completes its query. `None` if the device does not owe
    /// that answer.
    pub fn settle(
        &mut self,
        device: usize,
        answer: &v1::Answer,
        now: Duration,
    ) -> Option<(Ticket, bool)> {
        let owed = &mut self.in_flight[device];
        let ticket = owed.pop_front_if(|first| first.sample == answer.id).or_else(|| {
            owed.remove(owed.binary_search_by_key(&answer.id, |ticket| ticket.sample).ok()?)
        })?;
        self.lanes[device].receive(answer, ticket.issued, now);

        let left = self.unanswered.get_mut(&ticket.query)?;
        *left -= 1;
        let complete = *left == 0;
        if complete {
            self.unanswered.remove(&ticket.query);
        }
        Some((ticket, complete))
    }

    /// If one query is open, and all of it sent: the wait for its last answer.
    pub fn expected_completion(&self) -> Option<Range<Duration>> {
        let is_alone = self.open_queries() == 1 && self.waiting.is_empty();
        let owing = is_alone.then(|| self.owing().map(|device| &self.lanes[device]))?;
        owing.map(|lane| lane.active..lane.last_answer()).max_by_key(|wait| wait.end)
    }

    /// The devices that owe an answer.
    pub fn owing(&self) -> impl Iterator<Item = usize> {
        (0..self.lanes.len()).filter(|&device| self.lanes[device].in_flight > 0)
    }

    /// One that has owed it for longer than `limit`.
    pub fn overdue(&self, now: Duration, limit: Duration) -> Option<usize> {
        self.owing().find(|&device| now > self.lanes[device].active + limit)
    }
}
