//! A microcontroller board sends lines of text, each with a timestamp. This module converts the
//! timestamps to the agent's clock, and gives each reading its window: the time that it covers.
//!
//! The board never receives, so clock probes are impossible. But the true time of a timestamp has
//! two upper limits: the line's arrival, and the previous line's limit plus the step and its drift.
//! A step is the difference of two consecutive timestamps. `latest` is the lower of the limits.
//! The sensor's key `latency` says how much earlier than `latest` the true time can be.

use std::ops::Range;
use std::time::Duration;

use wattrig_proto::v1;
use wattrig_types::{AgentClock, Fault, Stamp, nanos};

use crate::power::columns::ParsedLine;

/// The fraction by which the board's clock may be fast or slow: a ceramic resonator's tolerance.
const MAX_DRIFT: f64 = 0.005;
/// The port's warm-up: lines give no readings for this long, while old lines leave its buffers.
const WARM_UP_TIME: Duration = Duration::from_secs(1);
/// In each span of this length, at least one line is assumed to arrive within `latency`.
const ON_TIME_INTERVAL: Duration = Duration::from_secs(1);
/// The sensor fails if no line is on time for this long.
const MAX_LATE_TIME: Duration = ON_TIME_INTERVAL.saturating_mul(3);
/// A step longer than this many times the usual step shows that lines were lost.
const MAX_STEP_IN_PERIODS: f64 = 1.75;
/// Arduino's `micros()` and `millis()` overflow to 0 (they wrap) at this count, which is 2^32.
const WRAP_COUNT: f64 = 4_294_967_296.0;
/// A timestamp that decreases has wrapped if the step is then below this. Else the board restarted.
const MAX_WRAPPED_STEP_SECONDS: f64 = 10.0;
/// A longer step could overflow the agent's timestamps.
const MAX_STEP_SECONDS: u64 = 1 << 32;
/// The coarsest resolution: a timestamp in seconds is assumed to have at least three decimals.
const MAX_RESOLUTION_SECONDS: f64 = 1e-3;
/// The allowed ratio of the board's time to the agent's time in a warm-up. It is wide because the
/// port's buffers can hold seconds of old lines. It still catches a wrong unit (a factor of 1000).
const PLAUSIBLE_CLOCK_SPEEDS: Range<f64> = 0.1..100.0;
/// The key `window` may be at most this many times the time between lines.
const MAX_WINDOW_IN_PERIODS: f64 = 1.1;

/// A line's reading. It is `None` in a warm-up, or if the line is corrupt or covers no time.
pub type ReadingResult = Result<Option<v1::Reading>, Fault>;

#[derive(Default)]
pub(super) struct Timeline {
    time_unit_seconds: f64,
    /// A line is on time if it arrives at most this long after its true time, taken as `latest`.
    latency: Duration,
    /// The time that each value averages, or `None` for the time since the previous line.
    window: Option<Duration>,
    /// The usual time between lines. The first warm-up finds it.
    pub period: Option<Duration>,
    warm_up: Option<WarmUp>,
    previous: Option<PreviousLine>,
    /// The newest line and its time of arrival. Only the next line shows whether it is corrupt.
    pending: Option<(ParsedLine, Stamp<AgentClock>)>,
    after_reset: bool, // Whether the board has restarted since the last reading.
}

struct WarmUp {
    started: Stamp<AgentClock>,
    steps: Vec<Duration>, // The times between consecutive lines, on the board's clock.
}

#[derive(Clone, Copy)]
struct PreviousLine {
    board_seconds: f64,
    /// The latest time on the agent's clock that `board_seconds` can stand for.
    latest: Stamp<AgentClock>,
    /// The arrival time of the most recent line that was on time.
    last_on_time: Stamp<AgentClock>,
}

impl Timeline {
    pub fn new(time_unit_seconds: f64, latency: Duration, window: Option<Duration>) -> Self {
        Self { time_unit_seconds, latency, window, ..Self::default() }
    }

    /// Adds a line, and returns the reading of the line before it, if that line gives one.
    pub fn push(&mut self, next: ParsedLine, arrived: Stamp<AgentClock>) -> ReadingResult {
        let Some((line, arrived)) = self.pending.replace((next, arrived)) else { return Ok(None) };
        // A corrupt timestamp does not lie between the timestamps of its two neighbours, although
        // those two are in order. A restart or lost lines do not give that pattern.
        let is_corrupt = match (self.step_to(line), self.step_to(next)) {
            (Some(to_line), Some(to_next)) => to_line > to_next,
            (None, Some(_)) => true,
            (_, None) => false,
        };
        if is_corrupt { Ok(None) } else { self.convert(line, arrived) }
    }

    fn convert(&mut self, line: ParsedLine, arrived: Stamp<AgentClock>) -> ReadingResult {
        let (Some(previous), Some(step)) = (self.previous, self.step_to(line)) else {
            self.after_reset = self.period.is_some();
            self.start_warm_up(line, arrived);
            return Ok(None);
        };
        let latest = arrived.min(previous.latest + step.mul_f64(1.0 + MAX_DRIFT));
        let is_on_time = arrived.since(latest) <= self.latency;
        let last_on_time = if is_on_time { arrived } else { previous.last_on_time };
        self.previous = Some(PreviousLine { board_seconds: line.seconds, latest, last_on_time });
        if let Some(warm_up) = &mut self.warm_up {
            warm_up.steps.push(step);
            let elapsed = arrived.since(warm_up.started);
            if elapsed >= WARM_UP_TIME {
                let period = checked_period(&mut warm_up.steps, elapsed, self.window);
                self.warm_up = None;
                self.period = Some(period.inspect_err(|_| self.start_warm_up(line, arrived))?);
            }
            return Ok(None);
        }
        if arrived.since(last_on_time) > MAX_LATE_TIME {
            self.start_warm_up(line, arrived);
            let help = "raise `baud` or `latency`, or have the board send fewer lines";
            return Err(Fault::new("the delay of its lines keeps growing", help));
        }
        Ok(self.with_window(line.value, previous.latest, latest, step))
    }

    fn start_warm_up(&mut self, line: ParsedLine, arrived: Stamp<AgentClock>) {
        let board_seconds = line.seconds;
        self.previous =
            Some(PreviousLine { board_seconds, latest: arrived, last_on_time: arrived });
        self.warm_up = Some(WarmUp { started: arrived, steps: Vec::new() });
    }

    /// Returns the time on the board's clock from the previous line to `line`. `None` means that
    /// there is no previous line, or that the board has restarted.
    fn step_to(&self, line: ParsedLine) -> Option<Duration> {
        let mut seconds = line.seconds - self.previous?.board_seconds;
        if seconds < 0.0 {
            seconds += WRAP_COUNT * self.time_unit_seconds;
            if seconds >= MAX_WRAPPED_STEP_SECONDS {
                return None;
            }
        }
        Duration::try_from_secs_f64(seconds).ok().filter(|step| step.as_secs() < MAX_STEP_SECONDS)
    }

    /// Sets the times of a reading. Returns `None` if its window would be empty.
    fn with_window(
        &mut self,
        value: v1::Reading,
        previous_latest: Stamp<AgentClock>,
        latest: Stamp<AgentClock>,
        step: Duration,
    ) -> Option<v1::Reading> {
        let period = self.period?;
        // The board rounds its timestamps down to this resolution.
        let resolution =
            Duration::from_secs_f64(self.time_unit_seconds.min(MAX_RESOLUTION_SECONDS));
        let lost_lines = step > period.mul_f64(MAX_STEP_IN_PERIODS) + resolution;
        let board_window = self.window.unwrap_or(if lost_lines { period } else { step });
        let max_length = latest.since(previous_latest); // Windows must not overlap.
        let may_have_gap = lost_lines || self.window.is_some(); // `window` can be below the step.
        let length = if may_have_gap { board_window.min(max_length) } else { max_length };
        if length.is_zero() {
            return None;
        }
        // The true end is 0 to 2 × `end_error` before `latest`, and the reading uses the midpoint.
        // The drift counts twice: `convert` adds it to each step, and the board may also be fast.
        let end_error = (self.latency + ON_TIME_INTERVAL.mul_f64(2.0 * MAX_DRIFT)) / 2;
        let length_error = length.abs_diff(board_window) + board_window.mul_f64(MAX_DRIFT);
        let lost_count = (max_length.div_duration_f64(period) - 1.0).round() as u32;
        Some(v1::Reading {
            start_ns: (latest - end_error - length).nanos(),
            end_ns: (latest - end_error).nanos(),
            edge_error_ns: nanos(end_error + resolution + length_error), // Of the start or end.
            length_error_ns: nanos(length_error),
            missed: if lost_lines { lost_count } else { 0 },
            after_reset: std::mem::take(&mut self.after_reset),
            ..value
        })
    }
}

/// Returns the median of a warm-up's `steps`, if their sum is plausible for the time `elapsed`.
fn checked_period(
    steps: &mut [Duration],
    elapsed: Duration,
    window: Option<Duration>,
) -> Result<Duration, Fault> {
    steps.sort();
    let period = steps[steps.len() / 2];
    let clock_speed = steps.iter().sum::<Duration>().div_duration_f64(elapsed);
    if !PLAUSIBLE_CLOCK_SPEEDS.contains(&clock_speed) || period.is_zero() {
        let help = "in `columns`, give the time column its correct unit; the unit must be small \
                    enough that each line has a new timestamp";
        let how = if clock_speed < 1.0 { "more slowly" } else { "faster" };
        return Err(Fault::new(format!("its timestamps advance far {how} than real time"), help));
    }
    match window {
        Some(window) if window > period.mul_f64(MAX_WINDOW_IN_PERIODS) => Err(Fault::new(
            format!("its `window` of {window:?} is longer than the time between its lines"),
            "correct `window`, or have the board send each measurement only once",
        )),
        _ => Ok(period),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATENCY: Duration = Duration::from_millis(20);

    /// Converts a line that the board stamped `micros`, and that arrived at `seconds`.
    fn convert(timeline: &mut Timeline, micros: f64, seconds: f64) -> ReadingResult {
        let line = ParsedLine { seconds: micros * 1e-6, value: v1::Reading::default() };
        timeline.convert(line, Stamp::from_nanos((seconds * 1e9) as i64))
    }

    #[test]
    fn every_true_timestamp_lies_within_the_error_across_drift_delay_and_a_wrap() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let speed = 1.0 + MAX_DRIFT * 1.9 * (random.f64() - 0.5);
            let min_delay = random.f64() * 0.018;
            let mut timeline = Timeline::new(1e-6, LATENCY, None);
            let mut arrived = 0.0_f64;
            let mut converted = 0;
            for n in 0..3000 {
                let time = 50.0 + f64::from(n) * 0.01;
                let micros = (WRAP_COUNT - 9e6 + (time - 50.0) * 1e6 * speed).floor() % WRAP_COUNT;
                arrived = arrived.max(time + min_delay + random.f64().powi(8) * 0.04);
                if let Some(reading) = convert(&mut timeline, micros, arrived).unwrap() {
                    for (got, want) in [(reading.end_ns, time), (reading.start_ns, time - 0.01)] {
                        let error = (got as f64 - want * 1e9).abs();
                        assert!(error <= reading.edge_error_ns as f64, "seed {seed}, line {n}");
                    }
                    assert!(!reading.after_reset && reading.missed == 0, "seed {seed}");
                    converted += 1;
                }
            }
            assert!(converted > 2880, "seed {seed}: {converted}");
        }
    }

    /// Converts a line whose two times are counted in periods of 10 ms.
    fn send(timeline: &mut Timeline, stamped: i32, arrived: i32) -> Option<v1::Reading> {
        convert(timeline, f64::from(stamped) * 1e4, f64::from(arrived) * 0.01).unwrap()
    }

    #[test]
    fn lost_lines_leave_a_gap_and_a_restart_is_flagged() {
        let mut timeline = Timeline::new(1e-6, LATENCY, None);
        (0..200).for_each(|n| _ = send(&mut timeline, n, n));
        let next = send(&mut timeline, 204, 204).unwrap();
        assert_eq!((next.missed, (next.end_ns - next.start_ns + 500) / 1000), (4, 10_000));
        let first = (0..200).find_map(|n| send(&mut timeline, n, 300 + n)).unwrap();
        assert!(first.after_reset);
    }

    #[test]
    fn a_line_with_a_corrupt_timestamp_is_only_a_lost_line() {
        for factor in [0.1, 10.0] {
            let mut timeline = Timeline::new(1e-6, LATENCY, None);
            let readings = (0..=300).filter_map(|n: i32| {
                let seconds = f64::from(n) * 0.01 * if n == 200 { factor } else { 1.0 };
                let line = ParsedLine { seconds, value: v1::Reading::default() };
                timeline.push(line, Stamp::from_nanos(i64::from(n) * 10_000_000)).unwrap()
            });
            let readings: Vec<_> = readings.collect();
            assert_eq!(readings.len(), 198, "199 lines follow the warm-up, and one is corrupt");
            assert_eq!(readings.iter().map(|one| one.missed).sum::<u32>(), 1);
        }
    }

    #[test]
    fn a_board_clock_that_is_too_fast_or_too_slow_is_a_fault() {
        let cases = [(1e3, "far faster"), (1e-3, "far more slowly"), (0.9, "keeps growing")];
        for (speed, want) in cases {
            let mut timeline = Timeline::new(1e-6, LATENCY, None);
            let mut lines = (0..900).map(f64::from);
            let fault = lines.find_map(|n| convert(&mut timeline, n * 1e4 * speed, n * 0.01).err());
            assert!(fault.unwrap().message.contains(want), "{speed}");
        }
    }
}
