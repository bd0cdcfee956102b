//! Tests the dispatcher with pools of fake devices, in simulated time.

use std::collections::{BTreeMap, BTreeSet};

use wattrig_types::{Setup, nanos};

use super::*;

const MAX_IN_FLIGHT: usize = 4096;

fn query(first_sample: u64, count: u32, device: Option<usize>) -> PendingQuery {
    let samples = Box::new(0..count);
    PendingQuery { query: first_sample, first_sample, scheduled: Duration::ZERO, samples, device }
}

struct FakeDevice {
    call_time: Duration,
    round_trip: Duration,
    free_at: Duration,
}

struct Pool {
    devices: Vec<FakeDevice>,
    batch: usize,
    dispatcher: Dispatcher,
    now: Duration,
}

#[derive(Default)]
struct Outcome {
    millis: f64,
    /// The number of samples that each device ran.
    shares: Vec<usize>,
    calls: usize,
    messages: usize,
}

impl FakeDevice {
    /// Runs a batch that is sent `now`. Returns when its answers are back, and the answers.
    fn run(&mut self, batch: &[SentTask], now: Duration) -> (Duration, Vec<v1::Answer>) {
        let arrived = now + self.round_trip / 2;
        self.free_at = self.free_at.max(arrived) + self.call_time;
        let answers = batch.iter().map(|task| v1::Answer {
            id: task.sample_id,
            arrived_ns: nanos(arrived),
            invoke_end_ns: nanos(self.free_at),
            departed_ns: nanos(self.free_at),
            ..Default::default()
        });
        (self.free_at + self.round_trip / 2, answers.collect())
    }
}

impl Pool {
    /// Each of `devices` is the time of a call and the time of a round trip, in milliseconds.
    fn warmed_up(devices: &[(u64, u64)], batch: usize, max_in_flight: usize) -> Self {
        let queue = DeviceQueue::new(Setup { batch, ..Setup::default() }, max_in_flight);
        let dispatcher = Dispatcher::new(vec![queue; devices.len()]);
        let fakes = devices.iter().map(|&(call_ms, round_trip_ms)| FakeDevice {
            call_time: Duration::from_millis(call_ms),
            round_trip: Duration::from_millis(round_trip_ms),
            free_at: Duration::ZERO,
        });
        let mut pool = Self { devices: fakes.collect(), batch, dispatcher, now: Duration::ZERO };
        for device in (0..devices.len()).cycle().take(2 * devices.len()) {
            assert_eq!(pool.run(1, Some(device)).shares[device], 1);
        }
        pool
    }

    /// Runs one query of `count` samples as a phase of its own, whose times start from 0.
    fn run(&mut self, count: u32, device: Option<usize>) -> Outcome {
        self.dispatcher.enqueue(query(0, count, device));
        let start = self.now;
        let mut answers_by_arrival = BTreeMap::new();
        let mut answered_indices = Vec::new();
        let mut outcome = Outcome { shares: vec![0; self.devices.len()], ..Outcome::default() };
        while self.dispatcher.open_queries() > 0 {
            let sent = assign_all(&mut self.dispatcher, self.now - start);
            outcome.messages += BTreeSet::from_iter(sent.iter().map(|task| task.device)).len();
            let by_device = sent.chunk_by(|a, b| a.device == b.device);
            for batch in by_device.flat_map(|tasks| tasks.chunks(self.batch)) {
                let device = batch[0].device;
                let (arrival, answers) = self.devices[device].run(batch, self.now);
                answers_by_arrival.insert((arrival, device), answers);
                outcome.calls += 1;
            }
            let ((now, device), answers) = answers_by_arrival.pop_first().unwrap();
            self.now = now;
            for answer in answers {
                let matched = self.dispatcher.match_answer(device, &answer, now - start).unwrap();
                answered_indices.push(matched.task.sample_index);
                outcome.shares[device] += 1;
                assert_eq!(matched.completes_query, answered_indices.len() == count as usize);
            }
        }
        answered_indices.sort_unstable();
        assert!(answered_indices.into_iter().eq(0..count), "each sample is answered exactly once");
        Outcome { millis: (self.now - start).as_secs_f64() * 1e3, ..outcome }
    }
}

fn assign_all(dispatcher: &mut Dispatcher, now: Duration) -> Vec<SentTask> {
    std::iter::from_fn(|| dispatcher.assign_next(now)).collect()
}

#[test]
fn every_device_runs_at_its_own_speed() {
    // (case, devices, batch, max_in_flight)
    let cases: [(_, &[_], _, _); 6] = [
        ("unequal", &[(2, 0), (4, 0), (12, 0)], 1, MAX_IN_FLIGHT),
        ("slow links", &[(2, 300), (4, 0), (12, 40)], 1, MAX_IN_FLIGHT),
        ("calls longer than the work ahead", &[(20, 0), (250, 0), (250, 0)], 1, MAX_IN_FLIGHT),
        ("few samples in flight", &[(2, 2), (4, 2), (40, 2)], 1, 4),
        ("batches", &[(16, 2), (32, 50), (96, 2)], 8, MAX_IN_FLIGHT),
        ("alone", &[(2, 300)], 1, MAX_IN_FLIGHT),
    ];
    for (case, devices, batch, max_in_flight) in cases {
        let Outcome { millis, shares, calls, .. } =
            Pool::warmed_up(devices, batch, max_in_flight).run(40_000, None);
        let rates: Vec<f64> = devices.iter().map(|(call, _)| batch as f64 / *call as f64).collect();
        let ideal = 40_000.0 / rates.iter().sum::<f64>();
        assert!(millis < ideal * 1.005, "{case}: {millis} ms against {ideal}");
        for (share, rate) in shares.into_iter().zip(rates) {
            assert!((share as f64 / (rate * ideal) - 1.0).abs() < 0.01, "{case}: {share}");
        }
        assert_eq!(calls, 40_000 / batch, "{case}: every batch is full");
    }
}

#[test]
fn a_small_query_goes_where_it_will_finish_first() {
    // (devices, samples, each device's share, milliseconds)
    let cases: [(&[_], _, &[_], _); 5] = [
        (&[(12, 0), (2, 0)], 1, &[0, 1], 2.0),
        (&[(2, 30), (12, 0)], 1, &[0, 1], 12.0),
        (&[(2, 0), (13, 0)], 6, &[6, 0], 12.0),
        (&[(2, 0), (13, 0)], 7, &[6, 1], 13.0),
        (&[(2, 0), (500, 0)], 200, &[200, 0], 400.0),
    ];
    for (devices, samples, shares, millis) in cases {
        let outcome = Pool::warmed_up(devices, 1, MAX_IN_FLIGHT).run(samples, None);
        assert_eq!((&outcome.shares[..], outcome.millis), (shares, millis), "{devices:?}");
    }
}

#[test]
fn a_device_still_gets_work_after_one_slow_call() {
    let mut pool = Pool::warmed_up(&[(2, 0), (4, 0)], 1, MAX_IN_FLIGHT);
    pool.devices[0].call_time = Duration::from_millis(500);
    pool.run(1, None);
    pool.devices[0].call_time = Duration::from_millis(2);
    assert_eq!(pool.run(1, None).shares, [1, 0]);
}

#[test]
fn a_huge_query_is_sent_only_up_to_the_limit_in_flight() {
    let mut dispatcher = Dispatcher::new(vec![DeviceQueue::new(Setup::default(), 100)]);
    dispatcher.enqueue(query(0, u32::MAX, None));
    assert_eq!(assign_all(&mut dispatcher, Duration::ZERO).len(), 100);
}

#[test]
fn only_a_busy_device_times_out_and_a_task_is_answered_only_once() {
    let mut dispatcher = Dispatcher::new(vec![DeviceQueue::new(Setup::default(), MAX_IN_FLIGHT)]);
    let seconds = Duration::from_secs;
    let answer = v1::Answer::default();
    assert_eq!(dispatcher.silent_device(seconds(100), seconds(5)), None);
    dispatcher.enqueue(query(0, 1, None));
    dispatcher.assign_next(seconds(100)).unwrap();
    assert_eq!(dispatcher.silent_device(seconds(105), seconds(5)), None);
    assert_eq!(dispatcher.silent_device(seconds(106), seconds(5)), Some(0));
    assert!(dispatcher.match_answer(0, &answer, seconds(106)).is_some());
    assert!(dispatcher.match_answer(0, &answer, seconds(106)).is_none());
}

#[test]
fn answers_may_come_in_any_order_but_only_from_their_device() {
    let queue = DeviceQueue::new(Setup::default(), MAX_IN_FLIGHT);
    let mut dispatcher = Dispatcher::new(vec![queue; 2]);
    dispatcher.enqueue(query(10, 4, Some(1)));
    assert_eq!(assign_all(&mut dispatcher, Duration::ZERO).len(), 4);
    let devices_and_ids = [(1, 12), (0, 10), (1, 12), (1, 13), (1, 10), (1, 11)];
    let matches = devices_and_ids.map(|(device, id)| {
        let answer = v1::Answer { id, ..Default::default() };
        let matched = dispatcher.match_answer(device, &answer, Duration::ZERO)?;
        Some((matched.task.sample_index, matched.completes_query))
    });
    let want = [Some((2, false)), None, None, Some((3, false)), Some((0, false)), Some((1, true))];
    assert_eq!(matches, want);
}

/// The dispatcher refills a device's queue from 75 ms of work to 100 ms, so one message has about
/// 12 calls of 2 ms.
#[test]
fn a_device_in_a_pool_gets_many_calls_in_one_message() {
    let messages = Pool::warmed_up(&[(2, 0); 4], 1, MAX_IN_FLIGHT).run(12_000, None).messages;
    assert!(messages < 1200, "{messages}");
}

#[test]
fn the_end_of_a_query_is_predicted_only_if_it_is_the_only_open_one() {
    let ms = Duration::from_millis;
    let mut dispatcher = Pool::warmed_up(&[(2, 4), (9, 0)], 1, MAX_IN_FLIGHT).dispatcher;
    // Two samples go to the first device, and take 8 ms with the round trip. The third sample goes
    // to the second device, where it ends after 9 ms instead of 10 ms.
    dispatcher.enqueue(query(0, 3, None));
    assign_all(&mut dispatcher, ms(100));
    assert_eq!(dispatcher.expected_answer_span(), Some(ms(100)..ms(109)));
    dispatcher.enqueue(query(3, 1, None));
    assign_all(&mut dispatcher, ms(100));
    assert_eq!(dispatcher.expected_answer_span(), None);
}
