//! When the driver sleeps. A thread takes tens of microseconds to wake, which would be in a latency.

use std::ops::Range;
use std::time::Duration;

use wattrig_types::Scope;

use crate::lab::{Device, Target};
use crate::plan::Cell;

/// With `WakeEarly` the driver is awake for 1/`SHARE` of a wait on either side of the wait's end,
/// and so for at most a tenth of the time.
const SHARE: u32 = 20;
const MAX_EARLY: Duration = Duration::from_micros(150);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WaitStrategy {
    /// It sleeps until something happens.
    Sleep,
    /// It wakes a little before what it expects.
    WakeEarly,
    Polling,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// Until an answer comes, or this time.
    Sleep(Option<Duration>),
    /// It keeps its core: on a busy host, giving way would cost it a whole time slice.
    Spin,
    /// It gives way to any thread that is ready, such as an embedded agent that polls too.
    Poll,
}

impl WaitStrategy {
    /// Waking early must not take a core that an embedded runtime or agent is waiting for, nor add
    /// to the power of a host that may be this one.
    pub fn of(cell: &Cell) -> Self {
        let Target { devices, sensors, .. } = &*cell.target;
        let is_harmless = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
            && devices.iter().all(Device::is_stick)
            && sensors.iter().all(|one| one.record.spec.scope == Scope::Device);
        match cell.params.polling {
            true => Self::Polling,
            false if is_harmless => Self::WakeEarly,
            false => Self::Sleep,
        }
    }

    /// Each is from when a wait began to when it should end: for the next query, and for the answer
    /// that completes the only open one. An answer that is overdue is slept for.
    pub fn wait(
        self,
        now: Duration,
        query: Option<Range<Duration>>,
        answer: Option<Range<Duration>>,
    ) -> Wait {
        let margin =
            |wait: &Range<Duration>| (wait.end.saturating_sub(wait.start) / SHARE).min(MAX_EARLY);
        match self {
            Self::Sleep => Wait::Sleep(query.map(|wait| wait.end)),
            Self::Polling => Wait::Poll,
            Self::WakeEarly => {
                let answer = answer.filter(|wait| now < wait.end + margin(wait));
                match query.into_iter().chain(answer).map(|wait| wait.end - margin(&wait)).min() {
                    Some(time) if time <= now => Wait::Spin,
                    time => Wait::Sleep(time),
                }
            }
        }
    }
}

#[test]
fn waking_early_spins_only_close_to_an_expected_event() {
    use Wait::{Sleep, Spin};
    let micros = Duration::from_micros;
    let until = |time| Sleep(Some(micros(time)));
    // (now, the wait for a query, the wait for an answer, what it does), in microseconds
    let cases = [
        (5, None, None, Sleep(None)),
        (1000, Some(1000..3000), None, until(2900)),
        (2900, Some(1000..3000), None, Spin),
        (9000, Some(1000..3000), None, Spin),
        (0, Some(0..1_000_000), None, until(999_850)),
        (0, Some(0..8000), Some(0..2400), until(2280)),
        (2519, Some(0..8000), Some(0..2400), Spin),
        (2520, Some(0..8000), Some(0..2400), until(7850)),
        (2520, None, Some(0..2400), Sleep(None)),
    ];
    for (now, query, answer, want) in cases {
        let [query, answer] =
            [query, answer].map(|wait| wait.map(|wait| micros(wait.start)..micros(wait.end)));
        assert_eq!(WaitStrategy::WakeEarly.wait(micros(now), query, answer), want, "at {now}");
    }
    let waits = || Some(micros(0)..micros(2400));
    assert_eq!(WaitStrategy::Sleep.wait(micros(2399), waits(), waits()), until(2400));
}
