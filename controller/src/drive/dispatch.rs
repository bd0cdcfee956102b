//! Which device gets each sample, and which query each answer belongs to. No I/O.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::Job;

/// How much work a device in a pool is given ahead: enough to hide a slow link, and little enough
/// that one device is not left working alone at the end.
const POOL_LOOKAHEAD: Duration = Duration::from_millis(100);
/// Below this, the harness sets the pace and not the device.
const SHORTEST_SERVICE: Duration = Duration::from_micros(10);

pub(super) struct Dispatcher {
    lanes: Vec<Lane>,
    /// The most samples that are in flight to one device. The rest of a query waits here.
    window: usize,
    waiting: VecDeque<Job>,
    in_flight: HashMap<u64, Ticket>,
    /// Each open query's unanswered samples.
    unanswered: HashMap<u64, usize>,
}

#[derive(Clone, Default)]
struct Lane {
    in_flight: usize,
    answered: u64,
    /// A running mean of its time for one sample.
    service: Duration,
    /// When it last answered, or was given work while it had none.
    active: Duration,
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
    pub fn new(devices: usize, window: usize) -> Self {
        Self {
            window,
            lanes: vec![Lane::default(); devices],
            waiting: VecDeque::new(),
            in_flight: HashMap::new(),
            unanswered: HashMap::new(),
        }
    }

    pub fn enqueue(&mut self, job: Job) {
        self.unanswered.insert(job.query, job.samples.len());
        self.waiting.push_back(job);
    }

    pub fn open_queries(&self) -> usize {
        self.unanswered.len()
    }

    /// The next sample that can be sent now. Samples come in the order of their sequence numbers.
    pub fn assign(&mut self, now: Duration) -> Option<Ticket> {
        let job = self.waiting.front_mut()?;
        let finish = |lane: &Lane| lane.service.max(SHORTEST_SERVICE) * (lane.in_flight as u32 + 1);
        let soonest = || (0..self.lanes.len()).min_by_key(|&device| finish(&self.lanes[device]));
        let device = job.device.or_else(soonest)?;
        let pooled = self.lanes.len() > 1;
        let lane = &mut self.lanes[device];
        let far_ahead = pooled && lane.in_flight >= 2 && finish(lane) > POOL_LOOKAHEAD;
        if far_ahead || lane.in_flight >= self.window {
            return None;
        }
        if lane.in_flight == 0 {
            lane.active = now;
        }
        lane.in_flight += 1;

        let (query, sample, scheduled) = (job.query, job.first_sample, job.scheduled);
        let index = job.samples.next().expect("a job leaves the queue with its last sample");
        job.first_sample += 1;
        if job.samples.len() == 0 {
            self.waiting.pop_front();
        }
        let ticket = Ticket { query, sample, index, device, scheduled, issued: now };
        self.in_flight.insert(sample, ticket);
        Some(ticket)
    }

    /// The answered sample, and whether it completes its query. `None` if the device does not owe
    /// that answer.
    pub fn settle(
        &mut self,
        device: usize,
        sample: u64,
        device_time: Duration,
        now: Duration,
    ) -> Option<(Ticket, bool)> {
        let ticket = self.in_flight.remove(&sample).filter(|ticket| ticket.device == device)?;
        let lane = &mut self.lanes[device];
        // A first inference is far slower than the rest, so the second replaces it.
        lane.service =
            if lane.answered < 2 { device_time } else { (lane.service * 7 + device_time) / 8 };
        (lane.in_flight, lane.answered, lane.active) = (lane.in_flight - 1, lane.answered + 1, now);

        let left = self.unanswered.get_mut(&ticket.query)?;
        *left -= 1;
        let complete = *left == 0;
        if complete {
            self.unanswered.remove(&ticket.query);
        }
        Some((ticket, complete))
    }

    /// A device that has owed an answer for longer than `limit`.
    pub fn overdue(&self, now: Duration, limit: Duration) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.in_flight > 0 && now > lane.active + limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: usize = 100;

    fn job(query: u64, first_sample: u64, count: u32, device: Option<usize>) -> Job {
        Job { query, first_sample, scheduled: Duration::ZERO, samples: Box::new(0..count), device }
    }

    #[test]
    fn unequal_devices_each_run_at_their_own_speed() {
        let times = [2, 4, 12].map(Duration::from_millis);
        let mut dispatcher = Dispatcher::new(3, WINDOW);
        for (device, time) in times.into_iter().enumerate() {
            dispatcher.enqueue(job(0, 0, 1, Some(device)));
            assert_eq!(dispatcher.assign(Duration::ZERO).unwrap().device, device);
            dispatcher.settle(device, 0, time, Duration::ZERO).unwrap();
        }

        dispatcher.enqueue(job(7, 0, 1000, None));
        let (mut now, mut free_at) = (Duration::ZERO, [Duration::ZERO; 3]);
        let (mut due, mut answered) = (std::collections::BTreeSet::new(), Vec::new());
        while dispatcher.open_queries() > 0 {
            while let Some(Ticket { device, sample, .. }) = dispatcher.assign(now) {
                free_at[device] = free_at[device].max(now) + times[device];
                due.insert((free_at[device], device, sample));
            }
            let (at, device, sample) = due.pop_first().unwrap();
            now = at;
            let (ticket, complete) = dispatcher.settle(device, sample, times[device], now).unwrap();
            answered.push(ticket.index);
            assert_eq!(complete, answered.len() == 1000);
        }
        answered.sort_unstable();
        assert!(answered.into_iter().eq(0..1000));
        // Together they do 1/2 + 1/4 + 1/12 of a sample a millisecond.
        assert!(now <= Duration::from_millis(1200 + 12), "{now:?}");
    }

    #[test]
    fn a_huge_query_is_sent_a_window_at_a_time() {
        let mut dispatcher = Dispatcher::new(1, WINDOW);
        dispatcher.enqueue(job(0, 0, u32::MAX, None));
        assert_eq!(std::iter::from_fn(|| dispatcher.assign(Duration::ZERO)).count(), WINDOW);
    }

    #[test]
    fn silence_counts_only_while_an_answer_is_owed_and_an_answer_only_once() {
        let (mut dispatcher, seconds) = (Dispatcher::new(1, WINDOW), Duration::from_secs);
        assert_eq!(dispatcher.overdue(seconds(100), seconds(5)), None);
        dispatcher.enqueue(job(0, 0, 1, None));
        dispatcher.assign(seconds(100)).unwrap();
        assert_eq!(
            [105, 106].map(|now| dispatcher.overdue(seconds(now), seconds(5))),
            [None, Some(0)]
        );
        assert!(dispatcher.settle(0, 0, seconds(1), seconds(106)).is_some());
        assert!(dispatcher.settle(0, 0, seconds(1), seconds(106)).is_none());
    }
}
