//! Tells when a run can no longer pass, so that a peak search spends little on loads that fail.
//! It never makes a run longer, and never passes one.

use std::collections::VecDeque;
use std::time::Duration;

use wattrig_loadgen::Scenario;
use wattrig_types::Fault;

pub(crate) struct LateQueryCounter {
    deadline: Duration,
    allowed: u64,
    /// The deadlines that have yet to pass, in order.
    ahead: VecDeque<Duration>,
    passed: u64,
    in_time: u64,
}

impl LateQueryCounter {
    /// For a run of at most `queries` queries.
    pub fn new(scenario: Scenario, queries: u64) -> Self {
        let (deadline, allowed) =
            (scenario.deadline().unwrap_or_default(), scenario.late_allowed(queries));
        Self { deadline, allowed, ahead: VecDeque::new(), passed: 0, in_time: 0 }
    }

    pub fn issued(&mut self, scheduled: Duration) {
        self.ahead.push_back(scheduled + self.deadline);
    }

    pub fn completed(&mut self, latency: Duration) {
        self.in_time += u64::from(latency <= self.deadline);
    }

    /// An unanswered query counts as soon as its deadline passes: waiting for its answer would let
    /// a backlog build that takes minutes to clear.
    pub fn lost(&mut self, now: Duration) -> Option<Fault> {
        while self.ahead.pop_front_if(|deadline| *deadline < now).is_some() {
            self.passed += 1;
        }
        // Some of those in time have their deadline still ahead, so this is never too many.
        let late = self.passed.saturating_sub(self.in_time);
        let Self { deadline, allowed, .. } = self;
        (late > *allowed).then(|| {
            let message = format!(
                "{late} late (over {deadline:.2?}) in the first {now:.2?}, and the whole run may have {allowed}"
            );
            Fault::new(message, "the search goes on at a lower load")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_lost_only_when_more_are_late_than_it_may_have() {
        let ms = Duration::from_millis;
        // Early stopping lets 662 queries have one that is late.
        let mut late_queries = LateQueryCounter::new(Scenario::server(1.0, ms(10)), 662);
        [0, 1, 2, 3].into_iter().for_each(|scheduled| late_queries.issued(ms(scheduled)));
        late_queries.completed(ms(10));
        late_queries.completed(ms(11));
        assert!(late_queries.lost(ms(12)).is_none());
        assert!(late_queries.lost(ms(13)).unwrap().message.contains("2 late (over 10.00ms)"));
    }
}
