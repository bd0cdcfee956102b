//! Decides whether the thread that sends queries sleeps while it waits. A sleeping thread takes
//! tens of microseconds to wake, and that time would be part of a query's latency.

use std::ops::Range;
use std::time::Duration;

use wattrig_types::Scope;

use crate::lab::{Device, Target};
use crate::plan::Cell;

/// With `WakeEarly`, the thread is awake for a margin on either side of a wait's expected end. The
/// margin is the wait divided by this number, so the thread spins for at most a tenth of the time.
const MARGIN_DIVISOR: u32 = 20;
const MAX_MARGIN: Duration = Duration::from_micros(150);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WaitStrategy {
    Sleep,
    /// Wake a little before a query is due or an answer is expected.
    WakeEarly,
    /// Never sleep. The user asks for this with the study key `polling`.
    Polling,
}

/// How to wait once. An answer that arrives ends any wait.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// Sleep until this time after the phase's start. With `None`, only an answer wakes the thread.
    Sleep(Option<Duration>),
    /// Check again at once, without yielding. On a busy host, yielding would cost a time slice.
    Spin,
    /// Yield to any thread that is ready, such as a local agent that polls too, and check again.
    Yield,
}

impl WaitStrategy {
    /// Wakes early only if spinning is harmless: a local agent has another core, no device computes
    /// on a core (sticks do not), and no sensor measures a whole host, which might be this one.
    pub fn for_cell(cell: &Cell) -> Self {
        let Target { devices, sensors, .. } = &*cell.target;
        let may_spin = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
            && devices.iter().all(Device::is_stick)
            && sensors.iter().all(|sensor| sensor.record.spec.scope == Scope::Device);
        match cell.params.polling {
            true => Self::Polling,
            false if may_spin => Self::WakeEarly,
            false => Self::Sleep,
        }
    }

    /// `for_query` is the wait until the next query is due, and `for_answer` the wait for an answer
    /// if exactly one query is unanswered. Each range is from the wait's start to its expected end.
    /// All times count from the phase's start.
    pub fn next_wait(
        self,
        now: Duration,
        for_query: Option<Range<Duration>>,
        for_answer: Option<Range<Duration>>,
    ) -> Wait {
        match self {
            Self::Sleep => Wait::Sleep(for_query.map(|wait| wait.end)),
            Self::Polling => Wait::Yield,
            Self::WakeEarly => {
                // If the answer is overdue, the thread stops spinning and sleeps until it comes.
                let for_answer = for_answer.filter(|wait| now < wait.end + margin(wait));
                let waits = for_query.into_iter().chain(for_answer);
                match waits.map(|wait| wait.end - margin(&wait)).min() {
                    Some(wake_time) if wake_time <= now => Wait::Spin,
                    wake_time => Wait::Sleep(wake_time),
                }
            }
        }
    }
}

fn margin(wait: &Range<Duration>) -> Duration {
    (wait.end.saturating_sub(wait.start) / MARGIN_DIVISOR).min(MAX_MARGIN)
}

#[test]
fn waking_early_spins_only_close_to_an_expected_event() {
    use Wait::{Sleep, Spin};
    let micros = Duration::from_micros;
    // (now, the wait for a query, the wait for an answer, the expected result), in microseconds
    let cases = [
        (5, None, None, Sleep(None)),
        (1000, Some(1000..3000), None, Sleep(Some(micros(2900)))),
        (2900, Some(1000..3000), None, Spin),
        (9000, Some(1000..3000), None, Spin),
        (0, Some(0..1_000_000), None, Sleep(Some(micros(999_850)))),
        (0, Some(0..8000), Some(0..2400), Sleep(Some(micros(2280)))),
        (2519, Some(0..8000), Some(0..2400), Spin),
        (2520, Some(0..8000), Some(0..2400), Sleep(Some(micros(7850)))),
        (2520, None, Some(0..2400), Sleep(None)),
    ];
    for (now, query, answer, want) in cases {
        let query = query.map(|wait| micros(wait.start)..micros(wait.end));
        let answer = answer.map(|wait| micros(wait.start)..micros(wait.end));
        assert_eq!(WaitStrategy::WakeEarly.next_wait(micros(now), query, answer), want, "at {now}");
    }
    let wait = Some(micros(0)..micros(2400));
    let without_spinning = WaitStrategy::Sleep.next_wait(micros(2399), wait.clone(), wait);
    assert_eq!(without_spinning, Sleep(Some(micros(2400))));
}
