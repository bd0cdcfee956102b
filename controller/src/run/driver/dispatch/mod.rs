//! The dispatcher decides which device gets each sample of a query, and matches each answer to its
//! query. It does no I/O. A `device: usize` is an index into the devices that are measured. All
//! times, such as `now`, count from the start of the current phase, on the controller's clock.
//! A device's `last_active` is when it last answered, or was given work while it had none.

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

#[derive(Default)]
pub(super) struct Dispatcher {
    queues: Vec<DeviceQueue>, // Each device's amount of work and its speed, but not its tasks.
    /// The queries that still have samples to send.
    waiting: VecDeque<PendingQuery>,
    waiting_samples: usize,
    current_batch: PartialBatch,
    /// Each device's unanswered tasks, in the order of their sequence numbers.
    in_flight: Vec<VecDeque<SentTask>>,
    /// The number of unanswered samples of each open (unfinished) query, by its sequence number.
    unanswered: FxHashMap<u64, usize>,
}

/// The batch that is being filled. The next `samples_missing` samples go to `device`.
#[derive(Default)]
struct PartialBatch {
    device: usize,
    samples_missing: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SentTask {
    pub query: u64,        // The sequence number of the sample's query.
    pub sample_id: u64,    // The sample's own sequence number. Its answer has the same number.
    pub sample_index: u32, // The sample's index in the data set.
    pub device: usize,
    pub scheduled: Duration, // When the query was due.
    pub issued: Duration,    // When the sample was sent.
}

pub(super) struct MatchedAnswer {
    pub task: SentTask,
    pub completes_query: bool,
}

impl Dispatcher {
    pub fn new(queues: Vec<DeviceQueue>) -> Self {
        Self { in_flight: vec![VecDeque::new(); queues.len()], queues, ..Self::default() }
    }

    pub fn enqueue(&mut self, pending: PendingQuery) {
        self.unanswered.insert(pending.query, pending.samples.len());
        self.waiting_samples += pending.samples.len();
        self.waiting.push_back(pending);
    }

    pub fn open_queries(&self) -> usize {
        self.unanswered.len()
    }

    /// Assigns the next waiting sample to a device, or returns `None` if none can be sent now.
    /// Samples go in the order of their sequence numbers, and a whole batch goes to one device.
    pub fn assign_next(&mut self, now: Duration) -> Option<SentTask> {
        if self.current_batch.samples_missing == 0 {
            let device = self.device_for_next_batch(now)?;
            let samples_missing = self.queues[device].batch.min(self.waiting_samples);
            self.current_batch = PartialBatch { device, samples_missing };
        }
        let device = self.current_batch.device;
        let pending = self.waiting.front_mut()?;
        self.queues[device].note_sample_sent(now);
        self.current_batch.samples_missing -= 1;
        self.waiting_samples -= 1;

        let task = SentTask {
            query: pending.query,
            sample_id: pending.first_sample,
            sample_index: pending.samples.next().expect("a waiting query has a sample"),
            device,
            scheduled: pending.scheduled,
            issued: now,
        };
        pending.first_sample += 1; // `pending` keeps only the samples that are not sent yet.
        if pending.samples.len() == 0 {
            self.waiting.pop_front();
        }
        self.in_flight[device].push_back(task);
        Some(task)
    }

    fn device_for_next_batch(&self, now: Duration) -> Option<usize> {
        let device = match self.waiting.front()?.device {
            Some(device_named_by_query) => device_named_by_query,
            None if self.queues.len() == 1 => 0,
            None => return self.first_to_answer(now),
        };
        if self.queues[device].is_full() { None } else { Some(device) }
    }

    /// Returns the device that would answer a new batch first, among those that will soon be idle.
    /// Returns `None` if the other, busier devices could answer all waiting samples by then.
    fn first_to_answer(&self, now: Duration) -> Option<usize> {
        let soon_idle = self.queues.iter().enumerate().filter(|(_, one)| one.is_low_on_work(now));
        let (shortest_wait, device) =
            soon_idle.map(|(device, queue)| (queue.time_to_new_answer(now), device)).min()?;
        let mut samples_busier_can_answer = 0;
        for queue in &self.queues {
            if queue.time_to_new_answer(now) <= shortest_wait && !queue.is_low_on_work(now) {
                samples_busier_can_answer +=
                    queue.extra_calls_within(now, shortest_wait) * queue.batch;
            }
        }
        (samples_busier_can_answer < self.waiting_samples).then_some(device)
    }

    /// Removes the task that `answer` belongs to. Returns `None` if `device` has no such task.
    pub fn match_answer(
        &mut self,
        device: usize,
        answer: &v1::Answer,
        now: Duration,
    ) -> Option<MatchedAnswer> {
        let sent = &mut self.in_flight[device];
        // Most answers come in order, and need no search.
        let task = match sent.pop_front_if(|first| first.sample_id == answer.id) {
            Some(first) => first,
            None => {
                sent.remove(sent.binary_search_by_key(&answer.id, |task| task.sample_id).ok()?)?
            }
        };
        self.queues[device].note_answer(answer, task.issued, now);

        let samples_left = self.unanswered.get_mut(&task.query)?;
        *samples_left -= 1;
        let completes_query = *samples_left == 0;
        if completes_query {
            self.unanswered.remove(&task.query);
        }
        Some(MatchedAnswer { task, completes_query })
    }

    /// Returns the span from `last_active` to the predicted end, for the device that ends last.
    /// Returns `None` unless exactly one query is open, and all its samples have been sent.
    pub fn expected_answer_span(&self) -> Option<Range<Duration>> {
        if self.open_queries() != 1 || !self.waiting.is_empty() {
            return None;
        }
        let queues = self.busy_devices().map(|device| &self.queues[device]);
        queues.map(|queue| queue.last_active..queue.all_answers_due()).max_by_key(|wait| wait.end)
    }

    pub fn busy_devices(&self) -> impl Iterator<Item = usize> {
        (0..self.queues.len()).filter(|&device| self.queues[device].samples_in_flight > 0)
    }

    /// Returns a device that has had tasks in flight for over `timeout` without answering any.
    pub fn silent_device(&self, now: Duration, timeout: Duration) -> Option<usize> {
        self.busy_devices().find(|&device| now > self.queues[device].last_active + timeout)
    }
}
