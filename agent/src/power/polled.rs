//! Makes readings from sensors that answer when they are polled, but do not say when they measured.
//! Each reading needs a window: the span of time that it covers. A [`Gauge`] finds the windows for
//! a sensor that gives its latest power, and an [`EnergyCounter`] for one that gives total energy.

use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use wattrig_proto::{Clock, v1};
use wattrig_types::{AgentClock, Fault, Joules, Stamp, nanos};

use super::feed::Feed;

/// A counter has "stalled" if polls show no change for this many periods. It may have failed to
/// count some energy, so that time becomes a gap in the readings.
const STALL_PERIODS: u32 = 3;
/// A counter that does not change for longer than this has failed.
const MAX_UNCHANGED_TIME: Duration = Duration::from_secs(3);
const MAX_FAILED_POLLS_IN_A_ROW: u32 = 5;

/// The time from the start of a poll until its answer.
pub(super) type PollTime = Range<Stamp<AgentClock>>;

/// Calls `poll`, and returns when the call started and ended, with its answer.
pub(super) fn time_the_call<T>(
    clock: Clock<AgentClock>,
    poll: impl FnOnce() -> Result<T, Fault>,
) -> Result<(PollTime, T), Fault> {
    let started = clock.now();
    let answer = poll()?;
    Ok((started..clock.now(), answer))
}

/// Allows a few failed polls in a row, which a busy bus or driver can cause.
#[derive(Default)]
pub(super) struct Retries {
    failed_in_a_row: u32,
}

impl Retries {
    /// Returns the answer of a poll, or `None` if the poll failed and should be retried.
    pub fn tolerate_failure<T>(&mut self, answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
        self.failed_in_a_row = if answer.is_ok() { 0 } else { self.failed_in_a_row + 1 };
        match answer {
            Err(_) if self.failed_in_a_row < MAX_FAILED_POLLS_IN_A_ROW => Ok(None),
            answer => answer.map(Some),
        }
    }
}

/// A sensor that gives its latest value. A value's window is the time since the previous poll.
#[derive(Clone, Copy)]
pub(super) struct Gauge {
    pub period: Duration, // The mean time between polls.
    /// The longest time from the sensor's measurement of a value to the poll that returns it.
    pub max_age: Duration,
    /// The shortest time from the end of a poll to the next one, even after a slow poll.
    pub min_pause: Duration,
}

impl Gauge {
    /// The uncertainty assumes that the power does not repeat at the gauge's rate of measuring.
    pub const ASSUMPTION: &str = "the load does not keep in step with the sensor's own conversions";

    /// Polls until the sensor fails. Sets each reading's window, and sends the reading to `feed`.
    pub fn run(
        self,
        clock: Clock<AgentClock>,
        feed: &Feed,
        mut read: impl FnMut() -> Result<v1::Reading, Fault>,
    ) -> Result<Infallible, Fault> {
        let (mut previous, _) = time_the_call(clock, &mut read)?;
        let mut last_attempt = previous.start;
        let mut retries = Retries::default();
        loop {
            // The wait is 0.75 to 1.25 periods, at random. Polls at a fixed rate could always see
            // the same part of a periodic load's cycle.
            let wait = self.period.mul_f64(0.75 + fastrand::f64() / 2.0);
            std::thread::sleep((last_attempt + wait).since(clock.now()).max(self.min_pause));
            last_attempt = clock.now();
            if let Some((poll, value)) =
                retries.tolerate_failure(time_the_call(clock, &mut read))?
            {
                feed.push(self.with_window(value, &previous, &poll));
                previous = poll;
            }
        }
    }

    fn with_window(self, value: v1::Reading, previous: &PollTime, poll: &PollTime) -> v1::Reading {
        // A poll that is late, or that follows a failed poll, leaves a gap of `missed` periods.
        let is_late = poll.start.since(previous.end) > self.period * 3 / 2;
        let start = if is_late { poll.start - self.period } else { previous.end };
        v1::Reading {
            start_ns: start.nanos(),
            end_ns: poll.end.nanos(),
            edge_error_ns: nanos(poll.end.since(poll.start) + self.max_age),
            missed: start.since(previous.end).div_duration_f64(self.period).round() as u32,
            ..value // No `length_error_ns`: unlike a counter's, this power is not energy / length.
        }
    }
}

/// Turns polls of the total energy (the "count") into readings. Windows end when the count rises.
#[derive(Default)]
pub(super) struct EnergyCounter {
    /// The usual time between two changes of the count.
    period: Duration,
    /// Changes that are closer together than this are joined into one window.
    min_window: Duration,
    /// The longest time from a rise to the poll that sees it. `None`: since the previous poll.
    max_age: Option<Duration>,
    last_poll: Option<CounterPoll>,
    window_start: Option<WindowEdge>,
    /// Whether the count has fallen since the last reading.
    after_reset: bool,
    /// How many periods the count has stalled for since the last reading.
    missed: u32,
}

struct CounterPoll {
    started: Stamp<AgentClock>,
    count: Joules,
    changed_at: Stamp<AgentClock>, // When the counter was first seen to have this count.
}

/// The moment, between `earliest` and `latest`, at which the counter rose to `count`.
#[derive(Clone, Copy)]
struct WindowEdge {
    earliest: Stamp<AgentClock>,
    latest: Stamp<AgentClock>,
    count: Joules,
}

impl WindowEdge {
    fn middle(self) -> Stamp<AgentClock> {
        self.earliest.midpoint(self.latest)
    }

    /// Returns how far the true moment can be from the middle, rounded up.
    fn error_ns(self) -> i64 {
        nanos(self.latest.since(self.earliest) / 2) + 1
    }
}

impl EnergyCounter {
    pub fn new(period: Duration, min_window: Duration, max_age: Option<Duration>) -> Self {
        Self { period, min_window, max_age, ..Self::default() }
    }

    /// Records one poll. Returns a reading if the poll ends a window.
    pub fn record(&mut self, poll: PollTime, count: Joules) -> Result<Option<v1::Reading>, Fault> {
        let current = CounterPoll { started: poll.start, count, changed_at: poll.end };
        let Some(previous) = self.last_poll.replace(current) else { return Ok(None) };
        let since_change = poll.end.since(previous.changed_at);
        if count == previous.count {
            self.last_poll = Some(CounterPoll { started: poll.start, ..previous });
            if since_change <= MAX_UNCHANGED_TIME {
                return Ok(None);
            }
            let help = "use another sensor: in a virtual machine, the counter often never changes";
            return Err(Fault::new("its energy counter does not change", help));
        }
        if count < previous.count {
            self.window_start = None;
            self.after_reset = true;
            return Ok(None);
        }
        if previous.started.since(previous.changed_at) >= self.period * STALL_PERIODS {
            self.missed += since_change.div_duration_f64(self.period).round() as u32;
            self.window_start = None;
        }
        let limit_from_age = self.max_age.map_or(previous.started, |max_age| poll.start - max_age);
        let earliest = previous.started.max(limit_from_age);
        Ok(self.end_window(WindowEdge { earliest, latest: poll.end, count }))
    }

    /// Ends the window and starts the next one, unless the window would be too short.
    fn end_window(&mut self, end: WindowEdge) -> Option<v1::Reading> {
        let Some(start) = self.window_start else {
            self.window_start = Some(end);
            return None;
        };
        let length = end.middle().since(start.middle());
        if length < self.min_window {
            return None;
        }
        self.window_start = Some(end);
        Some(v1::Reading {
            start_ns: start.middle().nanos(),
            end_ns: end.middle().nanos(),
            edge_error_ns: start.error_ns().max(end.error_ns()),
            length_error_ns: start.error_ns() + end.error_ns(),
            watts: Some((end.count.0 - start.count.0) / length.as_secs_f64()),
            after_reset: std::mem::take(&mut self.after_reset),
            missed: std::mem::take(&mut self.missed),
            ..v1::Reading::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NS_PER_MS: i64 = 1_000_000;
    const PERIOD: Duration = Duration::from_millis(100);
    const GAUGE: Gauge = Gauge {
        period: Duration::from_millis(10),
        max_age: Duration::ZERO,
        min_pause: Duration::from_millis(5),
    };

    /// Returns a poll that starts at `millis` and takes 1 ms.
    fn poll(millis: i64) -> PollTime {
        Stamp::from_nanos(millis * NS_PER_MS)..Stamp::from_nanos((millis + 1) * NS_PER_MS)
    }

    #[test]
    fn a_late_poll_of_a_gauge_leaves_a_gap() {
        // Each row has the ms of the second poll, and the window as (start ms, end ms, missed).
        for (at, want) in [(12, (1, 13, 0)), (51, (41, 52, 4))] {
            let got = GAUGE.with_window(v1::Reading::default(), &poll(0), &poll(at));
            assert_eq!((got.start_ns / NS_PER_MS, got.end_ns / NS_PER_MS, got.missed), want);
        }
    }

    #[test]
    fn a_gauge_gets_its_pause_after_a_slow_poll() {
        let feed = Feed::new(Default::default(), Default::default(), std::num::NonZeroUsize::MIN);
        let mut polls = Vec::new();
        let Err(_) = GAUGE.run(Clock::system(), &feed, || {
            let started = std::time::Instant::now();
            std::thread::sleep(GAUGE.period * 2);
            polls.push(started..std::time::Instant::now());
            // The failures end the polling.
            if polls.len() < 3 { Ok(v1::Reading::default()) } else { Err(Fault::new("", "")) }
        });
        assert!(polls.len() > 3);
        assert!(polls.windows(2).all(|pair| pair[1].start - pair[0].end >= GAUGE.min_pause));
    }

    #[test]
    fn each_window_of_a_counter_has_the_energy_and_the_time_of_one_rise() {
        // The counter shows 30 W: a rise of 3 J every 100 ms, from 33 ms on. Polls are 10 ms apart.
        let mut counter = EnergyCounter::new(PERIOD, Duration::from_millis(50), None);
        let polls = (0..1000).step_by(10).map(|millis| {
            let count = Joules(3.0 * ((millis + 100 - 33) / 100) as f64);
            counter.record(poll(millis), count).unwrap()
        });
        let readings: Vec<_> = polls.flatten().collect();
        assert_eq!(readings.len(), 9);
        for (reading, start) in readings.iter().zip((33..).step_by(100)) {
            assert!((reading.watts.unwrap() - 30.0).abs() < 1e-9, "{reading:?}");
            assert!((reading.start_ns - start * NS_PER_MS).abs() <= reading.edge_error_ns);
            assert!(reading.edge_error_ns < 6 * NS_PER_MS);
        }
    }

    #[test]
    fn a_counter_that_stalls_leaves_a_gap_and_one_that_is_polled_late_does_not() {
        // The counter shows 10 W, except while it stalls. Each row has the polls after 300 ms as
        // (ms, joules), and the expected windows as (start in ms, end in ms, missed).
        let cases = [
            (vec![(400, 3.0), (700, 3.0), (800, 4.0), (900, 5.0)], vec![(800, 900, 5)]),
            (vec![(800, 8.0), (900, 9.0)], vec![(300, 800, 0), (800, 900, 0)]),
        ];
        for (polls, want) in cases {
            let mut counter = EnergyCounter::new(PERIOD, Duration::ZERO, Some(Duration::ZERO));
            let polls = [(200, 2.0), (300, 3.0)].into_iter().chain(polls);
            let readings = polls.filter_map(|(at, j)| counter.record(poll(at), Joules(j)).unwrap());
            let got = readings.map(|r| (r.start_ns / NS_PER_MS, r.end_ns / NS_PER_MS, r.missed));
            assert_eq!(got.collect::<Vec<_>>(), want);
        }
    }

    #[test]
    fn a_counter_that_falls_has_reset_and_one_that_never_changes_has_failed() {
        let mut counter = EnergyCounter::new(PERIOD, Duration::ZERO, Some(Duration::ZERO));
        for (millis, joules) in [(0, 7.0), (100, 8.0), (200, 1.0), (300, 2.0)] {
            assert_eq!(counter.record(poll(millis), Joules(joules)), Ok(None));
        }
        let reading = counter.record(poll(400), Joules(4.0)).unwrap().unwrap();
        assert!(reading.after_reset && (reading.watts.unwrap() - 20.0).abs() < 1e-9);
        assert_eq!(counter.record(poll(3000), Joules(4.0)), Ok(None));
        let fault = counter.record(poll(3500), Joules(4.0)).unwrap_err();
        assert!(fault.message.contains("does not change"));
    }
}
