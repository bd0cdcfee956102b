//! Counts queries that miss their deadline, to stop a peak search's run once it cannot be valid.
//! A run that is not stopped may still be invalid. Time 0 is the start of the timed phase.

use std::collections::VecDeque;
use std::time::Duration;

use wattrig_loadgen::Scenario;
use wattrig_types::Fault;

#[derive(Default)]
pub(crate) struct LateQueryCounter {
    max_latency: Duration, // A query with a longer latency is late.
    max_late: u64,         // The most late queries that a valid run can have.
    /// The deadlines that are still in the future, earliest first.
    future_deadlines: VecDeque<Duration>,
    deadlines_elapsed: u64,
    answered_on_time: u64,
}

impl LateQueryCounter {
    pub fn new(scenario: Scenario, planned_queries: u64) -> Self {
        let max_latency = scenario.deadline().unwrap_or_default();
        Self { max_latency, max_late: scenario.late_allowed(planned_queries), ..Self::default() }
    }

    pub fn note_issued(&mut self, scheduled_at: Duration) {
        self.future_deadlines.push_back(scheduled_at + self.max_latency);
    }

    pub fn note_completed(&mut self, latency: Duration) {
        self.answered_on_time += u64::from(latency <= self.max_latency);
    }

    /// Fails if too many queries are late. An unanswered query counts as soon as its deadline has
    /// passed, or the queries sent meanwhile would build a backlog that takes minutes to clear.
    pub fn check(&mut self, now: Duration) -> Result<(), Fault> {
        while self.future_deadlines.pop_front_if(|deadline| *deadline < now).is_some() {
            self.deadlines_elapsed += 1;
        }
        // This is a lower bound: `answered_on_time` includes queries whose deadline is still ahead.
        let late = self.deadlines_elapsed.saturating_sub(self.answered_on_time);
        let Self { max_latency, max_late, .. } = *self;
        if late <= max_late {
            return Ok(());
        }
        let message = format!(
            "too many queries were late: {late} late (over {max_latency:.2?}) in the first \
             {now:.2?}, but at most {max_late} may be late in the whole run"
        );
        Err(Fault::new(message, "the peak search continues at a lower load"))
    }
}

#[test]
fn a_run_fails_only_when_more_queries_are_late_than_allowed() {
    let ms = Duration::from_millis;
    // Server at 1 query a second, with a 10 ms bound. Early stopping allows 1 late query in 662.
    let mut counter = LateQueryCounter::new(Scenario::server(1.0, ms(10)), 662);
    (0..4).for_each(|scheduled| counter.note_issued(ms(scheduled)));
    counter.note_completed(ms(10));
    counter.note_completed(ms(11));
    assert!(counter.check(ms(12)).is_ok());
    assert!(counter.check(ms(13)).unwrap_err().message.contains("2 late (over 10.00ms)"));
}
