//! Readings from sensors that answer when asked, and do not say when they measured.

use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use wattrig_proto::{Clock, v1};
use wattrig_types::{AgentClock, Fault, Joules, Stamp, nanos};

use super::Feed;

/// The error taken for a sensor whose maker states none that we know.
const USUAL_ERROR: f64 = 0.05;
/// A counter that stands for this many periods may not make up for them, so they become a gap.
const STALL_PERIODS: u32 = 3;
const STUCK_LIMIT: Duration = Duration::from_secs(3);
const MAX_FAILED_POLLS_IN_A_ROW: u32 = 5;

/// From the question to its answer.
pub(super) type Poll = Range<Stamp<AgentClock>>;

pub(super) fn timed<T>(
    clock: Clock<AgentClock>,
    ask: impl FnOnce() -> Result<T, Fault>,
) -> Result<(Poll, T), Fault> {
    let asked = clock.now();
    let answer = ask()?;
    Ok((asked..clock.now(), answer))
}

/// Lets a sensor fail a poll now and then, as a busy bus or driver does.
#[derive(Default)]
pub(super) struct Retries {
    failed_in_a_row: u32,
}

impl Retries {
    /// `None` for a failed poll that is to be made again.
    pub fn take<T>(&mut self, answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
        self.failed_in_a_row = if answer.is_ok() { 0 } else { self.failed_in_a_row + 1 };
        match answer {
            Err(_) if self.failed_in_a_row < MAX_FAILED_POLLS_IN_A_ROW => Ok(None),
            answer => answer.map(Some),
        }
    }
}

/// A sensor's gain error, and what was assumed if the lab gave none.
pub(super) fn accuracy(given: Option<f64>) -> (f64, Option<String>) {
    let assumed = format!("it reads within {}% (set `accuracy_percent`)", USUAL_ERROR * 100.0);
    given.map_or((USUAL_ERROR, Some(assumed)), |given| (given, None))
}

pub(super) fn all_of(assumptions: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    assumptions.into_iter().flatten().reduce(|all, next| format!("{all}; and that {next}"))
}

/// A sensor that gives its latest value. Each value is a sample of the time since the one before.
#[derive(Clone, Copy)]
pub(super) struct Gauge {
    pub period: Duration,
    /// How old a value can be.
    pub age: Duration,
}

impl Gauge {
    pub fn assumption(self) -> Option<String> {
        Some("the load does not keep in step with the sensor's own conversions".into())
    }

    /// `read` gives a reading without its times.
    pub fn sample(
        self,
        clock: Clock<AgentClock>,
        feed: &Feed,
        mut read: impl FnMut() -> Result<v1::Reading, Fault>,
    ) -> Result<Infallible, Fault> {
        let (mut last, _) = timed(clock, &mut read)?;
        let mut asked = last.start;
        let mut retries = Retries::default();
        loop {
            // A steady beat could keep in step with the load, and always see the same part of it.
            let wait = self.period.mul_f64(0.75 + fastrand::f64() / 2.0);
            std::thread::sleep((asked + wait).since(clock.now()));
            asked = clock.now();
            if let Some((poll, value)) = retries.take(timed(clock, &mut read))? {
                feed.push(self.place(value, &last, &poll));
                last = poll;
            }
        }
    }

    fn place(self, value: v1::Reading, last: &Poll, poll: &Poll) -> v1::Reading {
        let took = poll.end.since(poll.start);
        // A poll that came late, or after one that failed, leaves a gap.
        let late = poll.start.since(last.end) > self.period * 3 / 2;
        let start = if late { poll.start - self.period } else { last.end };
        v1::Reading {
            start_ns: start.nanos(),
            end_ns: poll.end.nanos(),
            edge_error_ns: nanos(took + self.age),
            missed: (start.since(last.end).div_duration_f64(self.period)).round() as u32,
            ..value
        }
    }
}

/// Turns polls of an energy counter into readings.
pub(super) struct Counter {
    period: Duration,
    shortest_window: Duration,
    /// How old the count can be, if that is known to be less than the time between polls.
    age: Option<Duration>,
    /// The last poll, what it read, and when that last differed.
    last: Option<(Poll, Joules, Stamp<AgentClock>)>,
    /// Where the next window starts, and the count there.
    edge: Option<(Poll, Joules)>,
    after_reset: bool,
    missed: u32,
}

impl Counter {
    pub fn new(period: Duration, shortest_window: Duration, age: Option<Duration>) -> Self {
        Self { period, shortest_window, age, last: None, edge: None, after_reset: false, missed: 0 }
    }

    pub fn take(&mut self, poll: Poll, count: Joules) -> Result<Option<v1::Reading>, Fault> {
        let Some((before, earlier, changed)) = self.last.replace((poll.clone(), count, poll.end))
        else {
            return Ok(None);
        };
        if count == earlier {
            self.last = Some((poll.clone(), count, changed));
            let help =
                "use another sensor: a virtual machine often has a counter that stands still";
            let stuck = poll.end.since(changed) > STUCK_LIMIT;
            return if stuck {
                Err(Fault::new("its energy counter does not move", help))
            } else {
                Ok(None)
            };
        }
        if count < earlier {
            (self.edge, self.after_reset) = (None, true);
            return Ok(None);
        }
        if before.start.since(changed) >= self.period * STALL_PERIODS {
            self.missed += poll.end.since(changed).div_duration_f64(self.period).round() as u32;
            self.edge = None;
        }
        let earliest = self.age.map_or(before.start, |age| before.start.max(poll.start - age));
        let edge = earliest..poll.end;
        let Some((start, counted)) = self.edge.clone() else {
            self.edge = Some((edge, count));
            return Ok(None);
        };
        let [from, to] = [&start, &edge].map(|edge| edge.start.midpoint(edge.end));
        if to.since(from) < self.shortest_window {
            return Ok(None);
        }
        let [first, second] = [&start, &edge].map(|edge| nanos(edge.end.since(edge.start) / 2) + 1);
        self.edge = Some((edge, count));
        Ok(Some(v1::Reading {
            start_ns: from.nanos(),
            end_ns: to.nanos(),
            edge_error_ns: first.max(second),
            length_error_ns: first + second,
            watts: Some((count.0 - counted.0) / to.since(from).as_secs_f64()),
            after_reset: std::mem::take(&mut self.after_reset),
            missed: std::mem::take(&mut self.missed),
            ..v1::Reading::default()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: i64 = 1_000_000;
    const PERIOD: Duration = Duration::from_millis(100);

    fn poll(millis: i64) -> Poll {
        Stamp::from_nanos(millis * MILLI)..Stamp::from_nanos((millis + 1) * MILLI)
    }

    #[test]
    fn a_late_poll_of_a_gauge_leaves_a_gap() {
        let gauge = Gauge { period: Duration::from_millis(10), age: Duration::ZERO };
        for (at, want) in [(12, (1, 13, 0)), (51, (41, 52, 4))] {
            let got = gauge.place(v1::Reading::default(), &poll(0), &poll(at));
            assert_eq!((got.start_ns / MILLI, got.end_ns / MILLI, got.missed), want);
        }
    }

    #[test]
    fn a_counters_windows_hold_its_steps_and_their_times() {
        // It counts 30 W, in a step every 100 ms, the first at 33 ms. It is polled every 10 ms.
        let mut counter = Counter::new(PERIOD, Duration::from_millis(50), None);
        let count = |millis: i64| Joules(3.0 * ((millis + 67) / 100) as f64);
        let polls = (0..100).map(|n| counter.take(poll(n * 10), count(n * 10)).unwrap());
        let readings: Vec<_> = polls.flatten().collect();
        assert_eq!(readings.len(), 9);
        for (reading, start) in readings.iter().zip((33..).step_by(100)) {
            assert!((reading.watts.unwrap() - 30.0).abs() < 1e-9, "{reading:?}");
            assert!((reading.start_ns - start * MILLI).abs() <= reading.edge_error_ns);
            assert!(reading.edge_error_ns < 6 * MILLI);
        }
    }

    #[test]
    fn a_counter_that_stalls_leaves_a_gap_and_one_that_is_polled_late_does_not() {
        // It counts 10 W, but for the stall. (polls from 300 ms on, windows in ms with those missed)
        let cases = [
            (vec![(400, 3.0), (700, 3.0), (800, 4.0), (900, 5.0)], vec![(800, 900, 5)]),
            (vec![(800, 8.0), (900, 9.0)], vec![(300, 800, 0), (800, 900, 0)]),
        ];
        for (polls, want) in cases {
            let mut counter = Counter::new(PERIOD, Duration::ZERO, Some(Duration::ZERO));
            let polls = [(200, 2.0), (300, 3.0)].into_iter().chain(polls);
            let readings = polls.filter_map(|(at, j)| counter.take(poll(at), Joules(j)).unwrap());
            let got = readings.map(|one| (one.start_ns / MILLI, one.end_ns / MILLI, one.missed));
            assert_eq!(got.collect::<Vec<_>>(), want);
        }
    }

    #[test]
    fn a_counter_that_falls_has_reset_and_one_that_stands_has_failed() {
        let mut counter = Counter::new(PERIOD, Duration::ZERO, Some(Duration::ZERO));
        let mut take = |millis, joules| counter.take(poll(millis), Joules(joules));
        for (millis, joules) in [(0, 7.0), (100, 8.0), (200, 1.0), (300, 2.0)] {
            assert_eq!(take(millis, joules), Ok(None));
        }
        let reading = take(400, 4.0).unwrap().unwrap();
        assert!(reading.after_reset && (reading.watts.unwrap() - 20.0).abs() < 1e-9);
        assert_eq!(take(3000, 4.0), Ok(None));
        assert!(take(3500, 4.0).unwrap_err().message.contains("does not move"));
    }
}
