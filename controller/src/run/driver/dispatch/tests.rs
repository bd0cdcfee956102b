//! Pools in simulated time.

use std::collections::{BTreeMap, BTreeSet};

use wattrig_types::{Setup, nanos};

use super::*;

const WINDOW: usize = 4096;

fn pending(first_sample: u64, count: u32, device: Option<usize>) -> PendingQuery {
    let samples = Box::new(0..count);
    PendingQuery { query: first_sample, first_sample, scheduled: Duration::ZERO, samples, device }
}

/// Devices that each take so many milliseconds for a call, and for the way there and back.
struct Pool {
    devices: Vec<(Duration, Duration)>,
    batch: usize,
    dispatcher: Dispatcher,
    now: Duration,
    free_at: Vec<Duration>,
}

/// How long a query took, each device's samples, and the calls and messages that it needed.
struct Outcome {
    millis: f64,
    shares: Vec<usize>,
    calls: usize,
    messages: usize,
}

impl Pool {
    fn warm(devices: &[(u64, u64)], batch: usize, window: usize) -> Self {
        let queues =
            vec![DeviceQueue::new(Setup { batch, ..Setup::default() }, window); devices.len()];
        let mut pool = Self {
            devices: devices
                .iter()
                .map(|&(call, link)| (Duration::from_millis(call), Duration::from_millis(link)))
                .collect(),
            batch,
            dispatcher: Dispatcher::new(queues),
            now: Duration::ZERO,
            free_at: vec![Duration::ZERO; devices.len()],
        };
        for device in (0..devices.len()).cycle().take(2 * devices.len()) {
            assert_eq!(pool.run(1, Some(device)).shares[device], 1);
        }
        pool
    }

    /// Each query is a phase, in which the dispatcher is told times from 0.
    fn run(&mut self, count: u32, device: Option<usize>) -> Outcome {
        self.dispatcher.enqueue(pending(0, count, device));
        let (start, mut due, mut answered) = (self.now, BTreeMap::new(), Vec::new());
        let (mut shares, mut calls, mut messages) = (vec![0; self.devices.len()], 0, 0);
        while self.dispatcher.open_queries() > 0 {
            let sent: Vec<SentTask> =
                std::iter::from_fn(|| self.dispatcher.assign(self.now - start)).collect();
            messages += BTreeSet::from_iter(sent.iter().map(|task| task.device)).len();
            for batch in
                sent.chunk_by(|a, b| a.device == b.device).flat_map(|run| run.chunks(self.batch))
            {
                let device = batch[0].device;
                let (call, link) = self.devices[device];
                let arrived = self.now + link / 2;
                let end = self.free_at[device].max(arrived) + call;
                (self.free_at[device], calls) = (end, calls + 1);
                due.insert((end + link / 2, device), (batch.to_vec(), nanos(arrived), nanos(end)));
            }
            let ((now, device), (batch, arrived_ns, end)) =
                due.pop_first().expect("work is in flight");
            self.now = now;
            for SentTask { sample: id, .. } in batch {
                let answer = v1::Answer {
                    id,
                    arrived_ns,
                    invoke_end_ns: end,
                    departed_ns: end,
                    ..Default::default()
                };
                let (task, complete) =
                    self.dispatcher.settle(device, &answer, now - start).unwrap();
                answered.push(task.index);
                shares[device] += 1;
                assert_eq!(complete, answered.len() == count as usize);
            }
        }
        answered.sort_unstable();
        assert!(answered.into_iter().eq(0..count), "each sample is answered exactly once");
        Outcome { millis: (self.now - start).as_secs_f64() * 1e3, shares, calls, messages }
    }
}

#[test]
fn every_device_runs_at_its_own_speed() {
    // (case, devices, batch, window)
    let cases: [(_, &[_], _, _); 6] = [
        ("unequal", &[(2, 0), (4, 0), (12, 0)], 1, WINDOW),
        ("slow links", &[(2, 300), (4, 0), (12, 40)], 1, WINDOW),
        ("slower than the lookahead", &[(20, 0), (250, 0), (250, 0)], 1, WINDOW),
        ("a narrow window", &[(2, 2), (4, 2), (40, 2)], 1, 4),
        ("batches", &[(16, 2), (32, 50), (96, 2)], 8, WINDOW),
        ("alone", &[(2, 300)], 1, WINDOW),
    ];
    for (case, devices, batch, window) in cases {
        let Outcome { millis, shares, calls, .. } =
            Pool::warm(devices, batch, window).run(40_000, None);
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
        let outcome = Pool::warm(devices, 1, WINDOW).run(samples, None);
        assert_eq!((&outcome.shares[..], outcome.millis), (shares, millis), "{devices:?}");
    }
}

#[test]
fn one_stall_does_not_cost_a_device_its_work() {
    let mut pool = Pool::warm(&[(2, 0), (4, 0)], 1, WINDOW);
    pool.devices[0].0 = Duration::from_millis(500);
    pool.run(1, None);
    pool.devices[0].0 = Duration::from_millis(2);
    assert_eq!(pool.run(1, None).shares, [1, 0]);
}

#[test]
fn a_huge_query_is_sent_a_window_at_a_time() {
    let mut dispatcher = Dispatcher::new(vec![DeviceQueue::new(Setup::default(), 100)]);
    dispatcher.enqueue(pending(0, u32::MAX, None));
    assert_eq!(std::iter::from_fn(|| dispatcher.assign(Duration::ZERO)).count(), 100);
}

#[test]
fn silence_counts_only_while_an_answer_is_owed_and_an_answer_only_once() {
    let mut dispatcher = Dispatcher::new(vec![DeviceQueue::new(Setup::default(), WINDOW)]);
    let (seconds, answer) = (Duration::from_secs, v1::Answer::default());
    assert_eq!(dispatcher.overdue(seconds(100), seconds(5)), None);
    dispatcher.enqueue(pending(0, 1, None));
    dispatcher.assign(seconds(100)).unwrap();
    assert_eq!([105, 106].map(|now| dispatcher.overdue(seconds(now), seconds(5))), [None, Some(0)]);
    assert!(dispatcher.settle(0, &answer, seconds(106)).is_some());
    assert!(dispatcher.settle(0, &answer, seconds(106)).is_none());
}

#[test]
fn answers_may_come_in_any_order_but_only_from_their_device() {
    let mut dispatcher = Dispatcher::new(vec![DeviceQueue::new(Setup::default(), WINDOW); 2]);
    dispatcher.enqueue(pending(10, 4, Some(1)));
    assert_eq!(std::iter::from_fn(|| dispatcher.assign(Duration::ZERO)).count(), 4);
    let mut settle = |(device, id)| {
        let settled =
            dispatcher.settle(device, &v1::Answer { id, ..Default::default() }, Duration::ZERO);
        settled.map(|(task, completes)| (task.index, completes))
    };
    let answers = [(1, 12), (0, 10), (1, 12), (1, 13), (1, 10), (1, 11)];
    let want = [Some((2, false)), None, None, Some((3, false)), Some((0, false)), Some((1, true))];
    assert_eq!(answers.map(&mut settle), want);
}

/// 25 ms between the two marks are a dozen calls.
#[test]
fn a_pools_devices_are_fed_in_bunches() {
    let Outcome { messages, .. } = Pool::warm(&[(2, 0); 4], 1, WINDOW).run(12_000, None);
    assert!(messages < 1200, "{messages}");
}

#[test]
fn a_lone_querys_end_is_foreseen() {
    let (ms, mut dispatcher) =
        (Duration::from_millis, Pool::warm(&[(2, 4), (9, 0)], 1, WINDOW).dispatcher);
    let mut send = |first_sample, count| {
        dispatcher.enqueue(pending(first_sample, count, None));
        while dispatcher.assign(ms(100)).is_some() {}
        dispatcher.expected_completion()
    };
    // Two go to the first device, and are back after 8 ms; the third is faster on the other.
    assert_eq!([send(0, 3), send(3, 1)], [Some(ms(100)..ms(109)), None]);
}
