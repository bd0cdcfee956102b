//! When the driver sleeps. A thread takes tens of microseconds to wake, which would be in a latency,
//! so it wakes a little before what it expects.

use std::ops::Range;
use std::time::Duration;

/// It is awake for this share of a wait on either side of its end, and so for a tenth of the time
/// at most. On a host that also runs the model, more would take from that.
const SHARE: u32 = 20;
const MOST_EARLY: Duration = Duration::from_micros(150);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Watch {
    Poll,
    /// Until an answer comes, or this time.
    Sleep(Option<Duration>),
}

impl Watch {
    /// Each is from when a wait began to when it should end: for the next query, and for the answer
    /// that completes the only open one. An answer that is overdue is slept for.
    pub fn at(
        now: Duration,
        query: Option<Range<Duration>>,
        answer: Option<Range<Duration>>,
    ) -> Self {
        let margin =
            |wait: &Range<Duration>| (wait.end.saturating_sub(wait.start) / SHARE).min(MOST_EARLY);
        let answer = answer.filter(|wait| now < wait.end + margin(wait));
        match query.into_iter().chain(answer).map(|wait| wait.end - margin(&wait)).min() {
            Some(time) if time <= now => Self::Poll,
            time => Self::Sleep(time),
        }
    }
}

#[test]
fn it_polls_only_close_to_what_it_expects() {
    use Watch::{Poll, Sleep};
    let micros = Duration::from_micros;
    let until = |time| Sleep(Some(micros(time)));
    // (now, the wait for a query, the wait for an answer, what it does), in microseconds
    let cases = [
        (5, None, None, Sleep(None)),
        (1000, Some(1000..3000), None, until(2900)),
        (2900, Some(1000..3000), None, Poll),
        (9000, Some(1000..3000), None, Poll),
        (0, Some(0..1_000_000), None, until(999_850)),
        (0, Some(0..8000), Some(0..2400), until(2280)),
        (2519, Some(0..8000), Some(0..2400), Poll),
        (2520, Some(0..8000), Some(0..2400), until(7850)),
        (2520, None, Some(0..2400), Sleep(None)),
    ];
    for (now, query, answer, want) in cases {
        let [query, answer] =
            [query, answer].map(|wait| wait.map(|wait| micros(wait.start)..micros(wait.end)));
        assert_eq!(Watch::at(micros(now), query, answer), want, "at {now}");
    }
}
