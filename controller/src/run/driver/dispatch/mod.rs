//! Which device gets each sample, and which query each answer belongs to. No I/O.

mod device_queue;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

pub(super) use device_queue::DeviceQueue;
use rustc_hash::FxHashMap;
use wattrig_proto::v1;

use super::PendingQuery;

pub(super) struct Dispatcher {
    queues: Vec<DeviceQueue>,
    /// The queries, or what is left of them, for which no device has room yet.
    waiting: VecDeque<PendingQuery>,
    waiting_samples: usize,
    /// The device whose batch is being filled, and the room left in it.
    filling: (usize, usize),
    /// Each device's, in the order of their sequence numbers.
    in_flight: Vec<VecDeque<SentTask>>,
    /// Each open query's unanswered samples.
    unanswered: FxHashMap<u64, usize>,
}

/// A sample on its way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SentTask {
    pub query: u64,
    pub sample: u64,
    pub index: u32,
    pub device: usize,
    pub scheduled: Duration,
    pub issued: Duration,
}

impl Dispatcher {
    pub fn new(queues: Vec<DeviceQueue>) -> Self {
        Self {
            in_flight: vec![VecDeque::new(); queues.len()],
            queues,
            waiting: VecDeque::new(),
            waiting_samples: 0,
            filling: (0, 0),
            unanswered: FxHashMap::default(),
        }
    }

    pub fn enqueue(&mut self, pending: PendingQuery) {
        self.unanswered.insert(pending.query, pending.samples.len());
        self.waiting_samples += pending.samples.len();
        self.waiting.push_back(pending);
    }

    pub fn open_queries(&self) -> usize {
        self.unanswered.len()
    }

    /// The next sample that can be sent now. Samples come in the order of their sequence numbers,
    /// and a batch's worth in a row go to one device.
    pub fn assign(&mut self, now: Duration) -> Option<SentTask> {
        let wanted = self.waiting.front()?.device.or((self.queues.len() == 1).then_some(0));
        if self.filling.1 == 0 {
            let with_room = |&device: &usize| self.queues[device].has_room();
            let device =
                if wanted.is_some() { wanted.filter(with_room) } else { self.choose(now) }?;
            self.filling = (device, self.queues[device].batch.min(self.waiting_samples));
        }
        let (device, pending) = (self.filling.0, self.waiting.front_mut()?);
        self.queues[device].send(now);
        (self.filling.1, self.waiting_samples) = (self.filling.1 - 1, self.waiting_samples - 1);

        let (query, sample, scheduled) = (pending.query, pending.first_sample, pending.scheduled);
        let index = pending.samples.next().expect("a query leaves the queue with its last sample");
        pending.first_sample += 1;
        if pending.samples.len() == 0 {
            self.waiting.pop_front();
        }
        let task = SentTask { query, sample, index, device, scheduled, issued: now };
        self.in_flight[device].push_back(task);
        Some(task)
    }

    /// The device with room that would finish first; but none if those without room, given time,
    /// would get through all that is waiting before it did.
    fn choose(&self, now: Duration) -> Option<usize> {
        let open = self.queues.iter().enumerate().filter(|(_, queue)| queue.wants_more(now));
        let (finish, device) = open.map(|(device, queue)| (queue.finish(now), device)).min()?;
        let full = self
            .queues
            .iter()
            .filter(|queue| queue.finish(now) <= finish && !queue.wants_more(now));
        let by_others: usize =
            full.map(|queue| queue.calls_within(now, finish) * queue.batch).sum();
        (by_others < self.waiting_samples).then_some(device)
    }

    /// The answered sample, and whether it completes its query. `None` if the device does not owe
    /// that answer.
    pub fn settle(
        &mut self,
        device: usize,
        answer: &v1::Answer,
        now: Duration,
    ) -> Option<(SentTask, bool)> {
        let owed = &mut self.in_flight[device];
        let task = owed.pop_front_if(|first| first.sample == answer.id).or_else(|| {
            owed.remove(owed.binary_search_by_key(&answer.id, |task| task.sample).ok()?)
        })?;
        self.queues[device].receive(answer, task.issued, now);

        let left = self.unanswered.get_mut(&task.query)?;
        *left -= 1;
        let complete = *left == 0;
        if complete {
            self.unanswered.remove(&task.query);
        }
        Some((task, complete))
    }

    /// If one query is open, and all of it sent: the wait for its last answer.
    pub fn expected_completion(&self) -> Option<Range<Duration>> {
        let is_alone = self.open_queries() == 1 && self.waiting.is_empty();
        let owing = is_alone.then(|| self.owing().map(|device| &self.queues[device]))?;
        owing.map(|queue| queue.active..queue.last_answer()).max_by_key(|wait| wait.end)
    }

    /// The devices that owe an answer.
    pub fn owing(&self) -> impl Iterator<Item = usize> {
        (0..self.queues.len()).filter(|&device| self.queues[device].in_flight > 0)
    }

    /// One that has owed it for longer than `limit`.
    pub fn overdue(&self, now: Duration, limit: Duration) -> Option<usize> {
        self.owing().find(|&device| now > self.queues[device].active + limit)
    }
}
